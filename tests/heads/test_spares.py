import numpy as np
import pytest

from labelwarp.heads.spares import coverage, fit_spares, herd
from labelwarp.rows import unit


@pytest.mark.parametrize("seed", range(3))
def test_lazy_herding_picks_what_trying_every_photo_picks(seed):
    generator = np.random.default_rng(seed)
    pool, labelled = (unit(generator.normal(size=(count, 5)).astype(np.float32)) for count in (60, 3))
    weights, allowed, chosen = generator.random(60), np.arange(10, 60), []

    def covered(rows):
        return weights @ np.exp(2 * (pool @ np.vstack([labelled, pool[rows]]).T - 1)).max(axis=1)

    for _ in range(12):
        chosen.append(max(allowed, key=lambda row: covered([*chosen, row])))
    assert herd(pool, coverage(pool, labelled, 0.5), weights, allowed, 12, 0.5)[0].tolist() == chosen


@pytest.mark.parametrize("classes", [0, 2])
def test_spares_take_the_classes_without_a_label_and_the_pool_refines_the_others(classes):
    generator, truth = np.random.default_rng(0), np.tile(np.arange(4), 60)
    centres = np.eye(4, 32, dtype=np.float32)
    features = unit(centres[truth] + generator.normal(0, 0.15, (len(truth), 32)).astype(np.float32))
    known, spares = fit_spares(features[:classes], truth[:classes], features[4:], 4 - classes)
    assert np.all(np.diag(known @ centres.T) > 0.97)
    assert np.all((spares @ centres[classes:].T).max(axis=0) > 0.97)
