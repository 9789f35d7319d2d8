"""Find the files that params.yaml names, before DVC looks for them as dependencies of `configure`."""

import logging

from labelwarp.files import write_text
from labelwarp.project import inputs
from labelwarp.project.compose import compose_settings, read_mapping, require_watched_paths
from labelwarp.project.layout import LOCATED, PARAMS, WATCHED
from labelwarp.project.task import PipelineTask

log = logging.getLogger("labelwarp")


def run(_: PipelineTask) -> None:
    params, root = read_mapping(PARAMS), inputs.real_project()
    settings = compose_settings(params)
    require_watched_paths(params, root)
    further, earlier = inputs.further_paths(settings, root), read_mapping(WATCHED)["watched"]
    inputs.write_watched(WATCHED, (path for _, path in further))
    inputs.leave_placeholders([settings.data.path, settings.taxonomy.path, *earlier])
    write_text(LOCATED, "Git ignores this, so that each copy of the project looks for its own inputs.\n")
    for path in earlier:
        if not (root / path).exists():
            log.warning("DVC still expects %s, and may stop. If so, run `dvc repro` once more.", path)
