import json

import numpy as np
import onnx
import pytest
import torch
import transformers
from scipy.special import log_softmax
from typer.testing import CliRunner

from labelwarp import Classifier, embed
from labelwarp.cli import app
from labelwarp.encoders import features
from labelwarp.steps.precision import expected_loss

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
    noise = 100 * np.square(fast - exact).mean() / exact.var(axis=0).mean()
    assert 0 < precision["checks"][0]["noise"] == pytest.approx(noise, abs=0.006)
    assert "Against float32 on 16 of your photos, int8" in (tmp_path / "m.html").read_text(encoding="utf-8")


def test_a_precision_that_loses_accuracy_gives_way_to_float32(fit, write_photos, tmp_path, monkeypatch):
    write_photos(tmp_path / "photos", dict.fromkeys(NAMES, 4), seed=77)
    open_tower, rng = features.open_tower, np.random.default_rng(0)

    def coarse(encoder, size, compute):
        tower, noise = open_tower(encoder, size, compute), 0.1 * (compute.of_images == "int8")
        return lambda images: tower(images) + noise * rng.normal(size=(len(images), 256)).astype(np.float32)

    monkeypatch.setattr(features, "open_tower", coarse)
    precision = fit()["precision"]
    assert (precision["features"], precision["file"]) == ("float32", "float32")
    assert [(check["precision"], check["accepted"]) for check in precision["checks"]] == [("int8", False)]
    assert not has_integer_products(tmp_path / "m.onnx")
    assert "so it was not used" in (tmp_path / "m.html").read_text(encoding="utf-8")


def test_the_expected_loss_is_what_a_simulation_loses():
    rng = np.random.default_rng(0)
    logs = -np.sort(-log_softmax(2 * rng.normal(size=(100_000, 5)), axis=1))
    truth = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
    noise = 0.7 * rng.normal(size=logs.shape)
    lost = 100 * (np.mean(truth == 0) - np.mean((logs + noise).argmax(axis=1) == truth))
    assert lost > 3
    assert expected_loss(logs[:2000], noise[:500]) == pytest.approx(lost, rel=0.15)
