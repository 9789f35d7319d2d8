"""True knowledge helps, and false knowledge does not hurt."""

from dataclasses import replace

import numpy as np
import pytest

from labelwarp.heads.data import ABLATIONS
from labelwarp.heads.prototype.prior import MeanPrior, MeanPriorSettings
from labelwarp.taxonomy.frequencies import Frequencies
from labelwarp.validation.assessment import assess
from labelwarp.validation.selection import fit_head

EVEN = np.arange(24).repeat(20)


def accuracy(world, data, warp="symmetric", shares=None):
    return world.accuracy(fit_head(data, warp, compare=False).head, shares)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("names", {"shots": 1, "named": True}),
        ("taxonomy", {"shots": np.resize([1, 1, 10, 10], 24)}),
        ("coarse", {"shots": 2, "coarse": EVEN}),
        ("unlabelled", {"shots": 3, "pool": EVEN, "named": True}),
    ],
)
def test_each_kind_helps(world, name, given):
    draws = [world.data(**given, seed=seed) for seed in range(3)]
    assert all(map(ABLATIONS[name].is_given, draws))
    assert (
        np.mean([accuracy(world, each) - accuracy(world, ABLATIONS[name].remove(each)) for each in draws])
        > 1.5
    )


def test_frequencies_help_on_their_own_traffic(world):
    counts = 200 // np.arange(1, 25)
    data = world.data(2, pool=np.arange(24).repeat(counts))
    known = replace(data, frequencies=Frequencies.of_classes(counts))
    assert accuracy(world, known, shares=counts) > accuracy(world, data, shares=counts) + 5


def test_names_alone_classify(world):
    nothing = world.data(0, named=True)
    expected = 100 * np.mean(
        (world.test @ (world.text - world.text.mean(0)).T).argmax(axis=1) == world.test_truth
    )
    assert accuracy(world, nothing) == pytest.approx(expected)
    assert accuracy(world, world.data(0, pool=EVEN, named=True)) > expected + 5


@pytest.mark.parametrize("shots", [1, 4])
def test_wrong_names_and_a_wrong_taxonomy_are_not_trusted(world, shots):
    plain = ABLATIONS["taxonomy"].remove(world.data(shots))
    shuffled = replace(world.classes, taxonomy=world.taxonomy.shuffled(world.names, seed=0))
    fitted = fit_head(
        replace(plain, classes=shuffled, texts={"name": np.roll(world.text, 7, axis=0)}),
        "symmetric",
        compare=False,
    )
    assert fitted.head.trust["names"] < 0.1 and fitted.head.trust["taxonomy"] < 0.5
    assert world.accuracy(fitted.head) > accuracy(world, plain) - 2


def test_a_pool_of_few_classes_costs_little(world):
    draws = [world.data(4, pool=np.arange(3).repeat(100), named=True, seed=seed) for seed in range(3)]
    assert (
        np.mean(
            [accuracy(world, each) - accuracy(world, ABLATIONS["unlabelled"].remove(each)) for each in draws]
        )
        > -2
    )


def test_harmful_knowledge_is_dropped_and_its_loss_reported(world):
    data = world.data(8, coarse=EVEN)
    wrong = np.where(data.labelled, data.labels, 24 + (data.labels - 23) % 6)
    fitted = fit_head(replace(data, labels=wrong), "symmetric", compare=False)
    assert "coarse" in fitted.dropped and assess(fitted).gains["coarse"].points < -5
    assert world.accuracy(fitted.head) == pytest.approx(
        accuracy(world, ABLATIONS["coarse"].remove(data)), abs=1
    )


def test_whitening_gets_its_own_gain_and_the_hinges_only_the_rest(world):
    data = world.data(10)
    found = assess(fitted := fit_head(data, "compare"))
    none, symmetric, hinged = (found.warps[warp].held_out for warp in ("none", "symmetric", "hinged"))
    assert fitted.warp == "symmetric" and found.gains["warp"].points > 5
    assert found.gains["warp"].points == pytest.approx(symmetric - none, abs=0.06)
    assert found.gains["hinges"].points == pytest.approx(hinged - symmetric, abs=0.06)
    assert fit_head(data, "hinged").warp == "hinged"


@pytest.mark.parametrize("warp", ["auto", "none", "symmetric"])
def test_the_hinged_warp_is_not_tried_unless_it_is_asked_for(world, warp):
    data, tested = world.data(6), np.arange(144) % 6 == 0
    found = assess(fit_head(data.ignoring(tested), warp), np.where(tested, data.labels, -1))
    assert found.warps["hinged"] == (None, None) and found.gains["hinges"] is None
    assert None not in (*found.warps["none"], *found.warps["symmetric"], found.gains["warp"])


def test_an_added_class_competes_without_a_text(world):
    head = fit_head(world.data(6, named=True), "symmetric", compare=False).head
    added = np.arange(24) % 4 == 0
    support = world.draw(np.flatnonzero(added).repeat(6), seed=5).reshape(6, 6, -1).mean(axis=1)
    means, counts = head.means.copy(), np.where(added, 6, head.counts)
    means[added] = support - head.centre
    later = replace(
        head,
        means=means,
        counts=counts,
        linear=head.linear * ~added[:, None],
        bias=head.bias * ~added,
        added=added,
    )
    assert np.mean(added[later.logits(world.test).argmax(axis=1)]) == pytest.approx(0.25, abs=0.08)


def test_codes_are_not_trusted_though_no_label_refutes_them(world):
    alike = 0.3 + 1e-3 * np.random.default_rng(7).normal(size=world.text.shape).astype(np.float32)
    assert MeanPrior.fit(replace(world.data(1), texts={"name": alike}), MeanPriorSettings()).text_trust < 0.2
    assert MeanPrior.fit(world.data(1, named=True), MeanPriorSettings()).text_trust > 0.5
