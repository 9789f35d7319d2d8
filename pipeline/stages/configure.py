"""Compose and check the settings."""

from labelwarp.project.compose import compose_settings, read_mapping, require_watched_paths, write_resolved
from labelwarp.project.workspace import GROUPS, PARAMS, RESOLVED, Workspace


def run(_: Workspace) -> None:
    params = read_mapping(PARAMS)
    settings = compose_settings(params, GROUPS)
    require_watched_paths(params)
    write_resolved(RESOLVED, settings)
