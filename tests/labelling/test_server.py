"""The page's server, without a browser."""

from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from labelwarp import LabelwarpError
from labelwarp.fit_options import FitOptions
from labelwarp.labelling.app import make_app
from labelwarp.labelling.desk import Desk
from labelwarp.labelling.job import Job
from labelwarp.labelling.learner import Learner
from labelwarp.labelling.serving import _listener
from labelwarp.readers.options import ReadOptions

ORIGIN = "http://127.0.0.1:8123"


@pytest.fixture
def job(shoot, tmp_path, tiny_encoder):
    known, options = {"taxonomy": tmp_path / "tree.txt"}, FitOptions([str(tiny_encoder)], use_names=False)
    return Job.of(shoot(), None, tmp_path / "model.onnx", known, ReadOptions(), options)


@pytest.fixture
def desk(job):
    with ExitStack() as stack:
        made = Desk(stack.enter_context(job.sheet()), learner := Learner(job))
        made.learn()
        made.client = TestClient(make_app(made, learner, "token"), f"{ORIGIN}/token/")
        yield made


def answer(desk, card, label):
    return desk.client.post("answer", json={"photos": [card["id"]], "label": label, "seen": ""})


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
def test_only_the_page_itself_can_answer(desk, job, address, headers):
    body = {"photos": [desk.cards("tab", [])[0]["id"]], "label": "lion", "seen": ""}
    before = job.table.read_bytes()
    assert desk.client.post(address, json=body, headers=headers).status_code == 403
    assert job.table.read_bytes() == before
    assert desk.client.post("answer", json=body, headers={"Origin": ORIGIN}).status_code == 200
    assert job.table.read_bytes() != before


def test_only_the_photos_and_the_page_are_served(desk):
    photo = desk.cards("tab", [])[0]
    assert desk.client.get(f"photo/small/{photo['id']}").content.startswith(b"\xff\xd8")
    assert "<title>labelwarp" in desk.client.get("").text
    for other in (f"photo/large/{photo['name']}", "photo/large/..%2Ftree.txt", "labels.csv", "..%2Fapp.py"):
        assert desk.client.get(other).status_code == 404


def test_the_port_is_on_loopback_and_a_taken_one_is_named():
    with _listener(0) as first:
        host, port = first.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(LabelwarpError, match=f"Port {port} is taken"):
            _listener(port)


def test_two_tabs_get_different_photos_and_neither_overwrites_the_other(desk, job, rows_of):
    first, second = desk.cards("one", []), desk.cards("two", [])
    assert len({card["id"] for card in first + second}) == 10
    assert answer(desk, first[0], "lion").status_code == 200
    assert "was given lion in another tab" in answer(desk, first[0], "pug").json()["error"]
    assert rows_of(job.table)[first[0]["name"]]["label"] == "lion"


def test_none_of_these_can_be_undone_after_a_refit(desk):
    card = desk.cards("tab", [])[0]
    numbers = answer(desk, card, "(none of these)").json()
    desk.learn()
    assert card["id"] not in [each["id"] for each in desk.cards("tab", [card["id"]])]
    desk.undo(numbers)
    assert desk.cards("tab", [card["id"]])[0]["id"] == card["id"]


def test_a_second_command_on_one_table_is_refused(desk, job):
    with pytest.raises(LabelwarpError, match="Another labelwarp label"), job.sheet():
        pass


def test_a_misspelt_label_in_the_file_is_shown_and_the_labelling_goes_on(desk, job):
    cards = desk.cards("tab", [])
    answer(desk, cards[0], "lion")
    job.table.write_bytes(job.table.read_bytes().replace(b",lion,", b",loin,"))
    desk.learn()
    assert "loin" in desk.state()["troubles"][0]
    assert answer(desk, cards[1], "pug").status_code == 200
    job.table.write_bytes(job.table.read_bytes().replace(b",loin,", b",lynx,"))
    desk.learn()
    assert (desk.state()["troubles"], desk.state()["counts"]["labelled"]) == ([], 2)


@pytest.mark.parametrize("name", ["", "Lion", "a/b", "unlabelled", "(none of these)", "x" * 201])
def test_a_new_class_must_be_read_back_as_itself(desk, name):
    assert desk.client.post("class", json={"name": name, "group": ""}).status_code == 409


def test_labels_that_the_photos_came_with_are_taken_over(tmp_path, write_photos, tiny_encoder, rows_of):
    write_photos(tmp_path / "photos", {"lion": 2, "pug": 1, "unlabelled": 2})
    job = Job.of(
        tmp_path / "photos", None, tmp_path / "m.onnx", {}, ReadOptions(), FitOptions([tiny_encoder])
    )
    with job.sheet():
        assert sorted(row["label"] for row in rows_of(job.table).values()) == ["", "", "lion", "lion", "pug"]
