"""anomalib's PatchCore and AnomalyDINO, with their own preprocessing and defaults."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from anomalib.data.utils import read_image
from anomalib.models import AnomalyDINO, Patchcore
from sklearn.metrics import roc_auc_score, roc_curve

from benchmarks.fields.jobs import Figures, Job, classes_of
from labelwarp.rows import spread

_CHOOSING_PHOTOS = 120


def peer(job: Job, normal: str) -> Figures:
    """The AUC, and the false alarms that each whole per cent of caught faults takes."""
    kind = _better(job._replace(seed=0), normal)
    labelled, _, test = job.files()
    scores, truth = _scores(kind, labelled, test, normal), classes_of(test) != normal
    alarms, caught, _ = roc_curve(truth, scores, drop_intermediate=False)
    needed = {
        f"at {share}": round(100 * float(alarms[caught >= share / 100].min()), 1) for share in range(101)
    }
    return {
        "auc": round(100 * float(roc_auc_score(truth, scores)), 2),
        "is_patchcore": kind is Patchcore,
        **needed,
    }


@cache
def _better(job: Job, normal: str) -> type:
    labelled, others, _ = job.files()
    is_fault = classes_of(others) != normal
    rows = [
        row
        for flag in (False, True)
        for row in spread(np.flatnonzero(is_fault == flag), _CHOOSING_PHOTOS // 2)
    ]
    files = [others[row] for row in rows]
    return max(
        (AnomalyDINO, Patchcore),
        key=lambda kind: roc_auc_score(is_fault[rows], _scores(kind, labelled, files, normal)),
    )


@torch.no_grad()
def _scores(kind: Any, labelled: Sequence[Path], files: Sequence[Path], normal: str) -> list[float]:
    torch.manual_seed(0)
    module = kind()
    backbone = module.model.feature_extractor if kind is Patchcore else module.model.feature_encoder
    encode = backbone.forward

    def run(file: Path) -> Any:
        """Draws share the backbone's features, which no draw changes."""
        pixels = module.pre_processor.transform(read_image(file, as_tensor=True))[None]
        if file not in (kept := _features(kind, normal)):
            kept[file] = encode(pixels)
        backbone.forward = lambda _: kept[file]
        return module.model(pixels)

    module.model.train()
    backbone.eval()
    for file in labelled:
        if file.parent.name == normal:
            run(file)
    module.fit()
    module.model.eval()
    return [float(run(file).pred_score) for file in files]


@cache
def _features(kind: type, normal: str) -> dict[Path, Any]:
    return {}
