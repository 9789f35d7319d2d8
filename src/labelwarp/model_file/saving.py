"""Writing a model and its report, and never over a file of another kind."""

import html
import os
import re
import shlex
from pathlib import Path

from labelwarp.errors import LabelwarpError, printable
from labelwarp.files import atomic_path, write_text

REPORT_MARK = '<meta name="generator" content="labelwarp fit">'
MODEL_NAME = "<span data-model>model.onnx</span>"  # in a report, until the model is saved
# A ModelProto starts with its IR version, and goes on with a name, the graph or the operator sets.
_ONNX_START = re.compile(rb"\x08[\x01-\x40][\x12\x1a\x22\x28\x32\x3a\x42]|\Z")


def report_path(model: Path) -> Path:
    """Name the report beside a model. `model.v1` and `model.v2` do not share one."""
    return model.with_name(model.name.removesuffix(".onnx") + ".html")


def stored_report(model: Path) -> str | None:
    """Read the report beside a model, if there is one of ours."""
    return report_path(model).read_text("utf-8", "replace") if _is_report(report_path(model)) else None


def require_place(path: Path, *, with_report: bool) -> None:
    if path.is_dir():
        raise LabelwarpError(f"{path} is a folder. Give a file name such as {path / 'classifier.onnx'}.")
    if path.suffix == ".html":
        raise LabelwarpError(f"{path} is a name for a report. End the model's name in .onnx.")
    if path.exists() and not (path.is_file() and _ONNX_START.match(_start(path))):
        raise LabelwarpError(f"{path} exists and is not a model, so it is left alone. Give another name.")
    if with_report and report_path(path).exists() and not _is_report(report_path(path)):
        raise LabelwarpError(
            f"{report_path(path)} exists and is not a report of ours, so it is left alone. Give the model "
            "another name."
        )
    require_writable(path)


def require_writable(path: Path) -> None:
    folder = next(above for above in path.absolute().parents if above.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise LabelwarpError(
            f"{path} cannot be written, since {folder} is no folder open to you. Give another name."
        )


def save_model(path: Path, model: bytes, report: str | None) -> None:
    """Write the model and its report. An old report never outlives the model that it describes."""
    require_place(path, with_report=report is not None)
    if report is not None or not _holds(path, model):
        with atomic_path(path) as partial:
            partial.write_bytes(model)
            if _is_report(report_path(path)):
                report_path(path).unlink()
    if report is not None:
        name = f"<span data-model>{html.escape(shlex.quote(printable(path.name)))}</span>"
        write_text(report_path(path), re.sub("<span data-model>[^<]*</span>", lambda _: name, report))


def _holds(path: Path, model: bytes) -> bool:
    return path.exists() and path.stat().st_size == len(model) and path.read_bytes() == model


def _is_report(path: Path) -> bool:
    return path.is_file() and REPORT_MARK.encode() in _start(path)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)
