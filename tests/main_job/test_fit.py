"""`labelwarp.fit` on every mix of knowledge."""

import itertools

import numpy as np
import onnx
import pandas as pd
import pytest
from PIL import Image

import labelwarp
from labelwarp import Classifier, LabelwarpError, Taxonomy

NAMES = ("cat/lion", "cat/lynx", "dog/fox", "dog/wolf", "bird/owl", "bird/wren")
CLASSES = [name.split("/")[1] for name in NAMES]
TAXONOMY = Taxonomy.from_paths([name.split("/") for name in NAMES])


@pytest.fixture(scope="module")
def fit(tiny_encoder):
    return lambda *arguments, **options: labelwarp.fit(*arguments, encoders=tiny_encoder, **options)


@pytest.fixture(scope="module")
def sample(draw):
    """Images and labels, given each class's count."""

    def images_and_labels(counts, seed=0, noise=20):
        counts = np.broadcast_to(counts, len(NAMES))
        images = [draw(name, count, seed, noise) for name, count in zip(NAMES, counts, strict=True)]
        return np.concatenate(images), np.repeat(CLASSES, counts).tolist()

    return images_and_labels


@pytest.mark.parametrize("counts", [1, 4, (0, 1, 1, 2, 5, 60)], ids=str)
@pytest.mark.parametrize(("tree", "pool", "words"), list(itertools.product((False, True), repeat=3)))
def test_any_mix_of_knowledge_gives_a_good_model(fit, sample, draw, counts, tree, pool, words):
    images, labels = sample(counts)
    known = {"classes": CLASSES, "use_names": words}
    if tree:
        images, labels = [*images, *draw("cat/lion", 2, seed=5)], [*labels, "cat", "cat"]
        known["taxonomy"] = TAXONOMY
    if pool:
        known |= {"unlabelled": sample(8, seed=2)[0], "frequencies": dict.fromkeys(CLASSES, 10)}
    if words:
        known["descriptions"] = {"owl": "a bird with large eyes"}
    model = fit(images, labels, **known)
    given = {"taxonomy": tree, "coarse": tree, "unlabelled": pool, "frequencies": pool}
    given |= {"names": words, "descriptions": words, "warp": True, "hinges": True}
    assert set(model.gains) == {name for name in given if given[name]}
    assert sorted(model.classes) == sorted(CLASSES) and len(model.groups) == 3 * tree
    scores = model.evaluate(*sample(10, seed=1)).per_class
    assert np.mean([scores[name] for name in set(labels) - {"cat"}]) >= 75
    assert model.estimate is None or counts != 1


def test_names_alone_give_a_model_that_claims_nothing(fit, sample):
    images, _ = sample(2)
    model = fit(images, classes=CLASSES)
    assert model.estimate is None and not any(model.gains.values())
    np.testing.assert_allclose(model.probabilities(images).sum(axis=1), 1, atol=1e-5)


def test_two_classes_of_a_thousand_with_numbers_for_labels(fit, draw):
    images = np.concatenate([draw(name, 1000, noise=50) for name in NAMES[:2]])
    model = fit(images, np.repeat([0, 1], 1000))
    fresh = np.concatenate([draw(name, 200, seed=1, noise=50) for name in NAMES[:2]])
    found = model.evaluate(fresh, np.repeat([0, 1], 200)).balanced_accuracy
    assert model.classes == ("0", "1")
    assert 80 < model.estimate.low < found < model.estimate.high + 2


@pytest.mark.parametrize("names", ["aaaaaa", "aaabbb"])
def test_copies_of_an_image_prove_nothing(fit, draw, names):
    images = [draw(name)[0] for name in names]
    model = fit(images, list("xxxyyy"))
    found = model.probabilities(np.array(images))
    assert model.estimate is None
    assert (found.max(axis=1) > 0.7).all() == (names == "aaabbb")


def test_a_frame_open_images_and_a_folder_give_one_model(fit, write_photos, draw, tmp_path):
    files = write_photos(tmp_path, dict.fromkeys("abc", 3))
    labels, queries = [file.parent.name for file in files], draw("a", 5, seed=1, noise=60)
    expected = fit(tmp_path, precision="float32").probabilities(queries)
    opened = [Image.open(file) for file in files]
    for given in ([pd.DataFrame({"path": files, "label": labels})], [opened, labels]):
        found = fit(*given, precision="float32").probabilities(queries)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_label_need_not_be_valid_text(fit, draw):
    labels = ["caf\udce9", "tea"]
    assert fit([*draw("a"), *draw("b")], labels).predict(draw("a", seed=1))[0].label == labels[0]


def test_one_group_cannot_test_itself(fit, write_photos, tmp_path):
    files = write_photos(tmp_path, dict.fromkeys(CLASSES, 8))
    table = pd.DataFrame({"path": files, "label": [file.parent.name for file in files]})
    assert fit(table).estimate is not None
    assert fit(table.assign(visit=table.label + " day"), group_column="visit").estimate is None


def test_a_test_part_changes_nothing_in_the_model(fit, write_photos, draw, tmp_path):
    write_photos(tmp_path / "train", dict.fromkeys("abc", 4))
    write_photos(tmp_path / "test", dict.fromkeys("abc", 4), seed=1, noise=80)
    queries = draw("a", 5, seed=2, noise=60)
    with_test, without = (fit(folder).probabilities(queries) for folder in (tmp_path, tmp_path / "train"))
    np.testing.assert_allclose(with_test, without, atol=1e-4)


@pytest.mark.parametrize("warp", ["none", "symmetric", "hinged"])
def test_a_forced_warp_is_the_one_in_the_file(fit, sample, tmp_path, warp):
    fit(*sample(6), taxonomy=TAXONOMY, warp=warp).save(tmp_path / "model.onnx")
    nodes = [node for node in onnx.load(tmp_path / "model.onnx").graph.node if "labelwarp.warp" in node.name]
    operators = [node.op_type for node in nodes]
    assert (operators == ["Identity"], len(operators) > 100) == (warp == "none", warp == "hinged")
    assert Classifier.load(tmp_path / "model.onnx").evaluate(*sample(10, seed=1)).accuracy > 90


def test_a_stated_error_rate_is_kept_on_new_images(fit, sample):
    model = fit(*sample(40, noise=60), taxonomy=TAXONOMY, max_error=5)
    fresh = sample(100, seed=1, noise=60)
    found, bold = model.evaluate(*fresh).answers, model.evaluate(*fresh, confidence=0).answers
    assert model.threshold != 0.7
    assert found.wrong < 8 < bold.wrong and found.specific > 10


def test_the_ends_of_a_tall_photo_are_seen(fit, draw):
    def tall(name, seed):
        return [np.vstack([end, np.full((64, 32, 3), 128, np.uint8), end]) for end in draw(name, 4, seed)]

    model = fit(tall("a", 0) + tall("b", 0), list("aaaabbbb"))
    assert [each.label for each in model.predict(tall("a", 1) + tall("b", 1))] == list("aaaabbbb")


def test_deep_images_keep_one_scale_in_the_file(fit, draw, tmp_path):
    bright = draw("a", 8, noise=5).astype(np.uint16) * 16
    dark = bright // 4
    fit([*bright[:4], *dark[:4]], 4 * ["bright"] + 4 * ["dark"]).save(tmp_path / "model.onnx")
    model = Classifier.load(tmp_path / "model.onnx")
    assert [each.label for each in model.predict(dark[4:])] == 4 * ["dark"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"warp": "hinge"}, "Did you mean 'hinged'"),
        ({"max_error": 0.05}, "in per cent"),
        ({"max_error": 100}, "below 100"),
        ({"seed": -1}, "whole number"),
        ({"device": "tpu"}, "Unknown device"),
        ({"precision": "half"}, "Unknown precision"),
        ({"skip_damage": True}, "Did you mean 'skip_damaged'"),
        ({"taxonomy": "missing.csv"}, "missing.csv"),
        ({"frequencies": {"loin": 1}}, "loin"),
        ({"unlabelled": [np.zeros((3, 32, 32))]}, "channels go last"),
        ({"labels": 12 * ["lion"]}, "lion"),
        ({"labels": None, "classes": CLASSES, "use_names": False}, "Label some images"),
    ],
)
def test_bad_input_is_found_before_anything_is_embedded(fit, sample, empty_cache, options, message):
    images, labels = sample(2)
    with pytest.raises(LabelwarpError, match=message):
        fit(images, **{"labels": labels} | options)
    assert not list(empty_cache.iterdir())


def test_damaged_images_are_refused_or_skipped_aloud(fit, write_photos, tmp_path, caplog):
    files = write_photos(tmp_path, dict.fromkeys("ab", 3))
    files[0].write_text("<html>")
    with pytest.raises(LabelwarpError, match=r"(?s)0-000\.png.*--skip-damaged"):
        fit(tmp_path)
    assert fit(tmp_path, skip_damaged=True).predict(files[1])[0].label == "a"
    assert "Skipped 1 damaged image" in caplog.text


def test_encoders_that_disagree_with_their_graph_are_refused(fit, sample, monkeypatch, empty_cache):
    monkeypatch.setattr(Classifier, "features", lambda _, images: np.ones((len(images), 64)))
    for _ in range(2):  # only a pass is remembered
        with pytest.raises(LabelwarpError, match="differ from those that were fitted on"):
            fit(*sample(2))
