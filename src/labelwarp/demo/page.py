"""Writing the page's folder: the page, its scripts, the model, and perhaps a copy of onnxruntime-web."""

import logging
import zlib
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from labelwarp.errors import LabelwarpError
from labelwarp.files import write_bytes, write_text
from labelwarp.model_file.answering import rule_for
from labelwarp.model_file.running import ModelFile, read_model
from labelwarp.model_file.saving import require_writable
from labelwarp.readers.options import Location

_MARK = '<meta name="generator" content="labelwarp demo">'
_HOSTED = "https://cdn.jsdelivr.net/npm/onnxruntime-web@1.31.1/dist/"
_RUNTIME = ("ort.wasm.min.js", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm")


def write_demo(model: Location, folder: Location, runtime: Location | None = None) -> Path:
    """Write a static page that classifies photos in a browser. The photos stay on the visitor's device.

    Args:
        model: A classifier's ONNX file.
        folder: A new or empty folder, or that of an earlier demo.
        runtime: The folder of the package onnxruntime-web, to copy. Without it, the page loads it online.

    Returns:
        The path of the page, which needs a web server.
    """
    page = Path(folder, "index.html")
    _require_place(page)
    files = {} if runtime is None else _runtime_files(Path(runtime))
    file = ModelFile(read_model(model), str(model), "cpu")
    rule, recipe = rule_for(file), file.preprocessing
    if file.is_version_1:
        raise LabelwarpError(f"{model} is of format version 1, which has no decision. Export it again.")
    if recipe.white or recipe.channels:
        logging.getLogger(__name__).warning(
            "The model was fitted on images of more than eight bits or three channels. A browser cannot read "
            "those: give the page JPEG or PNG pictures that look like the photos in the model's report."
        )
    about = {
        "model": f"model.onnx?{zlib.crc32(file.content):08x}",  # so that no browser keeps an earlier one
        "runtime": _HOSTED if runtime is None else "runtime/",
        "classes": rule.classes,
        "answers": rule.answers,
        "multiLabel": "thresholds" in file.description,
        "unlikeBelow": rule.ood_threshold,
        "recipe": {"size": recipe.size, "version": recipe.version},
    }
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    text = templates.get_template("index.html.jinja").render(
        mark=_MARK, about=about, hosted=runtime is None, megabytes=len(file.content) / 1e6
    )
    write_text(page, text)  # first, so that an interrupted folder is known as ours
    files |= {each.name: each.read_bytes() for each in Path(__file__).with_name("static").iterdir()}
    for name, content in (files | {"model.onnx": file.content}).items():
        write_bytes(page.parent / name, content)
    return page


def _require_place(page: Path) -> None:
    require_writable(page)
    is_ours = page.is_file() and _MARK.encode() in page.read_bytes()
    if not is_ours and any(not each.name.startswith(".") for each in page.parent.glob("*")):
        raise LabelwarpError(f"{page.parent} holds other files, so it is left alone. Name a new folder.")


def _runtime_files(package: Path) -> dict[str, bytes]:
    source = package / "dist" if (package / "dist").is_dir() else package
    if missing := [name for name in _RUNTIME if not (source / name).is_file()]:
        raise LabelwarpError(
            f"{package} has no {missing[0]}. Run `npm install onnxruntime-web`, and give the folder "
            "node_modules/onnxruntime-web."
        )
    return {f"runtime/{name}": (source / name).read_bytes() for name in _RUNTIME}
