"""What a task is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import onnx
import torch
from torch import nn

from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.data.stored_rows import StoredRows
from labelwarp.research.settings import Settings
from labelwarp.research.training.loop import History
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy

METRICS_VERSION = 1
EXAMPLES = 64

Split = TypeVar("Split", bound=StoredRows)


@dataclass(frozen=True)
class Context:
    settings: Settings
    images: ImageSet
    device: torch.device
    cache: Path  # for what is slow to compute and safe to delete


@dataclass(frozen=True)
class Trained:
    weights: Weights
    history: History
    delta_sweep: list[dict[str, float]] = field(default_factory=list)


class Evaluation(NamedTuple):
    metrics: dict[str, Any]  # of the fine-tuned model, with the same keys whatever is switched on
    comparison: dict[str, Any]  # `arms`, their paired `differences`, and the `protocol`
    exhibits: dict[str, Any]  # what the report draws: classes, mistakes and the like


class Deployable(NamedTuple):
    """On the CPU, in evaluation mode."""

    backbone: nn.Module
    warp: nn.Module
    examples: np.ndarray  # training images, for the parity check
    classifier: Callable[[onnx.ModelProto], onnx.ModelProto]  # completes the exported encoder
    probabilities: Callable[[np.ndarray], np.ndarray]  # what that classifier should make of features


class Task(Protocol[Split]):
    def split(self, taxonomy: Taxonomy) -> Split:
        """Split the images, and refuse settings that they cannot meet."""

    def read_split(self, path: Path) -> Split: ...

    def pretrain(self, split: Split, checkpoint: Path) -> Trained: ...

    def finetune(
        self, split: Split, baseline: Weights, taxonomy: Taxonomy | None, checkpoint: Path
    ) -> Trained:
        """Continue the baseline with what is switched on, or without a taxonomy as the control."""

    def evaluate(self, split: Split, control: Weights, model: Weights, taxonomy: Taxonomy) -> Evaluation: ...

    def deployable(self, split: Split, model: Weights, taxonomy: Taxonomy) -> Deployable: ...
