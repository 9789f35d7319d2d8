"""The page's server, without a browser."""

import mimetypes
import uuid

import pytest

from labelwarp import LabelwarpError
from labelwarp.labelling.serving import listener

ORIGIN = "http://127.0.0.1:8123"


@pytest.fixture
def page(shoot, open_store, tmp_path, tiny_encoder):
    (made := open_store(shoot(), encoder=tiny_encoder, taxonomy=tmp_path / "tree.txt")).learn()
    return made


def body(*cards, label="lion"):
    return {"step": uuid.uuid4().hex, "photos": [card["id"] for card in cards], "label": label, "seen": ""}


def answer(page, card, label):
    return page.client.post("answer", json=body(card, label=label))


def counts(page):
    page.learn()
    state = page.state.state()
    assert state["troubles"] == []
    return dict(state["counts"])


@pytest.mark.parametrize(
    ("address", "headers"),
    [
        (f"{ORIGIN}/answer", {}),
        (f"{ORIGIN}/tokeN/answer", {}),
        (f"{ORIGIN}/tökén/answer", {}),
        ("answer", {"Host": "other.example:8123"}),
        ("answer", {"Host": "127.0.0.1.other.example:8123"}),
        ("answer", {"Origin": "http://other.example"}),
        ("answer", {"Origin": "http://127.0.0.1:9"}),
        ("answer", {"Origin": "null"}),
    ],
)
def test_only_the_page_itself_can_answer(page, address, headers):
    sent, before = body(page.state.cards("tab", [])[0]), page.table.read_bytes()
    assert page.client.post(address, json=sent, headers=headers).status_code == 403
    assert page.table.read_bytes() == before
    assert page.client.post("answer", json=sent, headers={"Origin": ORIGIN}).status_code == 200
    assert page.table.read_bytes() != before


def test_each_request_of_the_page_is_served_and_its_fields_are_checked(page):
    client = page.client

    def post(path, **fields):
        response = client.post(path, json=fields)
        assert response.status_code == 200, response.text
        return response.json()

    photos = [card["id"] for card in post("cards", tab="tab", held=[])[:2]]
    assert post("class", name="puma", group="cat")["label"] == "cat/puma"
    assert post("answer", step="a", photos=photos, label="lion")["saved"] == 2
    assert post("replace", step="b", old="lion", label="lynx") == {"saved": 2}
    assert post("revert", step="c", reverted="b") == {"saved": 2}
    page.learn()
    assert set(post("listing", show="mine", search="", by_guess=False)["photos"]) == set(photos)
    assert [tile["label"] for tile in post("tiles", photos=photos)] == ["lion", "lion"]
    assert post("grid", label="lion", strays=[])["photos"]
    assert post("reopen") == []
    assert client.post("answer", json={"step": "d", "photos": photos[0], "label": "pug"}).status_code == 422
    assert client.post("listing", json={"show": "other", "search": "", "by_guess": False}).status_code == 422


def test_only_the_photos_and_the_page_are_served(page):
    photo = page.state.cards("tab", [])[0]
    assert page.client.get(f"photo/small/{photo['id']}").content.startswith(b"\xff\xd8")
    assert "<title>labelwarp" in page.client.get("").text
    for other in (f"photo/large/{photo['name']}", "photo/large/..%2Ftree.txt", "labels.csv", "..%2Fapp.py"):
        assert page.client.get(other).status_code == 404


def test_scripts_are_scripts_whatever_the_system_calls_them(page, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    assert page.client.get("main.js").headers["content-type"].startswith("text/javascript")


def test_a_table_keeps_its_port_on_loopback_and_a_taken_one_is_named(page):
    with listener(None, page.job) as first, listener(None, page.job) as second:
        host, port = first.getsockname()
        assert host == "127.0.0.1"
        assert second.getsockname()[1] != port
        with pytest.raises(LabelwarpError, match=f"Port {port} is taken"):
            listener(port, page.job)
    with listener(None, page.job) as again:
        assert again.getsockname()[1] == port


def test_two_tabs_get_different_photos_and_neither_overwrites_the_other(page, rows_of):
    first, second = page.state.cards("one", []), page.state.cards("two", [])
    assert len({card["id"] for card in first + second}) == 10
    assert answer(page, first[0], "lion").status_code == 200
    assert "was given lion in another tab" in answer(page, first[0], "pug").json()["error"]
    outcome = page.client.post("answer", json=body(*first[:3], label="pug")).json()
    assert (outcome["saved"], first[0]["name"] in outcome["refused"]) == (2, True)
    assert [rows_of(page.table)[card["name"]]["label"] for card in first[:3]] == ["lion", "pug", "pug"]


def test_a_request_that_is_sent_again_counts_once_also_after_a_restart(page):
    sent = body(page.state.cards("tab", [])[0])
    undo = {"step": "undo", "reverted": sent["step"]}
    for path, request, labelled in (("answer", sent, 1), ("revert", undo, 0), ("answer", sent, 0)):
        assert page.client.post(path, json=request).json()["saved"] == 1
        page.restart()
        assert page.client.post(path, json=request).status_code == 503
        page.learn()
        assert page.client.post(path, json=request).json()["saved"] == 1
        assert counts(page).get("labelled", 0) == labelled


def test_an_answer_that_waited_finds_its_moved_photo_and_its_new_class(page, rows_of):
    card = page.state.cards("tab", [])[0]
    sent = body(card, label=page.state.add_class("puma", "cat")["label"]) | {"new": True}
    (page.source / card["name"]).rename(page.source / "moved.png")
    assert "moved, changed or deleted" in page.client.post("answer", json=sent).json()["error"]
    page.restart()
    page.learn()
    assert page.client.post("answer", json=sent).json()["saved"] == 1
    assert rows_of(page.table)["moved.png"]["label"] == "cat/puma"
    assert counts(page)["labelled"] == 1


def test_an_answer_that_the_journal_cannot_take_is_not_confirmed(page):
    journal, card = page.store.journal.path, page.state.cards("tab", [])[0]
    journal.unlink()
    journal.mkdir()
    assert answer(page, card, "lion").status_code == 503
    assert page.state.state()["counts"] == {"left": 48}


def test_photos_that_come_go_or_break_cost_only_themselves(page, shoot):
    first, second, third, *_ = cards = page.state.cards("tab", [])
    for card in cards:
        answer(page, card, card["name"].split("-")[0])
    (page.source / first["name"]).unlink()
    (page.source / second["name"]).write_bytes(b"broken")
    (page.source / "later").mkdir()
    (page.source / third["name"]).rename(page.source / "later/third.png")
    shoot(1, ["dog/pug"], seed=5).joinpath("pug-5-0.png").rename(page.source / "later/new.png")
    assert counts(page) == {"labelled": 3, "left": 44}
    notices = " ".join(page.state.state()["notices"])
    assert first["name"] in notices and second["name"] in notices
    page.restart()
    assert counts(page) == {"labelled": 3, "left": 44}
    assert sum(map(bool, page.job.export().embedded.dataset.labels)) == 3


def test_every_photo_may_be_of_no_class_and_that_can_be_undone_after_a_restart(page):
    sent = body(*({"id": photo} for photo in page.learner.view.ids), label="(none of these)")
    page.client.post("answer", json=sent)
    page.restart()
    assert counts(page) == {"outside": 48}
    page.state.revert("undo", sent["step"])
    assert page.state.cards("tab", sent["photos"][:1])[0]["id"] == sent["photos"][0]


def test_a_second_command_on_one_table_is_refused(page):
    with pytest.raises(LabelwarpError, match="Another labelwarp label"), page.job.store():
        pass


def test_without_a_taxonomy_a_slip_comes_first_in_review(tmp_path, write_photos, open_store, tiny_encoder):
    write_photos(tmp_path / "shots", {"train/lion": 4, "train/lynx": 4, "test/lion": 1})
    page = open_store(tmp_path / "shots", encoder=tiny_encoder)
    page.table.write_bytes(page.table.read_bytes().replace(b",lynx,", b",lnyx,", 1))
    page.learn()
    page.learner.assess()
    doubts = page.state.doubts()["doubts"]
    assert (doubts[0]["given"]["label"], doubts[0]["guess"]["label"]) == ("lnyx", "lynx")
    assert all(doubt["guess"]["label"] != "lnyx" for doubt in doubts)
    assert page.state.state()["notices"] == []


def test_a_trouble_goes_with_its_cause(page):
    (page.source / "labels.json").write_text("{", encoding="utf-8")
    answer(page, page.state.cards("tab", [])[0], "lion")
    page.learn()
    assert page.state.state()["troubles"]
    (page.source / "labels.json").unlink()
    assert counts(page)["labelled"] == 1


def test_a_column_that_is_used_is_named(page):
    lines = page.table.read_text(encoding="utf-8").splitlines()
    cells = ["session", *(f"day {row % 6}" for row in range(48))]
    page.table.write_text("\n".join(map(",".join, zip(lines, cells, strict=True))), encoding="utf-8")
    page.learn()
    assert len(set(page.learner.view.dataset.groups)) == 6
    assert "'session' of labels.csv groups the photos" in page.state.state()["notices"][0]


@pytest.mark.parametrize("name", ["", "Lion", "a/b", "unlabelled", "(none of these)", "x" * 201])
def test_a_new_class_must_be_read_back_as_itself(page, name):
    assert page.client.post("class", json={"name": name, "group": ""}).status_code == 409


def test_labels_that_the_photos_came_with_are_taken_over(tmp_path, write_photos, open_store, rows_of):
    write_photos(tmp_path / "photos", {"lion": 2, "pug": 1, "unlabelled": 2})
    rows = rows_of(open_store(tmp_path / "photos").table).values()
    assert sorted(row["label"] for row in rows) == ["", "", "lion", "lion", "pug"]


def test_a_table_of_the_users_that_is_ambiguous_is_refused_and_left_as_it_is(shoot, open_store):
    table = shoot() / "labels.csv"
    table.write_text(text := "path,label\nlion-0-0.png,lion, young\npug-0-0.png,pug\n", encoding="utf-8")
    with pytest.raises(LabelwarpError, match="more cells than the header"):
        open_store(table.parent)
    assert table.read_text(encoding="utf-8") == text
    assert not table.with_name(".labels.csv.journal").exists()
