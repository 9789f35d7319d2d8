"""Read the taxonomy, and check it against the classes."""

from labelwarp.files import read_json, write_json
from labelwarp.project.class_taxonomy import class_taxonomy
from labelwarp.project.workspace import MANIFEST, TAXONOMY, Workspace


def run(workspace: Workspace) -> None:
    taxonomy = class_taxonomy(read_json(MANIFEST)["classes"], workspace.settings.taxonomy)
    write_json(TAXONOMY, taxonomy.to_dict())
