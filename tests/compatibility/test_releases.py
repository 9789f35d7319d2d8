"""Every release's files still open and mean the same."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from labelwarp import Classifier, LabelwarpError, Taxonomy
from labelwarp.files import read_json
from labelwarp.labelling.store import LiveStore
from labelwarp.project.layout import RESULTS
from labelwarp.project.publishing import read_results
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.options import INFERRED
from labelwarp.research.fewshot.objective import FewShotModel
from labelwarp.research.fewshot.split import FewShotSplit
from labelwarp.research.partly_labelled.split import LabelSplit
from labelwarp.research.report.generated import fill_tables
from labelwarp.research.training.loop import train
from labelwarp.research.training.weights import Weights

KINDS = ["fewshot", "semisupervised"]


def stored_run(release, task, kind):
    split = task.split_type.load(release / f"{kind}-split.safetensors")
    return (
        split,
        Weights.load(release / f"{kind}-weights.safetensors"),
        Taxonomy.load(release / "taxonomy.json"),
    )


def results_in(file):
    project = file.parent / "project"
    (project / RESULTS).mkdir(parents=True)
    (project / RESULTS / file.name).write_bytes(file.read_bytes())
    return read_results(project)


@pytest.mark.parametrize("kind", KINDS)
def test_weights_and_splits(release, tasks, pixels, kind):
    expected, run = read_json(release / "expected.json")[kind], stored_run(release, tasks[kind], kind)
    backbone, warp, *_ = tasks[kind].deployable(*run)
    np.testing.assert_allclose(warp(backbone(pixels))[:, :8].detach(), expected["features"], atol=1e-3)
    assert {name: getattr(run[0], name).sum() for name in expected["rows"]} == expected["rows"]


@pytest.mark.parametrize("symmetric", [False, True])
def test_weights_keep_the_form_of_their_warp(release, symmetric):
    weights = Weights.load(release / "fewshot-weights.safetensors")
    weights.description["warp"]["symmetric"] = symmetric
    layer = FewShotModel.from_weights(weights, torch.device("cpu")).warping.layer
    assert (layer.symmetric, layer.scaling) == (symmetric, "paper")


@pytest.mark.parametrize("kind", KINDS)
def test_classifiers(release, pixels, kind, tmp_path):
    expected = np.array(read_json(release / "expected.json")[kind]["probabilities"])
    classifier = Classifier.load(release / f"{kind}-classifier.onnx", "cpu")
    np.testing.assert_allclose(classifier.probabilities(pixels.numpy()), expected, atol=1e-3)
    (tmp_path / "new").mkdir()
    Image.fromarray(pixels[0].numpy()).save(tmp_path / "new/0.png")
    (prediction,) = classifier.predict(tmp_path, top_k=4, least_risk=True)  # which reads the taxonomy
    assert {guess.label: guess.probability for guess in prediction.top} == pytest.approx(
        {f"class{label:02}": probability for label, probability in enumerate(expected[0])}, abs=1e-3
    )
    if kind == "fewshot":
        assert classifier.with_support(tmp_path).predict(tmp_path)[0].top[0].label == "new"


def test_fitted_classifiers(release, outputs_of, tmp_path):
    expected = read_json(release / "expected.json").get("fit")
    if expected is None:
        pytest.skip("this release had no `fit`")
    found = outputs_of(release / "fit-classifier.onnx", tmp_path)
    for stage, outputs in expected.items():
        assert (found[stage]["classes"], found[stage]["answers"]) == (outputs["classes"], outputs["answers"])
        for name in ("probabilities", "familiarity", "decision"):
            np.testing.assert_allclose(found[stage][name], outputs[name], atol=2e-3)


def test_models_with_further_outputs(release, table_of):
    expected = read_json(release / "expected.json").get("further")
    if expected is None:
        pytest.skip("this release had neither `--normal` nor `--multi-label`")
    for kind, columns in expected.items():
        found = table_of(release / f"{kind}-classifier.onnx")[list(columns)]
        pd.testing.assert_frame_equal(found, pd.DataFrame(columns), check_dtype=False, atol=2e-3, rtol=2e-3)


def test_weights_with_the_released_scaling(release, tasks, pixels):
    expected = read_json(release / "expected.json").get("released")
    if expected is None:
        pytest.skip("this release had one scaling")
    split, _, taxonomy = stored_run(release, tasks["fewshot"], "fewshot")
    weights = Weights.load(release / "released-weights.safetensors")
    backbone, warp, *_ = tasks["fewshot"].deployable(split, weights, taxonomy)
    np.testing.assert_allclose(warp(backbone(pixels))[:, :8].detach(), expected, atol=1e-3)


def test_checkpoints(release, regression, tmp_path):
    (checkpoint := tmp_path / "checkpoint").write_bytes((release / "checkpoint.safetensors").read_bytes())
    history = train(regression(stop_at=0), regression.schedule, seed=(0,), checkpoint=checkpoint, title="")
    assert history.curve == [
        pytest.approx(point, abs=2e-3) for point in read_json(release / "expected.json")["curve"]
    ]


def test_taxonomies(release):
    taxonomy = Taxonomy.load(release / "taxonomy.json")
    assert {("class01", "pair0"), ("class01", "pet")} <= set(taxonomy.implications)
    assert {"pet", "pair1"} in map(set, taxonomy.exclusions)


def test_label_tables_and_their_journals(release, tmp_path):
    if not (release / "labels.csv").exists():
        pytest.skip("this release had no `label`")
    for name in ("labels.csv", ".labels.csv.journal"):
        shutil.copy(release / name, tmp_path)
    for shade, name in enumerate("abc"):
        Image.new("L", (8, 8), shade).save(tmp_path / f"{name}.png")
    table = tmp_path / "labels.csv"
    for _ in ("as stored", "after the page has opened it"):
        for source in (table, tmp_path):
            dataset = read_dataset(source, taxonomy=release / "taxonomy.json")
            assert dataset.labels == ["pair0/new", "class02", None]
            assert dataset.picked == ["model", "random", None]
        (store := LiveStore(table, tmp_path, INFERRED)).take_photos({})
        assert store.journal.points == [(2, 10.0, 50.0)]
    assert table.read_text(encoding="utf-8").splitlines() == [
        "path,label,labelwarp_picked,labelwarp_state,labelwarp_answer",
        "a.png,pair0/new,model,new class,1",
        "b.png,class02,random,,2",
        "c.png,,,,",
    ]


def test_results(release):
    results = results_in(release / "result.json")
    page = fill_tables("<!-- table: accuracy result -->\n<!-- end -->", results)
    result = results["result"]
    decimals = 1 if len(result.get("variants", ())) > 1 else 2  # a table of several runs is shorter
    assert f"| {result['arms']['+W']['accuracy']['1shot']:.{decimals}f} " in page


@pytest.mark.parametrize(
    ("name", "read"),
    [
        *((f"{kind}-weights.safetensors", Weights.load) for kind in KINDS),
        *((f"{kind}-classifier.onnx", Classifier.load) for kind in (*KINDS, "fit")),
        ("fewshot-split.safetensors", FewShotSplit.load),
        ("semisupervised-split.safetensors", LabelSplit.load),
        ("checkpoint.safetensors", Weights.load),
        ("taxonomy.json", Taxonomy.load),
        ("result.json", results_in),
    ],
)
def test_a_newer_version_is_refused_by_name(release, tmp_path, name, read):
    if not (release / name).exists() and name.startswith("fit"):
        pytest.skip("this release had no `fit`")
    newer, count = re.subn(rb'(format_version\\?": ?"?)\d', rb"\g<1>9", (release / name).read_bytes())
    assert count == (2 if "weights" in name or "classifier" in name else 1)  # these hold a taxonomy too
    (tmp_path / name).write_bytes(newer)
    with pytest.raises(
        LabelwarpError, match=rf"{re.escape(name)}.* has format version 9.* Upgrade labelwarp"
    ):
        read(tmp_path / name)


@pytest.mark.parametrize("kind", KINDS)
def test_stored_weights_are_scored(release, tasks, kind):
    split, weights, taxonomy = stored_run(release, tasks[kind], kind)
    metrics, comparison, _ = tasks[kind].evaluate(split, weights, weights, taxonomy)
    assert metrics["accuracy"] == comparison["arms"]["+W"]["accuracy"] and "whitening" in comparison["arms"]
