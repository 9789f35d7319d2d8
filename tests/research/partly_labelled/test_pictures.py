import numpy as np
from scipy.spatial import distance

from labelwarp.research.partly_labelled.pictures import _map


def test_the_map_shows_faint_groups_in_a_nearly_diagonal_matrix():
    groups = np.arange(120) // 40
    same = np.equal.outer(groups, groups)
    noise = np.random.default_rng(0).normal(0, 0.1, same.shape)
    apart = distance.squareform(distance.pdist(_map(np.eye(120) + 1e-4 * (same + noise))))
    assert apart[same].mean() < apart[~same].mean() / 3
