"""`--multi-label` through every command."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score
from typer.testing import CliRunner

from labelwarp import Classifier, LabelwarpError
from labelwarp.cli import app

TREE = "tree:\n  warm: [red, yellow]\n  blue:\n  green:\nexclusions: [[red, yellow]]\n"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_from_a_table_to_every_answer(tagged_photos, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sets = tagged_photos(Path("photos"), 200)
    given = [";".join(each) or "[]" for each in sets]
    given[0] = ";".join({*sets[0]} ^ {"blue"}) or "[]"
    rows = [
        f"photos/{at:03}.png,{cell * (at < 80 or at >= 120)},{'test' if at >= 120 else 'train'}"
        for at, cell in enumerate(given)
    ]
    Path("tags.csv").write_text("\n".join(["path,labels,split", *rows]))
    Path("tree.yaml").write_text(TREE)
    inputs = "tags.csv", "--multi-label", "--taxonomy", "tree.yaml", "--json"
    assert json.loads(run("inspect", *inputs))["labelled"]["red"] == sum(
        "red" in each for each in (*sets[:80], *sets[120:])
    )
    inputs += "--encoder", tiny_encoder, "--precision", "float32"
    found = json.loads(run("fit", *inputs, "-o", "model.onnx", "--catch", "green=90"))
    assert found["estimate"]["low"] < found["test"]["mean_average_precision"] > 90 and found["fit_for_use"]
    assert "mean average precision" in found["headline"] and "Each label" in Path("model.html").read_text(
        encoding="utf-8"
    )

    model, files = Classifier.load("model.onnx"), sorted(Path("photos").iterdir())[120:]
    truth = [
        [name in each or (name == "warm" and bool({"red", "yellow"} & {*each})) for name in model.classes]
        for each in sets[120:]
    ]
    scored = json.loads(run("evaluate", "tags.csv", "--model", "model.onnx", "--json"))
    expected = 100 * average_precision_score(truth, model.probabilities(files))
    assert (
        scored["mean_average_precision"]
        == pytest.approx(expected, abs=0.05)
        == found["test"]["mean_average_precision"]
    )
    assert scored["violations"] == 0 and scored["catches"]["green"]["caught"] > 75
    assert "Wrongly given" in run("evaluate", "tags.csv", "--model", "model.onnx")

    lines = [
        json.loads(line)
        for line in run(
            "predict", *files, "--model", "model.onnx", "--json", "--sort-into", "sorted"
        ).splitlines()
    ]
    in_file = model._file.outputs({"images": np.stack([Image.open(file) for file in files])}, ["labels"])[0]
    assert [[name in line["labels"] for name in model.classes] for line in lines] == in_file.tolist()
    assert (
        np.mean(in_file == truth) > 0.9
        and len([*Path("sorted/warm").iterdir()]) == in_file[:, model.classes.index("warm")].sum()
    )
    table = csv.DictReader(io.StringIO(run("predict", *files, "--model", "model.onnx", "--csv")))
    assert (
        [row["labels"] for row in table]
        == [";".join(line["labels"]) for line in lines]
        == [*model.predict_frame(files).labels]
    )

    shares = json.loads(run("count", *files, "--model", "model.onnx", "--json"))["shares"]
    assert all(
        shares[name]["low"] <= share <= shares[name]["high"]
        for name, share in zip(model.classes, 100 * np.mean(truth, axis=0), strict=True)
    )
    doubts = list(map(json.loads, run("doubts", *inputs, "--count", 3).splitlines()))
    (worst,) = (each for each in doubts if each["image"].endswith("000.png"))
    assert ("blue" in worst["guess"]) == ("blue" in sets[0])
    assert len(run("suggest", *inputs, "--count", 5).splitlines()) == 5
    with pytest.raises(LabelwarpError, match="takes no support"):
        model.with_support("photos")
    with pytest.raises(LabelwarpError, match="one label an image"):
        run("fit", *inputs, "-o", "model.onnx", "--max-error", 5)
