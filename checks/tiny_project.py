"""A whole project whose stages take seconds, on images that it draws itself."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from labelwarp.files import write_text
from labelwarp.project.layout import PARAMS
from labelwarp.project.scaffold import create_project

_CLASSES, _IMAGES_EACH, _SIZE = 12, 24, 16
_EVERY_TASK = {
    "dataset": "folder",
    "data": {"path": "data/local", "image_size": _SIZE},
    "taxonomy": {"path": "taxonomies/pairs.csv"},
    "warp": {"compile": False, "delta_grid": [50, 500], "refresh_every": 7},
}
_PARTLY_LABELLED = {
    "labels.fraction": 0.25,
    "backbone": {"width": 1, "dropout": 0.1},
    "learner": {"labelled_batch": 8, "unlabelled_batch": 12, "latent": 4, "decoder_width": 2},
}
TASKS: dict[str, dict[str, Any]] = {
    "classify": {"classify.encoders": ["encoder"]},
    "fewshot": {
        "episodes": {"ways": 3, "shots": 2, "queries": 2},
        "validation.episodes": 20,
        "evaluate.episodes": 20,
        "prior.strength_grid": [0, 8],
    },
    "semisupervised": _PARTLY_LABELLED | {"learner.name": "shot_vae"},
    "constraint": _PARTLY_LABELLED | {"learner.name": "consistency", "constraint.reconstruction_weight": 0.1},
}


def make_tiny_project(folder: Path, task: str, params: Mapping[str, Any]) -> None:
    """`params` are further settings, by their dotted keys."""
    create_project(folder, {})
    rng = np.random.default_rng(0)
    for label in range(_CLASSES):
        pattern = rng.normal(128, 30, (4, 4, 3)).repeat(_SIZE // 4, 0).repeat(_SIZE // 4, 1)
        images = (pattern + rng.normal(0, 60, (_IMAGES_EACH, _SIZE, _SIZE, 3))).clip(0, 255).astype(np.uint8)
        (home := folder / f"data/local/class{label:02}").mkdir()
        for number, image in enumerate(images):
            Image.fromarray(image).save(home / f"{number}.png")
    pairs = [f"pair{label // 2},class{label:02}\n" for label in range(_CLASSES)]
    write_text(folder / "taxonomies/pairs.csv", "".join(["parent,child\n", *pairs]))
    write_text(folder / PARAMS, yaml.safe_dump({"task": task, **_EVERY_TASK, **TASKS[task], **params}))
    if task == "classify":
        _save_random_encoder(folder / "encoder")


def _save_random_encoder(folder: Path) -> None:
    from transformers import SiglipVisionConfig, SiglipVisionModel

    sizes: dict[str, Any] = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "image_size": _SIZE,
        "patch_size": _SIZE,
    }
    config = SiglipVisionConfig(**sizes, num_hidden_layers=1, num_attention_heads=2)
    SiglipVisionModel(config).save_pretrained(folder)
