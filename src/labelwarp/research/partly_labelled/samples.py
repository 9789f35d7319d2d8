"""Whether a VAE's samples show the class that was asked for."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.partly_labelled.split import LabelSplit
from labelwarp.research.results import Scores
from labelwarp.rows import spread

_SAMPLES, _REFERENCES, _NEIGHBOURS = 2000, 10_000, 5


def judge_samples(
    model: PartlyLabelledModel, store: ImageStore, split: LabelSplit, rows: np.ndarray, seed: int
) -> Scores:
    """The judge shares nothing with the model: it takes the nearest training images in pixel space.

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

    asked = np.arange(_SAMPLES) * count // _SAMPLES
    normal = np.random.default_rng(seed).standard_normal((_SAMPLES, generator.latent), np.float32)
    classes = functional.one_hot(to_device(asked, store.device), count).float()
    codes = model.codes(to_device(normal, store.device), classes)
    drawn = torch.cat([generator.decoder(part).sigmoid() for part in codes.split(256)])
    return {
        "as_asked": round(100 * judge.score(flat(drawn), asked), 2),
        "judge_accuracy": round(100 * judge.score(*real(rows, _SAMPLES)), 2),
    }
