"""Browse: finding photos, changing labels and classes, and the downloads."""

import csv
import io
import re
import tarfile
import uuid
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from labelwarp import LabelwarpError
from labelwarp.readers.dataset import read_dataset

MARKUP = '=1+1 <img src=x onerror="alert(1)">'


@pytest.fixture(params=["drawn", "waste"])
def unlabelled(request, shoot, tmp_path):
    """A folder of 48 photos."""
    if request.param == "drawn":
        return shoot()
    (folder := tmp_path / "waste").mkdir()
    with tarfile.open(request.getfixturevalue("real_data") / "data/waste/test.tar.xz") as archive:
        files = [each for each in archive if each.isfile()]
        for file in files[:: len(files) // 48][:48]:
            (folder / Path(file.name).name).write_bytes(archive.extractfile(file).read())
    return folder


@pytest.fixture
def session(shoot, open_store, tiny_encoder, tmp_path):
    """With a taxonomy, and three labels for each class but the husky."""
    made = open_store(shoot(), encoder=tiny_encoder, taxonomy=tmp_path / "tree.txt")
    for kind in ("lion", "lynx", "pug"):
        made.give([f"{kind}-0-{number}.png" for number in range(3)], kind)
    made.learn()
    return made


def names(session, show="all", search="", by_guess=False, shelf=None):
    photos = session.state.listing(show, search, by_guess, shelf)["photos"]
    return [tile["name"] for tile in session.state.tiles(photos)]


def replace(session, old, label):
    session.state.replace_class(step := uuid.uuid4().hex, old, label)
    session.learn()
    assert session.state.state()["troubles"] == []
    return step


def as_fit_reads(session):
    """Each class, with its number of labels."""
    dataset = read_dataset(session.source, **session.job.known)
    return {name: dataset.labels.count(name) for name in dataset.classes.names}


def test_from_no_class_at_all_to_an_answer_for_every_photo(
    page, unlabelled, open_store, tiny_encoder, show, rows_of
):
    (session := open_store(unlabelled, encoder=tiny_encoder)).learn()
    show(session)
    keys, shelves, tiles = page.keyboard, page.locator("#shelves button"), page.locator(".ticker")

    def labelled(label):
        return {name for name, row in rows_of(session.table).items() if row["label"] == label}

    def opened(button):
        button.click()
        expect(page.locator("#browse[aria-busy=false] .ticker img[src]").first).to_be_visible()
        return tiles.locator("small").all_inner_texts()

    for name in ("first", "second", "third"):
        group = opened(page.locator("#groups button").first)
        keys.type(f"n{name}\n")
        expect(page.locator("#status")).to_have_text(re.compile(f"Saved: .* now {name}"))
        assert labelled(name) == set(group)
        session.learn()
        expect(shelves.filter(has_text=name)).to_be_visible()

    old = min(labelled("first"))
    page.fill("#named", old.upper())
    expect(tiles.locator("small")).to_have_text([old])
    tiles.click()
    keys.type("/second\n")
    expect(tiles).to_contain_text("second")
    assert old in labelled("second")
    keys.press("u")
    expect(tiles).to_contain_text("first")
    keys.press("y")
    expect(tiles).to_contain_text("second")
    page.click(".lens")
    with Image.open(unlabelled / old) as image:
        expect(page.locator("#zoom-caption")).to_contain_text(f"{image.width} × {image.height}")
    keys.press("Escape")

    second = labelled("second")
    opened(shelves.filter(has_text="second"))
    keys.type(f"e{MARKUP}\n")
    page.saved("second")
    assert labelled(f"'{MARKUP}") == second
    with page.expect_download() as download:
        page.click("#predictions")
        session.learn()
    expect(page.locator("#shelf-title")).to_have_text(MARKUP)
    rows = rows_of(download.value.path())
    assert len(rows) == 48
    assert {row["answer"] for row in rows.values()} <= {"first", f"'{MARKUP}", "third"}
    assert {name for name, row in rows.items() if row["source"] != "label"} == labelled("")
    assert rows[old]["answer"] == f"'{MARKUP}"


def test_a_range_is_ticked_across_a_scroll_and_only_the_tiles_in_view_exist(page, session, show, rows_of):
    page.set_viewport_size({"width": 700, "height": 600})
    show(session)
    page.on_show()
    page.keyboard.press("b")
    order, tiles = names(session), page.locator(".ticker")
    tiles.filter(has_text=order[1]).click()
    page.locator("#wall-frame").evaluate("(frame) => frame.scrollTo(0, frame.scrollHeight)")
    tiles.filter(has_text=order[-2]).click(modifiers=["Shift"])
    assert tiles.count() < 24
    page.keyboard.press("x")
    page.saved(46)
    kept = {name for name, row in rows_of(session.table).items() if row["label"] != "(none of these)"}
    assert kept == {order[0], order[-1]}


def test_photos_are_filtered_and_shelved_by_label_or_by_guess(session):
    session.give("lion-0-5.png", "pug")
    session.give("lion-0-6.png", "", "skipped")
    session.give("lion-0-7.png", "(none of these)")
    assert (names(session, "skipped"), names(session, "outside")) == (["lion-0-6.png"], ["lion-0-7.png"])
    assert len(names(session, "mine")) == 10
    assert names(session, "mine", "LION", shelf="pug") == ["lion-0-5.png"]
    assert "lion-0-5.png" in names(session, "mine", by_guess=True, shelf="lion")
    assert set(names(session, shelf="lynx")[:3]) == {f"lynx-0-{number}.png" for number in range(3)}
    assert len(names(session, "guessed", "pug", shelf="pug")) == 9
    assert len(names(session, "unsure", "husky")) > 9 > 3 > len(names(session, "unsure", "pug"))


def test_what_the_user_chooses_to_label_never_tests_the_model(session, rows_of):
    state = session.state
    state.answer("many", state.listing("all", "husky", False, None)["photos"], "husky", None)
    state.answer("none", state.listing("mine", "lion", False, None)["photos"], "", None)
    rows = rows_of(session.table)
    assert {row["labelwarp_picked"] for name, row in rows.items() if "husky" in name} == {"model"}
    assert state.state()["counts"] == {"labelled": 18, "left": 30}


@pytest.mark.parametrize("listed_in", ["taxonomy", "classes"])
def test_the_classes_of_a_file_change_for_fit_too_and_come_back_with_undo(
    write_photos, open_store, tiny_encoder, tmp_path, listed_in
):
    write_photos(tmp_path / "shots", {"train/lion": 2, "test/lion": 1, "train/lynx": 2, "train/pug": 2})
    (file := tmp_path / "classes.txt").write_text("cat/lion\ncat/lynx\ndog/pug\ndog/husky", encoding="utf-8")
    (session := open_store(tmp_path / "shots", encoder=tiny_encoder, **{listed_in: file})).learn()
    husky, states = next(name for name in as_fit_reads(session) if "husky" in name), []
    for old, label, after in (
        ("lion", "cat/Lion", {"cat/Lion": 3, "lynx": 2, "pug": 2, husky: 0}),
        (husky, "cat/wolf", {"cat/Lion": 3, "lynx": 2, "pug": 2, "cat/wolf": 0}),
        ("lynx", "cat/wolf", {"cat/Lion": 3, "pug": 2, "cat/wolf": 2}),
        ("pug", "", {"cat/Lion": 3, "cat/wolf": 2}),
    ):
        states.append((as_fit_reads(session), replace(session, old, label)))
        assert as_fit_reads(session) == after
    session.restart()
    session.learn()
    for before, step in reversed(states):
        session.state.revert(f"undo {step}", step)
        assert as_fit_reads(session) == before


def test_folders_classes_move_into_a_new_group_and_can_all_be_removed(
    write_photos, open_store, tiny_encoder, tmp_path
):
    write_photos(tmp_path / "shots", {"lion": 2, "pug": 2})
    (session := open_store(tmp_path / "shots", encoder=tiny_encoder)).learn()
    for label in ("pug/lion", "cat/Pug", "a;b"):
        with pytest.raises(LabelwarpError):
            replace(session, "lion", label)
    replace(session, "lion", "cat/lion")
    assert as_fit_reads(session) == {"cat/lion": 2, "pug": 2}
    for old, left in (("pug", 2), ("cat/lion", 4)):
        replace(session, old, "")
        session.learner.assess()
        assert session.state.state()["counts"]["left"] == len(names(session, "unsure")) == left
        assert session.state.cards("tab", [])[0]["guesses"] == []
        assert session.learner.troubles == {}


def test_the_model_and_its_report_are_downloaded_only_while_they_are_current(session, until):
    def download(kind):
        return session.client.get(f"download/{kind}")

    assert download("model").status_code == 409
    session.state.export()
    until(lambda: session.learner.export["state"] != "running")
    assert download("model").content == session.job.model.read_bytes()
    assert download("report").headers["content-disposition"] == 'attachment; filename="model.html"'
    replace(session, "husky", "")
    assert "out of date" in download("report").json()["error"]
    answers = {row["answer"] for row in csv.DictReader(io.StringIO(download("predictions").text))}
    assert answers == {"lion", "lynx", "pug"}


def test_a_photo_zooms_to_all_of_its_pixels(session):
    Image.new("RGB", (2500, 40)).save(session.source / "wide.png")
    session.learn()
    (photo,) = session.state.listing("all", "wide", False, None)["photos"]
    assert Image.open(io.BytesIO(session.client.get(f"photo/full/{photo}").content)).size == (2500, 40)
