"""The settings with which `labelwarp init` starts a project, tried on the user's files."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from labelwarp.errors import LabelwarpError, choose
from labelwarp.fit_options import FitOptions
from labelwarp.project import classify
from labelwarp.project.arguments import choices_of, class_taxonomy
from labelwarp.project.compose import compose_settings, paths_among
from labelwarp.readers.dataset import without_damaged
from labelwarp.readers.listing import list_labelled
from labelwarp.readers.notes import log_notes
from labelwarp.research.settings import BackboneSettings, Settings
from labelwarp.steps.embedding import check_dataset

_SAMPLED_IMAGES = 50
_SMALLEST_SIDE, _LARGEST_SIDE = 16, 64


def first_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the dotted settings on the user's files, and complete them. Paths start from here."""
    params, network = dict(given), given.get("backbone.name")
    for _, path in paths_among(params):
        if not Path(path).exists():
            raise LabelwarpError(f"{path} does not exist. Check the path.")
    if network and (Path(network) / "config.json").is_file():
        params["backbone.name"], network = Path(network).resolve().as_posix(), None
    elif network and BackboneSettings(network).pretrained:
        network = None
    elif network:
        from labelwarp.research.networks.backbone import NETWORKS

        choose(NETWORKS, network, "backbone (a pretrained one has a slash in its name):")

    if "data.path" not in params:
        if params.keys() - {"backbone.name"}:
            raise LabelwarpError("These options describe your own images, so they need --images.")
        return params
    params = {"task": "fewshot" if network else "classify", "dataset": "folder", **params}
    if not network and "backbone.name" in params:
        params["classify.encoders"] = [params.pop("backbone.name"), *params.get("classify.encoders", ())]
    settings = compose_settings(params)
    if network:
        return params | _fit_network_to(_checked_episodes(settings, "taxonomy.path" in params))
    dataset = without_damaged(classify.read(settings), skip=settings.data.skip_damaged)
    log_notes(list(dataset.notes))
    check_dataset(dataset, FitOptions(**choices_of(settings)))
    return params


def _checked_episodes(settings: Settings, has_taxonomy: bool) -> Sequence[Path]:
    from labelwarp.research.fewshot.split import common_threshold

    if settings.constraint.frequencies != "known":
        raise LabelwarpError("A few-shot project cannot use frequencies. Leave out --backbone.")
    listing = list_labelled(Path(settings.data.path))
    labels = zip(listing.labels, listing.parts, strict=True)
    common_threshold(Counter(label for label, part in labels if label is not None and part != "test"))
    if has_taxonomy:
        # A contradiction is a warning here: the pipeline stops on it, where a setting can allow it.
        classes = sorted({label for label in listing.labels if label is not None})
        class_taxonomy(classes, replace(settings.taxonomy, allow_contradictions=True))
    return listing.paths


def _fit_network_to(paths: Sequence[Path]) -> dict[str, Any]:
    sides, colour = [], False
    for path in paths[:: max(1, len(paths) // _SAMPLED_IMAGES)]:
        try:
            with Image.open(path) as image:
                sides.append(min(image.size))
                image.thumbnail((16, 16))
                colour |= image.convert("RGB").convert("HSV").getchannel("S").getbbox() is not None
        except (OSError, ValueError, Image.DecompressionBombError):
            continue  # the download stage lists every damaged file at once
    side = max(_SMALLEST_SIDE, round(statistics.median(sides or [_LARGEST_SIDE])))
    # A mirrored photo shows the same thing; a mirrored character may not.
    return {"data.image_size": min(side, _LARGEST_SIDE), "augment.flip": colour or side > _LARGEST_SIDE}
