"""Validating the settings: each value against its annotation, and then those that must agree."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter, ValidationError

from labelwarp.errors import LabelwarpError
from labelwarp.research.settings import FREQUENCIES, BackboneSettings, Settings, dotted

_SCHEMA = TypeAdapter(Settings)
_LARGEST_UNPOOLED = 96
_OF_CLASSIFY = ("classify.", "data.", "taxonomy.columns")
_OF_EVERY_TASK = ("data.path", "data.image_size", "data.skip_damaged")


def parse_settings(values: Mapping[str, Any]) -> Settings:
    """Convert nested values to `Settings`, and refuse the first that its annotation does not allow."""
    try:
        return _SCHEMA.validate_python(values)
    except ValidationError as error:
        fault = error.errors()[0]
    key = ".".join(part for part in fault["loc"][:2] if isinstance(part, str))
    value = dict(dotted(values)).get(key, fault["input"])
    raise LabelwarpError(f"{key} cannot be {value!r}: {fault['msg'].lower()}. Correct it in params.yaml.")


def check_combinations(settings: Settings) -> None:
    if not isinstance(settings.constraint.frequencies, str | dict):
        raise LabelwarpError(f"Make {FREQUENCIES} known, uniform, a CSV file, or `class: share` lines.")
    if settings.task == "classify":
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
    if settings.backbone.depth % 6 != 4:
        raise LabelwarpError(f"backbone.depth is {settings.backbone.depth}. Make it 10, 16, 22, 28 or so on.")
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
    if settings.warp.form in ("auto", "compare"):
        raise LabelwarpError("Only classify chooses the warp's form. Set warp.form to symmetric or hinged.")
    if settings.warp.scaling == "released" and settings.warp.joint_start:
        raise LabelwarpError("warp.joint_start solves the paper's problem. Set warp.scaling to paper.")
    if settings.warp.anchors == "within_class" and settings.warp.anchors_per_class < 2:
        raise LabelwarpError("Within-class anchors need warp.anchors_per_class of 2 or more.")
