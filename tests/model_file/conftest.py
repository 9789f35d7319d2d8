"""A tiny encoder, and small images whose classes resemble their relatives."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from labelwarp import Classifier
from labelwarp.heads.data import TrainingData
from labelwarp.images.decode import Preprocessing
from labelwarp.model_file.checksum import sealed
from labelwarp.model_file.graph import Model, attach
from labelwarp.model_file.metadata import describe_encoder
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.groups import back_off_groups
from labelwarp.validation.assessment import decision_rule
from labelwarp.validation.selection import fit_head

SIZE, WIDTH = 8, 48
FAMILIES = {
    "feline": ["lion", "tiger", "snow_leopard", "lynx"],
    "canine": ["wolf", "fox", "dingo"],
    "bird": ["owl", "crow", "wren"],
}
# The taxonomy also knows the lynx, which is left for tests to add.
SHOTS = {name: 30 for names in FAMILIES.values() for name in names if name != "lynx"} | {
    "dingo": 1,
    "wren": 3,
}


class Zoo:
    projection = np.random.default_rng(0).normal(size=(SIZE * SIZE * 3, WIDTH)).astype(np.float32)
    classes = tuple(SHOTS)
    taxonomy = Taxonomy(
        [(name, family) for family, names in FAMILIES.items() for name in names]
        + [(family, "animal") for family in FAMILIES]
    )

    def images(self, name, count, seed=0):
        """A name outside the taxonomy is a family of its own."""
        family = next((family for family, names in FAMILIES.items() if name in names), f"{name} family")

        def pattern(text):
            return np.random.default_rng(list(text.encode())).normal(size=(SIZE, SIZE, 3))

        noise = np.random.default_rng([seed, *name.encode()]).normal(size=(count, SIZE, SIZE, 3))
        return (128 + 25 * pattern(family) + 14 * pattern(name) + 22 * noise).clip(0, 255).astype(np.uint8)

    def features(self, images):
        raw = (images.reshape(len(images), -1) - 128.0) @ self.projection
        centred = raw - raw.mean(axis=1, keepdims=True)
        return (centred / np.sqrt(raw.var(axis=1, keepdims=True) + 1e-5)).astype(np.float32)

    def write(self, folder, name, count=1, seed=1):
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{number:02}.png" for number in range(count)]
        for path, image in zip(paths, self.images(name, count, seed), strict=True):
            Image.fromarray(image).save(path)
        return paths

    def encoder(self):
        constants = {
            "grey": np.float32(128),
            "projection": self.projection,
            "ones": np.ones(WIDTH, np.float32),
        }
        graph = helper.make_graph(
            [
                helper.make_node("Cast", ["images"], ["floats"], to=TensorProto.FLOAT),
                helper.make_node("Sub", ["floats", "grey"], ["centred"]),
                helper.make_node("Flatten", ["centred"], ["flat"]),
                helper.make_node("MatMul", ["flat", "projection"], ["raw"]),
                helper.make_node("LayerNormalization", ["raw", "ones"], ["features"]),
            ],
            "encoder",
            [helper.make_tensor_value_info("images", TensorProto.UINT8, ["N", SIZE, SIZE, 3])],
            [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["N", WIDTH])],
            [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
        describe_encoder(model, Preprocessing(SIZE))
        return model

    def model(self, warp="symmetric", shots=SHOTS):
        images = np.concatenate([self.images(name, count) for name, count in shots.items()])
        labels = [name for name, count in shots.items() for _ in range(count)]
        classes = Classes(self.classes, self.classes, self.taxonomy)
        fitted = fit_head(TrainingData.of(self.features(images), labels, classes), warp, compare=False)
        rule = replace(decision_rule(fitted), groups=back_off_groups(self.taxonomy, self.classes))
        return Model(fitted.head, rule, self.taxonomy, self.classes)

    def save(self, model, path):
        path.write_bytes(sealed(attach(self.encoder(), model)))
        return path


@pytest.fixture(scope="session")
def zoo():
    return Zoo()


@pytest.fixture(scope="session")
def model(zoo):
    return zoo.model()


@pytest.fixture(scope="session")
def encoder_file(zoo, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "encoder.onnx"
    onnx.save(zoo.encoder(), path)
    return path


@pytest.fixture(scope="session")
def classifier_file(zoo, model, tmp_path_factory):
    return zoo.save(model, tmp_path_factory.mktemp("models") / "classifier.onnx")


@pytest.fixture(scope="session")
def classifier(classifier_file):
    return Classifier.load(classifier_file)


@pytest.fixture(scope="session")
def liger(zoo, model):
    """The blend of a lion and a tiger about which the model is least sure."""
    lions, tigers = zoo.images("lion", 30).mean(axis=0), zoo.images("tiger", 30).mean(axis=0)
    blends = np.array([lions + share * (tigers - lions) for share in np.linspace(0, 1, 101)]).astype(np.uint8)
    return blends[model.head.probabilities(zoo.features(blends)).max(axis=1).argmin()]
