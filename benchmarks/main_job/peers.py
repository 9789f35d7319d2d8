"""What a user would do instead. Each has its settings chosen on the validation images."""

import warnings
from functools import cache
from itertools import product

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.main_job.photos import Photos

DINO_SCALES, INVERSE_PENALTIES = (0.0, 0.6, 1.0), (3, 30, 300, 3000)


def zero_shot(photos: Photos) -> float:
    def accuracy(text: np.ndarray, rows: np.ndarray) -> float:
        return photos.accuracy((photos.features[rows] @ text.T).argmax(axis=1), rows)

    texts = photos.embedded.data.texts.values()
    return accuracy(max(texts, key=lambda text: accuracy(text, photos.validation)), photos.test)


def logistic_regression(photos: Photos, labelled: np.ndarray, tuned_on: np.ndarray) -> float:
    """`tuned_on` are labelled rows like `labelled`, with no validation image among them."""
    return _accuracy(photos, labelled, photos.test, *_best_settings(photos, tuple(tuned_on)))


@cache
def _best_settings(photos: Photos, labelled: tuple[int, ...]) -> tuple[float, float]:
    grid = product(DINO_SCALES, INVERSE_PENALTIES)
    return max(grid, key=lambda settings: _accuracy(photos, np.array(labelled), photos.validation, *settings))


def _accuracy(
    photos: Photos, labelled: np.ndarray, scored: np.ndarray, dino: float, inverse_penalty: float
) -> float:
    scales = photos.embedded.scales
    wanted = np.where(scales == 1, 1, dino / scales)
    known, new = ((photos.features[rows] * wanted)[:, wanted > 0] for rows in (labelled, scored))
    # At the default tolerance, a weak penalty stops the solver long before its optimum.
    model = LogisticRegression(C=inverse_penalty, class_weight="balanced", max_iter=1000, tol=1e-6)
    centre = known.mean(axis=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of one label a class
        model.fit(known - centre, photos.truth[labelled])
    return photos.accuracy(model.predict(new - centre), scored)
