import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from labelwarp import Classifier, LabelwarpError
from labelwarp.model_file.predictions import back_off

PAGE = "docs/deployment.md"


@pytest.fixture(scope="module")
def classifier(classifier_file):
    return Classifier.load(classifier_file)


def test_predictions_keep_their_order_across_batches(zoo, prototypes, classifier, tmp_path):
    wolves, owls = zoo.write(tmp_path / "w", "wolf", 40), zoo.write(tmp_path / "o", "owl", 1)
    predictions = classifier.predict([tmp_path / "w", str(owls[0])], top_k=2)
    images = np.concatenate([zoo.images("wolf", 40, seed=1), zoo.images("owl", 1, seed=1)])
    expected = prototypes.probabilities(zoo.features(images))
    assert [prediction.image for prediction in predictions] == wolves + owls
    assert [prediction.label for prediction in predictions] == [zoo.classes[row.argmax()] for row in expected]
    top = [[guess.probability for guess in prediction.top] for prediction in predictions]
    np.testing.assert_allclose(top, np.sort(expected)[:, :-3:-1], atol=1e-4)
    np.testing.assert_allclose(classifier.probabilities(images), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ([0.8, 0.1, 0.05, 0.05], None),
        ([0.5, 0.4, 0.05, 0.05], ("feline", 0.9)),
        ([0.3, 0.2, 0.4, 0.1], ("carnivore", 0.9)),
        ([0.2, 0.2, 0.2, 0.4], None),
    ],
)
def test_back_off_takes_the_narrowest_likely_ancestor(probabilities, expected):
    groups = {"feline": np.array([0, 1]), "carnivore": np.array([0, 1, 2])}
    assert back_off(np.array(probabilities), groups, 0.7) == (expected and pytest.approx(expected))


def test_strangers_are_unlike_any_class(zoo, classifier, tmp_path):
    for name in ("teapot", "lion"):
        zoo.write(tmp_path / name, name, 10)
    assert all(prediction.unlike_any_class for prediction in classifier.predict(tmp_path / "teapot"))
    assert sum(prediction.unlike_any_class for prediction in classifier.predict(tmp_path / "lion")) <= 1


def test_classes_can_be_added_saved_and_added_again(zoo, classifier, tmp_path):
    zoo.write(tmp_path / "first" / "lynx", "lynx", 3)
    zoo.write(tmp_path / "second" / "teapot", "teapot")
    classifier.with_support(tmp_path / "first").save(tmp_path / "out" / "new.onnx")
    extended = Classifier.load(tmp_path / "out" / "new.onnx").with_support(tmp_path / "second")
    assert (classifier.classes, extended.classes) == (zoo.classes, (*zoo.classes, "lynx", "teapot"))
    assert extended.groups["feline"].tolist() == [0, 1, 2, 9]
    for name in ("lynx", "teapot", "lion"):
        probabilities = extended.probabilities(zoo.images(name, 20, seed=2))
        assert np.mean(probabilities.argmax(axis=1) == extended.classes.index(name)) >= 0.8


def test_an_encoder_needs_support_classes(zoo, encoder_file, tmp_path):
    for name in ("owl", "lion"):
        zoo.write(tmp_path / "train" / name, name)
    zoo.write(tmp_path / "test" / "wolf", "wolf")
    encoder = Classifier.load(encoder_file)
    with pytest.raises(LabelwarpError, match=r"encoder\.onnx is an encoder.*--support"):
        encoder.predict(tmp_path)
    few_shot = encoder.with_support(tmp_path)
    assert few_shot.classes == ("lion", "owl")
    assert few_shot.probabilities(zoo.images("owl", 10))[:, 1].min() > 0.5


def test_support_needs_class_folders(zoo, classifier, tmp_path):
    zoo.write(tmp_path, "lynx")
    with pytest.raises(LabelwarpError, match="a folder of its own"):
        classifier.with_support(tmp_path)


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
        ({"format_version": 2}, "has format version 2"),
        ({"preprocessing": {"version": 2}}, "has format version 2"),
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


def test_the_documented_script_runs_the_file_alone(zoo, classifier, classifier_file, example, tmp_path):
    shutil.copy(classifier_file, tmp_path)
    (tmp_path / "classify.py").write_text(example(PAGE, "Without labelwarp"))
    photo = Image.fromarray(zoo.images("lynx", 1)[0]).resize((40, 48)).convert("RGBA")
    photo.paste((0, 0, 0, 0), (0, 0, 10, 12))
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
    assert expected.probability < 0.999
    assert (label, float(probability)) == (expected.label, pytest.approx(expected.probability, abs=1e-6))


def test_the_documented_python_example_runs(zoo, classifier_file, example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    shutil.copy(classifier_file, "models")
    Image.open(zoo.write(Path("new_classes/lynx"), "lynx")[0]).save("photo.jpg", quality=100, subsampling=0)
    exec(example(PAGE, "From Python"), {})
    assert capsys.readouterr().out.startswith("photo.jpg lynx ")
    assert Classifier.load("with_lynx.onnx").classes[-1] == "lynx"
