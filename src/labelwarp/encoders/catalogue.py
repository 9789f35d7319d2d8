"""Finding an encoder by its name, and reading what it expects. Nothing here loads torch."""

import hashlib
import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open

from labelwarp.errors import LabelwarpError, printable, require_at_most
from labelwarp.files import read_json
from labelwarp.readers import limits
from labelwarp.readers.options import Location

log = logging.getLogger(__name__)

SIGLIP, DINOV2 = "google/siglip-base-patch16-224", "facebook/dinov2-small"
DEFAULT_ENCODERS = (SIGLIP, DINOV2)
_REVISIONS = {
    SIGLIP: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    DINOV2: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
# Pickled weights can run code, so they are never fetched.
_FILES = ["*.json", "model.safetensors", "model-*.safetensors", "*.model", "merges.txt", "vocab.txt"]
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
    library: Literal["timm", "transformers"]
    size: int  # the side of the square that it was made for
    mean: tuple[float, ...]  # of pixels from 0 to 1
    std: tuple[float, ...]
    reads_text: bool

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
        folder = _snapshot(repository, wanted or _REVISIONS.get(repository))
        revision = folder.name
    try:
        config = read_json(folder / "config.json")
        if "architecture" in config:
            recipe = config["pretrained_cfg"]
            size, mean, std = recipe["input_size"][-1], tuple(recipe["mean"]), tuple(recipe["std"])
            return Encoder(name, revision, folder, repository, "timm", size, mean, std, reads_text=False)
        processor = _image_processor(folder)
        size = _input_size(processor, config.get("vision_config", config))
        mean, std = _PIXELS.get(config["model_type"].removesuffix("_vision_model"), _IMAGENET)
        mean, std = tuple(processor.get("image_mean") or mean), tuple(processor.get("image_std") or std)
    except (OSError, ValueError, KeyError, TypeError):
        raise LabelwarpError(
            f"{name} is no image encoder: its config.json is missing or gives no image size. "
            "Name an image model of timm or transformers, or a folder that one of them saved."
        ) from None
    reads_text = "text_config" in config and _has_tokenizer(folder)
    if "text_config" in config and not reads_text:
        log.warning("%s has no tokenizer, so it reads no class names. Save one in its folder.", name)
    return Encoder(name, revision, folder, repository, "transformers", size, mean, std, reads_text)


def first_line(error: Exception) -> str:
    """The first line of another library's message."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def require_finite(features: np.ndarray, encoder: Encoder, way_round: str = "") -> np.ndarray:
    if not np.isfinite(features).all():
        raise LabelwarpError(
            f"The encoder {encoder.name} gave NaN. Use the precision float32, or fetch or save it again. "
            f"{way_round}".strip()
        )
    return features


def require_exportable(encoders: Sequence[Encoder]) -> None:
    remedy = "Use fewer or smaller encoders. `embed` takes any in the precision bfloat16 or float32."
    require_at_most(
        sum(map(image_weights, encoders)), limits.ONNX_WEIGHTS, "weights for one ONNX file", remedy
    )


def image_weights(encoder: Encoder) -> int:
    return sum(map(_image_weights, encoder.folder.glob("model*.safetensors")))


def _image_weights(file: Path) -> int:
    try:
        with safe_open(file, "numpy") as stored:
            names = stored.keys()
            shapes = [stored.get_slice(name).get_shape() for name in names if not name.startswith("text_")]
    except SafetensorError:
        raise LabelwarpError(f"{file} is damaged. Fetch or save the encoder again.") from None
    return sum(map(math.prod, shapes))


def _image_processor(folder: Path) -> dict[str, Any]:
    if (file := folder / "preprocessor_config.json").is_file():
        return dict(read_json(file))
    file = folder / "processor_config.json"
    return read_json(file).get("image_processor", {}) if file.is_file() else {}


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


def _has_tokenizer(folder: Path) -> bool:
    vocabulary = any(any(folder.glob(files)) for files in ("tokenizer.json", "*.model", "vocab.*"))
    return vocabulary and (folder / "tokenizer_config.json").is_file()


def _snapshot(repository: str, revision: str | None) -> Path:
    """Find the model's folder. The hub is asked only for what was never fetched, so models do not change."""
    from huggingface_hub import constants

    # The client takes long to import, and a commit's folder can be found without it.
    pinned = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}/snapshots/{revision}")
    try:
        if (pinned / "config.json").is_file() and _is_whole(pinned):
            return pinned
        from huggingface_hub import snapshot_download, try_to_load_from_cache

        config = try_to_load_from_cache(repository, "config.json", revision=revision)
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        log.info("Fetching %s from huggingface.co.", repository)
        folder = Path(snapshot_download(repository, revision=revision, allow_patterns=_FILES))
        # Without a network, the client may answer with whatever part it has.
        if not _has_weights(folder) or (repository in _REVISIONS and not _is_whole(folder)):
            raise FileNotFoundError("its safetensors weights or its settings are missing")
    except Exception as error:  # the hub's client raises many unrelated types
        raise LabelwarpError(
            f"Could not fetch the encoder {repository!r} ({first_line(error)}). "
            "Check its name and the network, or give the path of a folder that holds the model."
        ) from None
    return folder


def _is_whole(snapshot: Path) -> bool:
    """Whether every file is there. Another program, or a killed download, may have left only some."""
    config = read_json(snapshot / "config.json")
    return (
        _has_weights(snapshot)
        and ("architecture" in config or bool(_image_processor(snapshot)))
        and ("text_config" not in config or _has_tokenizer(snapshot))
    )


def _has_weights(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    names = set(read_json(index)["weight_map"].values()) if index.is_file() else {"model.safetensors"}
    return all((folder / name).is_file() for name in names)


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
