import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from sklearn.metrics import accuracy_score, recall_score
from typer.testing import CliRunner

from labelwarp import Classifier, LabelwarpError
from labelwarp.cli import app

PAGE = "docs/deployment.md"


def test_predictions_keep_their_order_across_batches(zoo, model, classifier, tmp_path):
    wolves, owls = zoo.write(tmp_path / "w", "wolf", 40), zoo.write(tmp_path / "o", "owl", 1)
    predictions = classifier.predict([tmp_path / "w", str(owls[0])], top_k=2)
    images = np.concatenate([zoo.images("wolf", 40, seed=1), zoo.images("owl", 1, seed=1)])
    expected = model.head.probabilities(zoo.features(images))
    assert [prediction.image for prediction in predictions] == wolves + owls
    assert [prediction.label for prediction in predictions] == [zoo.classes[row.argmax()] for row in expected]
    top = [[guess.probability for guess in prediction.top] for prediction in predictions]
    np.testing.assert_allclose(top, np.sort(expected)[:, :-3:-1], atol=1e-4)
    np.testing.assert_allclose(classifier.probabilities(images), expected, atol=1e-4)


def test_files_open_images_and_arrays_give_the_same(zoo, classifier, tmp_path):
    (file,) = zoo.write(tmp_path, "fox")
    pixels = zoo.images("fox", 1, seed=1)
    with Image.open(file) as image:
        found = classifier.predict([file, image, pixels[0]])
        found += [*classifier.predict(image), *classifier.predict(pixels), *classifier.predict(pixels[0])]
    assert [each.probability for each in found] == pytest.approx(6 * [found[0].probability], abs=1e-6)
    assert [str(each.image) for each in found[:3]] == [str(file), "<image 1>", "<image 2>"]


def test_the_files_threshold_holds_unless_a_confidence_is_given(zoo, model, liger, tmp_path):
    bold = Classifier.load(
        zoo.save(replace(model, rule=replace(model.rule, threshold=0.2)), tmp_path / "bold.onnx")
    )
    assert bold.threshold == 0.2
    assert bold.predict(liger)[0].answer.label in ("lion", "tiger")
    assert bold.predict(liger, confidence=0.7)[0].answer.label == "feline"
    assert bold.evaluate([liger], ["owl"]).answers.specific == 100
    assert bold.evaluate([liger], ["owl"], confidence=0.7).answers.specific == 0


def test_evaluate_counts_as_scikit_learn_does(zoo, classifier):
    images = np.concatenate([zoo.images(name, 6, seed=3) for name in ("lion", "tiger", "owl", "teapot")])
    truth = 9 * ["lion"] + 3 * ["tiger"] + 12 * ["owl"]
    predictions, found = classifier.predict(images), classifier.evaluate(images, truth)
    labels = [each.label for each in predictions]
    recalls = recall_score(truth, labels, labels=["lion", "tiger", "owl"], average=None)
    assert found.accuracy == pytest.approx(100 * accuracy_score(truth, labels), abs=0.01)
    assert list(found.per_class.values()) == pytest.approx(100 * recalls, abs=0.01)
    assert found.balanced_accuracy == pytest.approx(100 * recalls.mean(), abs=0.01)
    false = [
        each.answer is not None and each.answer.label not in (name, *zoo.taxonomy.ancestors(name))
        for each, name in zip(predictions, truth, strict=True)
    ]
    assert 0 < found.answers.wrong == pytest.approx(100 * np.mean(false), abs=0.01)


def test_evaluate_honours_a_given_bit_depth(zoo, classifier):
    deep = zoo.images("owl", 5).astype(np.uint16) * 4
    assert classifier.evaluate(deep, 5 * ["owl"]).answers.specific == 100
    assert classifier.evaluate(deep, 5 * ["owl"], bit_depth=16).answers.specific == 0  # nearly black


def test_strangers_are_unlike_any_class(zoo, classifier, tmp_path):
    for name in ("teapot", "lion"):
        zoo.write(tmp_path / name, name, 10)
    assert all(prediction.unlike_any_class for prediction in classifier.predict(tmp_path / "teapot"))
    assert sum(prediction.unlike_any_class for prediction in classifier.predict(tmp_path / "lion")) <= 1


@pytest.mark.parametrize("method", ["predict", "with_support"])
def test_one_error_lists_all_damaged_images(zoo, classifier, tmp_path, method):
    files = zoo.write(tmp_path / "lynx", "lynx", 40)
    for file in (files[0], files[39]):
        file.write_text("<html>")
    with pytest.raises(LabelwarpError, match=r"(?s)2 images.*00\.png.*39\.png"):
        getattr(classifier, method)(tmp_path)


@pytest.mark.parametrize("images", [np.zeros((1, 8, 8, 3)), np.zeros((8, 8, 3), np.uint8)])
def test_wrong_arrays_are_refused(classifier, images):
    with pytest.raises(LabelwarpError, match=r"uint8 images of shape \(n, 8, 8, 3\)"):
        classifier.probabilities(images)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "has no labelwarp metadata"),
        ({"format_version": 9}, "has format version 9"),
        ({"preprocessing": {"version": 9}}, "has format version 9"),
        ({"preprocessing": None}, "is incomplete"),
        ({"kind": "classifier"}, "is incomplete"),
    ],
)
def test_foreign_and_newer_files_are_refused_by_name(zoo, tmp_path, change, message):
    model = zoo.encoder()
    if change is None:
        del model.metadata_props[:]
    else:
        model.metadata_props[0].value = json.dumps(json.loads(model.metadata_props[0].value) | change)
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(LabelwarpError, match=rf"other\.onnx {message}"):
        Classifier.load(tmp_path / "other.onnx")


@pytest.mark.parametrize("length", [0, 1000])
def test_a_truncated_model_is_refused_by_name(classifier_file, tmp_path, length, capfd):
    (tmp_path / "half.onnx").write_bytes(classifier_file.read_bytes()[:length])
    with pytest.raises(LabelwarpError, match=r"half\.onnx is not an ONNX model"):
        Classifier.load(tmp_path / "half.onnx")
    assert capfd.readouterr().out == ""


def test_changed_weights_are_refused_and_a_mere_copy_is_not(classifier_file, liger, tmp_path):
    model, file = onnx.load(classifier_file), tmp_path / "copy.onnx"
    onnx.save(model, file)
    assert Classifier.load(file).classes[0] == "lion"

    weights = next(tensor for tensor in model.graph.initializer if tensor.name == "projection")
    weights.raw_data = np.float32("nan").tobytes() + weights.raw_data[4:]
    onnx.save(model, file)
    with pytest.raises(LabelwarpError, match=r"copy\.onnx is damaged.*checksum"):
        Classifier.load(file)

    del model.metadata_props[-1]
    onnx.save(model, file)
    with pytest.raises(LabelwarpError, match=r"copy\.onnx is damaged: it gives NaN"):
        Classifier.load(file).predict(liger)


@pytest.mark.parametrize("damage", [b"tigre", b"tige\xff"])
def test_damaged_metadata_is_refused(classifier_file, tmp_path, damage):
    (tmp_path / "bad.onnx").write_bytes(classifier_file.read_bytes().replace(b"tiger", damage))
    with pytest.raises(LabelwarpError, match=r"bad\.onnx .*Copy or export it again"):
        Classifier.load(tmp_path / "bad.onnx")


def test_the_documented_script_runs_the_file_alone(
    zoo, classifier, classifier_file, liger, example, tmp_path
):
    shutil.copy(classifier_file, tmp_path / "model.onnx")
    (tmp_path / "classify.py").write_text(example(PAGE, "Without labelwarp"))
    photo = Image.fromarray(liger).resize((40, 64)).convert("RGBA")
    photo.paste((0, 0, 0, 0), (0, 0, 4, 4))
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "photo.png", exif=exif)
    launch = (
        "import runpy, sys; sys.modules.update(dict.fromkeys(['labelwarp', 'torch', 'onnx', 'scipy']));"
        "runpy.run_path('classify.py')"
    )
    run = subprocess.run(
        [sys.executable, "-c", launch, "photo.png"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    (expected,) = classifier.predict(tmp_path / "photo.png")
    label, probability = run.stdout.split()
    assert (label, float(probability)) == (
        expected.answer.label,
        pytest.approx(expected.answer.probability, abs=1e-6),
    )


@pytest.fixture
def documented_files(zoo, classifier_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(classifier_file, "model.onnx")
    Image.open(zoo.write(Path("new_photos/lynx"), "lynx")[0]).save("photo.jpg", quality=100, subsampling=0)
    for folder in ("more_photos", "test_photos/owl"):
        zoo.write(Path(folder), "owl", 2)


def test_the_documented_python_example_runs(documented_files, example, capsys):
    exec(example(PAGE, "From Python"), {})
    answer, accuracy = capsys.readouterr().out.splitlines()
    assert answer.startswith("photo.jpg Guess(label='lynx'") and accuracy == "100.0"
    assert Classifier.load("with_lynx.onnx").classes[-1] == "lynx"


def test_the_documented_commands_run(documented_files, root):
    commands = re.findall(r"sh\nlabelwarp (.*)", (root / PAGE).read_text(encoding="utf-8"))
    results = [CliRunner().invoke(app, command) for command in commands]
    assert [result.exit_code for result in results] == [0] * 5 and Path("site/index.html").exists()
    assert "Accuracy 100.0%" in results[1].stdout
    assert Path("sorted/owl/more_photos/01.png").exists()
    assert Classifier.load("new.onnx").classes[-1] == "lynx"
