"""From a folder without labels to a model file, in a real browser."""

import signal

from playwright.sync_api import expect

import labelwarp

MARKUP = '=1+1 <img src=x onerror="alert(1)">'


def guess_for(page, truth):
    titles = page.locator("#guesses b").all_inner_texts()
    return titles.index(truth) if truth in titles else None


def require_good_model(path, draw):
    model = labelwarp.Classifier.load(path)
    for kind in ("cat/lion", "dog/pug"):
        assert {each.label for each in model.predict(draw(kind, 3, seed=9, noise=5))} == {kind[4:]}
    assert "the model picked" in path.with_suffix(".html").read_text(encoding="utf-8")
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
        name = page.on_show()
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
        page.saved(name)

    first = page.on_show()
    keys.press("x")
    page.saved(first)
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
    assert {row["labelwarp_picked"] for row in rows} == {"model", "random"}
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
        name = page.on_show()
        if (place := guess_for(page, title)) is None:
            page.click("#search")
            page.get_by_role("option").filter(has=page.get_by_text(title, exact=True)).click()
        else:
            page.locator("#guesses button").nth(place).click()
        page.saved(name)
        return name

    def label_of(name):
        return rows_of(photos / "labels.csv")[name]["label"]

    for _ in range(20):
        choose(page.on_show().split("-")[0])

    name = page.on_show()
    page.click("#new")
    page.fill("#new-name", MARKUP)
    page.click("#adder .main")
    page.saved(name)
    assert label_of(name) == f"'{MARKUP}"
    page.reload()
    page.on_show()
    page.click("#search")
    expect(page.get_by_role("option").filter(has_text=MARKUP)).to_have_count(1)
    page.click("#finder [data-close]")
    page.click("#undo")
    expect(page.locator("#photo-name")).to_have_text(name)
    assert label_of(choose("cat" if name.startswith("l") else "dog")) in ("cat", "dog")
    skipped = page.on_show()
    page.click("#skip")
    page.saved(skipped)
    wrong = choose("pug" if page.on_show().startswith("l") else "lion")

    process.terminate()
    process.wait()
    page.goto(start("--taxonomy", "tree.txt")[1])
    expect(page.locator("#counts")).to_have_text("22 labelled · 57 left · 1 skipped")
    page.click("nav [data-screen=review]")
    doubt = page.locator(".doubt").filter(has_text=wrong)
    doubt.get_by_text("Change to this").click()
    page.saved(wrong)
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
    page.saved(len(ticked))
    assert {label_of(name) for name in ticked} == {kind}
    assert {label_of(name) for name in unticked} == {""}

    page.click("nav [data-screen=progress]")
    page.click("#export")
    expect(page.locator("#export-lines")).to_contain_text("Wrote")
    assert len(require_good_model(tmp_path / "model.onnx", draw).classes) == 4
