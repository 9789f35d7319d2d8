"""Real inputs for the benchmarks: the images and the trained Conv4 of the project's current run."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from labelwarp.errors import LabelwarpError
from labelwarp.project.workspace import RUN, SPLIT, Workspace
from labelwarp.research.data.splits import FewShotSplit
from labelwarp.research.data.store import ImageStore
from labelwarp.research.tasks.embedding import embed
from labelwarp.research.tasks.fewshot.model import FewShotModel
from labelwarp.research.tasks.interface import Context
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy

_INPUT_SIZE = {256: 32, 1600: 84}
_ROWS, _ANCHORS = 4000, 5000


class CurrentRun(NamedTuple):
    context: Context
    split: FewShotSplit
    baseline: Weights
    taxonomy: Taxonomy

    def model(self) -> FewShotModel:
        return FewShotModel.from_weights(self.baseline, self.context.device)

    def changed(self, **sections: dict[str, object]) -> Context:
        """The run's context with some settings changed, as in `changed(warp={"delta": 20})`."""
        settings = self.context.settings
        edits = {name: replace(getattr(settings, name), **values) for name, values in sections.items()}
        return replace(self.context, settings=replace(settings, **edits))


@cache
def current_run(device: torch.device) -> CurrentRun:
    if not RUN.exists():
        raise LabelwarpError(
            "The benchmarks use the current run's images and weights. Run `make repro` first."
        )
    workspace = Workspace("bench")
    context = Context(workspace.settings, workspace.read_images(), device, workspace.cache)
    if (context.settings.task, context.settings.backbone.name) != (
        "fewshot",
        "conv4",
    ) or context.images.images.shape[1] != 32:
        raise LabelwarpError(
            "The benchmarks need a few-shot run of conv4 on 32-pixel images, such as cifar_fs."
        )
    return CurrentRun(context, FewShotSplit.load(SPLIT), workspace.weights("baseline"), workspace.taxonomy())


@cache
def real_features(dim: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Rows (4000, dim) and anchors (5000, dim). For 1600, the images are enlarged to 84 pixels."""
    run = current_run(device)
    backbone = run.model().backbone
    backbone.input_size = _INPUT_SIZE[dim]
    rows = np.resize(np.random.default_rng(0).permutation(run.split.train), _ROWS + _ANCHORS)
    features = embed(backbone, ImageStore(run.context.images.images, device), rows)
    return features[:_ROWS], features[_ROWS:]
