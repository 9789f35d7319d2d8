"""Read the taxonomy, and check it against the classes."""

from labelwarp.files import read_json, write_json
from labelwarp.project import classify
from labelwarp.project.class_taxonomy import class_taxonomy
from labelwarp.project.layout import MANIFEST, TAXONOMY
from labelwarp.project.workspace import Workspace


def run(workspace: Workspace) -> None:
    if workspace.settings.classifies:
        taxonomy = classify.read(workspace.settings).classes.taxonomy
    else:
        taxonomy = class_taxonomy(read_json(MANIFEST)["classes"], workspace.settings.taxonomy)
    write_json(TAXONOMY, taxonomy.to_dict())
