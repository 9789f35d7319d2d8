"""`--small`: only the smallest encoder ships, after the full model has taught it."""

import hashlib
from dataclasses import asdict, replace
from importlib.metadata import version

import numpy as np
from tqdm import tqdm

from labelwarp.encoders.cache import Shelf
from labelwarp.encoders.catalogue import Encoder, find_encoder, image_weights
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.dataset import Embedded, Tuning, drift_of
from labelwarp.encoders.features import ImageFeatures, batches
from labelwarp.encoders.running import torch_batch
from labelwarp.files import read_json, write_bytes
from labelwarp.fitting.duplicates import with_neighbours
from labelwarp.fitting.lesson import Lesson, plan_lesson
from labelwarp.images.decode import decode_each, refuse_damaged
from labelwarp.locks import exclusive

_WEIGHTS = "model.safetensors"


def as_student(embedded: Embedded, compute: Compute, seed: int, *, tune: bool = True) -> Embedded:
    """With the smallest encoder as the only one to ship, tuned if it and the images allow that."""
    encoders, widths = list(embedded.encoders), embedded.widths
    if len(encoders) == 1:
        return embedded
    number = int(np.argmin([image_weights(encoder) for encoder in encoders]))
    columns = slice(sum(widths[:number]), sum(widths[: number + 1]))
    # The teacher labels the pool's photos of a held-out label's scene, and the student would recognise it.
    evidence, shipped = with_neighbours(embedded.evidence), (encoders[number],)
    student = replace(evidence, student=columns, drift=drift_of(shipped))
    frozen = replace(embedded, shipped=shipped, evidence=student)
    if not (tune and _is_tunable(encoders[number]) and (lesson := plan_lesson(evidence, seed))):
        return frozen
    encoders[number] = tuned = _tuned(encoders[number], embedded, lesson, compute, seed)
    again = ImageFeatures(embedded.dataset.images, [tuned], embedded.preprocessing, compute)
    features = evidence.features.copy()
    features[:, columns] = (
        again.complete("Embedding with the tuned encoder").features * embedded.scales[columns]
    )
    return replace(
        frozen,
        encoders=tuple(encoders),
        shipped=(tuned,),
        evidence=replace(student, features=features, picked=~evidence.fair | lesson.spent),
        tuning=Tuning(len(lesson.rows), int(np.sum(lesson.spent & evidence.fair))),
    )


def _is_tunable(encoder: Encoder) -> bool:
    config = read_json(encoder.folder / "config.json")
    usual = {
        "architectures": ["Dinov2Model"],
        "hidden_act": "gelu",
        "qkv_bias": True,
        "use_swiglu_ffn": False,
    }
    return all(config.get(key) == usual[key] for key in usual) and (encoder.folder / _WEIGHTS).is_file()


def _tuned(encoder: Encoder, embedded: Embedded, lesson: Lesson, compute: Compute, seed: int) -> Encoder:
    """The cache keeps it, so the same lesson is given once."""
    taught = hashlib.sha256(b"".join(embedded.digests[row] for row in lesson.rows) + lesson.classes.tobytes())
    recipe = {
        "holds": "weights",
        "revision": encoder.revision,
        "lesson": taught.hexdigest(),
        "seed": seed,
        "precision": compute.of_torch,
        "preprocessing": asdict(embedded.preprocessing),
        "labelwarp": version("labelwarp"),
    }
    folder = Shelf(recipe, name := f"{encoder.name}, tuned").prepared() / "encoder"
    with exclusive(folder.with_name(".lock"), f"tuning {encoder.name}"):
        if not (folder / _WEIGHTS).exists():
            weights = _tuned_weights(encoder, embedded, lesson, compute, seed)
            for settings in encoder.folder.glob("*.json"):
                write_bytes(folder / settings.name, settings.read_bytes())
            write_bytes(folder / _WEIGHTS, weights)
    return replace(find_encoder(str(folder)), name=name)


def _tuned_weights(
    encoder: Encoder, embedded: Embedded, lesson: Lesson, compute: Compute, seed: int
) -> bytes:
    from safetensors.torch import load_file, save

    from labelwarp.encoders.last_block import Shape, tune
    from labelwarp.encoders.towers import last_block_inputs

    images = [embedded.dataset.images[row] for row in lesson.rows]
    decoded = decode_each(images, embedded.preprocessing)
    shown = tqdm(decoded, "Tuning the small encoder", len(images), unit=" images", mininterval=1)
    sound = map(refuse_damaged, batches(shown, torch_batch(compute)))
    tokens = last_block_inputs(encoder, sound, len(images), compute.torch_device(), compute.of_torch)
    shape = Shape.of(read_json(encoder.folder / "config.json"))
    weights = tune(tokens, lesson.classes, load_file(encoder.folder / _WEIGHTS), shape, seed)
    return save(weights, {"format": "pt"})
