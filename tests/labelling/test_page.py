"""From a folder without labels to a model file, in a real browser."""

import signal

import pytest
from playwright.sync_api import expect

import labelwarp

MARKUP = '=1+1 <img src=x onerror="alert(1)">'
expect.set_options(timeout=60_000)


@pytest.fixture
def page(browser):
    """It fails the test on a script error, a dialog, or a request to anywhere else."""
    context, faults = browser.new_context(), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
    yield page
    context.close()
    assert not faults


def on_show(page):
    expect(page.locator("#photo img")).to_be_visible()
    return page.locator("#photo-name").inner_text()


def saved(page, name):
    expect(page.locator("#status")).to_contain_text(f"Saved: {name} ")


def guess_for(page, truth):
    titles = page.locator("#guesses b").all_inner_texts()
    return titles.index(truth) if truth in titles else None


def require_good_model(path, draw):
    model = labelwarp.Classifier.load(path)
    for kind in ("cat/lion", "dog/pug"):
        assert {each.label for each in model.predict(draw(kind, 3, seed=9, noise=5))} == {kind[4:]}
    assert "The model picked" in path.with_suffix(".html").read_text(encoding="utf-8")
    return model


def test_by_keyboard_alone_with_an_undo_a_new_class_and_a_kill(page, shoot, start, rows_of, draw, tmp_path):
    photos = shoot()
    shoot(8, ["cat/puma"])
    before = {file: file.read_bytes() for file in photos.iterdir()}
    process, address = start("--taxonomy", "tree.txt")
    page.goto(address)
    keys, has_puma = page.keyboard, False

    def label_rightly():
        nonlocal has_puma
        name = on_show(page)
        truth = name.split("-")[0]
        if (place := guess_for(page, truth)) is not None:
            keys.press(str(place + 1) if place else "Enter")
        elif truth == "puma" and not has_puma:
            keys.press("n")
            keys.type("puma")
            keys.press("Tab")
            keys.type("cat")
            keys.press("Tab")
            keys.press("Enter")
            has_puma = True
        else:
            keys.type(f"/{truth}\n")
        saved(page, name)

    first = on_show(page)
    keys.press("x")
    saved(page, first)
    assert rows_of(photos / "labels.csv")[first]["label"] == "(none of these)"
    keys.press("u")
    expect(page.locator("#photo-name")).to_have_text(first)
    assert rows_of(photos / "labels.csv")[first]["label"] == ""
    for _ in range(14):
        label_rightly()

    process.kill()
    expect(page.locator("#troubles")).to_contain_text("The server does not answer")
    process, address = start("--taxonomy", "tree.txt")
    page.goto(address)
    expect(page.locator("#counts")).to_have_text("14 labelled · 42 left")
    for _ in range(14):
        label_rightly()
    keys.press("p")
    keys.press("e")
    expect(page.locator("#export-lines")).to_contain_text("Wrote")

    rows = [row for row in rows_of(photos / "labels.csv").values() if row["label"]]
    assert all(row["path"].startswith(row["label"].removeprefix("cat/")) for row in rows)
    assert {row["picked"] for row in rows} == {"model", "random"}
    assert "cat/puma" in require_good_model(tmp_path / "model.onnx", draw).classes
    assert all(file.read_bytes() == content for file, content in before.items())
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0


def test_by_mouse_with_a_grid_a_review_a_reload_and_a_restart(page, shoot, start, rows_of, draw, tmp_path):
    photos = shoot(20)
    (photos / "lion-0-0.png").rename(photos / "lion-<b>&'.png")
    process, address = start("--taxonomy", "tree.txt")
    page.goto(address)

    def choose(title):
        name = on_show(page)
        if (place := guess_for(page, title)) is None:
            page.click("#search")
            page.get_by_role("option").filter(has=page.get_by_text(title, exact=True)).click()
        else:
            page.locator("#guesses button").nth(place).click()
        saved(page, name)
        return name

    def label_of(name):
        return rows_of(photos / "labels.csv")[name]["label"]

    for _ in range(20):
        choose(on_show(page).split("-")[0])

    name = on_show(page)
    page.click("#new")
    page.fill("#new-name", MARKUP)
    page.click("#adder .main")
    saved(page, name)
    assert label_of(name) == f"'{MARKUP}"
    page.reload()
    on_show(page)
    page.click("#search")
    expect(page.get_by_role("option").filter(has_text=MARKUP)).to_have_count(1)
    page.click("#finder [data-close]")
    page.click("#undo")
    expect(page.locator("#photo-name")).to_have_text(name)
    assert label_of(choose("cat" if name.startswith("l") else "dog")) in ("cat", "dog")
    skipped = on_show(page)
    page.click("#skip")
    saved(page, skipped)
    wrong = choose("pug" if on_show(page).startswith("l") else "lion")

    process.terminate()
    process.wait()
    page.goto(start("--taxonomy", "tree.txt")[1])
    expect(page.locator("#counts")).to_have_text("22 labelled · 57 left · 1 skipped")
    page.click("nav [data-screen=review]")
    doubt = page.locator(".doubt").filter(has_text=wrong)
    doubt.get_by_text("Change to this").click()
    saved(page, wrong)
    assert wrong.startswith(label_of(wrong))

    page.click("nav [data-screen=label]")
    page.click("#many")
    expect(page.locator("#tiles button").first).to_be_visible()
    kind = page.inner_text("#grid-title").split()[-1].rstrip("?")
    page.locator("#tiles [aria-pressed=true]").first.click()
    ticked, unticked = (
        [tile.get_attribute("title") for tile in page.locator(f"#tiles [aria-pressed={state}]").all()]
        for state in ("true", "false")
    )
    page.click("#grid-confirm")
    saved(page, len(ticked))
    assert {label_of(name) for name in ticked} == {kind}
    assert {label_of(name) for name in unticked} == {""}

    page.click("nav [data-screen=progress]")
    page.click("#export")
    expect(page.locator("#export-lines")).to_contain_text("Wrote")
    assert len(require_good_model(tmp_path / "model.onnx", draw).classes) == 4


def test_a_reply_that_is_cut_off_counts_as_no_reply(page, shoot, start):
    """As when the server stops between a reply's headers and the end of its body."""
    shoot()
    page.goto(start("--taxonomy", "tree.txt")[1])
    name = on_show(page)

    def cut_off(route):
        route.fulfill(status=200, content_type="application/json", body="[")

    page.route("**/answer", cut_off)
    page.click("#skip")
    expect(page.locator("#troubles")).to_contain_text(
        f"Not saved: {name} is skipped. The server does not answer"
    )
    expect(page.locator("#undo")).to_be_disabled()

    page.route("**/cards", cut_off)
    page.reload()
    expect(page.locator("#troubles")).to_contain_text("The server does not answer")
    page.unroute_all()
    on_show(page)
    expect(page.locator("#troubles")).to_be_empty()
