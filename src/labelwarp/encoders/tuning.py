"""Tuning an encoder on images with classes. The cache keeps the latest results."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from labelwarp.encoders.cache import Namespace, namespaces
from labelwarp.encoders.catalogue import Encoder, find_encoder, folder_hash
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.features import batches
from labelwarp.encoders.running import torch_batch
from labelwarp.files import read_json, write_bytes
from labelwarp.images.decode import Preprocessing, Source, decode_each, refuse_damaged
from labelwarp.locks import exclusive

_WEIGHTS = "model.safetensors"
_KEPT = 2  # so that two jobs can take turns


class TuningSet(NamedTuple):
    images: Sequence[Source]
    digests: Sequence[bytes]
    classes: np.ndarray  # (images,)
    preprocessing: Preprocessing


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


def tuned_encoder(encoder: Encoder, given: TuningSet, compute: Compute, seed: int) -> Encoder:
    """Tune the encoder's last block, unless the cache has the result already."""
    taught = hashlib.sha256(b"".join(given.digests) + given.classes.tobytes())
    recipe = {
        "holds": "weights",
        "revision": encoder.revision,
        "lesson": taught.hexdigest(),
        "seed": seed,
        "precision": compute.of_torch,
        "preprocessing": asdict(given.preprocessing),
        "labelwarp": version("labelwarp"),
    }
    folder = Namespace(recipe, name := f"{encoder.name}, tuned").prepared() / "encoder"
    with exclusive(folder.with_name(".lock"), f"tuning {encoder.name}"):
        if not (folder / _WEIGHTS).exists():
            weights = _tuned_weights(encoder, given, compute, seed)
            for settings in encoder.folder.glob("*.json"):
                write_bytes(folder / settings.name, settings.read_bytes())
            write_bytes(folder / _WEIGHTS, weights)
    os.utime(folder)
    _remove_old_encoders()
    return replace(find_encoder(str(folder)), name=name)


def _remove_old_encoders() -> None:
    """Remove all but the last used tuned encoders, each with its features and its graphs."""
    found = dict(namespaces())
    tuned = [each / "encoder" for each in found if (each / "encoder" / _WEIGHTS).is_file()]
    for folder in sorted(tuned, key=lambda each: each.stat().st_mtime_ns)[:-_KEPT]:
        revision = folder_hash(folder)
        for other, recipe in found.items():
            if recipe.get("revision") == revision or other == folder.parent:
                shutil.rmtree(other, ignore_errors=True)


def _tuned_weights(encoder: Encoder, given: TuningSet, compute: Compute, seed: int) -> bytes:
    from safetensors.torch import load_file, save

    from labelwarp.encoders.last_block import Shape, tune
    from labelwarp.encoders.towers import last_block_inputs

    images = given.images
    decoded = decode_each(images, given.preprocessing)
    shown = tqdm(decoded, "Tuning the small encoder", len(images), unit=" images", mininterval=1)
    sound = map(refuse_damaged, batches(shown, torch_batch(compute)))
    tokens = last_block_inputs(encoder, sound, len(images), compute.torch_device(), compute.of_torch)
    shape = Shape.of(read_json(encoder.folder / "config.json"))
    weights = tune(tokens, given.classes, load_file(encoder.folder / _WEIGHTS), shape, seed)
    return save(weights, {"format": "pt"})
