"""`labels.csv` loses nothing to a kill or to a spreadsheet."""

import csv
import io

import pytest

from labelwarp import LabelwarpError
from labelwarp.labelling import sheet as sheet_module
from labelwarp.labelling.journal import Cells
from labelwarp.labelling.sheet import Sheet

NAMES = ("a.png", "b.png", "c.png", "=d.png")


@pytest.fixture
def sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet_module, "_SETTLING", 0)
    for name in NAMES:
        (tmp_path / name).touch()
    made = Sheet(tmp_path / "labels.csv")
    made.add_photos({"path": name, "label": ""} for name in NAMES)
    return made


def give(sheet, name, label):
    return sheet.answer({sheet.table.photo_key(name): Cells(label, "model")})


def labels(sheet):
    return [sheet.table.cells(sheet.table.photo_key(name)).label for name in NAMES]


def opened(sheet):
    return list(csv.DictReader(io.StringIO(sheet.path.read_text(encoding="utf-8-sig"))))


def save(sheet, rows, delimiter=",", encoding="utf-8"):
    with sheet.path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")])
def test_a_stale_copy_that_was_sorted_and_edited_loses_neither_side(sheet, running, delimiter, encoding):
    give(sheet, "a.png", "lion")
    copy = [{**row, "my note": "Größe, 1"} for row in opened(sheet)]
    give(sheet, "b.png", "pug")
    copy[0]["label"], copy[2]["label"] = "lynx", "Björn"
    save(sheet, copy[::-1], delimiter, encoding)

    sheet = sheet if running else Sheet(sheet.path)
    sheet.sync()
    assert labels(sheet) == ["lynx", "pug", "Björn", ""]
    assert [(row["label"], row["my note"]) for row in opened(sheet)][1:] == [
        (label, "Größe, 1") for label in ("Björn", "pug", "lynx")
    ]
    assert "lacked 1 answer" in sheet.notices[0]


def test_a_label_that_was_deleted_in_the_file_stays_deleted(sheet):
    give(sheet, "a.png", "lion")
    give(sheet, "b.png", "pug")
    rows = opened(sheet)
    rows[1]["label"] = ""
    save(sheet, rows)
    assert labels(Sheet(sheet.path)) == ["lion", "", "", ""]


def test_where_both_changed_one_photo_the_file_wins_and_the_other_answer_is_named(sheet):
    copy = opened(sheet)
    give(sheet, "a.png", "lion")
    copy[0]["label"] = "lynx"
    save(sheet, copy)
    sheet.sync()
    assert labels(sheet)[0] == "lynx"
    assert "a.png (lion on the page)" in sheet.notices[0]
    assert not Sheet(sheet.path).notices


def test_an_unreadable_file_is_left_alone_and_gets_the_answers_once_it_is_mended(sheet):
    sound = sheet.path.read_bytes()
    sheet.path.write_bytes(damaged := b"\0\1\2")
    give(sheet, "a.png", "lion")
    assert "labels.csv" in sheet.trouble
    assert sheet.path.read_bytes() == damaged
    sheet.path.write_bytes(sound)
    sheet.sync()
    assert (sheet.trouble, opened(sheet)[0]["label"]) == (None, "lion")


def test_a_kill_between_the_journal_and_the_table_or_within_a_line_loses_no_confirmed_answer(sheet):
    before = sheet.path.read_bytes()
    give(sheet, "a.png", "lion")
    give(sheet, "b.png", "pug")
    sheet.path.write_bytes(before)
    sheet.journal.path.write_bytes(sheet.journal.path.read_bytes()[:-9])
    again = Sheet(sheet.path)
    give(again, "c.png", "lynx")
    sheet.path.write_bytes(before)
    assert labels(Sheet(sheet.path)) == ["lion", "", "lynx", ""]


def test_undo_spares_a_photo_that_was_answered_again(sheet):
    first, second = give(sheet, "a.png", "lion"), give(sheet, "b.png", "pug")
    give(sheet, "a.png", "lynx")
    assert len(sheet.undo(first + second)) == 1
    assert labels(sheet) == ["lynx", "", "", ""]


def test_no_cell_is_a_formula_and_each_comes_back_as_it_was(sheet):
    give(sheet, "=d.png", "@SUM(A1)")
    assert [opened(sheet)[3][column] for column in ("path", "label")] == ["'=d.png", "'@SUM(A1)"]
    assert labels(Sheet(sheet.path))[3] == "@SUM(A1)"


def test_a_journal_of_a_later_release_is_refused(sheet):
    sheet.journal.path.write_text('{"format_version": 99}', encoding="utf-8")
    with pytest.raises(LabelwarpError, match="99"):
        Sheet(sheet.path)
