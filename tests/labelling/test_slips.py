"""Slips of the hand and of the network, in a real browser."""

import re
import signal

import pytest
from playwright.sync_api import expect

TALL = {"width": 1366, "height": 1600}
WRONG = {f"lion-0-{number}.png": "pug" for number in range(4, 7)} | {"husky-0-4.png": "lynx"}


@pytest.fixture
def served(page, shoot, open_store, tiny_encoder, tmp_path, show, rows_of):
    """The page with four right labels a class and some wrong ones. It learns only when the test says."""
    session = open_store(shoot(24), encoder=tiny_encoder, taxonomy=tmp_path / "tree.txt")
    for kind in ("lion", "lynx", "pug", "husky"):
        session.give([f"{kind}-0-{number}.png" for number in range(4)], kind)
    for name, label in WRONG.items():
        session.give(name, label)
    session.learn()
    before = rows_of(session.table)
    session.changed = lambda: {
        name: row["label"]
        for name, row in rows_of(session.table).items()
        if row["label"] != before.get(name, row)["label"]
    }
    show(session)
    page.on_show()
    return session


def press(page, key):
    name = page.on_show()
    page.keyboard.press(key)
    page.saved(name)
    return name


def settled(page):
    """Wait until the page has sent all that it is going to."""
    page.wait_for_timeout(400)
    page.evaluate("import('./server.js').then(({ inTurn }) => inTurn(() => {}))")


def grid(page):
    expect(page.locator("#grid:not([aria-disabled]) #tiles button").first).to_be_visible()
    return page.locator("#tiles button").evaluate_all(
        "(all) => all.map((each) => [each.title, each.ariaPressed])"
    )


def review(page, served):
    served.learner.assess()
    page.keyboard.press("r")
    return marked(page)


def marked(page):
    return page.locator(".doubt.marked:not([aria-disabled], [inert]) figcaption").inner_text()


def test_a_double_click_or_a_bouncing_key_gives_one_answer(page, served):
    name = page.on_show()
    page.locator("#guesses button").first.dblclick(delay=250)
    settled(page)
    assert list(served.changed()) == [name]
    page.on_show()
    page.evaluate(
        "[1, 2].forEach(() => document.body.dispatchEvent("
        "new KeyboardEvent('keydown', { key: '1', bubbles: true })))"
    )
    settled(page)
    assert len(served.changed()) == 2
    name = review(page, served)
    page.get_by_text("Change to this").first.dblclick(delay=250)
    settled(page)
    assert len(served.changed()) == 3 and name in served.changed()


def test_a_photo_that_has_not_loaded_takes_no_answer(page, served):
    page.route("**/photo/large/*", lambda route: route.abort())
    page.reload()
    expect(page.locator("#guesses button").first).to_be_visible()
    page.wait_for_timeout(400)
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("ignored")
    page.unroute_all()
    assert [press(page, "Enter")] == list(served.changed())


def test_keys_in_review_act_on_a_marked_row_that_is_in_view(page, served):
    first = review(page, served)
    page.locator("main").evaluate("(main) => main.scrollTo(0, main.scrollHeight)")
    expect(page.locator(".doubt.marked figcaption")).not_to_have_text(first)
    name = marked(page)
    expect(page.locator(".doubt.marked .stage")).to_be_in_viewport(ratio=0.5)
    page.keyboard.press("c")
    page.saved(name)
    assert list(served.changed()) == [name]
    page.keyboard.press("u")
    expect(page.locator(".doubt.marked figcaption")).to_have_text(name)
    page.keyboard.press("ArrowUp")
    assert marked(page) != name


def test_a_held_key_undoes_once_and_redo_brings_it_back(page, served):
    names = [press(page, "Enter") for _ in range(3)]
    answers = served.changed()
    for _ in range(6):
        page.keyboard.down("u")
    page.keyboard.up("u")
    settled(page)
    assert set(served.changed()) == set(names[:2])
    page.keyboard.press("Control+Shift+Z")
    expect(page.locator("#status")).to_contain_text(f"Redone: {names[2]}")
    assert served.changed() == answers
    assert page.on_show() not in names


def test_undo_shows_the_guesses_as_they_were(page, served):
    guesses = page.inner_text("#guesses")
    name = press(page, "4")
    served.learn()
    expect(page.locator("#counts")).to_contain_text("21 labelled")
    settled(page)
    page.keyboard.press("u")
    expect(page.locator("#photo-name")).to_have_text(name)
    settled(page)
    assert page.inner_text("#guesses") == guesses


def test_undo_shows_the_same_tiles_and_strays_stay_unticked(page, served):
    page.set_viewport_size(TALL)
    page.keyboard.press("g")
    grid(page)
    title, stray = page.inner_text("#grid-title"), page.locator("#tiles [aria-pressed=true]").first
    name = stray.get_attribute("title")
    stray.click()
    tiles = grid(page)
    page.reload()
    assert grid(page) == tiles
    page.keyboard.press("Enter")
    page.saved(sum(ticked == "true" for _, ticked in tiles))
    served.learn()
    settled(page)
    page.keyboard.press("u")
    assert grid(page) == tiles
    assert served.changed() == {}
    served.learn()
    page.keyboard.type(f"/{title.split()[-1].rstrip('?')}\n")
    settled(page)
    assert dict(grid(page))[name] == "false"


def test_the_grid_takes_keys_after_a_click_shows_whole_photos_and_survives_another_tab(page, served):
    page.set_viewport_size(TALL)
    page.keyboard.press("g")
    grid(page)
    assert "kept for testing" in page.inner_text("#grid-help")
    image = page.locator("#tiles img").first
    assert image.evaluate("(image) => getComputedStyle(image).objectFit") == "contain"
    assert image.bounding_box()["width"] > 200
    page.click("#grid-flip")
    if grid(page)[0][1] == "false":
        page.click("#grid-flip")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Space")
    (taken, _), (_, ticked), *others = grid(page)
    assert ticked == "false"
    with served.store.lock:
        served.give(taken, "cat")
    page.keyboard.press("Enter")
    expect(page.locator("#troubles")).to_contain_text(f"Not saved for 1 photo. {taken} was given cat")
    assert served.changed().keys() == {taken, *(name for name, _ in others)}


def test_a_grid_confirms_only_the_photos_that_were_in_view(page, served):
    page.set_viewport_size({"width": 700, "height": 680})
    page.keyboard.press("g")
    page.keyboard.type("a" if any(ticked == "false" for _, ticked in grid(page)) else "")
    tiles, bottom = page.locator("#tiles button").all(), page.locator("footer").bounding_box()["y"]
    hidden = {tile.get_attribute("title") for tile in tiles if tile.bounding_box()["y"] > bottom}
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("Saved")
    assert hidden and served.changed() and hidden.isdisjoint(served.changed())


def test_an_empty_search_saves_nothing_and_a_click_outside_closes_it(page, served):
    page.click("#search")
    for key in ("Escape", "Enter", "Enter"):
        page.keyboard.press(key)
    settled(page)
    expect(page.locator("#finder")).to_be_visible()
    assert served.changed() == {}
    page.mouse.click(100, 300)
    expect(page.locator("#finder")).to_be_hidden()


@pytest.mark.parametrize(("typed", "meant"), [("pugs", "pug"), ("huskky", "husky"), ("loin", "lion")])
def test_a_close_name_comes_before_a_new_class(page, served, typed, meant):
    name = page.on_show()
    page.keyboard.type(f"/{typed}")
    expect(page.get_by_role("option").last).to_have_text(f"New class “{typed}”")
    page.keyboard.press("Enter")
    page.saved(name)
    assert served.changed() == {name: meant}


def test_nothing_is_stated_before_it_is_worked_out(page, served):
    page.keyboard.press("r")
    settled(page)
    assert page.inner_text("#review-help") == "Checking the labels…"
    page.keyboard.press("p")
    settled(page)
    assert page.inner_text("#estimate") == "Checking the labels…"
    assert "so far" not in page.inner_text("#progress")
    served.learner.assess()
    expect(page.locator("#estimate-basis")).to_contain_text("so far")


def test_a_written_model_is_said_to_be_out_of_date(page, served):
    page.keyboard.type("pe")
    expect(page.locator("#export-lines")).to_contain_text("Wrote")
    page.keyboard.press("l")
    press(page, "Enter")
    page.keyboard.press("p")
    expect(page.locator("#export-lines")).to_have_text(re.compile(r"^\S+model.onnx is out of date"))
    page.keyboard.press("u")
    expect(page.locator("#export-lines")).to_contain_text("Wrote")


def test_old_copies_leave_one_banner_and_a_mistyped_label_is_shown(page, served):
    copy = served.table.read_bytes().replace(b"lion-0-0.png,lion", b"lion-0-0.png,loin")
    for count in range(1, 4):
        press(page, "Enter")
        served.table.write_bytes(copy)
        expect(page.locator("#troubles")).to_contain_text(f"lacked {count} answer")
    expect(page.locator("#troubles p")).to_have_count(1)
    with served.store.lock:
        served.learn()
    expect(page.locator("#troubles")).to_contain_text("lion-0-0.png (loin)")
    expect(page.locator("#counts")).to_have_text("22 labelled · 73 left · 1 mistyped")
    assert review(page, served) == "lion-0-0.png"
    page.keyboard.press("c")
    page.saved("lion-0-0.png")
    assert "lion-0-0.png" not in served.changed()


def test_reload_and_back_keep_the_screen(page, served):
    name = page.on_show()
    page.keyboard.type("rp")
    page.reload()
    expect(page.locator("#progress")).to_be_visible()
    page.go_back()
    expect(page.locator("#review")).to_be_visible()
    page.go_back()
    assert page.on_show() == name


def test_skipped_photos_come_back_on_request_and_the_footer_covers_no_button(page, served):
    skipped = press(page, "s")
    copy = served.table.read_bytes()
    press(page, "Enter")
    served.table.write_bytes(copy)
    expect(page.locator("#troubles")).to_contain_text("lacked")
    expect(page.locator("#reopen")).to_be_visible()
    for button in page.locator("#label button:visible").all():
        box = button.bounding_box()
        assert box["y"] + box["height"] <= page.locator("footer").bounding_box()["y"]
    page.keyboard.press("a")
    expect(page.locator("#photo-name")).to_have_text(skipped)


def test_an_answer_without_a_whole_reply_is_not_called_saved_and_is_sent_again(page, served):
    """The server saves it, and stops between the reply's headers and the end of its body."""
    name = review(page, served)
    page.route("**/answer", lambda route: route.fulfill(response=route.fetch(), body="{"))
    page.keyboard.press("c")
    expect(page.locator("#troubles")).to_contain_text(
        f"1 answer not saved yet, and kept in this browser: {name}"
    )
    expect(page.locator("#troubles")).to_be_in_viewport()
    expect(page.locator(".doubt").filter(has_text=name)).to_be_visible()
    assert "Saved" not in page.inner_text("#status")
    page.unroute_all(behavior="wait")
    page.saved(name)
    expect(page.locator("#troubles")).to_be_empty()
    page.keyboard.press("u")
    expect(page.locator("#status")).to_contain_text("Undone")
    assert served.changed() == {}


def test_answers_given_after_a_kill_arrive_after_the_restart(page, shoot, start, rows_of, until):
    table = shoot() / "labels.csv"
    process, address = start("--taxonomy", "tree.txt")
    page.goto(address)
    page.on_show()
    page.wait_for_load_state("networkidle")
    process.kill()
    process.wait()
    names = []
    for _ in range(2):
        names.append(page.on_show())
        page.keyboard.press("x")
    expect(page.locator("#troubles")).to_contain_text("2 answers not saved yet")
    assert not any(row["label"] for row in rows_of(table).values())

    page.goto(start("--taxonomy", "tree.txt")[1])
    page.saved(names[1])
    assert {name for name, row in rows_of(table).items() if row["label"]} == set(names)


def test_ctrl_c_says_which_answers_the_table_lacks(page, shoot, start, capfd):
    table = shoot() / "labels.csv"
    process, address = start("--taxonomy", "tree.txt")
    page.goto(address)
    press(page, "x")
    table.unlink()
    table.mkdir()
    press(page, "x")
    press(page, "x")
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 1
    said = capfd.readouterr().err
    assert "lacks the answers for 2 photos" in said and ".labels.csv.journal" in said
    assert "The labels are in" not in process.stdout.read()
