"""+Q: which classes the images without one have, given what share of the pool each class is thought to be."""

import numpy as np
from scipy import sparse
from scipy.special import entr

from labelwarp.fitting.candidates import Candidates
from labelwarp.taxonomy.frequencies import Frequencies

_SINKHORN_ROUNDS = 30
_LARGEST_SHIFT = 20.0  # of a logit: a share that no image supports is not filled at any price
# exp(entropy) / classes of the predicted shares, and the power that those shares are then raised to.
_EVENNESS, _POWERS = [0.55, 0.85], [1.3, 0.2]


def guessed_frequencies(shares: np.ndarray) -> Frequencies:
    """Q for a pool that came without one, from its predicted `shares` (classes,).

    Nearly even shares differ by the model's bias, and are evened out. Very uneven ones are the pool's own,
    and are sharpened, so that the mistakes of a common class do not become the images of an absent one.
    """
    evenness = np.exp(entr(shares).sum()) / len(shares)
    return Frequencies.of_classes(shares ** np.interp(evenness, _EVENNESS, _POWERS))


def sinkhorn_shift(candidates: Candidates, frequencies: Frequencies) -> np.ndarray:
    """(classes,): what to add to the logits so that the mean prediction has the shares Q."""
    cells, shift = frequencies.cell_of_class, np.zeros(len(frequencies.shares))
    entries = candidates.probabilities(np.zeros(len(cells))).ravel()
    frequencies = frequencies.at_least(np.bincount(cells, candidates.shares(np.zeros(len(cells)))))
    rows = np.arange(len(candidates.classes)).repeat(candidates.classes.shape[1])
    by_cell = sparse.csr_array(
        (entries, (rows, cells[candidates.classes].ravel())), (rows[-1] + 1, len(shift))
    )
    by_image = by_cell.T  # SciPy would build this anew for each product from the left
    for _ in range(_SINKHORN_ROUNDS):
        scales = np.exp(shift)
        found = scales * (by_image @ (1 / (by_cell @ scales))) / by_cell.shape[0]
        shift = (shift + np.log(frequencies.shares / found.clip(1e-30)).clip(-3, 3)).clip(
            -_LARGEST_SHIFT, _LARGEST_SHIFT
        )
    return shift[cells]


def class_shares(frequencies: Frequencies) -> np.ndarray:
    """(classes,): each cell's share, divided evenly among its classes."""
    cells = frequencies.cell_of_class
    return (frequencies.shares / np.bincount(cells))[cells]
