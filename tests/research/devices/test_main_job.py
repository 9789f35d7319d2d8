"""The main job on a GPU against the CPU."""

import numpy as np
import pytest

import labelwarp

pytestmark = pytest.mark.gpu

NAMES = ("cat/lion", "cat/lynx", "dog/fox", "dog/wolf")


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-3), ("bfloat16", 0.05)])
def test_features_agree_with_the_cpus(
    device, tiny_encoder, draw, monkeypatch, tmp_path, precision, tolerance
):
    def features(device, precision, cache):
        monkeypatch.setenv("LABELWARP_CACHE", str(tmp_path / cache))  # whose key lacks the device
        return labelwarp.embed(
            list(draw("a", 150)), encoders=tiny_encoder, device=device, precision=precision
        )

    found, expected = features(device.type, precision, "found"), features("cpu", "float32", "expected")
    assert np.linalg.norm(found - expected, axis=1).max() < tolerance


@pytest.mark.parametrize("small", [False, True])
def test_a_file_that_was_fitted_on_the_device_runs_on_a_cpu(
    device, tiny_encoder, tiny_dinov2, write_photos, draw, tmp_path, small
):
    write_photos(tmp_path / "photos", dict.fromkeys(NAMES, 4))
    write_photos(tmp_path / "pool", dict.fromkeys(NAMES, 10), seed=1)
    inputs = {"unlabelled": tmp_path / "pool", "encoders": [tiny_encoder, tiny_dinov2]}
    labelwarp.fit(tmp_path / "photos", **inputs, small=small, device=device.type).save(tmp_path / "m.onnx")
    assert ("tuned on" in (tmp_path / "m.html").read_text(encoding="utf-8")) == small
    model = labelwarp.Classifier.load(tmp_path / "m.onnx", device="cpu")
    labels = [each.label for name in NAMES for each in model.predict(draw(name, 10, seed=2))]
    assert np.mean(np.repeat(NAMES, 10) == labels) > 0.8


def test_an_encoder_that_was_tuned_on_the_device_runs_on_a_cpu(
    device, tiny_dinov2, write_photos, draw, tmp_path
):
    write_photos(tmp_path / "photos", dict.fromkeys(NAMES, 15))
    tuned = labelwarp.fit(tmp_path / "photos", encoders=tiny_dinov2, tune=True, device=device.type)
    tuned.save(tmp_path / "m.onnx")
    model = labelwarp.Classifier.load(tmp_path / "m.onnx", device="cpu")
    images = list(np.concatenate([draw(name, 10, seed=2) for name in NAMES]))
    untuned = labelwarp.embed(images, encoders=tiny_dinov2, device="cpu", precision="float32")
    assert np.abs(model.features(images)[:, :24] - untuned).max() > 0.05
    assert model.evaluate(images, np.repeat(NAMES, 10)).accuracy > 80
