import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from labelwarp import Classifier, LabelwarpError, Taxonomy
from labelwarp.heads.prototype.head import PrototypeHead
from labelwarp.heads.prototype.metric import LowRankWhitening, Whitening
from labelwarp.model_file.checksum import sealed
from labelwarp.model_file.graph import attach, check_head
from labelwarp.model_file.metadata import properties_of
from labelwarp.model_file.runtime import open_session
from labelwarp.model_file.support import read_head
from labelwarp.taxonomy.groups import back_off_groups

ALONE = """
import json, sys
sys.modules.update(dict.fromkeys(["labelwarp", "torch", "onnx", "scipy"]))
import numpy, onnxruntime
session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
images, names = numpy.load("images.npy"), [output.name for output in session.get_outputs()]
runs = (zip(names, session.run(None, {"images": images[:batch]})) for batch in (1, 2, 37))
print(json.dumps([{name: array.tolist() for name, array in run} for run in runs]))
"""
WITHOUT_TORCH = """
import sys
from labelwarp import Classifier
Classifier.load("model.onnx").with_support("new").save("extended.onnx")
assert "torch" not in sys.modules
"""


def decision_by_hand(rule, probabilities, familiarity):
    if familiarity < rule.ood_threshold:
        return None, 1.0
    candidates = [(rule.classes[probabilities.argmax()], probabilities.max())]
    candidates += [(name, probabilities[members].sum()) for name, members in rule.groups.items()]
    return next((each for each in candidates if each[1] >= rule.threshold), (None, 1.0))


@pytest.fixture(scope="module", params=["none", "symmetric", "low rank", "hinged"])
def warped(request, zoo):
    if request.param == "low rank":
        model = zoo.model("symmetric", dict.fromkeys(zoo.classes, 3))
    else:
        model = zoo.model(request.param)
    assert isinstance(model.head.metric, Whitening) == (request.param == "symmetric")
    assert isinstance(model.head.metric, LowRankWhitening) == (request.param == "low rank")
    return model


def test_onnx_runtime_alone_answers_as_the_fitted_model(zoo, warped, tmp_path):
    others = [zoo.images(name, 9, seed=4) for name in ("lynx", "teapot", "fox")]
    images = np.concatenate([*others, zoo.images("lion", 10) // 2 + zoo.images("tiger", 10) // 2])
    warped = replace(warped, rule=replace(warped.rule, threshold=0.95))
    np.save(tmp_path / "images.npy", images)
    file = zoo.save(warped, tmp_path / "model.onnx")
    onnx.checker.check_model(file, full_check=True)
    assert {node.domain for node in onnx.load(file).graph.node} == {""}

    printed = subprocess.check_output([sys.executable, "-c", ALONE], cwd=tmp_path)
    for batch, found in zip((1, 2, 37), json.loads(printed), strict=True):
        features = zoo.features(images[:batch])
        probabilities, familiarity = (
            warped.head.probabilities(features),
            warped.head.in_distribution(features),
        )
        np.testing.assert_allclose(found["features"], features, atol=1e-4)
        np.testing.assert_allclose(found["probabilities"], probabilities, atol=1e-3)
        np.testing.assert_allclose(found["familiarity"], familiarity, atol=1e-5)
        rows = zip(probabilities, familiarity, strict=True)
        names, masses = zip(*(decision_by_hand(warped.rule, *row) for row in rows), strict=True)
        assert tuple(warped.rule.answers[number] for number in found["decision"]) == names
        np.testing.assert_allclose(found["decision_probability"], masses, atol=1e-3)
    assert {"fox", "feline", None} <= set(names)


def test_every_warp_takes_support_without_torch(zoo, warped, tmp_path):
    zoo.write(tmp_path / "new/lynx", "lynx", 5)
    before = Classifier.load(zoo.save(warped, tmp_path / "model.onnx"))
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH], cwd=tmp_path, check=True)
    after, images = Classifier.load(tmp_path / "extended.onnx"), zoo.images("lynx", 20, seed=2)
    found = after.probabilities(images)
    assert np.mean(found.argmax(axis=1) == after.classes.index("lynx")) >= 0.8
    # The metric is frozen, so the odds between the old classes stay.
    old = found[:, :-1] / found[:, :-1].sum(axis=1, keepdims=True)
    np.testing.assert_allclose(old, before.probabilities(images), atol=1e-3)


def test_features_at_the_centre_give_finite_probabilities(zoo, model):
    head = replace(model.head, centre=np.zeros_like(model.head.centre))
    session = open_session(sealed(attach(zoo.encoder(), replace(model, head=head))), "cpu")
    probabilities, features, *_ = session.run(None, {"images": np.full((1, 8, 8, 3), 128, np.uint8)})
    assert not features.any()
    assert probabilities.sum() == pytest.approx(1)


def test_the_file_describes_itself(zoo, classifier_file):
    about = json.loads(properties_of(onnx.load(classifier_file))["labelwarp"])
    assert (about["format_version"], about["kind"], about["size"]) == (3, "classifier", 8)
    assert about["groups"] == {"feline": [0, 1, 2], "canine": [3, 4, 5], "bird": [6, 7, 8]}
    assert about["answers"] == [*zoo.classes, *about["groups"], None]


def test_a_classifier_taken_apart_and_rebuilt_answers_the_same(zoo, model, classifier, classifier_file):
    stored, images = onnx.load(classifier_file), zoo.images("lynx", 5)
    nodes = len(stored.graph.node)
    rebuilt = Classifier(sealed(attach(stored, replace(model, head=read_head(stored)))), "rebuilt")
    assert len(stored.graph.node) == nodes
    np.testing.assert_allclose(rebuilt.probabilities(images), classifier.probabilities(images), atol=1e-5)


def test_a_graph_that_disagrees_with_the_model_is_refused(zoo, model, monkeypatch):
    features, logits = zoo.features(zoo.images("lynx", 5)), PrototypeHead.logits
    check_head(model, features)
    monkeypatch.setattr(PrototypeHead, "logits", lambda head, rows: logits(head, rows) / 2)
    with pytest.raises(LabelwarpError, match="does not answer as the fitted model"):
        check_head(model, features)


def test_a_rewritten_classifier_cannot_be_extended(classifier_file):
    stored = onnx.load(classifier_file)
    del stored.graph.initializer[:]
    with pytest.raises(LabelwarpError, match="original file"):
        read_head(stored)


def test_groups_handle_several_parents_chains_and_inner_classes():
    edges = "dog canine,wolf canine,canine carnivore,carnivore animal,dog pet,cat pet,parrot pet,pet animal"
    more = [("parrot", "bird"), ("bird", "animal"), ("unused", "pet"), ("cat", "feline")]
    taxonomy = Taxonomy([tuple(edge.split()) for edge in edges.split(",")] + more)
    groups = back_off_groups(taxonomy, ["dog", "wolf", "cat", "parrot", "bird"])
    assert list(groups.items()) == [("canine", [0, 1]), ("bird", [3, 4]), ("pet", [0, 2, 3])]
