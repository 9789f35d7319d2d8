"""Compose and check the settings, and note the further files that they name."""

import logging

from labelwarp.project import inputs
from labelwarp.project.compose import compose_settings, read_mapping, require_watched_paths, write_resolved
from labelwarp.project.layout import PARAMS, RESOLVED, WATCHED
from labelwarp.project.workspace import Workspace
from labelwarp.readers.frequencies import read_frequencies
from labelwarp.research.settings import FREQUENCIES

log = logging.getLogger("labelwarp")


def run(_: Workspace) -> None:
    params, root = read_mapping(PARAMS), inputs.real_project()
    settings = compose_settings(params)
    require_watched_paths(params, root)
    further, earlier = inputs.further_paths(settings, root), read_mapping(WATCHED)["watched"]
    if not settings.classifies and (table := dict(further).get(FREQUENCIES)):
        settings.constraint.frequencies = read_frequencies(inputs.locate(table))
    write_resolved(RESOLVED, settings, inputs.digests(settings, further))
    inputs.write_watched(WATCHED, (path for _, path in further))
    inputs.leave_placeholders([settings.data.path, settings.taxonomy.path, *earlier])
    for path in earlier:
        if not (root / path).exists():
            log.warning("DVC still expects %s, and will stop. Run `dvc repro` once more.", path)
