"""What the report shows of a classifier beyond its metrics: each class's accuracy and its worst mistakes."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from labelwarp.research.results import Exhibits
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.metrics import class_distances

_MISTAKES = 12


def as_png(pixels: np.ndarray) -> str:
    """uint8 (height, width, 3) -> a PNG file in base64."""
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def of_predictions(
    images: np.ndarray,
    rows: np.ndarray,
    truth: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[str],
    taxonomy: Taxonomy,
) -> Exhibits:
    """Count each class's hits, and pick the worst mistakes: the furthest in the tree, then the surest.

    `truth` (n,) indexes `classes`.
    """
    nodes, predicted, sureness = (
        taxonomy.match(classes),
        probabilities.argmax(axis=1),
        probabilities.max(axis=1),
    )
    distances = class_distances(taxonomy, nodes)[truth, predicted]
    worst = [index for index in np.lexsort((-sureness, -distances))[:_MISTAKES] if distances[index]]
    right, sizes = (
        np.bincount(labels, minlength=len(classes)) for labels in (truth[predicted == truth], truth)
    )
    return {
        "classes": [
            {"name": name, "node": node, "images": int(size), "right": int(count)}
            for name, node, size, count in zip(classes, nodes, sizes, right, strict=True)
        ],
        "mistakes": [
            {
                "image": as_png(images[rows[index]]),
                "truth": classes[truth[index]],
                "predicted": classes[predicted[index]],
                "probability": round(float(sureness[index]), 3),
                "distance": int(distances[index]),
            }
            for index in worst
        ],
    }
