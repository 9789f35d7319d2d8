"""`suggest`, `doubts` and `discover`, and the way of their files back into `fit`."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest
from typer.testing import CliRunner

import labelwarp
from labelwarp.advice.adviser import Adviser
from labelwarp.advice.picks import Pick, mixed
from labelwarp.cli import app
from labelwarp.heads.data import TrainingData
from labelwarp.readers.dataset import read_dataset
from labelwarp.rows import unit
from labelwarp.validation.folds import make_folds


@pytest.fixture
def options(tiny_encoder):
    return {"encoders": [tiny_encoder], "use_names": False}


@pytest.fixture
def run(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*words):
        arguments = [*words, "--encoder", str(tiny_encoder), "--ignore-names"]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return invoke


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])


def test_one_pick_in_four_is_random_once_there_are_as_many_labels_as_classes():
    order = mixed([Pick(row, 1) for row in range(9)], [Pick(row, None) for row in range(9, 13)], 1, 3)
    assert [pick.row for pick in order] == [0, 1, 2, 9, 3, 4, 5, 10, 6, 7, 8, 11, 12]


def test_labels_that_the_model_picked_are_never_held_out(draw):
    labels = ["a", "b"] * 20
    classes = read_dataset(draw("a", 40), labels).classes
    evidence = TrainingData.of(
        np.random.default_rng(0).normal(size=(40, 8)).astype(np.float32), labels, classes
    )
    folds = make_folds(replace(evidence, picked=np.arange(40) < 28), 0)
    assert set(folds.rows.tolist()) == set(range(28, 40))


def test_without_a_label_or_a_name_the_first_suggestions_meet_every_class(shoot, options, tmp_path):
    found = labelwarp.suggest(shoot(), taxonomy=tmp_path / "tree.txt", count=4, **options)
    assert {each.image.name.split("-")[0] for each in found} == {"lion", "lynx", "pug", "husky"}
    assert all(each.picked == "model" and "covers" in each.why and not each.guesses for each in found)


def test_suggestions_go_round_through_a_spreadsheet_into_fit(shoot, run, rows_of, tmp_path):
    shoot(20)
    source = ["photos"]
    for table in ("first.csv", "second.csv"):
        run("suggest", *source, "--taxonomy", "tree.txt", "--count", "20", "-o", table)
        rows = list(rows_of(tmp_path / table).values())
        assert len(rows) == 80
        for row in rows[:20]:
            assert row["why"]
            assert not row["label"]
            row["label"] = row["path"].removeprefix("photos/").split("-")[0]
        write_rows(tmp_path / table, rows)
        source = [table]
    assert sum(row["guess"] == row["label"] for row in rows[:20]) >= 18
    assert sum(row["labelwarp_picked"] == "random" for row in rows) == 9
    assert "the model picked 31" in run("fit", "second.csv", "--taxonomy", "tree.txt", "-o", "model.onnx")
    with pytest.raises(labelwarp.LabelwarpError, match="exists, and may hold labels"):
        run("suggest", "photos", "-o", "first.csv")


def test_label_studio_tasks_name_the_photos_and_carry_the_guess(write_photos, run, tmp_path):
    write_photos(tmp_path / "photos", {"lion": 3, "pug": 3})
    write_photos(tmp_path / "new #1", {"pug": 2}, seed=1)
    run("suggest", "photos", "--unlabelled", "new #1", "-o", "tasks.json")
    tasks = json.loads((tmp_path / "tasks.json").read_text(encoding="utf-8"))
    assert sorted(unquote(task["data"]["image"]) for task in tasks) == [
        f"/data/local-files/?d=new #1/pug/1-00{number}.png" for number in range(2)
    ]
    assert [task["predictions"][0]["result"][0]["value"] for task in tasks] == [{"choices": ["pug"]}] * 2


@pytest.mark.parametrize("output", ["tasks.json", "photos/tasks.json", "elsewhere/tasks.json"])
def test_label_studios_storage_lies_inside_its_root_and_holds_every_task(shoot, run, tmp_path, output):
    shoot(2)
    printed = run("suggest", "photos", "--taxonomy", "tree.txt", "-o", output)
    root, storage = (Path(re.search(pattern, printed)[1]) for pattern in (r"ROOT=(.*)", r"Add (.*) to the"))
    assert root in storage.parents
    for task in json.loads((tmp_path / output).read_text(encoding="utf-8")):
        path = unquote(task["data"]["image"]).partition("?d=")[2]
        assert ".." not in path and (root / path).is_file() and storage in (root / path).parents


def test_doubts_name_the_misfiled_photo_and_their_table_mends_it(
    write_photos, run, rows_of, options, tmp_path
):
    files = write_photos(tmp_path / "photos", {"cat/lion": 6, "cat/lynx": 6, "dog/pug": 6}, noise=10)
    files[0].rename(misfiled := tmp_path / "photos/cat/lynx/misfiled.png")
    doubt, *_ = labelwarp.doubts(tmp_path / "photos", **options)
    assert (doubt.image, doubt.label.label, doubt.guess.label) == (misfiled, "cat/lynx", "cat/lion")
    assert json.loads(run("doubts", "photos", "--json", "--count", "1"))["why"] == doubt.why

    run("doubts", "photos", "-o", "mended.csv")
    first, *others = rows_of(tmp_path / "mended.csv").values()
    write_rows(tmp_path / "mended.csv", [{**first, "label": first["guess"]}, *others])
    assert labelwarp.doubts(tmp_path / "mended.csv", **options) == []
    assert len(labelwarp.doubts(tmp_path / "mended.csv", count=99, **options)) == 18


def test_a_class_without_a_label_is_discovered_and_suggested_as_possibly_new(
    write_photos, run, options, tmp_path
):
    known = ("lion", "pug", "carp")
    write_photos(tmp_path / "photos", dict.fromkeys(known, 4), noise=15)
    write_photos(tmp_path / "pool", dict.fromkeys((*known, "owl"), 12), seed=1, noise=15)
    first, *_ = groups = labelwarp.discover("photos", unlabelled="pool", **options)
    assert {image.parent.name for each in groups if each.possibly_new for image in each.images} == {"owl"}
    assert first.possibly_new and first.nearest in known
    printed = json.loads(run("discover", "photos", "--unlabelled", "pool", "--json").splitlines()[0])
    assert (printed["images"], printed["nearest"]) == (list(map(str, first.images)), first.nearest)
    assert f"possibly new, nearest to {first.nearest}" in run("discover", "photos", "--unlabelled", "pool")
    found = labelwarp.suggest("photos", unlabelled="pool", count=8, **options)
    assert {each.image.parent.name for each in found if "possibly new" in each.why} == {"owl"}


def test_groups_are_discovered_without_any_class(shoot, options):
    groups = labelwarp.discover(shoot(), **options)
    kinds = [{image.name.split("-")[0] for image in group.images} for group in groups]
    assert {*map(tuple, kinds)} == {("lion",), ("lynx",), ("pug",), ("husky",)}
    assert {group.nearest for group in groups} == {None}


def test_a_class_that_is_known_by_its_name_alone_is_not_new(world):
    truth = np.arange(world.count).repeat(20)
    data = replace(world.data(0, truth), texts={"name": 0.3 * unit(world.means).astype(np.float32)})
    dataset = SimpleNamespace(images=truth, classes=data.classes)
    digests = [bytes(row) for row in range(len(truth))]
    named, unnamed = (
        Adviser(SimpleNamespace(data=each, dataset=dataset, digests=digests)).possibly_new
        for each in (data, replace(data, texts={}))
    )
    assert np.mean(named > 0) < 0.1 < 0.9 < np.mean(unnamed > 0)


def test_a_table_with_a_new_class_an_outsider_and_a_skip_is_read_as_it_was_meant(shoot, tmp_path):
    marks = [("lion", ""), ("cat/puma", "new class"), ("(none of these)", ""), ("", "skipped"), ("dog", "")]
    rows = [
        {"path": f"lion-0-{number}.png", "label": label, "picked": "model", "state": state}
        for number, (label, state) in enumerate(marks)
    ]
    write_rows(table := shoot() / "labels.csv", rows)
    dataset = read_dataset(table, taxonomy=tmp_path / "tree.txt")
    assert sorted(dataset.classes.names) == ["cat/puma", "husky", "lion", "lynx", "pug"]
    assert len(dataset.classes.members("cat")) == 3
    assert (
        list(dataset.labels) == ["lion", "cat/puma", None, None, "dog"] and dataset.outside.index(True) == 2
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"count": 0}, "1 or more"), ({"count": 4001}, "at most 4,000"), ({}, "Every photo has a label")],
)
def test_what_cannot_be_suggested_is_refused(draw, options, arguments, cause):
    with pytest.raises(labelwarp.LabelwarpError, match=cause):
        labelwarp.suggest(draw("a", 2), ["a", "b"], **options, **arguments)
