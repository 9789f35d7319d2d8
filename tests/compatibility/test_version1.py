"""The figures here are what release 0.1.0 itself gave for its stored classifier, on tall photos."""

import lzma
from pathlib import Path

import numpy as np
import pytest

from labelwarp import Classifier, LabelwarpError

CLASSES = ("class00", "class01", "class02", "class03")


@pytest.fixture(scope="module")
def classifier():
    stored = Path(__file__).parent / "stored/0.1.0/fewshot-classifier.onnx.xz"
    return Classifier(lzma.decompress(stored.read_bytes()), "version 1", "cpu")


@pytest.fixture
def queries(write_patterns, tmp_path):
    return write_patterns(tmp_path, {"queries": [8, 48, 58]}) / "queries"


def probabilities(classifier, queries):
    predictions = classifier.predict(queries, top_k=len(classifier.classes))
    return [[dict(each.top)[name] for name in classifier.classes] for each in predictions]


def test_it_keeps_its_crop_and_its_threshold_and_always_answers(classifier, queries):
    expected = [[0.0441, 0.5566, 0.0052, 0.394], [0.7426, 0.2572, 0.0002, 0], [0.0206, 0.025, 0.9274, 0.027]]
    np.testing.assert_allclose(probabilities(classifier, queries), expected, atol=2e-4)
    assert classifier.threshold == 0.7
    assert [each.answer.label for each in classifier.predict(queries)] == ["class01", "class00", "class02"]


def test_support_adds_an_inner_node_and_a_stranger_and_replaces_a_class(
    classifier, queries, write_patterns, tmp_path
):
    support = write_patterns(tmp_path / "new", {"pet": [60], "teapot": [40, 41], "Class02": [50]})
    with pytest.raises(LabelwarpError, match="already has 'class02'"):
        classifier.with_support(support)
    classifier.with_support(support, replace=True).save(tmp_path / "new.onnx")
    extended = Classifier.load(tmp_path / "new.onnx", "cpu")
    expected = [
        [0.0174, 0.2189, 0.1571, 0.155, 0.4084, 0.0432],
        [0.0149, 0.0052, 0, 0, 0.0022, 0.9777],
        [0.0003, 0.0003, 0.9978, 0.0003, 0.0003, 0.001],
    ]
    assert (extended.classes, extended.groups["pet"].tolist()) == ((*CLASSES, "pet", "teapot"), [1, 4])
    np.testing.assert_allclose(probabilities(extended, queries), expected, atol=2e-4)
