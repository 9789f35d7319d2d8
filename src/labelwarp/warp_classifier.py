"""The model as a scikit-learn estimator, on any features."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from labelwarp.errors import LabelwarpError, require_at_most
from labelwarp.heads.data import TrainingData
from labelwarp.readers import limits
from labelwarp.readers.frequencies import class_frequencies
from labelwarp.readers.in_memory import as_text
from labelwarp.readers.notes import Notes, log_notes
from labelwarp.readers.options import INFERRED
from labelwarp.rows import chunks
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import choose_classes
from labelwarp.validation.ranges import estimate_accuracy
from labelwarp.validation.selection import fit_head, require_warp

_UNLABELLED = "-1"  # scikit-learn's mark


class WarpClassifier(ClassifierMixin, BaseEstimator):
    """The model of `fit` as a scikit-learn classifier, on any features. It reads no class names.

    Standardise features whose units differ. `cross_val_score` cannot stratify labels of None or NaN, so
    mark unlabelled rows with -1 there, or give it `cv=KFold(shuffle=True)`.

    Args:
        taxonomy: A `Taxonomy`, or the path of one.
        frequencies: Each class's share of the unlabelled rows and of the rows to predict.
        warp: "none", "symmetric", "hinged", or "auto" to let cross-validation choose one of the first two.
        random_state: The seed of the folds.

    Attributes:
        classes_: The classes, sorted.
        warp_: The chosen warp.
        estimate_: The range for balanced accuracy in per cent, or None.

    Example:
        >>> model = WarpClassifier().fit([[0, 1], [9, 8], [1, 1], [8, 8]], [0, 1, -1, -1])
        >>> model.predict([[1, 0], [7, 9]]).tolist()
        [0, 1]
    """

    def __init__(
        self,
        taxonomy: Taxonomy | str | os.PathLike[str] | None = None,
        *,
        frequencies: Mapping[Any, float] | None = None,
        warp: str = "auto",
        random_state: int = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.frequencies = frequencies
        self.warp = warp
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit on labelled and unlabelled rows.

        Args:
            X: The features (n, d).
            y: A class for each row, or a node above classes. None and NaN mark an unlabelled row, and so
                does -1 wherever two other labels remain.
            groups: Rows with one value are held out together.

        Returns:
            The estimator.
        """
        require_warp(self.warp)
        if y is None:
            raise LabelwarpError("WarpClassifier requires y to be passed, but the target y is None.")
        features, labels = validate_data(self, X, dtype=np.float32), column_or_1d(y, warn=True)
        check_consistent_length(features, labels, groups)
        require_at_most(len(features), limits.IMAGES, "rows", "Give a sample of them.")
        require_at_most(features.shape[1], limits.FEATURE_WIDTH, "features a row", "Reduce them, as by PCA.")
        texts = np.array([as_text(label) for label in labels], object)
        if len(set(texts) - {"", _UNLABELLED}) >= 2 or set(texts) == {_UNLABELLED}:
            texts[texts == _UNLABELLED] = ""
        known = texts != ""
        # A column with gaps holds objects, which scikit-learn cannot tell the kind of.
        given = (
            np.array(labels[known].tolist()) if labels.dtype == object and not known.all() else labels[known]
        )
        if not known.any():
            raise LabelwarpError("No row has a label: y is None, NaN or -1 throughout. Label some rows.")
        check_array(given, ensure_2d=False, dtype=None, input_name="y")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of one label a class
            check_classification_targets(given)

        values = {as_text(value): value for value in np.unique(given)}
        require_at_most(len(values), limits.CLASSES, "classes", "Check that the labels are not ids.")
        taxonomy = (
            Taxonomy.load(self.taxonomy) if isinstance(self.taxonomy, str | os.PathLike) else self.taxonomy
        )
        classes = choose_classes(values, taxonomy)
        if len(classes) < 2:
            raise LabelwarpError("The labels name only one class. Give at least two.")
        shares, notes = None, Notes()
        if self.frequencies is not None:
            shares = class_frequencies(self.frequencies, classes, INFERRED, notes, texts.tolist())
        log_notes(notes)
        data = replace(
            TrainingData.of(features, [text or None for text in texts], classes),
            frequencies=shares,
            groups=None if groups is None else _numbered(column_or_1d(groups)),
        )
        fitted = fit_head(data, self.warp, seed=self.random_state, compare=False)

        named = [values.get(name, name) for name in classes.names]
        found = np.array(named, given.dtype if set(classes.names) <= values.keys() else str)
        self._order = np.argsort(found)
        self.classes_, self._head, self.warp_ = found[self._order], fitted.head, fitted.warp
        self._classes = classes
        held_out, folds = fitted.out_of_fold, fitted.folds
        self.estimate_ = estimate_accuracy(held_out.right, folds) if held_out and folds else None
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Give each class's probability.

        Args:
            X: The features (n, d).

        Returns:
            An array (n, classes), in the order of `classes_`.
        """
        # In float64, so that a row's result does not depend on the rows beside it.
        features = self._rows(X).astype(np.float64, copy=False)
        return self._head.probabilities(features)[:, self._order]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each row's likeliest class.

        Args:
            X: The features (n, d).

        Returns:
            An array (n,) of `classes_`.
        """
        features = self._rows(X)
        parts = (features[rows].astype(np.float64) for rows in chunks(len(features), len(self.classes_)))
        return self.classes_[
            np.concatenate([self._head.logits(part)[:, self._order].argmax(axis=1) for part in parts])
        ]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the accuracy, leaving out unlabelled rows and coarse labels.

        Args:
            X: The features (n, d).
            y: The labels, as for `fit`.
            sample_weight: A weight for each row.

        Returns:
            The share that is right, from 0 to 1.
        """
        predicted, labels = self.predict(X), column_or_1d(y)
        check_consistent_length(predicted, labels, sample_weight)
        texts, classes = np.array([as_text(label) for label in labels]), self._classes
        coarse = [text for text in set(texts.tolist()) if len(classes.members(text)) > 1]
        scored = ~np.isin(texts, list({"", _UNLABELLED, *coarse} - set(classes.names)))
        if not scored.any():
            raise LabelwarpError("No row to score has a class. Label more rows, or use fewer folds.")
        right = texts == np.array([as_text(label) for label in predicted])
        weights = None if sample_weight is None else np.asarray(sample_weight)[scored]
        return float(np.average(right[scored], weights=weights))

    def _rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=[np.float64, np.float32], reset=False)


def _numbered(groups: np.ndarray) -> np.ndarray:
    """A row without a group is a group of its own."""
    numbers = pd.factorize(groups)[0]
    return np.where(numbers < 0, len(groups) + np.arange(len(groups)), numbers)
