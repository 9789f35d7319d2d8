"""`--tune`: the adapters, the turns that they learn from, and the labels that judge them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import cross_entropy, normalize

import labelwarp
from labelwarp import LabelwarpError
from labelwarp.encoders import adapters, tuning
from labelwarp.encoders.catalogue import find_encoder
from labelwarp.encoders.compute import Compute
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import TrainingData
from labelwarp.images.turns import turned
from labelwarp.main_job import run
from labelwarp.model_file import cached
from labelwarp.readers.options import INFERRED
from labelwarp.report.summary import summary, summary_lines
from labelwarp.steps import tuning as step
from labelwarp.taxonomy.classes import choose_classes

NAMES = ("cat/lion", "cat/lynx", "dog/fox", "dog/wolf")
POOLING = np.zeros(24, np.float32), np.eye(24, dtype=np.float32), 8.0


@pytest.fixture
def train(tiny_dinov2, draw, tmp_path):
    images, labels = np.concatenate([draw(name, 4) for name in NAMES]), np.arange(4).repeat(4)

    def trained(pixels=lambda rows: images[rows], precision="float32"):
        examples, encoder = adapters.Examples(pixels, labels, [0, 1]), find_encoder(str(tiny_dinov2))
        return adapters.train_adapters(
            encoder, examples, POOLING, Compute("cpu", precision), 0, tmp_path / "at", ""
        )

    return trained, images


def test_training_in_bfloat16_learns_what_float32_does(train):
    exact, rounded = (
        torch.cat([(up @ down).flatten() for up, down in zip(model.ups, model.downs, strict=True)])
        for model in (train[0](), train[0](precision="bfloat16"))
    )
    assert not torch.equal(exact, rounded) and torch.cosine_similarity(exact, rounded, 0) > 0.9


def nearest_mean_loss(features):
    centred = torch.tensor(features - features.mean(axis=0))
    cosines = normalize(centred) @ normalize(centred.view(4, 4, -1).mean(dim=1)).T
    return cross_entropy(12 * cosines, torch.arange(4).repeat_interleave(4), label_smoothing=0.1)


def test_the_merged_weights_give_what_the_adapters_gave(train, tiny_dinov2, tmp_path):
    model, images = train[0](), train[1]
    (merged := tmp_path / "merged").mkdir()
    (merged / "config.json").write_bytes((tiny_dinov2 / "config.json").read_bytes())
    save_file(model.merged(load_file(tiny_dinov2 / "model.safetensors")), merged / "model.safetensors")
    before, after = (
        labelwarp.embed(images, encoders=each, precision="float32") for each in (tiny_dinov2, merged)
    )
    np.testing.assert_allclose(after, model.views(torch.from_numpy(images))[0].detach(), atol=1e-4)
    assert nearest_mean_loss(after) < nearest_mean_loss(before) - 0.02 and np.abs(after - before).max() > 0.05


def test_a_killed_training_goes_on_to_the_same_result(train, monkeypatch):
    (trained, images), calls = train, []
    whole = trained().state_dict()
    monkeypatch.setattr(adapters, "_SECONDS_BETWEEN_CHECKPOINTS", 0)

    def pixels(rows):
        calls.append(rows)
        if len(calls) == 20:
            raise KeyboardInterrupt
        return images[rows]

    with pytest.raises(KeyboardInterrupt):
        trained(pixels)
    torch.testing.assert_close(trained(pixels).state_dict(), whole, rtol=0, atol=0)
    assert len(calls) == 40 + 2 * 4 + 1  # each step once, each class's mean twice, and the killed step


def test_the_turns_are_the_eight_of_a_square():
    image = np.arange(27).reshape(3, 3, 3)
    expected = {np.rot90(each, times).tobytes() for each in (image, image[::-1]) for times in range(4)}
    assert {turned(image, turn).tobytes() for turn in range(8)} == expected


@pytest.mark.parametrize(("swapped", "kept"), [([0, 1], True), ([1, 0], False)])
def test_a_turn_that_swaps_two_of_many_classes_is_left_out(swapped, kept):
    rng, truth = np.random.default_rng(0), np.arange(24).repeat(4)
    names, means = [f"{label:02}" for label in truth], rng.normal(size=(24, 64))
    data = TrainingData.of(means[truth] + rng.normal(size=(96, 64)), names, choose_classes(names, None))
    changed = means[np.r_[swapped, 2:24][truth]] + rng.normal(size=(96, 64))
    assert step.keeps_class(data, np.arange(96), np.arange(96), changed, step.TuningSettings()) == kept


@pytest.fixture
def fit(tiny_dinov2, draw):
    def tuned(count=15, **options):
        images = np.concatenate([draw(name, count, noise=45) for name in NAMES])
        options = FitOptions(**{"encoders": tiny_dinov2, "precision": "float32", "tune": True} | options)
        return run(list(images), np.repeat(NAMES, count).tolist(), {}, INFERRED, options)

    return tuned


def test_it_trains_twice_and_only_labels_outside_the_first_training_test_it(fit, draw, monkeypatch):
    seen, adapted = [], tuning.adapted_encoder
    monkeypatch.setattr(
        step, "adapted_encoder", lambda *given: seen.append(given[1].digests) or adapted(*given)
    )
    model, findings = fit()
    embedded, fitted, _ = findings
    tested = {embedded.digests[row] for row in fitted.folds.rows}
    assert [len(each) for each in seen] == [60 - len(tested), 60] and tested.isdisjoint(seen[0])
    assert 15 <= len(tested) <= 25
    scrambled = replace(fitted.data, features=fitted.data.features[::-1])
    again = step.CrossValidation(scrambled, fitted.folds).predict(fitted.out_of_fold.tried)
    np.testing.assert_array_equal(again.right, fitted.out_of_fold.right)

    new = list(np.concatenate([draw(name, 50, seed=1, noise=45) for name in NAMES])), np.repeat(NAMES, 50)
    assert model.evaluate(*new).accuracy > 70
    assert summary(findings)["tuning"]["used"] and "--tune" not in " ".join(summary_lines(findings))
    assert "Fit again with --tune" in " ".join(summary_lines(fit(tune=False).findings))


def test_an_encoder_that_got_worse_is_not_used(fit, tiny_dinov2, draw, monkeypatch, empty_cache):
    def ruined(self, weights):  # it sees one number of each patch
        name = "embeddings.patch_embeddings.projection.weight"
        return weights | {name: weights[name] * (torch.arange(3 * 16 * 16) == 0).view(3, 16, 16)}

    monkeypatch.setattr(adapters.Adapted, "merged", ruined)
    (model, findings), images = fit(40), list(draw("a", 2))
    assert "The tuned encoder was not used" in " ".join(summary_lines(findings))
    expected = labelwarp.embed(images, encoders=tiny_dinov2, precision="float32")
    np.testing.assert_allclose(model.features(images), expected, atol=1e-4)


def test_one_label_a_class_tunes_nothing_and_says_so(fit):
    assert "The encoder was not tuned" in " ".join(summary_lines(fit(1).findings))


def test_what_cannot_be_tuned_is_refused(fit, tiny_encoder):
    with pytest.raises(LabelwarpError, match="--tune trains DINOv2"):
        fit(encoders=tiny_encoder)
    with pytest.raises(LabelwarpError, match="exclude each other"):
        fit(small=True)


def test_damaged_tuned_weights_are_trained_again_and_the_file_reuses_their_features(fit, draw, empty_cache):
    (model, findings), images = fit(), list(draw("cat/lion", 15, noise=45))
    folder, expected = findings.embedded.encoders[0].folder, model.features(images)
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-400] + bytes(400))
    folder.with_name("checkpoint.tensors").write_text("cut off")
    np.testing.assert_allclose(fit().classifier.features(images), expected, atol=1e-5)
    assert all(each.folder.exists() for each in cached._namespaces(model._file, model._file.preprocessing))
