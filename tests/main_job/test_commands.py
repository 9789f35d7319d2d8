"""The commands, the report, and a first fit in a process of its own."""

import base64
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from labelwarp import LabelwarpError
from labelwarp.cli import app

FIRST_FIT = """
import json, logging, random, sys
import numpy, torch
from labelwarp.cli import app

def state():
    loggers = [logging.getLogger(name) for name in (None, "labelwarp")]
    return (
        random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist(),
        torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype(),
        [(log.level, list(log.handlers)) for log in loggers], logging.root.manager.disable,
    )

before = state()
app(sys.argv[1:], standalone_mode=False)
assert state() == before
assert not {"labelwarp.research", "labelwarp.project", "hydra", "dvc"} & sys.modules.keys()
"""


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(Path(file).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def fit(tiny_encoder):
    return lambda *options: run("fit", "photos", "-o", "model.onnx", "--encoder", tiny_encoder, *options)


def test_a_first_fit_of_the_example_prints_only_json_and_changes_no_state(tiny_encoder, empty_cache):
    run("example", "digits")
    arguments = ["fit", "digits", "-o", "model.onnx", "--encoder", tiny_encoder, "--json"]
    found = json.loads(subprocess.check_output([sys.executable, "-c", FIRST_FIT, *arguments]))
    assert found["counts"].items() >= {"classes": 10, "labelled": 40, "unlabelled": 100, "test": 50}.items()
    assert found["embedded"] == 190
    scored = json.loads(run("evaluate", "digits", "--model", "model.onnx", "--json"))
    assert 40 < scored["accuracy"] == pytest.approx(found["test"]["accuracy"], abs=6)
    with pytest.raises(LabelwarpError, match="exists already"):
        run("example", "digits")


def test_a_second_fit_embeds_only_new_photos_and_renews_the_report(fit, write_photos):
    files = write_photos(Path("photos"), dict.fromkeys("abc", 5), seed=11)
    fit()
    files[0].rename("photos/b/relabelled.png")
    write_photos(Path("photos"), {"c": 2}, seed=12)
    assert json.loads(fit("--json"))["embedded"] == 2
    assert "fitted on 17 labelled photos" in Page("model.html").text


def test_the_report_shows_the_figures_the_mistakes_and_the_duplicates(fit, write_photos):
    files = write_photos(Path("photos/train"), dict.fromkeys(("cat/lion", "cat/lynx", "dog/fox"), 12))
    write_photos(Path("photos/test"), dict.fromkeys(("cat/lion", "cat/lynx", "dog/fox"), 2), seed=1)
    shutil.copy(files[0], "photos/train/dog/fox/mislabelled.png")
    shutil.copy(files[13], "photos/test/cat/lynx/leaked.png")
    found, page = json.loads(fit("--json")), Page("model.html")
    assert (found["duplicates"]["across_classes"], found["duplicates"]["across_splits"]) == (1, 1)
    for words in (
        "{low:.0f}% to {high:.0f}%".format(**found["estimate"]),
        f"balanced accuracy is {found['test']['balanced_accuracy']:.1f}%",
        *("fox/mislabelled.png", "lynx/leaked.png"),
    ):
        assert words in page.text
    photos = [address.removeprefix("data:image/jpeg;base64,") for address in page.addresses]
    assert {Image.open(io.BytesIO(base64.b64decode(photo))).format for photo in photos} == {"JPEG"}


def test_the_warps_are_compared_only_on_request(fit, write_photos):
    write_photos(Path("photos"), dict.fromkeys(("cat/lion", "cat/lynx", "dog/fox"), 8))
    found = json.loads(fit("--json"))
    assert found["warps"]["hinged"] == {"held_out": None, "test": None} and found["gains"]["hinges"] is None
    assert "inge" not in Page("model.html").text
    assert json.loads(fit("--json", "--warp", "compare"))["warps"]["hinged"]["held_out"] > 50
    for words in ("No warp", "Symmetric warp (plain whitening)", "Hinged warp", "The warp's hinges"):
        assert words in Page("model.html").text


def test_a_fit_after_a_few_changed_photos_imports_no_torch(fit, write_photos, tiny_encoder):
    files = write_photos(Path("photos"), dict.fromkeys(("cat/lion", "cat/lynx", "dog/fox"), 16), seed=21)
    fit("--device", "cpu")
    files[0].rename("photos/dog/fox/relabelled.png")
    write_photos(Path("photos"), {"cat/lynx": 5}, seed=22)
    script = "import sys; from labelwarp.cli import app; "
    script += "app(standalone_mode=False); assert 'torch' not in sys.modules"
    arguments = ["fit", "photos", "-o", "model.onnx", "--encoder", tiny_encoder, "--json", "--device", "cpu"]
    found = json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments]))
    assert found["embedded"] == 5


def test_one_label_a_class_is_said_to_tell_nothing(fit, write_photos):
    write_photos(Path("photos"), dict.fromkeys("abc", 1))
    printed = fit()
    for text in (printed, Page("model.html").text):
        assert "cannot tell how accurate" in text and "No class has two labelled photos" in text
    assert json.loads(fit("--json"))["estimate"] is None


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such file names")
def test_names_stay_text(fit, write_photos):
    names = ("<script>x", "\x1b[31mred", "猫", "=1+1")
    files = write_photos(Path("photos"), dict(zip(names, (4, 4, 4, 1), strict=True)))
    files[0].rename(Path("photos", names[1], os.fsdecode(b'"><iframe>\x07\xff.png')))
    model = ("--model", "model.onnx", "photos")
    printed = [fit(), run("evaluate", *model), run("predict", *model), run("predict", "--csv", *model)]
    page = Page("model.html")
    assert not page.tags & {"script", "iframe"}
    assert "<script>x" in page.text and '"><iframe>' in page.text
    assert all(line.isprintable() for text in (*printed, page.text) for line in text.split("\n"))
    assert len({json.loads(line)["label"] for line in run("predict", "--json", *model).splitlines()}) == 4


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("photos/a/0-000.png", "is not a model"),
        ("mine.onnx", "is not a report of ours"),
        ("photos", "is a folder"),
        ("mine.html/model.onnx", "cannot be written"),
        ("model.html", "a name for a report"),
    ],
)
def test_a_bad_output_is_refused_before_anything_is_embedded(fit, write_photos, empty_cache, output, message):
    files = [*write_photos(Path("photos"), dict.fromkeys("ab", 1)), Path("mine.html")]
    files[-1].write_text("mine")
    before = [file.read_bytes() for file in files]
    with pytest.raises(LabelwarpError, match=message):
        fit("-o", output)
    assert [file.read_bytes() for file in files] == before
    assert not list(empty_cache.iterdir())


@pytest.mark.parametrize("rows", ["a,0.5\nb,0.5\nc,0", "a,50000\nb,50000\nc,1"])
@pytest.mark.parametrize("pool", [0, 20])
def test_a_frequency_that_the_labels_contradict_rules_no_class_out(fit, write_photos, rows, pool):
    write_photos(Path("photos"), dict.fromkeys("abc", 12))
    write_photos(Path("pool"), dict.fromkeys("abc", pool), seed=2)
    write_photos(Path("new"), {"c": 10}, seed=1)
    Path("shares.csv").write_text(f"class,frequency\n{rows}\n")
    found = json.loads(fit("--frequencies", "shares.csv", "--json", *["--unlabelled", "pool"] * bool(pool)))
    assert any("c (12 labels) to 3.3%" in note for note in found["notes"])
    scored = json.loads(run("evaluate", "new", "--model", "model.onnx", "--json"))
    assert scored["accuracy"] >= 90 and scored["answers"]["specific"] >= 70


def test_the_stated_error_covers_the_classes_that_are_said_to_be_rare(fit, write_photos):
    write_photos(Path("photos"), dict.fromkeys(("cat/lion", "cat/lynx"), 20), noise=90)
    Path("shares.csv").write_text("class,share\nlion,0.94\nlynx,0.06\n")
    found = json.loads(fit("--frequencies", "shares.csv", "--json"))
    wrong = found["balanced_answers"]["wrong"]
    assert wrong > 3 * found["answers"]["wrong"] > 0
    false = found["balanced_answers"]["wrong_of_answered"]
    assert f"and {false:.1f}% of those answers were false" in Page("model.html").text


def test_test_photos_that_contradict_the_range_give_the_headline(fit, write_photos):
    write_photos(Path("photos/train"), dict.fromkeys("abc", 20))
    for name, folder in zip("abc", "acb", strict=True):
        write_photos(Path("photos/test", folder), {name: 10}, seed=1)
        for file in Path("photos/test", folder, name).iterdir():
            file.rename(file.parents[1] / file.name)
        Path("photos/test", folder, name).rmdir()
    printed = fit("-o", "it's.onnx")
    for text in (printed, page := Page("it's.html").text):
        assert "This model is not fit for use: its first choice is wrong for about 67 photos in 100" in text
        assert "on your test photos is 33.3%. That is below" in text and "Expect" not in text
    assert "100% (10 of 10)" in page and page.count("0% (0 of 10)") == 2
    assert shlex.split(page.split("labelwarp predict")[1])[:2] == ["--model", "it's.onnx"]
