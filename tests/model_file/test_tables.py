"""Answers as DataFrames, and what a notebook shows."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from labelwarp import Classifier, LabelwarpError
from labelwarp.cli import app
from labelwarp.model_file.saving import REPORT_MARK
from labelwarp.model_file.scores import ReadableEvaluation
from labelwarp.validation.decision import DecisionRule
from labelwarp.validation.evaluation import evaluate


@pytest.fixture
def frame(zoo, tmp_path, monkeypatch):
    """One photo has two rows, and one index is used twice."""
    monkeypatch.chdir(tmp_path)
    owl, fox, teapot = (str(zoo.write(Path("photos", name), name)[0]) for name in ("owl", "fox", "teapot"))
    cells = {"weight": [1.5, None, 3, 4], "image": [owl, fox, owl, teapot], "label": ["a", None, "b", "c"]}
    return pd.DataFrame(cells, index=[7, 3, 3, 0])


def test_a_frame_keeps_its_rows_index_and_columns(classifier, frame):
    found = classifier.predict_frame(frame.assign(predicted_label=0))
    pd.testing.assert_frame_equal(found.iloc[:, :3], frame)
    assert found["answer"].fillna("").tolist() == ["owl", "fox", "owl", ""]
    assert found["predicted_predicted_label"].tolist()[:3] == ["owl", "fox", "owl"]
    assert found.columns.is_unique and not found["predicted_label"].any()
    assert classifier.predict_frame(frame["image"]).index.equals(frame.index)
    assert classifier.predict_frame(frame[:0]).columns.equals(classifier.predict_frame(frame).columns)


def test_the_columns_are_those_of_the_csv(classifier, classifier_file, frame):
    command = ["predict", "--model", str(classifier_file), "photos", "--csv", "--all-probabilities"]
    printed = pd.read_csv(io.StringIO(CliRunner().invoke(app, command).stdout))
    found = classifier.predict_frame("photos", all_probabilities=True)
    pd.testing.assert_frame_equal(found.fillna(np.nan), printed, check_dtype=False, rtol=1e-4)


def test_the_images_are_found_as_fit_finds_them(classifier, frame):
    named = pd.DataFrame({"before": ["owl/00.png"], "after": ["fox/00.png"]})
    found = classifier.predict_frame(named, path_column="after", image_folder="photos")
    assert found[["image", "label"]].to_numpy().tolist() == [[str(Path("photos/fox/00.png")), "fox"]]
    assert classifier.predict_frame(frame.set_index("image"))["answer"].iloc[1] == "fox"


def test_a_row_without_a_sound_image_is_named_or_left_blank(classifier, frame):
    Path(frame["image"].iloc[1]).unlink()
    with pytest.raises(LabelwarpError, match=r"fox.00\.png"):
        classifier.predict_frame(frame)
    assert classifier.predict_frame(frame, skip_damaged=True)["probability"].isna().tolist() == [0, 1, 0, 0]
    frame.iloc[2, 1] = None
    with pytest.raises(LabelwarpError, match="'image' names no image in 1 of 4 rows"):
        classifier.predict_frame(frame)


def test_predictions_make_a_frame_that_merges_with_the_users(classifier, frame):
    answers = pd.DataFrame(classifier.predict(frame)).drop_duplicates("image")
    assert frame.merge(answers, on="image")["label_y"].tolist()[:3] == ["owl", "fox", "owl"]
    for paths in (frame, frame["image"], frame["image"].tolist(), frame["image"].to_numpy()):
        assert classifier.classes[classifier.probabilities(paths)[1].argmax()] == "fox"


def test_a_notebook_shows_the_report_as_text_of_a_frame(classifier, classifier_file, frame):
    assert repr(classifier).startswith("<Classifier: 9 classes ('lion', ")
    assert "00.png': 'owl' 0.99; likeliest 'owl' 0.99, 'crow'" in repr(classifier.predict(frame)[0])
    model = Classifier.load(shutil.copy(classifier_file, "model.onnx"))
    Path("model.html").write_text("somebody else's page")
    assert model._repr_html_() is None
    Path("model.html").write_text(REPORT_MARK + '"></iframe>')
    assert model._repr_html_().endswith('fit&quot;&gt;&quot;&gt;&lt;/iframe&gt;"></iframe>')
    assert model.with_support("photos", add=True)._repr_html_() is None


def shown(classes, likeliest, truth):
    likeliest = np.array(likeliest)
    found = evaluate(DecisionRule(tuple(classes), {}), likeliest, likeliest, np.array(truth))
    return repr(ReadableEvaluation(**vars(found))).splitlines()


def test_an_evaluation_prints_its_matrix_or_its_weakest_classes_first():
    assert shown(["cat", "猫\n", "owl"], [0, 0, 1, 2, 0], [0, 0, 0, 1, 1])[-4:] == [
        "   Class  Images  Recall  Precision  1  2  3",
        "1  cat         3     67%        67%  2  1  .",
        "2  猫\\n        2      0%         0%  1  .  1",
        "3  owl         0       -         0%  .  .  .",
    ]
    many = shown("abcdefghijklmnop", [*range(16), 0], [*range(16), 9])
    assert many[-16].split() == ["1", "j", "2", "50%", "100%", "a", "(1)"]
