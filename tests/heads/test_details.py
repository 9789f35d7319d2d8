"""A photo's details: their formula, their nodes, their weight, and a fault that features cannot see."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image
from scipy.spatial.distance import cdist

import labelwarp
from labelwarp import Classifier
from labelwarp.encoders.patches import kept_rows
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import IGNORED
from labelwarp.heads.salience import PatchMoments, Salience, SalienceSettings
from labelwarp.main_job import run
from labelwarp.model_file.graph import add_patches
from labelwarp.model_file.nodes import rows_model
from labelwarp.model_file.runtime import open_session
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.options import INFERRED
from labelwarp.steps import details
from labelwarp.steps.embedding import embed_dataset
from labelwarp.steps.export import export_classifier
from labelwarp.steps.normality import evidence_map
from labelwarp.steps.preparing import prepare, without_idle_encoders
from labelwarp.validation.assessment import assess
from labelwarp.validation.blending import blend_weights
from labelwarp.validation.selection import fit_head

RNG = np.random.default_rng(0)
PATCHES = (RNG.normal(size=(12, 50, 6)) @ RNG.normal(size=(6, 6)) + 3).astype(np.float32)


def test_the_details_are_those_of_the_mahalanobis_distance():
    salience = Salience.fit(PatchMoments.of(PATCHES).without(PATCHES[0]), 50, SalienceSettings())
    others = PATCHES[1:].reshape(-1, 6).astype(float)
    covariance = np.cov(others.T, bias=True)
    inverse = np.linalg.inv(covariance + np.eye(6) * np.trace(covariance) / 6)
    squares = cdist(PATCHES[0], others.mean(0, keepdims=True), "mahalanobis", VI=inverse)[:, 0] ** 2
    found = salience.details(PATCHES[0])
    np.testing.assert_allclose(found[:6], np.average(PATCHES[0], 0, squares**8), atol=1e-2)
    np.testing.assert_allclose(np.exp(found[[6, -1]]), [squares.max(), squares.min()], rtol=1e-3)


def test_the_nodes_give_the_same():
    salience, model = Salience.fit(PatchMoments.of(PATCHES), 50, SalienceSettings()), rows_model("a", "b", 1)
    del model.graph.input[:], model.graph.output[:]
    model.graph.input.append(helper.make_tensor_value_info("patches", TensorProto.FLOAT, ["N", 50, 6]))
    add_patches(model, salience, None, 1, 5)
    session = open_session(model.SerializeToString(), "cpu")
    expected = [salience.details(each) for each in PATCHES]
    np.testing.assert_allclose(session.run(None, {"patches": PATCHES})[0], expected, atol=1e-4)


@pytest.mark.parametrize("useful", [0, 1])
def test_held_out_labels_weigh_the_block_that_tells_the_classes_apart(world, useful):
    data, rng = world.data(6), np.random.default_rng(1)
    blocks = [rng.normal(size=(len(data.labels), 8)) for _ in range(2)]
    blocks[useful] = 0.3 * blocks[useful] + rng.normal(size=(world.count, 8))[data.labels]
    blocks = [block * np.sqrt(data.features.var(0).sum() / block.var(0).sum()) for block in blocks]
    weights = blend_weights(data, blocks, known_field=0, seed=0)
    assert weights[useful] > 1 and weights[1 - useful] < 0.3


def test_without_evidence_a_known_field_keeps_the_details_small(world):
    data = world.data(1)
    doubted, trusted = (blend_weights(data, [data.features] * 2, trust, seed=0) for trust in (0, 1))
    assert (trusted < doubted / 3).all()


def test_the_cache_keeps_the_patches_of_labels_and_of_a_lasting_sample():
    digests = [np.random.default_rng(number).bytes(32) for number in range(6000)]
    kept = kept_rows(digests, np.arange(6000) < 50)
    assert set(range(50)) <= set(kept) and len(kept) == 2050
    assert len(np.setdiff1d(kept_rows(digests[:-8], np.arange(5992) < 50), kept)) <= 8


def tiles(count, seed):
    """Grey noise of many brightnesses, with one red or green spot somewhere."""
    rng, labels = np.random.default_rng(seed), np.resize(["red", "green"], count)
    images = rng.normal(128, 25, (count, 32, 32, 1)) + rng.normal(0, 20, (count, 1, 1, 1)) + np.zeros(3)
    for image, label in zip(images, labels, strict=True):
        row, column = 4 * rng.integers(8, size=2)
        image[row : row + 4, column : column + 4] = (200, 90, 90) if label == "red" else (90, 200, 90)
    return list(images.clip(0, 255).astype(np.uint8)), labels.tolist()


def test_a_small_spot_is_found_and_the_file_answers_as_the_fit_does(fine_dinov2, tmp_path, monkeypatch):
    monkeypatch.setattr(details, "SAMPLE", 100)
    (images, labels), pool = tiles(16, 0), tiles(120, 1)[0]
    options = FitOptions(encoders=fine_dinov2, precision="float32")
    model, (embedded, fitted, _) = run(images, labels, {"unlabelled": pool}, INFERRED, options)
    assert embedded.details.weights[0] > 0.5 and model.evaluate(*tiles(100, 2)).accuracy >= 97
    assert embedded.unused == np.sum(embedded.data.labels == IGNORED) > 10
    rows = np.flatnonzero(embedded.data.pool)
    found = model.probabilities(np.stack([pool[row - 16] for row in rows]))
    # The photos of the salience's own sample are described without themselves, so they differ a little.
    assert np.median(np.abs(found - fitted.head.probabilities(embedded.data.features[rows]))) < 0.01
    spots = [np.unravel_index(np.ptp(image[::4, ::4], axis=2).argmax(), (8, 8)) for image in images]
    assert (
        np.mean([each.evidence[spot] for each, spot in zip(model.predict(images), spots, strict=True)]) > 0.5
    )
    np.testing.assert_allclose(evidence_map(embedded, 0), model.predict(images[:1])[0].evidence, atol=0.05)
    assert model.features(images).shape == labelwarp.embed(images, encoders=fine_dinov2).shape

    (tmp_path / "more/red").mkdir(parents=True)
    for number, image in enumerate(tiles(16, 3)[0][::2]):
        Image.fromarray(image).save(tmp_path / f"more/red/{number}.png")
    model.with_support(tmp_path / "more", replace=True).save(tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert Classifier.load(tmp_path / "model.onnx").evaluate(*tiles(100, 2)).accuracy >= 90
    nodes = onnx.load(tmp_path / "model.onnx").graph.node  # ONNX Runtime 1.18 needs the bias
    assert {len(node.input) for node in nodes if node.op_type == "LayerNormalization"} == {3}


def test_a_weight_of_zero_is_exported(fine_dinov2):
    options = FitOptions(encoders=fine_dinov2, precision="float32")
    embedded = details.with_details(embed_dataset(read_dataset(*tiles(16, 0)), options), 0, (1.0, 0.0))
    fitted = fit_head(embedded.data)
    assert export_classifier(embedded, fitted, assess(fitted)).evaluate(*tiles(20, 2)).accuracy > 80


@pytest.mark.parametrize(("count", "variety", "kept"), [(400, 0, 1), (100, 0, 2), (400, 1, 2)])
def test_an_encoder_goes_only_if_many_labels_show_it_to_be_idle(
    fine_dinov2, tiny_encoder, count, variety, kept
):
    options = FitOptions(encoders=[tiny_encoder, fine_dinov2], precision="float32")
    embedded = prepare(embed_dataset(read_dataset(*tiles(count, 0)), options), options)
    assert len(embedded.encoders) == 2
    found = without_idle_encoders(replace(embedded, data=replace(embedded.data, variety=variety)), seed=0)
    assert (len(found.encoders), len(found.idle)) == (kept, 2 - kept)
    fitted = fit_head(found.data)
    assert export_classifier(found, fitted, assess(fitted)).evaluate(*tiles(50, 2)).accuracy > 90
