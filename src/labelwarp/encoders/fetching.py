"""Fetching an encoder's files from the hub, and telling whether a folder has them all."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError
from labelwarp.files import read_json

log = logging.getLogger(__name__)

OPEN_CLIP_CONFIG, _OPEN_CLIP_WEIGHTS = "open_clip_config.json", "open_clip_model.safetensors"
# Pickled weights can run code, so they are never fetched.
_FILES = ["*.json", "model.safetensors", "model-*.safetensors", "*.model", "merges.txt", "vocab.txt"]


def snapshot(repository: str, revision: str | None, *, must_be_whole: bool) -> Path:
    """Find the model's folder. The hub is asked only for what was never fetched, so models do not change."""
    from huggingface_hub import constants

    # The client takes long to import, and a commit's folder can be found without it.
    pinned = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}/snapshots/{revision}")
    with suppress(OSError, ValueError):
        if _is_whole(pinned):
            return pinned
    from huggingface_hub import errors, list_repo_files, snapshot_download, try_to_load_from_cache

    remedy = "Check its name and the network, or give the path of a folder that holds the model."
    try:
        for name in ("config.json", OPEN_CLIP_CONFIG):
            config = try_to_load_from_cache(repository, name, revision=revision)
            if isinstance(config, str) and _is_whole(Path(config).parent):
                return Path(config).parent
        log.info("Fetching %s from huggingface.co.", repository)
        folder = Path(snapshot_download(repository, revision=revision, allow_patterns=_FILES))
        if is_open_clip(folder):
            snapshot_download(repository, revision=folder.name, allow_patterns=_OPEN_CLIP_WEIGHTS)
        # Without a network, the client may answer with whatever part it has.
        if _is_whole(folder) or (_has_weights(folder) and not must_be_whole):
            return folder
        cause = "its safetensors weights or its settings are missing"
        with suppress(Exception):  # no network
            if not any(
                name.endswith(".safetensors") for name in list_repo_files(repository, revision=revision)
            ):
                cause = "it has no safetensors weights, and pickled ones can run code"
                remedy = "If you trust it, download it yourself and give its folder."
    except errors.GatedRepoError:
        cause = "its owner grants access on request"
        remedy = f"Accept its terms at huggingface.co/{repository}, and set HF_TOKEN to your token."
    except Exception as error:  # the hub's client raises many unrelated types
        cause = first_line(error)
    raise LabelwarpError(f"Could not fetch the encoder {repository!r} ({cause}). {remedy}")


def is_open_clip(folder: Path) -> bool:
    """Whether it holds an open_clip model alone. A form of timm or transformers beside it is preferred."""
    return (folder / OPEN_CLIP_CONFIG).is_file() and not _has_weights(folder)


def first_line(error: Exception) -> str:
    """The first line of another library's message."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def image_processor(folder: Path) -> dict[str, Any]:
    if (file := folder / "preprocessor_config.json").is_file():
        return dict(read_json(file))
    file = folder / "processor_config.json"
    return read_json(file).get("image_processor", {}) if file.is_file() else {}


def has_tokenizer(folder: Path) -> bool:
    vocabulary = any(any(folder.glob(files)) for files in ("tokenizer.json", "*.model", "vocab.*"))
    return vocabulary and (folder / "tokenizer_config.json").is_file()


def _is_whole(snapshot: Path) -> bool:
    """Whether every file is there. Another program, or a killed download, may have left only some."""
    if is_open_clip(snapshot):
        return (snapshot / _OPEN_CLIP_WEIGHTS).is_file()
    if not (_has_weights(snapshot) and (snapshot / "config.json").is_file()):
        return False
    config = read_json(snapshot / "config.json")
    has_processor = "architecture" in config or bool(image_processor(snapshot))
    return has_processor and ("text_config" not in config or has_tokenizer(snapshot))


def _has_weights(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    names = set(read_json(index)["weight_map"].values()) if index.is_file() else {"model.safetensors"}
    return all((folder / name).is_file() for name in names)
