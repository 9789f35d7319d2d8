"""Every setting with its allowed values and its default. `docs/settings.md` says what each one means."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    with_config,
)

FREQUENCIES = "constraint.frequencies"
MAPPINGS = (FREQUENCIES, "data.treat", "classify.catch")  # whose keys are the user's names, not settings
# Episodes that fit the data come as near these as it allows.
USUAL_TRAINING = (20, 3, 3)  # ways, shots and queries
USUAL_WAYS, USUAL_SHOTS, USUAL_QUERIES = 5, (1, 5), 15

Several = Annotated[int, Field(ge=2)]
Side = Annotated[int, Field(ge=16)]  # of an image, in pixels
Fraction = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]
Colour = Annotated[list[PositiveFloat], Field(min_length=3, max_length=3)]
T = TypeVar("T")
NonEmpty = Annotated[list[T], Field(min_length=1)]


@dataclass
class DataSettings:
    path: str = "data/local"
    image_size: Side | None = None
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
    answers: str | None = None
    multi_label: bool | None = None
    layout: str | None = None
    treat: dict[str, str] | None = None
    bit_depth: int | None = None
    channels: str | list[int] | int | None = None


@dataclass
class ClassifySettings:
    encoders: list[str] | None = None
    use_names: bool | None = None
    precision: Literal["auto", "int8", "bfloat16", "float32"] | None = None
    small: bool | None = None
    tune: bool | None = None
    normal: str | None = None
    catch: dict[str, float] | None = None
    max_error: Annotated[float, Field(gt=0, lt=100)] | None = None


@dataclass
class SplitSettings:
    seed: NonNegativeInt = 0
    images_per_class: Several | None = None
    held_out: Several = 20
    prototype_images: PositiveInt = 200
    rare_images: PositiveInt | None = 5


@dataclass
class LabelSettings:
    fraction: PositiveShare | None = None
    per_class: PositiveInt | None = None
    coarse_fraction: Share = 0.0
    unlabelled_images: NonNegativeInt | None = None
    validation_images: PositiveInt | None = 2000
    imbalance: Annotated[float, Field(ge=1)] | None = None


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
    input_size: Side | None = None
    last_relu: bool = False
    depth: Annotated[int, Field(ge=10)] = 28
    width: PositiveInt = 2
    stride: PositiveInt = 1
    dropout: Fraction = 0.0
    bfloat16: bool = False
    mirror: bool = False
    mean: Colour = field(default_factory=lambda: [127.5] * 3)
    std: Colour = field(default_factory=lambda: [64.0] * 3)

    @property
    def pretrained(self) -> bool:
        """Whether this names a hub model or a folder, which have a slash. Our own networks have none."""
        return "/" in self.name


@dataclass
class HeadSettings:
    name: str = "proto"
    pretrain_with: str | None = None
    initial_scale: PositiveFloat = 10.0
    label_smoothing: Fraction = 0.0
    cost: PositiveFloat = 0.1


@dataclass
class AugmentSettings:
    crop_padding: NonNegativeInt = 4
    flip: bool = True
    jitter: Fraction = 0.0
    noise: NonNegativeFloat = 0.0


@dataclass
class DistortSettings:
    rotation: NonNegativeFloat = 20.0
    stretch: Fraction = 0.2
    shift: Fraction = 0.125
    elastic: Fraction = 0.0
    jitter: Fraction = 0.6
    cutout: Fraction = 0.4
    feature_dropout: Fraction = 0.5


@dataclass
class LearnerSettings:
    name: str = "supervised"
    weight: NonNegativeFloat = 1.0
    ramp: PositiveShare = 1.0
    finetune_ramp: Share = 0.0
    labelled_batch: Several = 64
    unlabelled_batch: Several = 64
    distort_labelled: bool = False
    confidence: Share = 0.95
    temperature: PositiveFloat = 0.5
    sharpening: NonNegativeFloat = 0.2
    latent: PositiveInt = 128
    initial_kl_weight: PositiveFloat = 1.0
    conditional: bool = False
    decoder: Literal["convolutional", "perceptron"] = "convolutional"
    decoder_width: PositiveInt = 16
    pixel_deviation: PositiveFloat = 0.2
    exact_sum: bool = False
    optimal_match: bool = False


@dataclass
class ConstraintSettings:
    enabled: bool = False
    frequencies: Any = "known"
    unit: Literal["fractions", "percentages", "counts"] | None = None
    noise: NonNegativeFloat = 0.0
    weight: NonNegativeFloat = 1.0
    reconstruction_weight: NonNegativeFloat = 0.0
    target: Literal["dataset", "marked", "batch_oracle"] = "dataset"
    marks: Literal["margin", "range"] = "margin"
    mark_chance: PositiveShare = 0.05
    switch_accuracy: NonNegativeFloat = 70.0
    switch_step: NonNegativeInt | None = None
    tolerance: Share = 0.1
    sinkhorn: bool = True


@dataclass
class TrainingEpisodes:
    """The shape of a training episode. `None` fits a size to the data."""

    ways: Several | None = USUAL_TRAINING[0]
    shots: PositiveInt | None = USUAL_TRAINING[1]
    queries: PositiveInt | None = USUAL_TRAINING[2]
    per_step: PositiveInt = 1
    separate_batch_norm: bool = False


@dataclass
class ScoredEpisodes:
    """The shape and the number of scored episodes. `None` fits a size to the data."""

    ways: Several | None = USUAL_WAYS
    shots: NonEmpty[PositiveInt] | None = field(default_factory=lambda: list(USUAL_SHOTS))
    queries: PositiveInt | None = USUAL_QUERIES
    episodes: Several = 2000


@dataclass
class Schedule:
    steps: NonNegativeInt = 0
    optimiser: Literal["sgd", "adamw", "muon"] = "sgd"
    learning_rate: PositiveFloat = 0.1
    drops: list[tuple[Share, PositiveFloat]] | None = None
    weight_decay: NonNegativeFloat = 5e-4
    validate_every: PositiveInt = 500
    keep: Literal["best", "last"] = "best"


@dataclass
class WarpSettings:
    enabled: bool = True
    form: Literal["symmetric", "hinged", "auto", "compare"] | None = None
    scaling: Literal["paper", "released"] = "paper"
    delta: PositiveFloat | None = None
    delta_grid: NonEmpty[PositiveFloat] = field(
        default_factory=lambda: [0.1, 0.5, 1, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 20000]
    )
    steps: PositiveInt = 10
    anchors: Literal["class_centres", "batch", "within_class"] = "class_centres"
    anchors_per_class: PositiveInt = 5
    unlabelled_anchors: NonNegativeInt = 0
    refresh_every: PositiveInt = 50
    share_with_decoder: bool = True
    kernel: Literal["linear", "gaussian"] = "linear"
    joint_start: bool = False
    unit_length: bool = False
    compile: bool = True


@dataclass
class EpisodePriorSettings:
    strength: NonNegativeFloat | None = None
    strength_grid: NonEmpty[NonNegativeFloat] = field(
        default_factory=lambda: [0, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64]
    )
    smoothing: PositiveFloat = 0.3
    edges: Literal["equal", "fitted"] = "equal"
    text_encoder: str | None = None


@dataclass
class EvaluateSettings(ScoredEpisodes):
    part: Literal["test", "validation"] = "test"
    shuffled_control: bool = True
    whitening_control: bool = True


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True))
@dataclass
class Settings:
    task: str = "fewshot"
    dataset: str = "glyphs"
    preset: str = "quick"
    seed: NonNegativeInt = 0
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    processes: PositiveInt = 1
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
    prior: EpisodePriorSettings = field(default_factory=EpisodePriorSettings)
    evaluate: EvaluateSettings = field(default_factory=EvaluateSettings)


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
