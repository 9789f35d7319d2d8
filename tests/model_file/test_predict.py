import csv
import io
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from labelwarp import Classifier, LabelwarpError
from labelwarp.cli.predict import predict


@pytest.fixture
def run(classifier_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(predict)
    return lambda *arguments, model=classifier_file: CliRunner().invoke(
        app, ["--model", str(model), *arguments]
    )


def test_json_lines_hold_the_predictions(zoo, run, classifier_file):
    files = zoo.write(Path("photos"), "fox", 2)
    result = run("--json", "--top-k", "2", "photos", str(files[0]))
    expected = Classifier.load(classifier_file).predict(files, top_k=2)
    for line, file, prediction in zip(result.stdout.splitlines(), files, expected, strict=True):
        top = [
            {"label": name, "probability": pytest.approx(value, rel=1e-4)} for name, value in prediction.top
        ]
        assert prediction.label == "fox"
        assert json.loads(line) == {
            "image": str(file),
            **top[0],
            "ancestor": None,
            "unlike_any_class": False,
            "top": top,
            "answer": top[0],
        }


def test_the_table_answers_with_a_class_an_ancestor_or_neither(zoo, liger, run):
    Image.fromarray(liger).save("liger.png")
    zoo.write(Path("a"), "owl")
    zoo.write(Path("b"), "teapot")
    header, *rows = run("a", "liger.png", "b").stdout.splitlines()
    answers = [row[header.index("Answer") : header.index("Likeliest")].strip() for row in rows]
    assert [answer.split(",")[0] for answer in answers] == ["owl", "feline", "unlike any class"]
    assert "feline" not in run("--confidence", "0", "liger.png").stdout


def test_names_stay_text(zoo, model, run):
    names = ("=1+1", "[bold]x[/bold]", "\x1b[31mred\nline", 'a,"b"', "@x", "-x", " +x", "猫", "007")
    zoo.save(replace(model, rule=replace(model.rule, classes=names)), Path("odd.onnx"))
    zoo.write(Path("=photos"), "lion")

    def output(*options):
        return run("--top-k", "99", *options, "=photos", model="odd.onnx").stdout

    assert {guess["label"] for guess in json.loads(output("--json"))["top"]} == set(names)
    table = output()
    assert "[bold]x[/bold]" in table and r"\x1b[31mred\nline" in table and len(table.splitlines()) == 2
    (row,) = csv.DictReader(io.StringIO(output("--csv")))
    assert (row["image"], row["label"]) == (f"'{Path('=photos/00.png')}", "'=1+1")
    others = {row[f"label_{rank}"] for rank in range(2, 10)}
    assert others == {"[bold]x[/bold]", r"\x1b[31mred\nline", 'a,"b"', "'@x", "'-x", "' +x", "猫", "007"}


def test_all_probabilities_come_in_every_format(zoo, classifier, run):
    Path("list.csv").write_text(f"path\n{zoo.write(Path('photos'), 'fox')[0]}\n")
    expected = dict(zip(zoo.classes, classifier.probabilities("photos")[0], strict=True))
    as_json, as_csv, table = (
        run("--all-probabilities", "list.csv", *form).stdout for form in (["--json"], ["--csv"], [])
    )
    (row,) = csv.DictReader(io.StringIO(as_csv))
    assert {name: float(row[f"p_{name}"]) for name in expected} == json.loads(as_json)["probabilities"]
    assert json.loads(as_json)["probabilities"] == pytest.approx(expected, rel=1e-4)
    assert all(name in table for name in expected)


def test_good_images_are_predicted_beside_damaged_ones(zoo, run):
    files = zoo.write(Path("photos"), "fox", 34)
    for file in files[:32]:
        file.write_bytes(b"")
    Path("notes.txt").write_text("No table.")
    result = run("--json", "photos", "notes.txt")
    assert [json.loads(line)["image"] for line in result.stdout.splitlines()] == list(map(str, files[32:]))
    assert isinstance(result.exception, LabelwarpError)
    assert all(str(file) in str(result.exception) for file in files[:32])


def test_support_can_be_saved_without_predicting(zoo, run):
    zoo.write(Path("new/lynx"), "lynx")
    saved = run("--support", "new", "--save", "new.onnx")
    assert (saved.exit_code, saved.stdout) == (0, "")
    from_file = run("--json", "new", model="new.onnx").stdout
    assert json.loads(from_file)["label"] == "lynx"
    assert from_file == run("--json", "--support", "new", "new").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "nothing to do"),
        ("--json --csv photos", "exclude each other"),
        ("--save new.onnx photos", "--support FOLDER"),
        ("--link photos", "--sort-into FOLDER"),
        ("--sort-into photos photos", "no photo outside photos"),
        ("--sort-into photos/00.png photos", "no folder open to you"),
        ("--add photos", "--support FOLDER"),
        ("--replace photos", "--support FOLDER"),
        ("--support . --save photos/00.png", "is not a model, so it is left alone"),
        ("--support . --save photos", "photos is a folder"),
        ("--support nowhere photos", "nowhere does not exist"),
        ("missing.jpg", "missing.jpg does not exist"),
        ("--model missing.onnx photos", "Cannot read the model missing.onnx"),
        ("--device tpu photos", "Unknown device 'tpu'"),
    ],
)
def test_bad_usage_is_named_and_prints_no_rows(zoo, run, arguments, message):
    zoo.write(Path("photos"), "fox")
    result = run(*arguments.split())
    assert isinstance(result.exception, LabelwarpError) and message in str(result.exception)
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("options", "absent"),
    [
        ([], {"torch", "onnx", "scipy", "pandas", "networkx", "tqdm"}),
        (["--support", "."], {"torch", "pandas"}),
    ],
)
def test_prediction_imports_little(zoo, classifier_file, tmp_path, options, absent):
    zoo.write(tmp_path / "lynx", "lynx")
    program = (
        "import atexit, sys, typer; from labelwarp.cli.predict import predict;"
        "atexit.register(lambda: print(*sys.modules)); typer.run(predict)"
    )
    command = [sys.executable, "-c", program, "--model", classifier_file, *options, "lynx"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    modules = set(run.stdout.splitlines()[-1].split())
    assert "onnxruntime" in modules
    assert not modules & absent
