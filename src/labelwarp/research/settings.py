"""Every setting with its type and default. `docs/settings.md` says what each one means."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

FREQUENCIES = "constraint.frequencies"
MAPPINGS = (FREQUENCIES, "data.treat")  # whose keys are the user's names, not settings
# Episodes that fit the data come as near these as it allows.
USUAL_TRAINING = (20, 3, 3)  # ways, shots and queries
USUAL_WAYS, USUAL_SHOTS, USUAL_QUERIES = 5, (1, 5), 15


@dataclass
class DataSettings:
    path: str = "data/local"
    image_size: int | None = None
    skip_damaged: bool = False
    # Of classify. Here and in `ClassifySettings`, None leaves the default to `labelwarp.fit`.
    unlabelled: list[str] | None = None
    descriptions: str | None = None
    classes: str | None = None
    all_leaves: bool | None = None
    encoding: str | None = None
    path_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    frequency_column: str | None = None
    description_column: str | None = None
    image_folder: str | None = None
    layout: str | None = None
    treat: dict[str, str] | None = None
    bit_depth: int | None = None


@dataclass
class ClassifySettings:
    encoders: list[str] | None = None
    use_names: bool | None = None
    precision: str | None = None
    small: bool | None = None
    max_error: float | None = None


@dataclass
class SplitSettings:
    seed: int = 0
    images_per_class: int | None = None
    held_out: int = 20
    prototype_images: int = 200
    rare_images: int | None = 5


@dataclass
class LabelSettings:
    fraction: float | None = None
    per_class: int | None = None
    coarse_fraction: float = 0.0
    unlabelled_images: int | None = None
    validation_images: int | None = 2000
    imbalance: float | None = None


@dataclass
class TaxonomySettings:
    path: str = "taxonomies"
    name: str | None = None
    format: str | None = None
    direction: str | None = None
    columns: str | None = None
    names: str | None = None
    aliases: str | None = None
    allow_contradictions: bool = False


@dataclass
class BackboneSettings:
    name: str = "conv4"
    frozen: bool = False
    input_size: int | None = None
    last_relu: bool = False
    depth: int = 28
    width: int = 2
    stride: int = 1
    dropout: float = 0.0
    bfloat16: bool = False
    mirror: bool = False
    mean: list[float] = field(default_factory=lambda: [127.5] * 3)
    std: list[float] = field(default_factory=lambda: [64.0] * 3)

    @property
    def pretrained(self) -> bool:
        """A hub name (`timm/resnet18.a1_in1k`) or a folder has a slash; our own networks have none."""
        return "/" in self.name


@dataclass
class HeadSettings:
    name: str = "proto"
    pretrain_with: str | None = None
    initial_scale: float = 10.0
    label_smoothing: float = 0.0


@dataclass
class AugmentSettings:
    crop_padding: int = 4
    flip: bool = True
    jitter: float = 0.0
    noise: float = 0.0


@dataclass
class DistortSettings:
    rotation: float = 20.0
    stretch: float = 0.2
    shift: float = 0.125
    elastic: float = 0.0
    jitter: float = 0.6
    cutout: float = 0.4
    feature_dropout: float = 0.5


@dataclass
class LearnerSettings:
    name: str = "supervised"
    weight: float = 1.0
    ramp: float = 1.0
    finetune_ramp: float = 0.0
    labelled_batch: int = 64
    unlabelled_batch: int = 64
    distort_labelled: bool = False
    confidence: float = 0.95
    temperature: float = 0.5
    sharpening: float = 0.2
    latent: int = 128
    initial_kl_weight: float = 1.0
    conditional: bool = False
    decoder: str = "convolutional"
    decoder_width: int = 16
    pixel_deviation: float = 0.2
    exact_sum: bool = False
    optimal_match: bool = False


@dataclass
class ConstraintSettings:
    enabled: bool = False
    frequencies: Any = "known"
    unit: str | None = None
    noise: float = 0.0
    weight: float = 1.0
    reconstruction_weight: float = 0.0
    target: str = "dataset"
    marks: str = "margin"
    mark_chance: float = 0.05
    switch_accuracy: float = 70.0
    switch_step: int | None = None
    tolerance: float = 0.1
    sinkhorn: bool = True


@dataclass
class TrainingEpisodes:
    """`None` fits the data."""

    ways: int | None = USUAL_TRAINING[0]
    shots: int | None = USUAL_TRAINING[1]
    queries: int | None = USUAL_TRAINING[2]
    per_step: int = 1
    separate_batch_norm: bool = False


@dataclass
class ScoredEpisodes:
    """`None` fits the data."""

    ways: int | None = USUAL_WAYS
    shots: list[int] | None = field(default_factory=lambda: list(USUAL_SHOTS))
    queries: int | None = USUAL_QUERIES
    episodes: int = 2000


@dataclass
class Schedule:
    steps: int = 0
    optimiser: str = "sgd"
    learning_rate: float = 0.1
    drops: list[list[float]] | None = None
    weight_decay: float = 5e-4
    validate_every: int = 500
    keep: str = "best"


@dataclass
class WarpSettings:
    enabled: bool = True
    form: str | None = None
    scaling: str = "paper"
    delta: float | None = None
    delta_grid: list[float] = field(
        default_factory=lambda: [0.1, 0.5, 1, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 20000]
    )
    steps: int = 10
    anchors: str = "class_centres"
    anchors_per_class: int = 5
    unlabelled_anchors: int = 0
    refresh_every: int = 50
    share_with_decoder: bool = True
    kernel: str = "linear"
    joint_start: bool = False
    unit_length: bool = False
    compile: bool = True


@dataclass
class PriorSettings:
    strength: float | None = None
    strength_grid: list[float] = field(default_factory=lambda: [0, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64])
    smoothing: float = 0.3
    edges: str = "equal"
    text_encoder: str | None = None


@dataclass
class EvaluateSettings(ScoredEpisodes):
    part: str = "test"
    shuffled_control: bool = True
    whitening_control: bool = True


@dataclass
class Settings:
    task: str = "fewshot"
    dataset: str = "glyphs"
    preset: str = "quick"
    seed: int = 0
    device: str = "auto"
    processes: int = 1
    data: DataSettings = field(default_factory=DataSettings)
    classify: ClassifySettings = field(default_factory=ClassifySettings)
    split: SplitSettings = field(default_factory=SplitSettings)
    labels: LabelSettings = field(default_factory=LabelSettings)
    taxonomy: TaxonomySettings = field(default_factory=TaxonomySettings)
    backbone: BackboneSettings = field(default_factory=BackboneSettings)
    head: HeadSettings = field(default_factory=HeadSettings)
    learner: LearnerSettings = field(default_factory=LearnerSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    distort: DistortSettings = field(default_factory=DistortSettings)
    episodes: TrainingEpisodes = field(default_factory=TrainingEpisodes)
    validation: ScoredEpisodes = field(default_factory=ScoredEpisodes)
    pretrain: Schedule = field(default_factory=Schedule)
    finetune: Schedule = field(default_factory=Schedule)
    warp: WarpSettings = field(default_factory=WarpSettings)
    constraint: ConstraintSettings = field(default_factory=ConstraintSettings)
    prior: PriorSettings = field(default_factory=PriorSettings)
    evaluate: EvaluateSettings = field(default_factory=EvaluateSettings)

    @property
    def classifies(self) -> bool:
        """Whether the task is the main job, and not one of the papers'."""
        return self.task == "classify"


def upgraded_warp(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Translate the `warp` settings of earlier releases, where three keys chose the form, to today's two."""
    warp = dict(stored)
    if str(warp.pop("symmetric", None)).lower() in ("true", "yes", "on"):
        warp["form"] = warp.get("form") or "symmetric"
    return warp | {"enabled": False, "form": None} if warp.get("form") == "none" else warp


def dotted(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested settings, as (`a.b`, value)."""
    for key, value in tree.items():
        if isinstance(value, Mapping) and f"{prefix}{key}" not in MAPPINGS:
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
