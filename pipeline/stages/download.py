"""Read the images and their labels; a research task also decodes them into its cache.

DVC tracks only their manifest.
"""

from labelwarp.files import write_json
from labelwarp.project import classify
from labelwarp.project.layout import MANIFEST
from labelwarp.project.workspace import Workspace
from labelwarp.readers.notes import log_notes


def run(workspace: Workspace) -> None:
    if workspace.settings.classifies:
        dataset = classify.read(workspace.settings)
        log_notes(list(dataset.notes))
        manifest = classify.manifest_of(dataset)
    else:
        images = workspace.read_images()
        manifest = {
            "fingerprint": images.fingerprint,
            "images": len(images.labels),
            "size": images.images.shape[1],
            "complete": images.complete,
            "skipped": images.skipped,
            "classes": images.classes,
        }
    write_json(MANIFEST, manifest)
    workspace.record_time()
