"""Read the taxonomy, and check it against the classes."""

from labelwarp.files import read_json, write_json, write_text
from labelwarp.project.class_taxonomy import class_taxonomy
from labelwarp.project.workspace import MANIFEST, TAXONOMY, TAXONOMY_STAMP, Workspace


def run(workspace: Workspace) -> None:
    taxonomy = class_taxonomy(read_json(MANIFEST)["classes"], workspace.settings.taxonomy)
    write_json(TAXONOMY, taxonomy.to_dict())
    # Pretraining depends on this constant: it waits for a sound taxonomy, yet no edit reruns it.
    write_text(TAXONOMY_STAMP, "ok\n")
