import math
import re

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from labelwarp import FrequencyConstraint, LabelwarpError, Taxonomy
from labelwarp.research.losses.frequencies import (
    autoregressive_target,
    bootstrap_target,
    margin,
    range_target,
)
from labelwarp.taxonomy.frequencies import partition

CLASSES = ["cat", "dog", "car", "bus"]
TAXONOMY = Taxonomy([("cat", "animal"), ("dog", "animal"), ("car", "vehicle"), ("bus", "vehicle")])
# The mean of the rows is Ω = (0.4, 0.3, 0.2, 0.1).
LOGITS = torch.tensor([[0.7, 0.1, 0.1, 0.1], [0.1, 0.5, 0.3, 0.1]]).log()
quick = settings(max_examples=40, derandomize=True, deadline=None)


def kl(*pairs):
    return sum(p * math.log(p / q) for p, q in pairs)


@pytest.mark.parametrize(
    ("frequencies", "expected"),
    [
        (dict.fromkeys(CLASSES, 0.25), kl((0.4, 0.25), (0.3, 0.25), (0.2, 0.25), (0.1, 0.25))),
        ({"cat": 40, "dog": 30, "car": 20, "bus": 10}, 0),
        ({"cat": 4, "dog": 3, "vehicle": 3}, 0),
        ({"Cat": "80%"}, kl((0.4, 0.8), (0.6, 0.2))),
        ({"animal": 0.3}, kl((0.7, 0.3), (0.3, 0.7))),
        ({"animal": 0.5, "cat": 0.1}, kl((0.4, 0.1), (0.3, 0.4), (0.3, 0.5))),
    ],
)
def test_the_loss_is_that_worked_by_hand(frequencies, expected):
    assert FrequencyConstraint(frequencies, CLASSES, TAXONOMY)(LOGITS).item() == pytest.approx(
        expected, abs=1e-6
    )


@quick
@given(st.integers(0, 2**32 - 1), st.integers(1, 3), st.sampled_from([0.1, 1, 100]))
def test_a_partial_q_gives_the_divergence_with_the_rest_pooled(seed, named, scale):
    rng = np.random.default_rng(seed)
    shares, logits = (
        rng.dirichlet([1] * 4) * 0.96 + 0.01,
        torch.tensor(rng.normal(0, scale, (5, 4)), requires_grad=True),
    )
    loss = FrequencyConstraint(dict(zip(CLASSES[:named], shares, strict=False)), CLASSES)(logits)
    pooled = [
        torch.distributions.Categorical(torch.cat([part[:named], part[named:].sum()[None]]))
        for part in (logits.softmax(1).mean(0), torch.tensor(shares))
    ]
    assert loss.item() == pytest.approx(torch.distributions.kl_divergence(*pooled).item(), abs=1e-5)
    assert loss >= 0
    assert torch.autograd.grad(loss, logits)[0].isfinite().all()


def test_an_absent_class_gives_a_finite_loss_in_float32_under_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        loss = FrequencyConstraint({"cat": 0}, CLASSES)(LOGITS.bfloat16())
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(kl((0.4, 1e-6), (0.6, 1)), rel=0.01)


@pytest.mark.parametrize(
    ("frequencies", "unit", "message"),
    [
        ({"cat": -0.1}, None, "0 or more"),
        ({"cat": "many"}, None, "0 or more"),
        ({"cat": "1,200"}, None, "0 or more"),
        ({"cat": float("nan")}, None, "0 or more"),
        ({"cat": 0.7, "dog": 0.4}, None, "add up to 1.1, more than 1"),
        ({"cat": 30}, None, "percentages or counts"),
        ({"cat": 30}, "counts", "Counts must cover every class"),
        ({"animal": 0.3, "vehicle": 0.3}, None, "add up to 0.6, less than 1"),
        ({"animal": 0.3, "cat": 0.4}, None, "below 'animal' add up to 0.4, more than 0.3"),
        ({"cat": 0.3, "Cat": 0.2}, None, "less than"),
        ({"catt": 0.3}, None, "Did you mean 'cat'"),
        ({}, None, "empty"),
    ],
)
def test_a_bad_q_is_refused(frequencies, unit, message):
    with pytest.raises(LabelwarpError, match=re.escape(message)):
        partition(frequencies, CLASSES, TAXONOMY, unit)


def test_nodes_that_partly_overlap_are_refused():
    taxonomy = Taxonomy([*TAXONOMY.implications, ("dog", "loud"), ("bus", "loud")])
    with pytest.raises(LabelwarpError, match="share only some"):
        partition({"animal": 0.5, "loud": 0.5}, CLASSES, taxonomy)


def test_noise_removes_no_class():
    noisy = partition(dict.fromkeys(CLASSES, 1), CLASSES).with_noise(1, np.random.default_rng(2)).shares
    assert 0.01 < noisy.min() < 0.1


def test_the_targets_are_those_of_the_paper():
    tenths, marks = torch.full((10,), 0.1), torch.arange(10) < 2
    assert margin(128, 0.05) == pytest.approx(0.1082, abs=1e-4)
    assert bootstrap_target(tenths, marks, 0.1).tolist() == pytest.approx([0.2] * 2 + [0.075] * 8)
    in_batch = torch.tensor([0.3, 0.01, *[0.08625] * 8])
    assert (1.1 * range_target(tenths, in_batch)).tolist() == pytest.approx([0.28, 0.02, *[0.1] * 8])
    believed = autoregressive_target(tenths, in_batch, 0.1)
    assert believed.tolist() == pytest.approx([0.3, *[0.7 / 9] * 9])


@quick
@given(st.integers(0, 2**32 - 1), st.integers(1, 12), st.floats(0, 1))
def test_every_target_is_a_positive_distribution(seed, count, amount):
    rng = np.random.default_rng(seed)
    shares, pooled = torch.tensor(rng.dirichlet([0.5] * count, 2))
    marks = torch.tensor(rng.random(count) < amount)
    for target in (
        bootstrap_target(shares, marks, amount),
        range_target(shares, pooled),
        autoregressive_target(shares, pooled, amount),
    ):
        assert target.sum().item() == pytest.approx(1)
        assert (target > 0).all()


def test_scaled_pseudo_labels_are_distributions_whose_mean_nears_q():
    constraint = FrequencyConstraint({"animal": 0.2}, CLASSES, TAXONOMY)
    guesses = torch.randn(200, 4, generator=torch.Generator().manual_seed(0)).softmax(1)
    scaled = constraint.rescale(guesses)
    torch.testing.assert_close(scaled.sum(1), torch.ones(200))
    torch.testing.assert_close(scaled[:, 0] / scaled[:, 1], guesses[:, 0] / guesses[:, 1])
    assert scaled[:, :2].sum(1).mean().item() == pytest.approx(0.2, abs=0.01)
