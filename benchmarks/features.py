"""Real inputs for the benchmarks: the images and the trained Conv4 of the project's current run."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from labelwarp.errors import LabelwarpError
from labelwarp.project.layout import RUN, SPLIT
from labelwarp.project.papers import PaperTask, stored_taxonomy, stored_weights
from labelwarp.project.workspace import Workspace
from labelwarp.research.fewshot.objective import EpisodicObjective, FewShotModel
from labelwarp.research.fewshot.split import FewShotSplit
from labelwarp.research.fewshot.task import FewShotTask
from labelwarp.research.training.embedding import embed
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy

_INPUT_SIZE = {256: 32, 1600: 84}
_ROWS, _ANCHORS = 4000, 5000


class CurrentRun(NamedTuple):
    task: FewShotTask
    split: FewShotSplit
    baseline: Weights
    taxonomy: Taxonomy

    def model(self) -> FewShotModel:
        return FewShotModel.from_weights(self.baseline, self.task.device)

    def objective(self) -> EpisodicObjective:
        return self.task.finetuning(self.split, self.baseline)

    def changed(self, **sections: Mapping[str, object]) -> "CurrentRun":
        """With some settings changed, as in `changed(warp={"delta": 20})`."""
        settings = self.task.settings
        edits = {name: replace(getattr(settings, name), **values) for name, values in sections.items()}
        return self._replace(task=replace(self.task, settings=replace(settings, **edits)))


@cache
def current_run(device: torch.device) -> CurrentRun:
    if not RUN.exists():
        raise LabelwarpError(
            "The benchmarks use the current run's images and weights. Run `make repro` first."
        )
    workspace = Workspace("bench")
    settings, images = workspace.settings, PaperTask(workspace).images
    if (settings.task, settings.backbone.name, images.images.shape[1]) != ("fewshot", "conv4", 32):
        raise LabelwarpError(
            "The benchmarks need a few-shot run of conv4 on 32-pixel images, such as cifar_fs."
        )
    task = FewShotTask(settings, images, device, workspace.cache)
    return CurrentRun(task, FewShotSplit.load(SPLIT), stored_weights("baseline"), stored_taxonomy())


@cache
def real_features(dim: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Rows (4000, dim) and anchors (5000, dim). For 1600, the images are enlarged to 84 pixels."""
    run = current_run(device)
    backbone = run.model().backbone
    backbone.input_size = _INPUT_SIZE[dim]
    rows = np.resize(np.random.default_rng(0).permutation(run.split.train), _ROWS + _ANCHORS)
    features = embed(backbone, run.task.store, rows)
    return features[:_ROWS], features[_ROWS:]
