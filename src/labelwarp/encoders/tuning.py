"""Tuning an encoder on images with classes. The cache keeps the latest results."""

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from labelwarp.encoders.cache import Namespace, namespaces
from labelwarp.encoders.catalogue import Encoder, find_encoder, folder_hash, patch_encoder
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.passes import Passes, batches
from labelwarp.encoders.running import torch_batch
from labelwarp.files import read_json, write_bytes
from labelwarp.images.decode import Preprocessing, Source, decode_each, refuse_damaged
from labelwarp.locks import exclusive
from labelwarp.progress import progress_bar

_WEIGHTS, _HASH = "model.safetensors", "encoder.hash"
_KEPT = 4  # `--tune` makes two, and two jobs may take turns


class TuningSet(NamedTuple):
    images: Sequence[Source]
    digests: Sequence[bytes]
    classes: np.ndarray  # (images,)
    preprocessing: Preprocessing
    compute: Compute

    @classmethod
    def of(cls, passes: Passes, rows: np.ndarray, classes: np.ndarray) -> Self:
        images, digests = [passes.images[row] for row in rows], [passes.digests[row] for row in rows]
        return cls(images, digests, classes, passes.preprocessing, passes.compute)


def is_tunable(encoder: Encoder) -> bool:
    """Whether it is a DINOv2 of the usual kind, in one file."""
    config = read_json(encoder.folder / "config.json")
    usual = {
        "architectures": ["Dinov2Model"],
        "hidden_act": "gelu",
        "qkv_bias": True,
        "use_swiglu_ffn": False,
    }
    return all(config.get(key) == usual[key] for key in usual) and (encoder.folder / _WEIGHTS).is_file()


def can_tune(encoders: Sequence[Encoder]) -> bool:
    """Whether the encoder whose patches are used can take adapters."""
    return (number := patch_encoder(encoders)) is not None and is_tunable(encoders[number])


def distilled_encoder(encoder: Encoder, given: TuningSet, seed: int) -> Encoder:
    """Tune the encoder's last block, which is quick enough for thousands of images."""

    def train(_: Path) -> dict[str, Any]:
        from labelwarp.encoders.last_block import Shape, tune
        from labelwarp.encoders.towers import last_block_inputs

        compute, count = given.compute, len(given.images)
        shown = progress_bar(
            "Tuning the small encoder", decode_each(given.images, given.preprocessing), count
        )
        sound = map(refuse_damaged, batches(shown, torch_batch(compute)))
        tokens = last_block_inputs(encoder, sound, count, compute.torch_device(), compute.of_torch)
        shape = Shape.of(read_json(encoder.folder / "config.json"))
        return tune(tokens, given.classes, _stored_weights(encoder), shape, seed)

    return _cached(encoder, given, train, seed=seed)


def adapted_encoder(
    encoder: Encoder,
    given: TuningSet,
    turns: Sequence[int],
    pooling: tuple[np.ndarray, np.ndarray, float],
    seed: int,
    title: str,
) -> Encoder:
    """Train adapters in most of the encoder's blocks, and merge them into its weights."""

    def pixels(rows: Sequence[int]) -> np.ndarray:
        return np.stack(refuse_damaged(decode_each([given.images[row] for row in rows], given.preprocessing)))

    def train(checkpoint: Path) -> dict[str, Any]:
        from labelwarp.encoders.adapters import Examples, train_adapters

        examples = Examples(pixels, np.unique(given.classes, return_inverse=True)[1], turns)
        adapted = train_adapters(encoder, examples, pooling, given.compute, seed, checkpoint, title)
        return adapted.merged(_stored_weights(encoder))

    usual = hashlib.sha256(pooling[0].tobytes()).hexdigest()
    return _cached(encoder, given, train, seed=seed, turns=list(turns), usual_patch=usual)


def _cached(
    encoder: Encoder, given: TuningSet, train: Callable[[Path], dict[str, Any]], **how: Any
) -> Encoder:
    """Take the tuned encoder from the cache, or `train` it. That is given a file for its checkpoints."""
    taught = hashlib.sha256(b"".join(given.digests) + given.classes.tobytes())
    recipe = {
        "holds": "weights",
        "revision": encoder.revision,
        "lesson": taught.hexdigest(),
        **how,
        "precision": given.compute.of_torch,
        "preprocessing": asdict(given.preprocessing),
        "labelwarp": version("labelwarp"),
    }
    folder = Namespace(recipe, name := f"{encoder.name}, tuned").prepared() / "encoder"
    if not _is_whole(folder):
        with exclusive(folder.with_name(".lock"), f"tuning {encoder.name}"):
            if not _is_whole(folder):  # another process may have trained it meanwhile
                _write(folder, encoder, train)
    with suppress(OSError):  # a cache that is only read still serves
        os.utime(folder)
    _remove_old_encoders()
    return replace(find_encoder(str(folder)), name=name)


def _write(folder: Path, encoder: Encoder, train: Callable[[Path], dict[str, Any]]) -> None:
    from safetensors.torch import save

    weights = save(train(checkpoint := folder.with_name("checkpoint.tensors")), {"format": "pt"})
    for settings in encoder.folder.glob("*.json"):
        write_bytes(folder / settings.name, settings.read_bytes())
    write_bytes(folder / _WEIGHTS, weights)
    write_bytes(folder.with_name(_HASH), folder_hash(folder).encode())
    checkpoint.unlink(missing_ok=True)


def _is_whole(folder: Path) -> bool:
    stored = folder.with_name(_HASH)
    return stored.is_file() and folder.is_dir() and stored.read_bytes() == folder_hash(folder).encode()


def _remove_old_encoders() -> None:
    """Remove all but the last used tuned encoders, each with its features and its graphs."""
    found = dict(namespaces())
    tuned = [each / "encoder" for each in found if (each / "encoder" / _WEIGHTS).is_file()]
    for folder in sorted(tuned, key=lambda each: each.stat().st_mtime_ns)[:-_KEPT]:
        revision = folder_hash(folder)
        for other, recipe in found.items():
            if recipe.get("revision") == revision or other == folder.parent:
                shutil.rmtree(other, ignore_errors=True)


def _stored_weights(encoder: Encoder) -> dict[str, Any]:
    from safetensors.torch import load_file

    return load_file(encoder.folder / _WEIGHTS)
