"""`--normal`, `--catch`, the map of evidence and `count`, from folders."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from typer.testing import CliRunner

import labelwarp
from labelwarp import Classifier, LabelwarpError
from labelwarp.cli import app
from labelwarp.heads.normality import joint_patches, patch_distances
from labelwarp.readers.dataset import read_dataset
from labelwarp.steps import normality
from labelwarp.validation.evaluation import area_under_curve

SPOTS = {"good": None, "red": (200, 90, 90), "green": (90, 200, 90), "blue": (90, 90, 200)}


def tiles(kind, count, seed, noise=6):
    """Grey noise, and the patch (row, column) of each one's spot."""
    rng = np.random.default_rng([seed, *kind.encode()])
    images, places = (
        rng.normal(170, noise, (count, 32, 32, 1)) + np.zeros(3),
        rng.integers(8, size=(count, 2)),
    )
    for image, (row, column) in zip(images, 4 * places, strict=True) if SPOTS[kind] else ():
        image[row : row + 4, column : column + 4] = SPOTS[kind]
    return list(images.clip(0, 255).astype(np.uint8)), places


def write(folder, counts, seed=0, noise=6):
    for kind, count in counts.items():
        Path(folder, kind).mkdir(parents=True)
        for number, image in enumerate(tiles(kind, count, seed, noise)[0]):
            Image.fromarray(image).save(Path(folder, kind, f"{number:03}.png"))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fit(fine_dinov2):
    common = "-o", "model.onnx", "--encoder", fine_dinov2, "--precision", "float32", "--json"
    return lambda *options: json.loads(run("fit", *options, *common))


def test_distances_and_their_auc_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    bank, patches = (joint_patches(rng.normal(size=(2, count, 6))) for count in (50, 20))
    expected = NearestNeighbors(n_neighbors=1, metric="cosine").fit(bank[10:]).kneighbors(patches)[0][:, 0]
    np.testing.assert_allclose(patch_distances(patches, bank, np.arange(50) < 10), expected, atol=1e-5)
    scores, truth = rng.integers(5, size=80), rng.random(80) < 0.3
    assert area_under_curve(scores, truth) == pytest.approx(100 * roc_auc_score(truth, scores), abs=0.01)


def test_good_photos_alone_find_faults_and_show_where(fit):
    write("data/train", {"good": 20})
    write("data/test", {"good": 40, "red": 10, "blue": 10}, seed=1)
    found = fit("data", "--normal", "Good")
    assert (
        found["estimate"] is None
        and found["test"]["auc"] > 97
        and found["catches"]["abnormal"]["caught"] is None
    )
    scored = json.loads(run("evaluate", "data/test", "--model", "model.onnx", "--json"))
    assert scored["catches"] == found["test"]["catches"] and scored["auc"] == pytest.approx(
        found["test"]["auc"], abs=0.3
    )
    assert (
        scored["catches"]["abnormal"]["caught"] >= 90 and scored["catches"]["abnormal"]["false_alarms"] <= 15
    )
    assert "Where it looks" in Path("model.html").read_text(encoding="utf-8")
    onnx.checker.check_model("model.onnx", full_check=True)

    model, (images, places) = Classifier.load("model.onnx"), tiles("green", 10, 2)
    peaks = [np.unravel_index(each.evidence.argmax(), (8, 8)) for each in model.predict(images)]
    np.testing.assert_array_equal(peaks, places)
    assert model.classes == ("good", "abnormal") and model.predict_frame(images).anomaly.min() > 0

    for _ in range(2):  # the second run does not explain the first one's pictures
        lines = run(
            "predict", "data/test", "--model", "model.onnx", "--explain", "data/test/maps", "--json"
        ).splitlines()
    assert len(lines) == 60 == len([*Path("data/test/maps").rglob("*.jpg")]) and "anomaly" in json.loads(
        lines[0]
    )
    tinted = np.asarray(Image.open("data/test/maps/blue/000.png.evidence.jpg")).astype(int)
    row, column = 4 * tiles("blue", 10, 1)[1][0] + 2
    assert tinted[row, column, 0] > tinted[row, column, 2]
    with pytest.raises(LabelwarpError, match="takes no support"):
        model.with_support("data/test")


def test_a_fault_that_was_never_shown_is_abnormal_and_a_known_one_is_named(fit):
    write("data", {"good": 20, "red": 10, "green": 10})
    fit("data", "--normal", "good")
    model = Classifier.load("model.onnx")
    answers = {kind: [each.answer.label for each in model.predict(tiles(kind, 20, 1)[0])] for kind in SPOTS}
    assert (
        answers["good"].count("good") >= 17
        and answers["red"].count("red") >= 15
        and "good" not in answers["blue"]
    )
    decisions = model._file.outputs({"images": np.stack(tiles("blue", 20, 1)[0])}, ["decision"])[0]
    assert [[*model.classes, *model.groups][each] for each in decisions] == answers["blue"]
    assert model.evaluate(tiles("blue", 20, 1)[0], ["blue"] * 20).catches["abnormal"].caught == 100


def test_the_file_does_not_grow_with_the_normal_photos(fit, monkeypatch):
    monkeypatch.setattr(
        normality.with_normality.__wrapped__, "__defaults__", (normality.BankSettings(patches=640),)
    )
    sizes = []
    for count in (20, 80):
        write(count := str(count), {"good": int(count)})
        fit(f"{count}/good", "--normal", "good")
        sizes.append(Path("model.onnx").stat().st_size)
        assert Classifier.load("model.onnx").predict(tiles("red", 1, 1)[0])[0].answer.label == "abnormal"
    assert sizes[1] - sizes[0] < 3000  # for the labels' hashes


def test_a_share_of_a_group_is_caught_at_the_stated_cost(tiny_encoder, write_photos, draw):
    names = ("cat/lion", "cat/lynx", "dog/fox", "dog/wolf")
    write_photos(Path("photos"), dict.fromkeys(names, 60), noise=110)
    common = "fit", "photos", "-o", "model.onnx", "--encoder", tiny_encoder, "--json"
    stated = json.loads(run(*common, "--catch", "cat=90%", "--catch", "fox=50"))["catches"]
    new = [image for name in names for image in draw(name, 150, 1, 110)], np.repeat(names, 150)
    found = (model := Classifier.load("model.onnx")).evaluate(*new).catches
    assert found["cat"].caught == pytest.approx(90, abs=8) and found["dog/fox"].caught == pytest.approx(
        50, abs=15
    )
    assert found["cat"].false_alarms == pytest.approx(stated["cat"]["false_alarms"], abs=12)
    decisions = model._file.outputs({"images": np.stack(new[0])}, ["decision"])[0]
    answers = [each.answer and each.answer.label for each in model.predict(new[0])]
    assert (
        np.mean([[*model.classes, *model.groups, None][each] for each in decisions] == np.array(answers))
        > 0.98
    )

    counted = json.loads(run("count", "photos/cat", "--model", "model.onnx", "--json"))
    assert counted["images"] == 120 and counted["unknown"].keys() == {"share", "low", "high"}
    assert counted["shares"]["cat/lion"]["high"] > 45 > counted["shares"]["dog/wolf"]["high"]
    assert "90% range" in run("count", "photos/cat", "--model", "model.onnx")
    with pytest.raises(LabelwarpError, match="has no map"):
        model.explain("photos", "maps")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"normal": "goood"}, "Did you mean 'good'"),
        ({"normal": "red"}, "3 photos of red cannot say"),
        (
            {"normal": "good", "catch": {"abnormal": 90}},
            "of 9 different objects of it, and there are 3. Label 6 more",
        ),
        ({"catch": {"abnormal": 50}}, "--normal"),
        ({"catch": {"red": 0.9}}, "between 1 and 100"),
        ({"catch": "red=50"}, "a per cent for each name"),
        ({"catch": {"red": 50}, "max_error": 20}, "Leave out --max-error"),
        ({"normal": "good", "tune": True}, "leave out --tune"),
    ],
)
def test_bad_input_is_found_before_anything_is_embedded(fine_dinov2, empty_cache, options, message):
    write("data", {"good": 5, "red": 3})
    with pytest.raises(LabelwarpError, match=message):
        labelwarp.fit("data", encoders=fine_dinov2, **options)
    assert not list(empty_cache.iterdir())


def test_a_folder_of_another_name_is_not_taken_for_normal(fit):
    write("data", {"red": 5})
    with pytest.raises(LabelwarpError, match="into a folder of that name"):
        fit("data/red", "--normal", "good")


def test_a_tiny_test_set_does_not_judge_the_model(fit):
    write("data/train", {"red": 20, "green": 20}, noise=25)
    write("data/test", {"red": 2}, seed=1)
    Path("data/test/red").rename("data/test/green")
    found = fit("data")
    assert found["test"]["accuracy"] == 0 and found["fit_for_use"] and found["headline"].startswith("Expect")


def test_unlabelled_photos_among_the_normal_ones_stay_unlabelled():
    write("data", {"good": 5})
    write("data/good/unlabelled", {"red": 2})
    write("data/good/todo", {"red": 1}, seed=1)
    found = read_dataset("data/good", unlabelled="data/good/todo", normal="good")
    assert [image.parent.name for image, label in zip(found.images, found.labels, strict=True) if label] == [
        "good"
    ] * 5


def test_a_group_of_faults_is_scored_as_abnormal(fit):
    write("data", {"good": 12})
    write("data/bad", {"red": 5, "green": 5})
    fit("data", "--normal", "good")
    images = [*tiles("good", 5, 1)[0], *tiles("red", 10, 1)[0]]
    found = Classifier.load("model.onnx").evaluate(images, np.repeat(["good", "bad", "abnormal"], 5))
    assert (found.images, found.catches["abnormal"].caught, found.auc) == (15, 100, 100) and len(
        found.notes
    ) == 1


def test_two_catches_that_take_each_others_photos_are_refused(tiny_encoder, write_photos, settings_with):
    write_photos(Path("photos"), dict.fromkeys(("cat/lion", "cat/lynx"), 30), noise=200)
    catch = settings_with({"task": "classify", "classify.catch": {"lion": 90, "lynx": 90}}).classify.catch
    with pytest.raises(LabelwarpError, match="of cat/lynx can be caught"):
        labelwarp.fit("photos", encoders=tiny_encoder, catch=catch)
