import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import labelwarp
from labelwarp.encoders import last_block, tuning
from labelwarp.encoders.cache import namespaces
from labelwarp.encoders.catalogue import find_encoder
from labelwarp.encoders.towers import last_block_inputs
from labelwarp.files import read_json
from labelwarp.heads.data import UNLABELLED, TrainingData
from labelwarp.steps.distilling import distillation_set
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import Classes
from labelwarp.validation.groups import with_neighbours

NAMES = ("cat/lion", "cat/lynx", "dog/fox", "dog/wolf")


def block_of(folder, images):
    tokens = last_block_inputs(
        find_encoder(str(folder)), [images], len(images), torch.device("cpu"), "float32"
    )
    shape = last_block.Shape.of(read_json(folder / "config.json"))
    return tokens, load_file(folder / "model.safetensors"), shape


def report_of(model, folder):
    model.save(folder / "model.onnx")
    return (folder / "model.html").read_text(encoding="utf-8")


def clusters(labels_each, pool_each):
    """Four classes far apart, with each one's labelled rows first. Neighbouring rows form a group."""
    truth = np.repeat(np.arange(4), np.add(labels_each, pool_each))
    known = np.concatenate([np.arange(a + b) < a for a, b in zip(labels_each, pool_each, strict=True)])
    features = np.eye(4, 32)[truth] + 0.05 * np.random.default_rng(0).normal(size=(len(truth), 32))
    names = [*"abcd"]
    classes = Classes(tuple(names), tuple(names), Taxonomy.flat(names))
    data = TrainingData.of(features, np.where(known, np.array(names)[truth], None), classes)
    return replace(data, groups=np.arange(len(truth)) // 2), truth


def test_the_class_token_is_what_transformers_computes(tiny_dinov2, draw):
    images = list(draw("a", 5))
    tokens, weights, shape = block_of(tiny_dinov2, images)
    found = torch.nn.functional.normalize(last_block.class_token(tokens.float(), weights, shape))
    np.testing.assert_allclose(
        found, labelwarp.embed(images, encoders=tiny_dinov2, precision="float32"), atol=0.005
    )


def test_tuning_changes_the_last_block_alone_and_separates_new_images(tiny_dinov2, draw):
    def separation(weights):
        features = torch.nn.functional.normalize(last_block.class_token(new.float(), weights, shape))
        by_class = features.unflatten(0, (4, -1))
        return by_class.mean(1).var(0).sum() / by_class.var(1).mean(0).sum()

    tokens, weights, shape = block_of(tiny_dinov2, [image for name in NAMES for image in draw(name, 80)])
    new, *_ = block_of(tiny_dinov2, [image for name in NAMES for image in draw(name, 20, seed=1)])
    tuned = last_block.tune(tokens, np.repeat([3, 5, 6, 9], 80), weights, shape, seed=0)
    changed = {name for name in weights if not torch.equal(weights[name], tuned[name])}
    assert changed and all(name.startswith(("encoder.layer.1.", "layernorm.")) for name in changed)
    assert separation(tuned) > 1.2 * separation(weights)


def test_the_lesson_knows_nothing_of_the_labels_that_test_it():
    data, truth = clusters([7, 7, 4, 1], [9, 9, 10, 11])
    lesson = distillation_set(data, seed=0)
    testing = data.labelled & ~lesson.used
    assert set(truth[testing]) == {0, 1, 2} and set(truth[lesson.used]) == {0, 1, 2, 3}
    assert not np.isin(data.groups[lesson.rows], data.groups[testing]).any()
    assert (data.labels[lesson.rows] == UNLABELLED).sum() >= 37
    assert (lesson.classes == truth[lesson.rows]).all()
    misleading = np.where(testing[:, None], 100 * np.roll(data.features, 1, axis=1), data.features)
    np.testing.assert_equal(distillation_set(replace(data, features=misleading), seed=0), lesson)


def test_the_scene_of_a_label_that_tests_stays_out_of_the_lesson():
    data, _ = clusters([4] * 4, [20] * 4)
    scenes = np.arange(96) // 24 * 4 + np.arange(96) % 4  # each has one label and five of the pool
    features = data.features + 0.7 * np.eye(16, 32, 8, np.float32)[scenes]
    lesson = distillation_set(with_neighbours(replace(data, features=features, groups=None)), seed=0)
    assert set(scenes[lesson.rows]) == set(scenes[lesson.used]) and len(lesson.rows) == 48


def test_one_of_few_labels_does_not_take_the_whole_pool_along():
    data = with_neighbours(replace(clusters([2, 0, 0, 0], [40] * 4)[0], groups=None))
    assert 2 < np.isin(data.groups, data.groups[:2]).sum() < 42


def test_many_labels_give_a_quarter_to_the_test():
    data = replace(clusters([100] * 4, [0] * 4)[0], groups=None)
    assert distillation_set(data, seed=0).used.sum() == 300


def test_a_pool_of_few_classes_is_no_lesson():
    assert distillation_set(clusters([2, 2, 2, 2], [40, 40, 0, 0])[0], seed=0).rows.size == 0


@pytest.fixture
def fit(tiny_encoder, write_photos, tmp_path):
    write_photos(tmp_path / "photos", dict.fromkeys(NAMES, 4))
    write_photos(tmp_path / "pool", dict.fromkeys(NAMES, 10), seed=1)
    return lambda other, **options: labelwarp.fit(
        tmp_path / "photos",
        unlabelled=tmp_path / "pool",
        encoders=[tiny_encoder, other],
        small=True,
        **options,
    )


def test_a_small_file_holds_the_tuned_encoder_alone(fit, tiny_dinov2, draw, monkeypatch, tmp_path):
    model, images = fit(tiny_dinov2), list(draw("a", 3))
    features = model.features(images)
    assert features.shape == (3, 24)
    assert np.abs(features - labelwarp.embed(images, encoders=tiny_dinov2)).max() > 0.005
    report = report_of(model, tmp_path)
    # Of the pool's 40 photos, those nearest to the other eight labels stay out.
    assert 8 < int(re.search(r"tuned on (\d+) photos", report)[1]) < 8 + 40
    assert 6 <= int(re.search(r"with the help of (\d+) labels", report)[1]) <= 10
    assert "the model picked" not in report and "a drift of 15 points" in report
    labels = [each.label for name in NAMES for each in model.predict(draw(name, 10, seed=2))]
    assert np.mean(np.repeat(NAMES, 10) == labels) > 0.8
    monkeypatch.delattr(last_block, "tune")
    np.testing.assert_array_equal(fit(tiny_dinov2).features(images), features)


def test_another_kind_of_encoder_ships_as_it_is(fit, tiny_dinov2, draw, write_photos, tmp_path):
    write_photos(tmp_path / "photos", dict.fromkeys(NAMES, 20), seed=3)
    other = shutil.copytree(tiny_dinov2, tmp_path / "other")
    (other / "config.json").write_text((other / "config.json").read_text().replace('"gelu"', '"relu"'))
    model, images = fit(other), list(draw("a", 3))
    np.testing.assert_allclose(model.features(images), labelwarp.embed(images, encoders=other), atol=1e-3)
    report = report_of(model, tmp_path)
    assert "was not tuned" in report


def test_old_tuned_encoders_leave_the_cache_with_their_features_and_graphs(
    fit, tiny_dinov2, empty_cache, monkeypatch
):
    def held():
        return [recipe["holds"] for _, recipe in namespaces() if recipe["encoder"].endswith("tuned")]

    monkeypatch.setattr(tuning, "_KEPT", 2)
    for seed in range(3):
        fit(tiny_dinov2, seed=seed, precision="float32")
    assert [held().count(kind) for kind in ("weights", "images", "patches", "graph")] == [2] * 4


def test_with_one_encoder_it_says_that_it_has_no_effect(tiny_encoder, write_photos, tmp_path, caplog):
    write_photos(tmp_path / "photos", dict.fromkeys(NAMES, 2))
    model = labelwarp.fit(tmp_path / "photos", encoders=tiny_encoder, small=True)
    assert all("so it has no effect" in text for text in (caplog.text, report_of(model, tmp_path)))
