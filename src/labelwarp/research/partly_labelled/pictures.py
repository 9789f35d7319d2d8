"""What the papers' figures show of a trained model, and whether a VAE's samples show the class asked for."""

from typing import Any

import numpy as np
import torch
from scipy.spatial import distance
from torch import Tensor
from torch.nn import functional

from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.evaluation.diagnostics import as_png, learned_classes
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.partly_labelled.split import LabelSplit
from labelwarp.research.results import ClassVectors, Generated, Scores
from labelwarp.rows import spread
from labelwarp.taxonomy import Taxonomy

_MAPPED_IMAGES = 500
_COLUMNS, _SAMPLES = 10, 4
_JUDGED, _REFERENCES, _NEIGHBOURS = 2000, 10_000, 5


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
    learned = None if model.warping is None else learned_classes(model.warping, taxonomy, model.classes)
    if learned is None:
        return None
    return {"nodes": learned.nodes, "points": _map(learned.vectors), "correlation": learned.correlation}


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
    """Map points to the plane by t-SNE. It starts at random, since S = aI has no principal components."""
    from sklearn.manifold import TSNE

    # t-SNE does not depend on a shift or a scale of the squared distances, but its float32 search does, and
    # the columns of S are all nearly √2 apart.
    squared = distance.pdist(points, "sqeuclidean")
    spread_out = np.sqrt((squared - squared.min()) / (np.ptp(squared) or 1))
    mapper = TSNE(
        perplexity=min(30, len(points) / 3), metric="precomputed", init="random", max_iter=500, random_state=0
    )
    return mapper.fit_transform(distance.squareform(spread_out)).astype(np.float64).round(2).tolist()


def judge_samples(
    model: PartlyLabelledModel, store: ImageStore, split: LabelSplit, rows: np.ndarray, seed: int
) -> Scores:
    """Classify the VAE's samples by a judge of their own: the nearest training images in pixel space.

    It knows their hidden labels too. Its accuracy on the real images `rows` shows how far it can be trusted.
    """
    from sklearn.neighbors import KNeighborsClassifier

    generator, images, count = model.generator, store.images, len(model.classes)
    assert generator is not None

    def flat(pictures: Tensor) -> np.ndarray:
        return pictures.flatten(1).cpu().numpy()

    def real(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        rows = spread(rows, most)
        return flat(generator.decoder.target(store[rows])), split.truth(images, rows)

    training = np.union1d(split.labelled, split.unlabelled)
    known = training[np.isin(images.labels[training], split.classes)]
    judge = KNeighborsClassifier(min(_NEIGHBOURS, len(known)), weights="distance")
    judge.fit(*real(known, _REFERENCES))

    asked = np.arange(_JUDGED) * count // _JUDGED
    normal = np.random.default_rng(seed).standard_normal((_JUDGED, generator.latent), np.float32)
    classes = functional.one_hot(to_device(asked, store.device), count).float()
    codes = model.codes(to_device(normal, store.device), classes)
    drawn = torch.cat([generator.decoder(part).sigmoid() for part in codes.split(256)])
    return {
        "as_asked": round(100 * judge.score(flat(drawn), asked), 2),
        "judge_accuracy": round(100 * judge.score(*real(rows, _JUDGED)), 2),
    }
