"""Prediction reuses the cache, but only features that the file itself would give."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import labelwarp
from labelwarp import Classifier, Damaged
from labelwarp.model_file.checksum import sealed
from labelwarp.model_file.metadata import properties_of, set_property
from labelwarp.model_file.running import ModelFile

CLASSES = ("lion", "wolf")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, write_photos, tiny_encoder, tiny_dinov2):
    folder = tmp_path_factory.mktemp("cached")
    files = write_photos(folder / "photos", dict.fromkeys(CLASSES, 20), noise=60)
    model = labelwarp.fit(folder / "photos", encoders=[tiny_encoder, tiny_dinov2], precision="int8")
    model.save(folder / "model.onnx")
    return folder / "model.onnx", files


@pytest.fixture
def encoded(monkeypatch):
    """The sizes of the batches that went through a whole file."""
    sizes, outputs = [], ModelFile.outputs

    def counting(file, inputs, names):
        sizes.extend([len(inputs["images"])] if len(inputs) == 1 else [])
        return outputs(file, inputs, names)

    monkeypatch.setattr(ModelFile, "outputs", counting)
    return sizes


def same_as_without_the_cache(model, images):
    found = [list(each.probabilities.values()) for each in model.predict(images, all_probabilities=True)]
    return lambda: np.testing.assert_allclose(found, model.probabilities(images), atol=1e-4)


def test_only_new_photos_are_encoded_and_the_cache_is_left_alone(
    fitted, encoded, write_photos, feature_cache, tmp_path
):
    (path, files), before = fitted, {*feature_cache.rglob("*")}
    model, (new, other) = Classifier.load(path), write_photos(tmp_path, dict.fromkeys(CLASSES, 1), seed=77)
    check = same_as_without_the_cache(
        model, [new, *files, other, shutil.copy(files[0], tmp_path / "copy.png")]
    )
    assert model.evaluate(path.parent / "photos").images == 40 and encoded == [1, 1]
    check()
    *_, damaged = model.stream([*files, np.zeros((2, 2, 9))])
    assert isinstance(damaged, Damaged) and damaged.path == Path("<image 40>")
    assert {*feature_cache.rglob("*")} == before


def test_a_head_that_reads_inside_an_encoder_still_gets_its_tensor(fitted, encoded):
    graph = (model := onnx.load(fitted[0])).graph
    inner = next(node.output[0] for node in graph.node if node.op_type == "LayerNormalization")
    at, softmax = next(each for each in enumerate(graph.node) if "probabilities" in each[1].output)
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([1], np.int64), "axes"))
    for operator, inputs, output in [
        ("Mul", [softmax.input[0], "largest"], "changed"),
        ("ReduceMax", ["flat", "axes"], "largest"),
        ("Flatten", [inner], "flat"),
    ]:
        graph.node.insert(at, onnx.helper.make_node(operator, inputs, [output]))
    softmax.input[0] = "changed"
    check = same_as_without_the_cache(Classifier(sealed(model), "changed"), fitted[1])
    assert not encoded
    check()


@pytest.mark.parametrize(
    "change",
    [
        lambda about: about.pop("features_version"),
        lambda about: about.update(precision="bfloat16"),
        lambda about: about["encoders"][1].update(revision="another"),
        lambda about: about["preprocessing"].update(version=2),
        None,  # a file without its checksum may have been edited
    ],
)
def test_another_encoder_does_not_take_the_cached_features(fitted, encoded, change):
    model = onnx.load(fitted[0])
    about = json.loads(properties_of(model)["labelwarp"])
    del model.metadata_props[-1]
    if change:
        change(about)
        set_property(model, "labelwarp", about)
    Classifier(sealed(model) if change else model.SerializeToString(), "changed").predict(fitted[1])
    assert sum(encoded) == 40
