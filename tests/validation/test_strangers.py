"""Classes without a label: spare means, examples of unknown, and a pool of strangers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

import labelwarp
from labelwarp import Classifier
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import TrainingData
from labelwarp.heads.open_set import REACH, diffused, neighbour_graph
from labelwarp.main_job import run
from labelwarp.readers.options import INFERRED
from labelwarp.report.summary import summary, summary_lines
from labelwarp.rows import unit
from labelwarp.taxonomy.classes import choose_classes
from labelwarp.validation.strangers import find_open_set

KNOWN, HIDDEN = ("cat/lion", "dog/fox", "bird/owl", "fish/eel"), ("bug/ant", "tree/oak")


@pytest.fixture(scope="module")
def photos(draw):
    def drawn(names, count, seed):
        return [image for name in names for image in draw(name, count, seed)], np.repeat(
            names, count
        ).tolist()

    return drawn


@pytest.fixture(scope="module")
def fit(tiny_encoder):
    options = FitOptions(tiny_encoder, precision="float32")
    return lambda images, labels, **known: run(images, labels, known, INFERRED, options)


@pytest.fixture(scope="module")
def with_strangers(fit, photos):
    return fit(*photos(KNOWN, 8, 0), unlabelled=photos(KNOWN + HIDDEN, 25, 1)[0])


def named(model, images):
    return np.mean([each.answer is not None for each in model.predict(images)])


def test_the_diffusion_is_the_solution_of_its_linear_system():
    directions = unit(np.random.default_rng(0).normal(size=(40, 5))).astype(np.float32)
    edges, sources = neighbour_graph(directions, REACH), np.eye(40, 2, dtype=bool)
    laplacian, degrees = sparse.csgraph.laplacian(edges.toarray(), normed=True, return_diag=True)
    solved = (
        np.linalg.solve(np.eye(40) - REACH.damping * (np.eye(40) - laplacian), sources) / degrees[:, None]
    )
    found = diffused(edges, sources, replace(REACH, rounds=300))
    np.testing.assert_allclose(found[2:], (solved / (solved * ~sources).max(axis=0))[2:], rtol=1e-3)


def test_photos_of_an_unlisted_class_neither_train_the_classes_nor_get_their_names(with_strangers, photos):
    (model, findings), known, strange = with_strangers, photos(KNOWN, 20, 2)[0], photos(HIDDEN, 20, 2)[0]
    assert named(model, strange) <= 0.1 and named(model, known) >= 0.85
    familiarity, decisions = model._file.outputs(
        {"images": np.stack(known + strange)}, ["familiarity", "decision"]
    )
    assert roc_auc_score(np.arange(120) < 80, familiarity) > 0.98
    assert np.mean(decisions[80:] == len(model.classes) + len(model.groups)) >= 0.9
    assert (
        np.mean(findings.strangers >= 32 + 100) > 0.9
        and not findings.fitted.data.pool[findings.strangers].any()
    )
    counts = summary(findings)["counts"]
    assert counts["unlabelled"] == 150 and 40 <= counts["strangers"] <= 58
    assert "Photos that fit no class" in model._report


@pytest.mark.parametrize("seed", range(3))
def test_photos_of_a_class_with_one_label_are_no_strangers_beside_classes_with_many(seed):
    rng, names = np.random.default_rng(seed), [f"class{number:02}" for number in range(20)]
    means, ways, shots = rng.normal(size=(20, 64)), rng.normal(size=(20, 3, 64)), np.resize([10, 1], 20)
    labelled, pool = np.arange(20).repeat(shots), np.arange(20).repeat(20)
    truth = np.r_[labelled, pool]  # each class varies in three ways, so one label lies far from some of it
    features = means[truth] + np.einsum("nk,nkd->nd", rng.normal(size=(len(truth), 3)), ways[truth]) / 3**0.5
    labels = [names[label] for label in labelled] + [None] * len(pool)
    data = TrainingData.of(unit(features).astype(np.float32), labels, choose_classes(names, None))
    reached = find_open_set(data, 0).spares.reach(data.features[len(labelled) :])
    assert np.mean(reached[shots[pool] == 1] < 0) < 0.1


def test_a_class_that_is_added_later_is_no_stranger(with_strangers, photos, write_photos, tmp_path):
    write_photos(tmp_path / "new", {HIDDEN[0]: 3}, seed=3)
    with_strangers.classifier.with_support(tmp_path / "new").save(tmp_path / "model.onnx")
    model = Classifier.load(tmp_path / "model.onnx")
    assert (
        named(model, photos(HIDDEN[:1], 20, 2)[0]) >= 0.8 > 0.4 >= named(model, photos(HIDDEN[1:], 20, 2)[0])
    )


def test_count_finds_the_share_of_strangers(with_strangers, photos):
    found = with_strangers.classifier.count(photos(KNOWN, 20, 4)[0] + photos(HIDDEN, 10, 4)[0])
    assert found.unknown.low < 12 < found.unknown.share < 28 < found.unknown.high
    assert all(found.shares[name].low <= 20 <= found.shares[name].high for name in KNOWN)
    assert sum(each.share for each in (*found.shares.values(), found.unknown)) == pytest.approx(100, abs=0.1)


@pytest.mark.parametrize("name", ["(none of these)", "None_of_these"])
def test_three_examples_of_unknown_stop_a_close_relative(fit, photos, name):
    (images, labels), relative = photos(KNOWN, 8, 0), photos(["cat/lion"], 23, 5)[0]
    for image in relative:
        image[:8, :16] = np.clip(image[:8, :16] + np.array([55, -55, 55]), 0, 255)
    before, after = (fit(images + relative[:count], labels + [name] * count).classifier for count in (0, 3))
    assert after.classes == before.classes and named(before, relative[3:]) >= 0.6 > 0.2 >= named(
        after, relative[3:]
    )
    new, truth = photos(KNOWN, 10, 1)
    assert named(after, new) >= 0.85
    found = before.evaluate(new + relative[3:], truth + [name] * 20)
    assert (found.images, found.outside, found.accuracy) == (60, 20, before.evaluate(new, truth).accuracy)
    assert found.outside_unknown == pytest.approx(100 - 100 * named(before, relative[3:]))
    assert found.answers.wrong >= 20 > after.evaluate(new + relative[3:], truth + [name] * 20).answers.wrong


def test_a_pool_of_nothing_but_strangers_is_not_used(fit, photos):
    alone, pooled = (fit(*photos(KNOWN, 1, 0), unlabelled=pool) for pool in (None, photos(HIDDEN, 40, 1)[0]))
    queries = np.stack(photos(KNOWN, 5, 2)[0])
    np.testing.assert_allclose(
        *(each.classifier.probabilities(queries) for each in (alone, pooled)), atol=1e-4
    )
    assert "80 unlabelled photos look unlike the labelled ones" in " ".join(summary_lines(pooled.findings))


def test_a_photo_of_no_class_is_not_suggested(write_photos, tiny_encoder, tmp_path):
    write_photos(tmp_path, {"a": 2, "b": 2, "none of these": 2, "unlabelled": 3})
    assert {each.image.parent.name for each in labelwarp.suggest(tmp_path, encoders=tiny_encoder)} == {
        "unlabelled"
    }
