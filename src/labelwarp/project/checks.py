"""The values that each setting accepts, beyond its type."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import reduce
from typing import Any, NamedTuple

from labelwarp.encoders.compute import PRECISIONS
from labelwarp.errors import LabelwarpError
from labelwarp.research.settings import BackboneSettings, Settings, dotted


class Rule(NamedTuple):
    holds: Callable[[Any], bool]
    wanted: str


def _at_least(lowest: int) -> Rule:
    return Rule(lambda value: lowest <= value < math.inf, f"{lowest} or more")


def _one_of(*choices: str) -> Rule:
    return Rule(lambda value: value in choices, "one of " + ", ".join(choices))


def _each(rule: Rule) -> Rule:
    return Rule(
        lambda values: bool(values) and all(map(rule.holds, values)), f"a list of numbers, {rule.wanted}"
    )


_LARGEST_UNPOOLED = 96
_OF_CLASSIFY = ("classify.", "data.", "taxonomy.columns")
_OF_EVERY_TASK = ("data.path", "data.image_size", "data.skip_damaged")
_POSITIVE = Rule(lambda value: 0 < value < math.inf, "above 0")
_FRACTION = Rule(lambda value: 0 <= value < 1, "at least 0 and below 1")
_SHARE = Rule(lambda value: 0 <= value <= 1, "from 0 to 1")
_DROPS = Rule(
    lambda drops: all(len(drop) == 2 and 0 <= drop[0] <= 1 and drop[1] > 0 for drop in drops),
    "a list of [fraction of the run, factor] pairs",
)

_RULES: dict[str, Rule] = {
    "seed split.seed pretrain.steps finetune.steps augment.crop_padding": _at_least(0),
    "pretrain.weight_decay finetune.weight_decay prior.strength": _at_least(0),
    "episodes.shots episodes.queries episodes.per_step validation.queries evaluate.queries": _at_least(1),
    "pretrain.validate_every finetune.validate_every split.prototype_images split.rare_images": _at_least(1),
    "warp.steps warp.anchors_per_class warp.refresh_every": _at_least(1),
    "episodes.ways validation.ways evaluate.ways validation.episodes evaluate.episodes": _at_least(2),
    "split.held_out split.images_per_class": _at_least(2),
    "data.image_size backbone.input_size": _at_least(16),
    "pretrain.learning_rate finetune.learning_rate head.initial_scale warp.delta prior.smoothing": _POSITIVE,
    "augment.jitter head.label_smoothing": _FRACTION,
    "pretrain.drops finetune.drops": _DROPS,
    "validation.shots evaluate.shots": _each(_at_least(1)),
    "warp.delta_grid": _each(_POSITIVE),
    "prior.strength_grid": _each(_at_least(0)),
    "backbone.mean backbone.std": Rule(
        lambda values: len(values) == 3 and min(values) > 0, "three numbers above 0"
    ),
    "labels.per_class labels.validation_images labels.imbalance processes": _at_least(1),
    "backbone.width backbone.stride learner.latent learner.decoder_width": _at_least(1),
    "learner.labelled_batch learner.unlabelled_batch": _at_least(2),
    "labels.unlabelled_images warp.unlabelled_anchors augment.noise learner.weight": _at_least(0),
    "constraint.noise constraint.weight constraint.reconstruction_weight": _at_least(0),
    "constraint.switch_accuracy constraint.switch_step distort.rotation learner.sharpening": _at_least(0),
    "learner.temperature learner.pixel_deviation learner.initial_kl_weight": _POSITIVE,
    "backbone.dropout distort.stretch distort.shift distort.elastic distort.jitter": _FRACTION,
    "distort.cutout distort.feature_dropout": _FRACTION,
    "labels.coarse_fraction learner.finetune_ramp learner.confidence constraint.tolerance": _SHARE,
    "labels.fraction learner.ramp constraint.mark_chance": Rule(
        lambda value: 0 < value <= 1, "above 0 and at most 1"
    ),
    "backbone.depth": Rule(lambda value: value >= 10 and value % 6 == 4, "10, 16, 22, 28 or so on"),
    "pretrain.optimiser finetune.optimiser": _one_of("sgd", "adamw", "muon"),
    "pretrain.keep finetune.keep": _one_of("best", "last"),
    "learner.decoder": _one_of("convolutional", "perceptron"),
    "constraint.unit": _one_of("fractions", "percentages", "counts"),
    "constraint.target": _one_of("dataset", "marked", "batch_oracle"),
    "constraint.marks": _one_of("margin", "range"),
    "constraint.frequencies": Rule(
        lambda value: isinstance(value, str | dict), "known, uniform, a CSV file, or `class: share` lines"
    ),
    "warp.form": _one_of("auto", "symmetric", "hinged"),
    "warp.scaling": _one_of("paper", "released"),
    "classify.precision": _one_of(*PRECISIONS),
    "classify.max_error": Rule(lambda value: 0 < value < 100, "a percentage above 0 and below 100"),
    "device": _one_of("auto", "cpu", "cuda", "mps"),
    "warp.anchors": _one_of("class_centres", "batch", "within_class"),
    "warp.kernel": _one_of("linear", "gaussian"),
    "prior.edges": _one_of("equal", "fitted"),
    "evaluate.part": _one_of("test", "validation"),
}


def check(settings: Settings) -> None:
    for keys, rule in _RULES.items():
        for key in keys.split():
            value = reduce(getattr, key.split("."), settings)
            if value is not None and not rule.holds(value):
                raise LabelwarpError(f"{key} is {value!r}. In params.yaml, make it {rule.wanted}.")
    if settings.classifies:
        _check_main_job(settings)
    else:
        _check_research(settings)


def _check_main_job(settings: Settings) -> None:
    if settings.constraint.frequencies == "uniform":
        raise LabelwarpError(
            "classify takes no uniform frequencies. Unset constraint.frequencies, or list them."
        )
    if settings.backbone.name != BackboneSettings().name and not settings.backbone.pretrained:
        raise LabelwarpError(
            f"classify trains no network, so it cannot use {settings.backbone.name}. "
            "Unset backbone.name, or set task to fewshot."
        )


def _check_research(settings: Settings) -> None:
    for key, value in dotted(asdict(settings)):
        if value is not None and key.startswith(_OF_CLASSIFY) and not key.startswith(_OF_EVERY_TASK):
            raise LabelwarpError(
                f"{key} belongs to the task classify, and this is {settings.task}, which trains "
                f"{settings.backbone.name}. Leave it out."
            )
    if settings.backbone.frozen and not settings.backbone.pretrained:
        raise LabelwarpError(
            f"backbone.frozen is true, but {settings.backbone.name} has no pretrained weights. "
            "Name a pretrained backbone, such as timm/resnet18.a1_in1k, or unset backbone.frozen."
        )
    if settings.data.image_size and settings.dataset != "folder":
        raise LabelwarpError(
            f"The images of {settings.dataset} have a fixed size. Unset data.image_size; "
            "backbone.input_size resizes them inside the model."
        )
    size = settings.backbone.input_size or settings.data.image_size or 0
    if size > _LARGEST_UNPOOLED and settings.backbone.name != "wrn" and not settings.backbone.pretrained:
        raise LabelwarpError(
            f"{settings.backbone.name} does not pool its features, and at {size} pixels they are too wide. "
            f"Set data.image_size to {_LARGEST_UNPOOLED} or less and unset backbone.input_size, "
            "or use a pretrained backbone."
        )
    if settings.device == "mps" and settings.warp.enabled:
        raise LabelwarpError(
            "The warp needs float64, which mps lacks. Set device to cpu, or warp.enabled to false."
        )
    if settings.constraint.enabled and settings.task == "fewshot":
        raise LabelwarpError(
            "The constraint needs unlabelled images, which episodes lack. "
            "Set task to semisupervised or constraint, or constraint.enabled to false."
        )
    if (
        settings.constraint.enabled
        and settings.constraint.target != "dataset"
        and not settings.constraint.weight
    ):
        raise LabelwarpError(
            f"constraint.target {settings.constraint.target} does nothing at weight 0. Set constraint.weight."
        )
    if settings.learner.conditional and settings.learner.name == "shot_vae":
        raise LabelwarpError("SHOT-VAE mixes posteriors that know no class. Unset learner.conditional.")
    if settings.prior.text_encoder and settings.prior.edges != "fitted":
        raise LabelwarpError("prior.text_encoder needs the texts' weight fitted. Set prior.edges to fitted.")
    if settings.warp.form == "auto":
        raise LabelwarpError("Only classify chooses the warp's form. Set warp.form to symmetric or hinged.")
    if settings.warp.scaling == "released" and settings.warp.joint_start:
        raise LabelwarpError("warp.joint_start solves the paper's problem. Set warp.scaling to paper.")
    if settings.warp.anchors == "within_class" and settings.warp.anchors_per_class < 2:
        raise LabelwarpError("Within-class anchors need warp.anchors_per_class of 2 or more.")
