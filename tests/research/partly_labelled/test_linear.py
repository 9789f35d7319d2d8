import numpy as np
import pytest

from labelwarp import Taxonomy
from labelwarp.research.evaluation.nearest_mean import Labelled
from labelwarp.research.partly_labelled.linear import linear_model


def test_eight_right_answers_justify_nine_in_ten():
    labelled = Labelled(np.eye(2)[[0, 1] * 4], np.array([0, 1] * 4))
    model = linear_model(
        ["a", "b"], Taxonomy.flat(["a", "b"]), 5 * np.eye(2), np.zeros(2), labelled, labelled
    )
    assert model.head.probabilities(np.eye(2))[0, 0] == pytest.approx(0.9, abs=1e-3)
