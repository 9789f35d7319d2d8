import json
from dataclasses import replace

import numpy as np
import onnx
import pytest

from labelwarp.errors import LabelwarpError
from labelwarp.images import PREPROCESSING
from labelwarp.model_file.graph import build_classifier, read_prototypes
from labelwarp.model_file.metadata import properties_of
from labelwarp.model_file.runtime import open_session


@pytest.mark.parametrize("batch", [1, 2, 37])
def test_the_graph_agrees_with_numpy(zoo, prototypes, classifier_file, batch):
    images = zoo.images("lynx", batch)
    probabilities, features, familiarity = open_session(classifier_file, "cpu").run(None, {"images": images})
    expected = zoo.features(images)
    np.testing.assert_allclose(features, expected, atol=1e-4)
    np.testing.assert_allclose(probabilities, prototypes.probabilities(expected), atol=1e-4)
    np.testing.assert_allclose(familiarity, prototypes.familiarity(expected), atol=1e-5)


def test_features_at_the_centre_give_finite_probabilities(zoo, prototypes):
    model = build_classifier(zoo.encoder(), replace(prototypes, centre=np.zeros_like(prototypes.centre)))
    images = np.full((1, 8, 8, 3), 128, np.uint8)
    probabilities, features, _ = open_session(model.SerializeToString(), "cpu").run(None, {"images": images})
    assert not features.any()
    assert probabilities.sum() == pytest.approx(1)


def test_the_file_is_standard_and_describes_itself(zoo, classifier_file):
    model = onnx.load(classifier_file)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    about = json.loads(properties_of(model)["labelwarp"])
    assert (about["format_version"], about["kind"], about["size"]) == (1, "classifier", 8)
    assert about["classes"] == list(zoo.classes)
    assert about["groups"] == {"feline": [0, 1, 2], "canine": [3, 4, 5], "bird": [6, 7, 8]}
    assert about["preprocessing"] == PREPROCESSING


def test_taking_a_classifier_apart_and_rebuilding_it_changes_nothing(classifier_file):
    model = onnx.load(classifier_file)
    assert build_classifier(model, read_prototypes(model)).SerializeToString() == classifier_file.read_bytes()


def test_the_encoder_is_left_alone(zoo, prototypes):
    encoder = zoo.encoder()
    build_classifier(encoder, prototypes)
    assert encoder == zoo.encoder()


def test_prototypes_of_another_encoder_are_refused(zoo, prototypes):
    with pytest.raises(LabelwarpError, match="48 features; the prototypes have 5"):
        build_classifier(zoo.encoder(), replace(prototypes, means=np.zeros((9, 5))))


def test_a_rewritten_classifier_cannot_be_extended(classifier_file):
    model = onnx.load(classifier_file)
    del model.graph.initializer[:]
    with pytest.raises(LabelwarpError, match="original file"):
        read_prototypes(model)
