import pytest

from labelwarp import Classifier, LabelwarpError
from labelwarp.model_file.saving import REPORT_MARK


@pytest.fixture(scope="module")
def reported(classifier_file):
    return Classifier(classifier_file.read_bytes(), "fitted", report=REPORT_MARK)


@pytest.mark.parametrize(("name", "mine"), [("photo.png", "photo.png"), ("model.onnx", "model.html")])
def test_a_file_of_another_kind_is_left_alone(reported, tmp_path, name, mine):
    (tmp_path / mine).write_text("mine")
    with pytest.raises(LabelwarpError, match=f"{mine} exists.*left alone"):
        reported.save(tmp_path / name)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {mine: "mine"}


def test_a_report_lasts_as_long_as_its_model(zoo, reported, tmp_path):
    model, report = tmp_path / "model.onnx", tmp_path / "model.html"
    reported.save(model)
    Classifier.load(model).save(model)
    assert report.read_text() == REPORT_MARK

    zoo.write(tmp_path / "new/lynx", "lynx")
    extended = reported.with_support(tmp_path / "new")
    extended.save(tmp_path / "model.v2")
    assert report.exists()
    extended.save(model)
    assert not report.exists()

    report.write_text("mine")
    reported.with_support(tmp_path / "new", add=True).with_support(tmp_path / "new", add=True).save(model)
    assert report.read_text() == "mine"
