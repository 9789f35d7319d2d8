"""A tiny encoder, and small images whose classes resemble their relatives."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from labelwarp.model_file.graph import build_classifier
from labelwarp.model_file.metadata import describe_encoder
from labelwarp.research.prototypes.prototypes import fit_prototypes
from labelwarp.taxonomy import Taxonomy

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
        return (raw - raw.mean(axis=1, keepdims=True)) / np.sqrt(raw.var(axis=1, keepdims=True) + 1e-5)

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
        describe_encoder(model)
        return model


@pytest.fixture(scope="session")
def zoo():
    return Zoo()


@pytest.fixture(scope="session")
def prototypes(zoo):
    images = np.concatenate([zoo.images(name, count) for name, count in SHOTS.items()])
    labels = np.repeat(np.arange(len(SHOTS)), list(SHOTS.values()))
    return fit_prototypes(zoo.features(images), labels, zoo.classes, zoo.taxonomy, seed=0)


@pytest.fixture(scope="session")
def encoder_file(zoo, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "encoder.onnx"
    onnx.save(zoo.encoder(), path)
    return path


@pytest.fixture(scope="session")
def classifier_file(zoo, prototypes, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "classifier.onnx"
    onnx.save(build_classifier(zoo.encoder(), prototypes), path)
    return path
