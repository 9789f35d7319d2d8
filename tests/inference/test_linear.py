import numpy as np
import pytest
from scipy.special import softmax

from labelwarp import Taxonomy
from labelwarp.research.prototypes.linear import calibrated_head


def test_eight_right_answers_justify_nine_in_ten():
    labelled = (np.eye(2)[[0, 1] * 4], np.array([0, 1] * 4))
    head = calibrated_head(
        ["a", "b"], Taxonomy.flat(["a", "b"]), 5 * np.eye(2), np.zeros(2), labelled, labelled
    )
    assert softmax(head.weight[:, 0] + head.bias)[0] == pytest.approx(0.9, abs=1e-3)
