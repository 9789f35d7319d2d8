"""Finding an encoder by its name, and reading what it expects. Nothing here loads torch."""

import hashlib
import logging
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open

from labelwarp.encoders.fetching import (
    OPEN_CLIP_CONFIG,
    has_tokenizer,
    image_processor,
    is_open_clip,
    snapshot,
)
from labelwarp.errors import LabelwarpError, printable, require_at_most
from labelwarp.files import read_json
from labelwarp.readers import limits
from labelwarp.readers.options import Location

log = logging.getLogger(__name__)

Library = Literal["timm", "transformers", "open_clip"]

SIGLIP, DINOV2 = "google/siglip-base-patch16-224", "facebook/dinov2-small"
DEFAULT_ENCODERS = (SIGLIP, DINOV2)
_REVISIONS = {
    SIGLIP: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    DINOV2: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
# The mean and deviation of pixels, for a model that was saved without its processor.
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PIXELS = dict.fromkeys(("siglip", "vit", "beit"), ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))) | {
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))
}


@dataclass(frozen=True)
class Encoder:
    name: str
    revision: str  # a commit of the hub, or a hash of a local folder's files
    folder: Path
    repository: str | None  # on the hub
    library: Library
    size: int  # the side of the square that it was made for
    mean: tuple[float, ...]  # of pixels from 0 to 1
    std: tuple[float, ...]
    reads_text: bool
    patch_block: int = 0  # the block whose patches it gives too, counted from one; 0 for none

    @property
    def origin(self) -> str:
        """The cache's name for it, beside the revision. It holds no path, since a folder may move."""
        return self.repository or "folder"


def find_encoders(names: Sequence[Location] | Location | None) -> tuple[Encoder, ...]:
    names = [names] if isinstance(names, str | os.PathLike) else names or DEFAULT_ENCODERS
    found = (find_encoder(os.fspath(name)) for name in names)
    return tuple({(encoder.origin, encoder.revision): encoder for encoder in found}.values())


def find_encoder(name: str) -> Encoder:
    """Find an encoder by a folder, a timm name, or `owner/model` on the hub, perhaps with `@revision`."""
    if Path(name).is_dir():
        folder, repository = Path(name).resolve(), None
        name, revision = printable(folder.name), folder_hash(folder)
    else:
        name, _, wanted = name.partition("@")
        name = repository = name if "/" in name else _timm_repository(name)
        folder = snapshot(
            repository, wanted or _REVISIONS.get(repository), must_be_whole=repository in _REVISIONS
        )
        revision = folder.name
    try:
        return Encoder(name, revision, folder, repository, *_expectations(name, folder), _patch_block(folder))
    except LabelwarpError:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        raise LabelwarpError(
            f"{name} is no image encoder: its config.json is missing or gives no image size. "
            "Name an image model of timm, transformers or open_clip, or a folder that one of them saved."
        ) from None


def _expectations(name: str, folder: Path) -> tuple[Library, int, tuple[float, ...], tuple[float, ...], bool]:
    """The fields of an `Encoder` from `library` to `reads_text`."""
    if is_open_clip(folder):
        config = read_json(folder / OPEN_CLIP_CONFIG)
        size, recipe = (
            config["model_cfg"]["vision_cfg"].get("image_size", 224),
            config.get("preprocess_cfg", {}),
        )
        mean, std = (
            tuple(recipe.get(key) or usual)
            for key, usual in zip(("mean", "std"), _PIXELS["clip"], strict=True)
        )
        return "open_clip", int(size), mean, std, True
    config = read_json(folder / "config.json")
    if "architecture" in config:
        recipe = config["pretrained_cfg"]
        if re.search("clip|siglip", f"{config['architecture']} {recipe.get('tag')}"):
            log.warning(
                "%s lacks its text tower, so it reads no class names. "
                "Its open_clip or transformers release has one.",
                name,
            )
        return "timm", recipe["input_size"][-1], tuple(recipe["mean"]), tuple(recipe["std"]), False
    if (kind := config["model_type"].removesuffix("_vision_model")) == "siglip2":
        raise LabelwarpError(
            f"{name} takes each image as a list of patches (NaFlex), and a model file takes squares of one "
            "size. Name its twin of a fixed size, such as google/siglip2-base-patch16-224."
        )
    processor, (mean, std) = image_processor(folder), _PIXELS.get(kind, _IMAGENET)
    size = _input_size(processor, config.get("vision_config", config))
    mean, std = tuple(processor.get("image_mean") or mean), tuple(processor.get("image_std") or std)
    reads_text = "text_config" in config and has_tokenizer(folder)
    if "text_config" in config and not reads_text:
        log.warning("%s has no tokenizer, so it reads no class names. Save one in its folder.", name)
    return "transformers", size, mean, std, reads_text


def _patch_block(folder: Path) -> int:
    """DINOv2's patches show small faults best at two thirds of its depth. Later ones describe the whole."""
    config = {} if is_open_clip(folder) else read_json(folder / "config.json")
    return -(-2 * config["num_hidden_layers"] // 3) if config.get("model_type") == "dinov2" else 0


def patch_encoder(encoders: Sequence[Encoder]) -> int | None:
    """The position of the first encoder that gives patches, which is the only one whose patches are used."""
    return next((number for number, encoder in enumerate(encoders) if encoder.patch_block), None)


def require_finite(features: np.ndarray, encoder: Encoder, way_round: str = "") -> np.ndarray:
    if not np.isfinite(features).all():
        raise LabelwarpError(
            f"The encoder {encoder.name} gave NaN. Use the precision float32, or fetch or save it again. "
            f"{way_round}".strip()
        )
    return features


def require_exportable(encoders: Sequence[Encoder], precision: str) -> None:
    """A weight takes one byte in an int8 file, and four in any other."""
    most = limits.ONNX_WEIGHTS * (4 if precision == "int8" else 1)
    remedy = "Use fewer or smaller encoders. `embed` takes any in the precision bfloat16 or float32."
    require_at_most(sum(map(image_weights, encoders)), most, f"weights for one {precision} ONNX file", remedy)


def image_weights(encoder: Encoder) -> int:
    files = encoder.folder.glob(
        "open_clip*.safetensors" if encoder.library == "open_clip" else "model*.safetensors"
    )
    return sum(_image_weights(file, "visual." * (encoder.library == "open_clip")) for file in files)


def _image_weights(file: Path, prefix: str) -> int:
    try:
        with safe_open(file, "numpy") as stored:
            names = [name for name in stored.keys() if name.startswith(prefix)]  # noqa: SIM118 (no dict)
            shapes = [stored.get_slice(name).get_shape() for name in names if not name.startswith("text_")]
    except SafetensorError:
        raise LabelwarpError(f"{file} is damaged. Fetch or save the encoder again.") from None
    return sum(map(math.prod, shapes))


def _input_size(processor: dict[str, Any], config: dict[str, Any]) -> int:
    """Read the input's side, from the processor first: DINOv2's configuration says 518, and 224 is used."""
    size = (processor.get("do_center_crop") and processor.get("crop_size")) or processor.get("size")
    if isinstance(size, dict):
        size = size.get("height") or size.get("shortest_edge")
    return int(size or config["image_size"])


def folder_hash(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] != "."):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:40]


def _timm_repository(name: str) -> str:
    import timm

    try:
        recipe = timm.get_pretrained_cfg(name)
    except RuntimeError:  # an unknown tag
        recipe = None
    if recipe is None or not recipe.hf_hub_id:
        raise LabelwarpError(
            f"The encoder {name!r} is neither a folder nor a model of timm. "
            f"Give a folder, or a name such as {DINOV2} or resnet18.a1_in1k."
        )
    return str(recipe.hf_hub_id)
