"""The table of answers loses nothing to a kill, a spreadsheet or a file manager, and `fit` reads it all."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from shlex import split

import pandas
import pytest
from PIL import Image

from labelwarp import LabelwarpError
from labelwarp.project.inputs import further_paths
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.listing import list_labelled
from labelwarp.readers.options import ReadOptions
from labelwarp.research.settings import DataSettings, Settings

CLASSES = ["lion", "lynx", "pug", "Björn"]
NAMES = ("a.png", "b.png", "c.png", "=d.png")


@pytest.fixture
def photos(tmp_path):
    def write(*names):
        for name in names:
            (file := tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.frombytes("L", (32, 1), name.encode().ljust(32)).save(file)
        return tmp_path / "photos"

    return write


@pytest.fixture
def page(photos, open_store):
    return open_store(photos(*NAMES), classes=CLASSES)


def read(source, **options):
    dataset = read_dataset(source, classes=CLASSES, options=ReadOptions(**options))
    return {image.name: label for image, label in zip(dataset.images, dataset.labels, strict=True) if label}


def notes_of(source):
    return " ".join(read_dataset(source, classes=CLASSES).notes)


def opened(page):
    return list(csv.DictReader(io.StringIO(page.table.read_text(encoding="utf-8-sig"))))


def row_of(rows, name):
    return next(row for row in rows if row["path"] == name)


def save(page, rows, delimiter=",", encoding="utf-8"):
    with page.table.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


# The user's cells


@pytest.mark.parametrize(
    ("delimiter", "encoding", "ending"),
    [(",", "utf-8", "\n"), (";", "cp1252", "\r\n"), ("\t", "utf-16", "\r\n"), (",", "utf-8-sig", "\r")],
)
def test_only_the_label_and_our_own_cells_change(photos, open_store, delimiter, encoding, ending):
    lines = [
        ('# Größe in Fuß, "shelf 3', ""),
        ("path|State|label|Picked|Answer|note", "|labelwarp_picked|labelwarp_answer|labelwarp_state"),
        ('a.png|Texas|@| 2024-05-01 |ask Bob|"first\n# second\nthird ""3"""', "|model|1|"),
        ("", ""),
        ("# b.png|Ohio|lynx", ""),
        ('"b.png"|skipped|pug|model|007|schön für Bücher', "|||"),
    ]
    before, after = (
        ending.join(own + ours * is_answered for own, ours in lines).replace("@", "lion" * is_answered)
        for is_answered in (0, 1)
    )
    table = photos("a.png", "b.png") / "labels.csv"
    table.write_bytes(before.replace("|", delimiter).encode(encoding))
    page = open_store(table.parent, classes=CLASSES)
    page.give("a.png", "lion")
    written = table.read_bytes().decode(encoding).replace(delimiter, "|").replace("Fuß|", "Fuß,")
    ordered = after.replace("answer|labelwarp_state", "state|labelwarp_answer").replace("|1|", "||1")
    assert written == ordered
    assert read(table) == read(table.parent) == {"a.png": "lion", "b.png": "pug"}
    assert not any(state in ("skipped", "checked") for state in read_dataset(table, classes=CLASSES).states)


def test_a_label_that_the_files_encoding_lacks_turns_it_into_unicode(page):
    page.give("a.png", "Björn")
    assert page.table.read_bytes().startswith("\ufeffpath".encode())
    assert read(page.table) == {"a.png": "Björn"}


def test_no_cell_is_a_formula_or_a_comment_and_each_comes_back_as_it_was(photos, open_store):
    page = open_store(photos("=d.png", "# 1.png"), classes=["@SUM(A1)", "lion"])
    page.give("=d.png", "@SUM(A1)")
    page.give("# 1.png", "lion")
    assert [(row["path"], row["label"]) for row in opened(page)] == [
        ("./# 1.png", "lion"),
        ("'=d.png", "'@SUM(A1)"),
    ]
    assert read_dataset(page.table).labels == ["lion", "@SUM(A1)"]


@pytest.mark.parametrize(
    ("heading", "cells"), [("session", ["Monday"] * 4), ("set", "ABAB"), ("", ["", "blurred", "", ""])]
)
def test_notes_change_nothing(page, heading, cells):
    page.give("a.png", "lion")
    lines = page.table.read_text(encoding="utf-8").splitlines()
    lines = [f"{line},{cell}" for line, cell in zip(lines, [heading, *cells], strict=True)]
    page.table.write_text("\n".join([*lines, ",,,", "Ask Bob about these,,", ",and this"]), encoding="utf-8")
    page.give("b.png", "pug")
    dataset = read_dataset(page.source, classes=CLASSES)
    assert dataset.labels == [None, "lion", "pug", None]
    assert not any([*dataset.parts, *dataset.groups])
    assert page.table.read_text(encoding="utf-8").endswith("\n,,,\nAsk Bob about these,,\n,and this")


def test_an_unknown_split_costs_its_row(page):
    page.give("a.png", "lion")
    page.give("b.png", "pug")
    save(page, [row | {"split": "tset" if row["path"] == "b.png" else "train"} for row in opened(page)])
    assert read(page.table) == {"a.png": "lion"}
    assert "'split' is no known split): b.png" in notes_of(page.table)


def test_a_mistyped_label_costs_its_photo_and_a_wrong_taxonomy_is_refused(page):
    for name, label in zip(NAMES[:3], CLASSES, strict=False):
        page.give(name, label)
    page.table.write_bytes(page.table.read_bytes().replace(b",lion,", b",loin,"))
    assert read(page.source) == {"b.png": "lynx", "c.png": "pug"}
    assert "a.png (loin)" in notes_of(page.source)
    with pytest.raises(LabelwarpError, match="lynx"):
        read_dataset(page.source, classes=["oak", "elm"])


def test_checked_lapses_with_its_label(page):
    page.give("a.png", "lion", "checked")
    page.give("b.png", "pug", "checked")
    page.table.write_bytes(page.table.read_bytes().replace(b",lion,", b",lynx,"))
    assert [state == "checked" for state in read_dataset(page.table).states[1:3]] == [False, True]


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_an_old_copy_that_went_through_libreoffice(photos, open_store, tmp_path):
    table = photos(*NAMES) / "labels.csv"
    table.write_text(
        '# shelf 3, left\npath,label,State\na.png,,"Texas\n# 2"\nb.png,pug,Ohio\n', encoding="utf-8"
    )
    page = open_store(table.parent, classes=CLASSES)
    page.give("=d.png", "Björn")
    page.give("a.png", "lion")
    office = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    as_workbook = ["--infilter=CSV:44,34,76", "--convert-to", "ods", str(table)]
    subprocess.run([*office, *as_workbook], cwd=tmp_path, check=True, capture_output=True)
    page.give("c.png", "lynx")
    as_csv = ["--convert-to", "csv:Text - txt - csv (StarCalc):59,34,76", "--outdir", "photos", "labels.ods"]
    subprocess.run([*office, *as_csv], cwd=tmp_path, check=True, capture_output=True)
    saved = table.read_text(encoding="utf-8-sig")
    assert ";" in saved and "lynx" not in saved
    assert read(table) == {"a.png": "lion", "b.png": "pug", "c.png": "lynx", "=d.png": "Björn"}
    page.store.sync()
    changed = set(table.read_text(encoding="utf-8-sig").splitlines()) ^ set(saved.splitlines())
    assert len(changed) == 2 and all("c.png" in line for line in changed)


def test_a_note_below_the_table_may_name_a_photo(page):
    page.give("a.png", "lion")
    page.table.write_bytes(page.table.read_bytes() + b"To retake:\r\na.png,blurry\r\n")
    page.give("a.png", "pug")
    assert read(page.source) == {"a.png": "pug"}
    assert page.table.read_bytes().endswith(b"To retake:\r\na.png,blurry\r\n")


def test_a_renamed_column_of_labels_is_asked_about(page, open_store):
    page.give("a.png", "lion")
    save(
        page,
        [
            {key.replace("label", "tree", key == "label"): cell for key, cell in row.items()}
            | {"category": "big"}
            for row in opened(page)
        ],
    )
    page.give("b.png", "pug")
    assert "lost its column 'label'" in page.store.trouble
    assert {row["category"] for row in opened(page)} == {"big"}
    page.stack.close()
    open_store(page.source, classes=CLASSES, reading=ReadOptions(label_column="tree"))
    assert read(page.source) == {"a.png": "lion", "b.png": "pug"}


def test_names_that_a_spreadsheet_took_for_numbers_keep_their_spelling(photos, open_store):
    page = open_store(photos("001/a.png", "1.10/b.png", "unlabelled/c.png", "unlabelled/d.png"))
    page.give("unlabelled/c.png", "001")
    rows = [row | {"label": f"{float(row['label'] or 1.1):g}"} for row in opened(page)]
    save(page, rows)
    for _ in range(2):
        assert read_dataset(page.source).labels == ["001", "1.10", "001", "1.10"]
        page.restart()


@pytest.mark.parametrize("left", [b"", b"path,label\r\n"])
def test_a_table_that_was_emptied_gets_its_answers_back(page, left):
    page.give("a.png", "lion")
    page.table.write_bytes(left)
    assert read(page.source) == {"a.png": "lion"}
    page.restart()
    assert row_of(opened(page), "a.png")["label"] == "lion"


# Old copies


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")])
def test_an_old_copy_that_was_sorted_and_edited_loses_neither_side(page, running, delimiter, encoding):
    page.give("a.png", "lion")
    copy = [{**row, "my note": "Größe, 1"} for row in opened(page)]
    page.give("b.png", "pug")
    row_of(copy, "a.png")["label"], row_of(copy, "c.png")["label"] = "lynx", "Björn"
    save(page, copy[::-1], delimiter, encoding)
    expected = {"a.png": "lynx", "b.png": "pug", "c.png": "Björn"}
    assert read(page.source) == read(page.table) == expected
    assert "lacked 1 answer" in notes_of(page.table)

    page.store.sync() if running else page.restart()
    rows = csv.DictReader(io.StringIO(page.table.read_text(encoding=encoding)), delimiter=delimiter)
    assert [(row["label"], row["my note"]) for row in rows] == [
        (label, "Größe, 1") for label in ("Björn", "pug", "lynx", "")
    ]


def test_reading_writes_nothing(page):
    copy = page.table.read_bytes()
    page.give("a.png", "lion")
    page.table.write_bytes(copy)
    (page.source / "a.png").rename(page.source / "e.png")
    files = {file: file.read_bytes() for file in page.source.iterdir()}
    assert read(page.source) == {"e.png": "lion"}
    assert files == {file: file.read_bytes() for file in page.source.iterdir()}


def test_a_label_or_a_row_that_was_deleted_stays_deleted(page):
    for name in NAMES[:3]:
        page.give(name, "lion")
    rows = opened(page)
    row_of(rows, "b.png")["label"] = ""
    save(page, [row for row in rows if row["path"] != "c.png"])
    assert read(page.table) == read(page.source) == {"a.png": "lion"}
    assert "their answers with them: c.png" in notes_of(page.source)
    page.restart()
    assert read(page.table) == {"a.png": "lion"}


def test_a_copy_that_is_older_than_a_row_gets_the_row_back(page, photos):
    copy = page.table.read_bytes()
    photos("e.png")
    page.scan()
    page.give("e.png", "pug")
    page.table.write_bytes(copy)
    assert read(page.table) == {"e.png": "pug"}


def test_where_both_changed_one_photo_the_file_wins_and_the_other_answer_is_named(page):
    copy = opened(page)
    page.give("a.png", "lion")
    row_of(copy, "a.png")["label"] = "lynx"
    for _ in range(3):
        save(page, copy)
        page.store.sync()
        assert read(page.table) == {"a.png": "lynx"}
    assert ["a.png (lion on the page)" in notice for notice in page.store.notices.values()] == [True]
    page.give("a.png", "pug")
    save(page, copy)
    assert read(page.table) == {"a.png": "pug"}


def test_an_unreadable_file_is_left_alone_and_gets_the_answers_once_it_is_mended(page):
    sound = page.table.read_bytes()
    for damaged in (b"\0\1\2", b"", b'path,label\n"a.png,'):
        page.table.write_bytes(damaged)
        page.give("a.png", "lion")
        assert "labels.csv" in page.store.trouble
        assert page.table.read_bytes() == damaged
    page.table.write_bytes(sound)
    page.store.sync()
    assert (page.store.trouble, row_of(opened(page), "a.png")["label"]) == (None, "lion")


def test_a_save_during_our_write_is_not_overwritten(page, monkeypatch):
    edited, as_bytes = page.table.read_bytes().replace(b"c.png,", b"c.png,lynx"), page.store.table.as_bytes
    monkeypatch.setattr(page.store.table, "as_bytes", lambda: (page.table.write_bytes(edited), as_bytes())[1])
    page.give("a.png", "lion")
    page.store.sync()
    assert [row["label"] for row in opened(page)] == ["", "lion", "", "lynx"]


def test_a_kill_between_the_journal_and_the_table_or_within_a_line_loses_no_confirmed_answer(page):
    before, journal = page.table.read_bytes(), page.store.journal.path
    page.give("a.png", "lion")
    page.give("b.png", "pug")
    page.table.write_bytes(before)
    journal.write_bytes(journal.read_bytes()[:-9])
    page.restart()
    page.give("c.png", "lynx")
    page.table.write_bytes(before)
    assert read(page.table) == {"a.png": "lion", "c.png": "lynx"}


def test_undo_spares_a_photo_that_was_answered_again(page):
    first = page.give(["a.png", "b.png"], "lion")
    page.give("a.png", "lynx")
    page.store.revert("undo", first)
    assert read(page.table) == {"a.png": "lynx"}
    page.store.revert("redo", "undo")
    assert read(page.table) == {"a.png": "lynx", "b.png": "lion"}


# Folders and other tables under the answers


@pytest.mark.parametrize("split", ["", "train/"])
def test_fit_on_class_folders_sees_the_pages_corrections_and_later_photos(photos, open_store, split):
    folder = photos(f"{split}lion/a.png", f"{split}lion/b.png", f"{split}pug/c.png", "unlabelled/d.png")
    photos(*["test/pug/t.png"] * bool(split))
    page = open_store(folder, classes=CLASSES)
    page.give(f"{split}lion/b.png", "lynx")
    page.give("unlabelled/d.png", "pug")
    photos(f"{split}pug/e.png")
    expected = {"a.png": "lion", "b.png": "lynx", "c.png": "pug", "d.png": "pug", "e.png": "pug"}
    assert read(folder) == expected | ({"t.png": "pug"} if split else {})
    assert read(folder, answers="none")["b.png"] == "lion"
    assert "changes the label of 1 photo: b.png" in notes_of(folder)
    if split:
        assert read_dataset(folder).parts.count("test") == read_dataset(page.table).parts.count("test") == 1
        assert read(folder / "train")["b.png"] == "lynx"


def test_answers_for_a_subfolder_count_for_the_folder(photos, open_store):
    folder = photos("train/lion/a.png", "train/pug/b.png", "test/pug/c.png")
    open_store(folder / "train", classes=CLASSES).give("lion/a.png", "lynx")
    assert read(folder) == {"a.png": "lynx", "b.png": "pug", "c.png": "pug"}


def test_a_table_under_the_answers_is_never_written_and_its_later_edits_count(photos, open_store):
    mine = photos(*NAMES[:3]) / "mine.csv"
    mine.write_text(text := "file,species\na.png,lion\nb.png,lion\nc.png,lion\n", encoding="utf-8")
    page = open_store(mine, classes=CLASSES)
    page.give("a.png", "pug")
    assert mine.read_text(encoding="utf-8") == text
    mine.write_text("file,species\na.png,lion\nb.png,lynx\nc.png,\n", encoding="utf-8")
    assert read(mine) == {"a.png": "pug", "b.png": "lynx"}
    page.scan()
    mine.unlink()
    assert read(page.table) == read(mine.parent) == {"a.png": "pug", "b.png": "lynx"}


def test_answers_for_one_column_do_not_replace_anothers(photos, open_store):
    mine = photos(*NAMES[:2]) / "mine.csv"
    mine.write_text("file,front,back\na.png,lion,lynx\nb.png,pug,pug\n", encoding="utf-8")
    open_store(mine, classes=CLASSES, reading=ReadOptions(label_column="front")).give("a.png", "Björn")
    assert (read(mine)["a.png"], read(mine, label_column="back")["a.png"]) == ("Björn", "lynx")


def test_fit_reads_the_folders_as_the_page_was_told_to(photos, open_store):
    folder = photos("day1/a.png", "day2/b.png")
    open_store(folder, classes=CLASSES, reading=ReadOptions(layout="any")).give("day1/a.png", "lion")
    assert read(folder) == {"a.png": "lion"}


def test_a_backup_of_the_table_is_passed_over_and_a_second_table_must_be_chosen(page, open_store, tmp_path):
    step = page.give("a.png", "lion")
    for name in ("labels - Copy.csv", "labels (2).csv"):
        shutil.copy(page.table, page.source / name)
    page.store.revert("undo", step)
    assert read(page.source) == {}
    open_store(page.source, tmp_path / "bob.csv", classes=CLASSES).give("photos/b.png", "pug")
    with pytest.raises(LabelwarpError, match="--answers"):
        read(page.source)
    assert read(page.source, answers=tmp_path / "bob.csv") == {"b.png": "pug"}


def test_a_table_without_its_journal_still_wins_over_the_folders(photos, open_store):
    page = open_store(photos("lion/a.png", "pug/b.png"), classes=CLASSES)
    page.give("lion/a.png", "lynx")
    page.store.journal.path.unlink()
    assert read(page.source) == {"a.png": "lynx", "b.png": "pug"}


def test_a_workbook_that_was_saved_from_the_table_gives_no_labels(page):
    step = page.give("a.png", "lion")
    for name in ("labels.xlsx", "labels (1).xlsx"):
        pandas.read_csv(page.table).to_excel(page.source / name, index=False)
    page.store.revert("undo", step)
    page.scan()
    assert (read(page.source), page.learner.troubles) == ({}, {})


def test_the_page_goes_on_in_the_table_that_it_was_given_and_says_how_to_read_it(
    photos, open_store, tmp_path
):
    for table, option in ((tmp_path / "mine.csv", []), (tmp_path / "far/away.csv", ["--answers"])):
        (page := open_store(photos(*NAMES), table, classes=CLASSES)).stack.close()
        assert split(page.job.fit_command)[3:4] == option
    assert open_store(page.source, classes=CLASSES).table == tmp_path / "mine.csv"


# Photos that move


@pytest.mark.parametrize("running", [True, False])
def test_a_label_follows_its_photo_and_a_deleted_photo_costs_its_row(page, running):
    page.give("a.png", "lion")
    page.give("b.png", "pug")
    page.give("c.png", "lynx")
    (page.source / "new").mkdir()
    (page.source / "a.png").rename(page.source / "new/e.png")
    (page.source / "=d.png").rename(page.source / "new/f.png")
    (page.source / "b.png").unlink()
    if running:
        page.scan()
        assert (row_of(opened(page), "a.png")["labelwarp_state"], opened(page)[-2]["label"]) == (
            "moved",
            "lion",
        )
    assert read(page.source) == read(page.table) == {"e.png": "lion", "c.png": "lynx"}
    assert "(no such file): =d.png, b.png." in notes_of(page.source)


def test_photos_that_swap_their_names_swap_their_labels(page):
    page.give("a.png", "lion")
    page.give("b.png", "pug")
    for old, new in (("a", "x"), ("b", "a"), ("c", "b"), ("x", "c")):
        (page.source / f"{old}.png").rename(page.source / f"{new}.png")
    assert read(page.source) == {"a.png": "pug", "c.png": "lion"}
    page.scan()
    assert [row["label"] for row in opened(page)] == ["", "pug", "", "lion"]


def test_a_photo_that_was_retouched_keeps_its_label(page):
    page.give("a.png", "lion")
    Image.new("L", (9, 9)).save(page.source / "a.png")
    page.scan()
    assert read(page.source) == {"a.png": "lion"}


def test_moving_a_photo_to_another_class_folder_relabels_it_unless_the_page_did(photos, open_store):
    page = open_store(photos("lion/a.png", "lion/b.png", "pug/c.png"), classes=CLASSES)
    page.give("lion/b.png", "lynx")
    for name in ("a.png", "b.png"):
        shutil.copy(page.source / "lion" / name, page.source / "pug")
    page.scan()
    shutil.rmtree(page.source / "lion")
    page.scan()
    assert read(page.source) == read(page.table) == {"a.png": "pug", "b.png": "lynx", "c.png": "pug"}


@pytest.mark.parametrize("twin", ["lion/a.png", "unlabelled/a.png"])
def test_deleting_a_duplicate_leaves_its_twin_alone(photos, open_store, twin):
    folder = photos(twin, "lion/b.png", "pug/c.png")
    shutil.copy2(folder / twin, folder / "pug/twin.png")
    page = open_store(folder, classes=CLASSES)
    page.give("pug/twin.png", "(none of these)")
    before = read_dataset(folder)
    (folder / "pug/twin.png").unlink()
    page.scan()
    after = read_dataset(folder)
    kept = [row for row in zip(before.images, before.labels, strict=True) if row[0].name != "twin.png"]
    assert [*zip(after.images, after.labels, strict=True)] == kept and not any(after.outside)


@pytest.mark.parametrize("keep", [shutil.copy2, shutil.move])
def test_a_photo_that_is_edited_keeps_its_label_though_its_original_is_kept(page, keep):
    page.give("a.png", "lion")
    keep(page.source / "a.png", page.source / "a_orig.png")
    Image.new("L", (9, 9)).save(page.source / "a.png")
    page.scan()
    assert read(page.source) == {"a.png": "lion", "a_orig.png": "lion"}


def test_moving_a_test_photo_among_the_unlabelled_takes_its_label_and_its_split(photos, open_store):
    page = open_store(photos("train/lion/a.png", "train/pug/b.png", "test/pug/c.png", "test/pug/d.png"))
    (page.source / "unlabelled").mkdir()
    (page.source / "test/pug/c.png").rename(page.source / "unlabelled/c.png")
    page.scan()
    dataset = read_dataset(page.source)
    assert (dataset.images[-1].name, dataset.labels[-1], dataset.parts[-1]) == ("c.png", None, None)


def test_an_edit_in_the_row_of_a_moved_photo_is_named(page):
    page.give("a.png", "lion")
    (page.source / "a.png").rename(page.source / "e.png")
    page.scan()
    page.table.write_bytes(page.table.read_bytes().replace(b"a.png,lion", b"a.png,lynx"))
    assert "so edit its new row): a.png" in notes_of(page.source)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_no_table_can_hold_costs_only_its_row(page):
    shutil.copy(page.source / "a.png", page.source / os.fsdecode(b"\xe9.png"))
    page.restart()
    page.give("b.png", "pug")
    assert read(page.source) == {"b.png": "pug"}
    assert "not UTF-8" in page.store.notices["names"]


# Stored formats


def test_a_label_that_was_cleared_under_release_2_stays_cleared(photos, open_store):
    table = photos("lion/a.png", "lion/b.png", "pug/c.png") / "labels.csv"
    rows = ["path,label,picked,state,answer", "lion/a.png,,,,", "lion/b.png,lion,,,", "pug/c.png,pug,,,"]
    table.write_text("\n".join(rows), encoding="utf-8")
    table.with_name(".labels.csv.journal").write_text('{"format_version": 1, "point": [2, 1, 9]}', "utf-8")
    for _ in range(2):
        assert read(table.parent) == {"b.png": "lion", "c.png": "pug"}
        open_store(table.parent).stack.close()


def test_answers_whose_photos_are_not_known_are_named(photos, open_store, tmp_path):
    page = open_store(photos("lion/a.png", "pug/b.png"), tmp_path / "mine.csv")
    page.give("photos/lion/a.png", "lynx")
    renamed = page.source.rename(tmp_path / "pictures")
    assert f"give --answers {page.table}" in notes_of(renamed)
    assert read(renamed, answers=page.table)["a.png"] == "lynx"


def test_a_table_whose_columns_release_2_shared_with_the_user(photos, open_store):
    table = photos(*NAMES[:3]) / "labels.csv"
    rows = [
        "path,label,State,Answer,picked",
        "a.png,lynx,checked,1,model",
        "b.png,,Ohio,2,",
        "c.png,,Utah,ask,",
    ]
    table.write_text("\n".join(rows), encoding="utf-8")
    changes = [
        [1, "a.png", ["", "", "Texas"], ["lynx", "model", "checked"]],
        [2, "c.png", ["", "", "Utah"], ["pug", "random", ""]],
    ]
    journal = json.dumps({"format_version": 1, "changes": changes})
    table.with_name(".labels.csv.journal").write_text(journal, encoding="utf-8")
    page = open_store(table.parent, classes=CLASSES)
    assert [list(row.values()) for row in opened(page)] == [
        ["a.png", "lynx", "checked", "1", "model", "checked", "1"],
        ["b.png", "", "Ohio", "2", "", "", ""],
        ["c.png", "pug", "Utah", "ask", "random", "", "2"],
    ]
    assert list(opened(page)[0])[2:] == [
        "State",
        "Answer",
        *(f"labelwarp_{x}" for x in ("picked", "state", "answer")),
    ]


def test_a_journal_of_a_later_release_is_refused(page):
    page.store.journal.path.write_text('{"format_version": 99}', encoding="utf-8")
    with pytest.raises(LabelwarpError, match="99"):
        read(page.source)


def test_a_project_watches_the_answers_and_reads_them(photos, open_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = open_store(photos("lion/a.png", "lion/b.png", "pug/c.png"), tmp_path / "mine.csv")
    copy = page.table.read_bytes()
    page.give("photos/lion/a.png", "pug")
    page.table.write_bytes(copy)
    for path in ("photos", "mine.csv"):
        settings = Settings(task="classify", dataset="folder", data=DataSettings(path=path))
        assert ("data.path", ".mine.csv.journal") in further_paths(settings, tmp_path)
        assert list_labelled(tmp_path / path).labels == ["pug", "lion", "pug"]
