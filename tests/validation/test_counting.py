import numpy as np
from scipy.special import softmax

from labelwarp.validation.counting import Confusion, corrected, estimate_shares


def test_the_correction_inverts_the_confusion_matrix():
    matrix, shares = np.array([[0.7, 0.2, 0.1], [0.3, 0.6, 0.1], [0.0, 0.2, 0.8]]), np.array([0.1, 0.6, 0.3])
    np.testing.assert_allclose(corrected(shares @ matrix, matrix, 2000, 0), shares, atol=1e-4)


def test_the_ranges_hold_and_the_shares_beat_plain_counting():
    rng, held, errors = np.random.default_rng(0), [], []

    def probabilities(truth):
        return softmax(1.5 * (1.5 * np.eye(4)[truth] + rng.normal(size=(len(truth), 4))), axis=1)

    for _ in range(15):
        labels, truth = np.arange(4).repeat(40), rng.choice(4, 500, p=rng.dirichlet(np.ones(4)))
        confusion = Confusion.of(probabilities(labels), labels, np.zeros(160, bool), np.ones(160))
        found, true = probabilities(truth), np.bincount(truth, minlength=4) / 5
        *shares, unknown = estimate_shares(np.stack([found.sum(axis=0), np.zeros(4)]), confusion)
        share, low, high = np.array(shares).T
        held += [*(low <= true) & (true <= high)]
        errors.append(
            [
                np.abs(each - true).mean()
                for each in (share, np.bincount(found.argmax(axis=1), minlength=4) / 5)
            ]
        )
        assert unknown == (0, 0, 0) and np.median(high - low) < 40
    ours, plain = np.mean(errors, axis=0)
    assert np.mean(held) >= 0.85 and ours < 0.9 * plain


def test_without_held_out_labels_there_is_no_range():
    assert estimate_shares(np.array([[6.0, 2], [1, 1]]), None) == [
        (60, None, None),
        (20, None, None),
        (20, None, None),
    ]
