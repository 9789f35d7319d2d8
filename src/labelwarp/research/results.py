"""What a run records. The records are written as JSON, so their keys are public."""

from typing import Any, NamedTuple, NotRequired, Required, TypedDict

METRICS_VERSION = 1

Scores = dict[str, float]
Curve = list[dict[str, float]]
"""Points of `step`, `validation`, `loss` and a warp's `feature_change`. In δ's sweep, `delta` is the step."""
Curves = dict[str, Curve]
"""The files of `reports/curves/`, by name."""


class PairedDifference(TypedDict):
    mean: float
    interval: float  # half the width of the 95% interval


Differences = dict[str, dict[str, PairedDifference]]
"""By pair of arms, as in `+W - baseline`, then by score."""


class WarpEffect(TypedDict):
    feature_change: float  # the mean of ‖r − h‖/‖h‖
    s_moved: NotRequired[float]  # ‖S − S₀‖/‖S₀‖
    tree_correlation: NotRequired[float | None]  # of the classes' distances in S and in the tree


class ArmMetrics(TypedDict, total=False):
    accuracy: Required[Scores]  # `1shot` and `5shot`, say, or `top1`
    interval: Scores
    warp: WarpEffect  # of the arm that trained one
    # Of episodes.
    strength: Scores
    all_way: dict[str, Any]
    violations: Scores
    # Of partly labelled images.
    mean_class_accuracy: float
    hierarchy: Scores
    least_risk: Scores
    negative_elbo: Scores
    samples: Scores  # the per cent that show the class `as_asked`, and the `judge_accuracy`


class SharedProtocol(TypedDict):
    taxonomy: dict[str, int]  # how many `nodes` and `implications`
    delta: float | None
    solver_steps: int | None
    compiled: bool
    bfloat16: NotRequired[bool]
    backbone_moved: NotRequired[float]  # by the fine-tune, as a share of the weights' length


class RunProtocol(SharedProtocol, total=False):
    """What was settled while running, and so is not in the settings."""

    images: Required[dict[str, int]]
    classes: Required[Any]  # their number; for episodes, one for each part
    # Of episodes.
    ways: int
    queries: int
    rare_classes: int
    # Of partly labelled images.
    switch_step: int | None
    class_vector_correlation: float | None


class Measured(TypedDict):
    arms: dict[str, ArmMetrics]
    differences: Differences


class Comparison(Measured):
    """`reports/comparison.json`."""

    protocol: RunProtocol
    fit: NotRequired[dict[str, Any]]  # of classify: the estimate, the gains and the three warps


class ClassScore(TypedDict):
    name: str
    node: str
    images: int
    right: int


class Mistake(TypedDict):
    image: str  # a PNG file in base64
    truth: str
    predicted: str
    probability: float
    distance: int


class ClassVectors(TypedDict):
    nodes: list[str]
    points: list[list[float]]
    correlation: float | None


class Generated(TypedDict):
    classes: list[str]
    image: str


class Exhibits(TypedDict, total=False):
    """`reports/exhibits.json`: what the report draws. A task gives only those that it has."""

    classes: list[ClassScore]
    mistakes: list[Mistake]
    counts: dict[str, Any]  # `classes`, then the counts of `true` and of each arm
    embedding: dict[str, Any]  # `labels`, then each arm's points
    class_vectors: ClassVectors | None
    generated: Generated | None


class RunEvaluation(NamedTuple):
    metrics: dict[str, Any]  # of the fine-tuned model, with the same keys whatever is switched on
    comparison: Comparison
    exhibits: Exhibits


class Result(Comparison):
    """`reports/run.json`, or a published result. A study's repeats its first run where they differ."""

    format_version: int
    settings: dict[str, Any]  # not `Settings`: an older result lacks the keys that were added since
    data: dict[str, Any]  # the manifest
    hardware: str
    versions: dict[str, str]
    minutes: float | None  # None where other jobs shared the processor
    stage_seconds: dict[str, float]
    kept_steps: dict[str, int]
    delta_sweep: Curve
    curves: NotRequired[Curves]  # of pretraining and the two fine-tunes
    # Once published.
    command: NotRequired[str]
    commit: NotRequired[str]
    # Of a study. With several seeds, `arms` and `differences` are means.
    study_arm: NotRequired[str]
    grid_point: NotRequired[dict[str, Any]]
    seeds: NotRequired[list[int]]
    seed_spread: NotRequired[Measured]  # standard deviations
    members: NotRequired[list["Result"]]  # with the keys that differ between seeds
    variants: NotRequired[dict[str, "Result"]]
