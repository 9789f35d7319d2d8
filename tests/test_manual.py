"""Every command and every Python example of the manual runs as it is printed, on a tiny encoder."""

import json
import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import openpyxl
import pytest
from PIL import Image
from typer.testing import CliRunner

import labelwarp
from labelwarp.cli import app
from labelwarp.encoders import catalogue
from labelwarp.steps import embedding

ROOT = Path(__file__).parents[1]
CLASSES = ("lion", "lynx", "wolf")
# These serve a page, train for long or download, so only their flags are checked. Other tests run them.
NOT_RUN = ("label", "study", "taxonomy wordnet")


def examples(page):
    """The page's commands as lists of words, and its Python blocks."""
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    lines = [line for kind, text in blocks if kind == "sh" for line in text.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("labelwarp ")]
    return commands, [text for kind, text in blocks if kind == "python"]


@pytest.fixture(scope="module", autouse=True)
def default_encoder(tiny_encoder, fine_dinov2):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "DEFAULT_ENCODERS", [tiny_encoder])
        patch.setattr(embedding, "DINOV2", fine_dinov2)
        yield


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory, write_photos, default_encoder):
    """What the manual takes its reader to have."""
    home = tmp_path_factory.mktemp("manual")
    write_photos(home / "photos", dict.fromkeys(CLASSES, 14), noise=45)
    write_photos(home / "photos", {"unlabelled": 10})
    for seed, name in enumerate(("shelf", "more_photos", "test_photos", "photos_from_the_shop"), start=1):
        files = write_photos(home / name, dict.fromkeys(CLASSES, 2), seed)
    write_photos(home / "new_photos", {"puma": 2, "fox": 2})
    for name, counts in {
        "parts": {"good": 8},
        "todays_parts": {"good": 2},
        "parts_with_faults": {"good": 8, "torn": 24},
    }.items():
        write_photos(home / name, counts, noise=150)
    tags = (
        f"{file.relative_to(home)},{file.parent.name};animal\n" for file in sorted(home.glob("shelf/*/*"))
    )
    (home / "tags.csv").write_text("".join(["path,labels\n", *tags]))
    Image.open(files[0]).save(home / "photo.jpg")
    (home / "sales.csv").write_text("class,count\nlion,5\nlynx,3\nwolf,2\n")
    (home / "animals.yaml").write_text(
        re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/taxonomies.md").read_text("utf-8"), re.DOTALL)[0]
    )
    workbook = openpyxl.Workbook()
    for row in [("parent", "child"), ("cat", "lion"), ("cat", "lynx"), ("dog", "wolf")]:
        workbook.active.append(row)
    workbook.save(home / "classes.xlsx")
    labelwarp.fit(home / "photos").save(home / "model.onnx")
    return home


def run_page(page):
    """Returns what the commands printed, and the names that the Python left."""
    commands, programs = examples(page)
    printed, names = "", {}
    for words in commands:
        only_flags = any(f"{' '.join(words)} ".startswith(f"{name} ") for name in NOT_RUN)
        words += ["--encoder", str(embedding.DINOV2)] * (
            "--catch" in words
        )  # the tiny default has no patches
        result = CliRunner().invoke(app, [*words, *["--help"] * only_flags], catch_exceptions=False)
        assert result.exit_code == 0, f"labelwarp {shlex.join(words)}\n{result.output}"
        printed += result.stdout
    for program in programs:
        exec(program, names)
    return printed, names


def test_the_readme_works_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, names = run_page(ROOT / "README.md")
    assert all(file.name in printed for file in Path("photos/test/seven").iterdir())
    assert "<html" in Path("model.html").read_text("utf-8")
    assert names["model"].classes == labelwarp.Classifier.load("model.onnx").classes
    assert names["model"].evaluate("photos/test").balanced_accuracy > 30  # chance is 10


def test_the_notebook_goes_from_a_frame_to_a_table_and_a_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads((ROOT / "examples/dataframe.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    plt.close(names["axes"].figure)
    table, truth = names["table"], [names["names"][digit] for digit in names["digits"].target[:120]]
    assert table[["path", "day", "label"]].equals(names["photos"])
    assert (table["predicted_label"] == truth)[table["label"].isna()].mean() > 0.5  # chance is 0.25
    assert sum(bar.get_height() for bar in names["axes"].patches) == len(names["copies"]) == 120
    assert "&lt;html" in names["model"]._repr_html_()


@pytest.mark.parametrize(
    "page",
    [page for page in sorted(ROOT.glob("docs/*.md")) if any(examples(page))],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run(page, readers_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "home"))
    monkeypatch.setattr("sys.argv", ["classify.py", "photo.jpg"])
    printed, names = run_page(page)
    assert printed or names
