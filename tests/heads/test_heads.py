"""What every head must do, and that a new one needs nothing more."""

import json
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from typer.testing import CliRunner

from labelwarp import Classifier, LabelwarpError
from labelwarp.cli import app
from labelwarp.heads import HEADS
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.heads.prototype.head import PrototypeHead
from labelwarp.model_file.graph import Model, check_head
from labelwarp.taxonomy.frequencies import Frequencies
from labelwarp.validation import selection
from labelwarp.validation.assessment import assess
from labelwarp.validation.cross_validation import CrossValidation
from labelwarp.validation.decision import DecisionRule
from labelwarp.validation.folds import make_folds
from labelwarp.validation.stored import Recipe, load_fitted, save_fitted

LOGISTIC = "logistic_head:LogisticEstimator"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)


@pytest.fixture(scope="module")
def data(world):
    return world.data(20, pool=np.arange(24).repeat(3), coarse=np.arange(24), named=True)


@pytest.fixture(params=[*HEADS, LOGISTIC, "none", "hinged"])
def estimator(request, data):
    if ":" in request.param:
        return resolve_name(request.param).default(data)
    return PrototypeEstimator.default(data, request.param)


def test_it_learns_and_leaves_its_data_alone(world, estimator, data):
    features, labels = data.features.copy(), data.labels.copy()
    head = estimator.fit(data)
    assert world.accuracy(head) > 10 * 100 / 24 and head.logits(world.test).dtype == np.float32
    np.testing.assert_equal((data.features, data.labels), (features, labels))
    np.testing.assert_array_equal(estimator.fit(data).logits(world.test), head.logits(world.test))
    np.testing.assert_allclose(head.logits(world.test[:1]), head.logits(world.test)[:1], atol=1e-3)


def test_its_nodes_answer_as_it_does(world, estimator, data):
    known = replace(data, frequencies=Frequencies.of_classes(np.arange(1.0, 25)))
    model = Model(estimator.fit(known), DecisionRule(data.classes.names, {}), None, (None,) * 24)
    for count in (1, 50):
        check_head(model, world.test[::19][:count])


def test_ignored_rows_have_no_effect(world, estimator, data):
    hidden = np.arange(len(data.labels)) % 3 == 0
    scrambled = replace(data, features=np.where(hidden[:, None], -data.features, data.features))
    first, second = (estimator.fit(each.ignoring(hidden)).logits(world.test) for each in (data, scrambled))
    np.testing.assert_array_equal(first, second)


def test_its_logits_are_its_weighted_terms_and_the_prior(world, estimator):
    data = replace(world.data(8, named=True), frequencies=Frequencies.of_classes(np.arange(1.0, 25)))
    names = [weight.field for weight in estimator.calibrated]
    neutral = replace(estimator, **{weight.field: float(weight.positive) for weight in estimator.calibrated})
    scale, *others = values = [2.0 + number for number in range(len(names))]
    terms = neutral.fit(data).terms(world.test)
    expected = scale * sum(weight * term for weight, term in zip([1, *others], terms, strict=True))
    found = replace(estimator, **dict(zip(names, values, strict=True))).fit(data).logits(world.test)
    np.testing.assert_allclose(found, expected + data.log_prior, atol=1e-3)


def test_out_of_fold_it_is_as_sure_as_it_is_right(world, estimator, data):
    found = CrossValidation(data, make_folds(data, seed=0)).predict(estimator)
    assert 100 * found.right.mean() == pytest.approx(world.accuracy(estimator.fit(data)), abs=10)
    assert np.exp(found.log_probabilities.max(axis=1)).mean() == pytest.approx(found.right.mean(), abs=0.07)


def test_strangers_are_out_of_distribution(world, estimator, data):
    head, strangers = estimator.fit(data), np.random.default_rng(0).normal(size=(50, world.width))
    assert head.in_distribution(strangers).max() < np.median(head.in_distribution(world.test))


def test_it_is_stored_and_loaded_whole(world, estimator, data, tmp_path):
    tried = CrossValidation(data, folds := make_folds(data, seed=0)).predict(estimator)
    best = tried.estimator
    fitted = selection.Fitted(data, data, best, best.fit(data), folds, tried, (tried,), ())
    save_fitted(tmp_path / "fit", fitted, data, recipe := Recipe([], np.ones(96)))
    loaded = load_fitted(tmp_path / "fit", data, recipe)
    assert loaded.estimator == best and assess(loaded).estimate == assess(fitted).estimate
    np.testing.assert_allclose(loaded.head.logits(world.test), fitted.head.logits(world.test), atol=1e-4)


@pytest.mark.parametrize("better", [False, True])
def test_a_new_head_is_cross_validated_chosen_exported_and_reported(
    write_photos, tiny_encoder, tmp_path, monkeypatch, better
):
    monkeypatch.setattr(selection, "HEADS", [*HEADS, LOGISTIC])  # the one line
    monkeypatch.chdir(tmp_path)
    write_photos(Path("photos"), dict.fromkeys(("cat/lion", "cat/lynx", "dog/fox"), 20))
    if better:  # the prototype head loses its ability to tell the two cats apart
        cosines = PrototypeHead.cosines
        monkeypatch.setattr(PrototypeHead, "cosines", lambda head, rows: cosines(head, rows)[:, [0, 0, 2]])
    arguments = ["fit", "photos", "-o", "model.onnx", "--encoder", str(tiny_encoder), "--json"]
    found = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    chosen = "logistic" if better else "prototype"
    assert found["head"] == chosen and found["heads"].keys() == {"prototype", "logistic"}
    assert found["heads"][chosen] == max(found["heads"].values()) and found["estimate"]["low"] > 70
    assert f"{chosen} <strong>(used)" in Path("model.html").read_text(encoding="utf-8")
    model = Classifier.load("model.onnx")
    assert model.evaluate("photos").accuracy > 90
    if better:
        with pytest.raises(LabelwarpError, match="trained together"):
            model.with_support("photos", add=True)
