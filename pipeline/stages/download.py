"""Fetch and decode the images into the cache. DVC tracks only their manifest."""

from labelwarp.files import write_json
from labelwarp.project.workspace import MANIFEST, Workspace


def run(workspace: Workspace) -> None:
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
