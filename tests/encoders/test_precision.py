import json

import numpy as np
import onnx
import pytest
import torch
import transformers
from typer.testing import CliRunner

from labelwarp import Classifier, embed
from labelwarp.cli import app
from labelwarp.encoders.cache import namespaces

NAMES = ("cat/lion", "cat/lynx", "dog/fox", "dog/wolf")


@pytest.fixture(scope="module")
def wide_encoder(tmp_path_factory):
    """Wide enough for its products to be quantised."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.SiglipVisionConfig(**sizes, image_size=32, patch_size=32)
    transformers.SiglipVisionModel(config).save_pretrained(folder := tmp_path_factory.mktemp("wide"))
    return folder


@pytest.fixture
def fit(wide_encoder, tmp_path):
    def run(*options):
        arguments = ["fit", tmp_path / "photos", "-o", tmp_path / "m.onnx", "--json", "--device", "cpu"]
        arguments += ["--encoder", wide_encoder, *options]
        return json.loads(CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout)

    return run


def has_integer_products(file):
    return any(node.op_type == "MatMulInteger" for node in onnx.load(file).graph.node)


def test_the_file_makes_the_features_that_were_fitted_on(fit, wide_encoder, write_photos, tmp_path):
    files = write_photos(tmp_path / "photos", dict.fromkeys(NAMES, 4))
    precision = fit()["precision"]
    assert (precision["features"], precision["file"]) == ("int8", "int8")
    assert has_integer_products(tmp_path / "m.onnx")
    fast, exact = (embed(files, encoders=wide_encoder, precision=each) for each in ("int8", "float32"))
    np.testing.assert_allclose(Classifier.load(tmp_path / "m.onnx").features(files), fast, atol=1e-3)
    assert 0 < np.square(fast - exact).mean() / exact.var(axis=0).mean() < 0.02


def test_the_precision_that_was_asked_for_is_the_only_one_embedded(fit, write_photos, tmp_path, empty_cache):
    write_photos(tmp_path / "photos", dict.fromkeys(NAMES, 2))
    assert fit("--precision", "float32")["precision"] == {"features": "float32", "file": "float32"}
    assert not has_integer_products(tmp_path / "m.onnx")
    assert [recipe["precision"] for _, recipe in namespaces() if recipe["holds"] == "images"] == ["float32"]
