from dataclasses import replace

import numpy as np
import onnx
import pytest

from labelwarp import Classifier, LabelwarpError
from labelwarp.model_file.support import read_head


def share_named(classifier, images, name):
    return np.mean([prediction.label == name for prediction in classifier.predict(images)])


def test_classes_can_be_added_saved_and_added_again(zoo, classifier, tmp_path, caplog):
    zoo.write(tmp_path / "first/lynx", "lynx", 3)
    zoo.write(tmp_path / "second/teapot", "teapot")
    classifier.with_support(tmp_path / "first").save(tmp_path / "out/new.onnx")
    extended = Classifier.load(tmp_path / "out/new.onnx").with_support(tmp_path / "second")
    assert (classifier.classes, extended.classes) == (zoo.classes, (*zoo.classes, "lynx", "teapot"))
    assert extended.groups["feline"].tolist() == [0, 1, 2, 9]
    assert "'teapot' names no single node" in caplog.text
    for name in ("lynx", "teapot", "lion"):
        assert share_named(extended, zoo.images(name, 20, seed=2), name) >= 0.8
    assert "fitted on 3 of these 3 images" in extended.evaluate(tmp_path / "first").notes[-1]


def test_an_added_class_competes_with_those_that_have_a_text_score(zoo, model, tmp_path):
    zoo.write(tmp_path / "new/lynx", "lynx", 3)
    head = replace(model.head, linear=0.05 * model.head.means, bias=model.head.bias + 30)
    plain, texted = (
        Classifier.load(zoo.save(each, tmp_path / "model.onnx")).with_support(tmp_path / "new")
        for each in (model, replace(model, head=head))
    )
    images = zoo.images("lynx", 10, seed=2)
    np.testing.assert_allclose(
        texted.probabilities(images)[:, -1], plain.probabilities(images)[:, -1], atol=1e-3
    )


@pytest.mark.parametrize("add", [False, True])
def test_photos_of_a_known_class_replace_or_join_it(zoo, model, classifier, tmp_path, add):
    zoo.write(tmp_path / "new/Snow Leopard", "teapot", 10)
    classifier.with_support(tmp_path / "new", add=add, replace=not add).save(tmp_path / "new.onnx")
    found = read_head(onnx.load(tmp_path / "new.onnx"))
    given = zoo.features(zoo.images("teapot", 10, seed=1)).mean(axis=0) - model.head.centre
    expected = model.head.means.copy()
    expected[2] = np.average([expected[2], given], 0, [model.head.counts[2], 10]) if add else given
    assert Classifier.load(tmp_path / "new.onnx").classes == zoo.classes
    np.testing.assert_allclose(found.means, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"already has 'snow_leopard'\. Give --add.*--replace"),
        ({"add": True, "replace": True}, "exclude"),
    ],
)
def test_a_known_class_needs_add_or_replace(zoo, classifier, tmp_path, options, message):
    zoo.write(tmp_path / "Snow Leopard", "snow_leopard")
    zoo.write(tmp_path / "lynx", "lynx")
    with pytest.raises(LabelwarpError, match=message):
        classifier.with_support(tmp_path, **options)


def test_a_new_folder_below_a_known_node_joins_its_group(zoo, classifier, tmp_path):
    zoo.write(tmp_path / "bird/stork", "stork")
    assert classifier.with_support(tmp_path).groups["bird"].tolist() == [6, 7, 8, 9]


def test_an_encoder_needs_support_classes(zoo, encoder_file, tmp_path):
    for name in ("owl", "lion"):
        zoo.write(tmp_path / "train" / name, name)
    zoo.write(tmp_path / "test/wolf", "wolf")
    encoder = Classifier.load(encoder_file)
    with pytest.raises(LabelwarpError, match=r"encoder\.onnx is an encoder.*--support"):
        encoder.predict(tmp_path)
    few_shot = encoder.with_support(tmp_path)
    assert few_shot.classes == ("lion", "owl")
    assert share_named(few_shot, zoo.images("owl", 10), "owl") == 1


@pytest.mark.parametrize(
    ("folder", "message"), [(".", "a folder of its own"), ("feline", "lies above classes")]
)
def test_support_needs_classes(zoo, classifier, tmp_path, folder, message):
    zoo.write(tmp_path / folder, "lynx")
    with pytest.raises(LabelwarpError, match=message):
        classifier.with_support(tmp_path)
