"""Each closed form against an independent way of computing it."""

import numpy as np
import pytest
import torch
from scipy.stats import binomtest

from labelwarp import WarpLayer
from labelwarp.heads.prototype import metric
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.heads.prototype.pool import Shortlist, sinkhorn_shift
from labelwarp.heads.prototype.prior import MeanPrior, MeanPriorSettings
from labelwarp.rows import row_dots, unit
from labelwarp.taxonomy.frequencies import Frequencies, partition
from labelwarp.taxonomy.kernel import ancestor_lineage
from labelwarp.validation.ranges import wilson


@pytest.mark.parametrize("count", [20, 200])
@pytest.mark.parametrize("symmetric", [True, False])
def test_the_metric_is_the_warping_layer(world, count, symmetric):
    rng = np.random.default_rng(0)
    anchors, h = (rng.normal(size=(rows, 48)).astype(np.float32) for rows in (count, 5))
    anchors[:, :3] *= 5
    # At S = aI, each class violates an exclusion and an implication, each family an exclusion, and
    # under −S each family an implication.
    hinges = (2 * world.count + world.families) + world.families
    wanted = metric.coefficient(3.0, count, 48, float(np.square(anchors).sum()))
    delta = hinges / len(world.taxonomy.nodes) / (2 * count * wanted)
    layer = WarpLayer(world.taxonomy, 48, delta, steps=30, symmetric=symmetric)
    layer.set_anchors(torch.from_numpy(anchors))
    u = (
        metric.from_anchors(anchors, len(anchors), 3.0)
        if symmetric
        else metric.hinged(anchors, len(anchors), world.taxonomy, 3.0)
    )(h)
    np.testing.assert_allclose(
        48 * u / row_dots(u, h)[:, None], layer(torch.from_numpy(h)).detach(), atol=5e-3
    )


def test_the_means_are_a_gaussian_process_over_the_images(world):
    data = world.data(np.resize([0, 1, 5], world.count), named=True)
    prior, members = MeanPrior.fit(data, MeanPriorSettings()), np.eye(world.count)[data.labels]
    lineage, texts = ancestor_lineage(world.classes).toarray(), unit(prior.text)
    kernel = np.eye(world.count) + 2 * prior.taxonomy_trust * lineage @ lineage.T
    kernel += 4 * prior.text_trust * texts @ texts.T
    kernel /= kernel.diagonal().mean()
    between_images = members @ kernel @ members.T + prior.settings.noise * np.eye(len(members))
    surprise = data.features - members @ prior.mean
    expected = prior.mean + kernel @ members.T @ np.linalg.solve(between_images, surprise)
    found = prior.posterior_means(members.T @ data.features, members.sum(axis=0))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_kernel_counts_shared_ancestors(world):
    lineage = ancestor_lineage(world.classes).toarray()
    np.testing.assert_allclose(lineage @ lineage.T, np.kron(np.eye(6), np.ones((4, 4))))


@pytest.mark.parametrize("shots", [2, 12])
def test_the_cosine_is_that_under_the_shrunk_covariance(world, shots):
    data = world.data(shots)
    head = PrototypeEstimator.default(data).fit(data)
    anchors = (data.features - head.centre - head.means[data.labels]).astype(float)
    scale = 3.0 * min(anchors.shape) / np.square(anchors).sum()
    values, axes = np.linalg.eigh(np.eye(world.width) + scale * anchors.T @ anchors)
    images, means = ((rows @ axes) / np.sqrt(values) for rows in (world.test - head.centre, head.means))
    expected = images @ means.T / np.outer(*(np.linalg.norm(rows, axis=1) for rows in (images, means)))
    np.testing.assert_allclose(head.cosines(world.test), expected, atol=2e-4)


@pytest.mark.parametrize(
    ("frequencies", "expected"),
    [
        (Frequencies.of_classes(np.array([6, 3, 1])), [0.6, 0.3, 0.1]),
        (partition({"a": 0.8}, "abc"), [0.8, 0.2]),
    ],
)
def test_the_shift_gives_the_pool_its_shares(frequencies, expected):
    logits = np.random.default_rng(0).normal(size=(200, 3))
    shifted = np.exp(logits + sinkhorn_shift(Shortlist.among(logits, 3), frequencies, 20))
    shares = (shifted / shifted.sum(axis=1, keepdims=True)).mean(axis=0)
    np.testing.assert_allclose(
        [shares[0], *([shares[1:].sum()] if len(expected) == 2 else shares[1:])], expected, atol=1e-3
    )


@pytest.mark.parametrize(("right", "count"), [(0, 10), (7, 20), (300, 300)])
def test_wilson(right, count):
    assert wilson(right / count, count, 1.645) == pytest.approx(
        binomtest(right, count).proportion_ci(0.9, "wilson"), abs=1e-4
    )
