"""What the papers' figures show of a trained model, as data for the report."""

from typing import Any

import numpy as np
import torch
from scipy.spatial import distance
from torch import Tensor

from labelwarp.research.evaluation import warp_effect
from labelwarp.research.evaluation.exhibits import as_png
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.results import ClassVectors, Generated
from labelwarp.rows import spread
from labelwarp.taxonomy import Taxonomy

_MAPPED_IMAGES = 500
_COLUMNS, _SAMPLES = 10, 4


def counts(classes: list[str], truth: np.ndarray, probabilities: dict[str, np.ndarray]) -> dict[str, Any]:
    """Figure 1a of Chen and Yin: how often each arm predicts each class."""
    labels = {"true": truth} | {arm: found.argmax(axis=1) for arm, found in probabilities.items()}
    return {"classes": classes} | {
        name: np.bincount(found, minlength=len(classes)).tolist() for name, found in labels.items()
    }


def embedding(truth: np.ndarray, features: dict[str, Tensor]) -> dict[str, Any]:
    """Figure 1b of Chen and Yin: a map of each arm's features."""
    chosen = spread(np.arange(len(truth)), _MAPPED_IMAGES)
    return {"labels": truth[chosen].tolist()} | {
        arm: _map(found.cpu().numpy()[chosen]) for arm, found in features.items()
    }


def class_vectors(model: PartlyLabelledModel, taxonomy: Taxonomy) -> ClassVectors | None:
    """Figure 7 of Ma and Zhang, with Spearman's correlation of class distances in S and in the tree."""
    nodes = taxonomy.match(model.classes)
    in_use = taxonomy.restricted_to(nodes)
    if model.warping is None or len(in_use.nodes) > warp_effect.MOST_COMPARED_NODES:
        return None
    vectors = warp_effect.class_vectors(model.warping)
    of_classes = vectors[[in_use.index(node) for node in nodes]]
    return {
        "nodes": list(in_use.nodes),
        "points": _map(vectors),
        "correlation": warp_effect.tree_correlation(of_classes, taxonomy, nodes),
    }


def generated(
    model: PartlyLabelledModel, images: np.ndarray, rows: np.ndarray, truth: np.ndarray
) -> Generated | None:
    """A column for each of ten classes: an image, its reconstruction, and samples with one z a row."""
    generator, device = model.generator, model.classifier.weight.device
    if generator is None:
        return None
    labels, firsts = np.unique(truth, return_index=True)
    chosen = spread(np.arange(len(labels)), _COLUMNS)
    originals = torch.tensor(images[rows[firsts[chosen]]], device=device)
    classes = torch.eye(len(model.classes), device=device)[labels[chosen]]
    draws = torch.randn(_SAMPLES, 1, generator.latent, generator=torch.Generator().manual_seed(0))
    pixels = generator.decoder.target(originals)
    own = generator.posterior_given(classes[None], model.backbone(originals), pixels).mean
    latents = torch.cat([own, draws.to(device).expand(-1, len(chosen), -1)])
    lines = [pixels, *model.decode(latents, classes.expand(len(latents), -1, -1)).sigmoid()]
    sheet = torch.cat([torch.cat(list(line), dim=1) for line in lines]).expand(-1, -1, 3)
    return {
        "classes": [model.classes[label] for label in labels[chosen]],
        "image": as_png((255 * sheet).round().byte().cpu().numpy()),
    }


def _map(points: np.ndarray) -> list[list[float]]:
    """t-SNE, from a seeded random start: principal components do not exist for S = aI."""
    from sklearn.manifold import TSNE

    # t-SNE does not depend on a shift or a scale of the squared distances, but its float32 search does, and
    # the columns of S are all nearly √2 apart.
    squared = distance.pdist(points, "sqeuclidean")
    spread_out = np.sqrt((squared - squared.min()) / (np.ptp(squared) or 1))
    mapper = TSNE(
        perplexity=min(30, len(points) / 3), metric="precomputed", init="random", max_iter=500, random_state=0
    )
    return mapper.fit_transform(distance.squareform(spread_out)).astype(np.float64).round(2).tolist()
