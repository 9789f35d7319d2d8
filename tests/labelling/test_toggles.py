"""The page with several labels a photo, and its map of evidence."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.options import ReadOptions

SEVERAL = ReadOptions(multi_label=True)


def test_keys_toggle_the_labels_and_the_guesses_come_ticked(
    page, show, open_store, tagged_photos, tiny_encoder, tmp_path, rows_of
):
    sets = tagged_photos(photos := tmp_path / "photos", 100)
    session = open_store(
        photos, reading=SEVERAL, encoder=tiny_encoder, classes=["red", "yellow", "blue", "green"]
    )
    for number, names in enumerate(sets[:70]):
        session.give(f"{number:03}.png", ";".join(sorted(names)) or "(none of these)", picked="random")
    session.learn()
    show(session)
    keys, right, wanted = page.keyboard, 0, {}
    for turn in range(4):
        name, titles = page.on_show(), page.locator("#guesses b").all_inner_texts()
        ticked, wanted[name] = (
            page.locator("#guesses [aria-pressed=true] b").all_inner_texts(),
            {*sets[int(name[:3])]},
        )
        adviser = session.learner.view.adviser
        assert {*ticked} == {*np.array(adviser.embedded.data.classes.names)[adviser.chosen[int(name[:3])]]}
        right += len({*ticked} & wanted[name])
        for label in {*ticked} ^ wanted[name]:
            keys.press(str(titles.index(label) + 1))
        if turn == 2:
            keys.press("n")
            keys.type("torn edge\n")
            expect(page.locator("#guesses [aria-pressed=true]").last).to_contain_text("torn edge")
            wanted[name].add("torn edge")
        expect(page.locator("#photo-name")).to_have_text(name)
        keys.press("Enter")
        page.saved(name)
    assert right >= 2
    table = rows_of(session.table)
    assert all(
        table[name]["label"] == (";".join(sorted(each)) or "(none of these)") for name, each in wanted.items()
    )
    keys.press("u")
    expect(page.locator("#status")).to_contain_text("Undone")
    session.learn()
    session.learner.assess()
    assert not session.learner.troubles and session.state.progress()["estimate"]
    for key, screen, text in (("b", "#shelves", "blue, green"), ("p", "#estimate", "mean average precision")):
        keys.press(key)
        expect(page.locator(screen)).to_contain_text(text)
    read = read_dataset(photos, options=SEVERAL)
    assert "torn edge" in read.classes.names and np.sum(read.tags[:, 0] >= 0) == 73


def test_a_zoomed_photo_shows_where_the_model_looks(open_store, fine_dinov2, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(24):
        pixels = rng.normal(128, 25, (32, 32, 1)) + rng.normal(0, 20) + np.zeros(3)
        pixels[4 * (number % 8) :, 4 * (number % 7) :][:4, :4] = (
            (90, 90, 200) if number % 2 else (90, 200, 90)
        )
        (folder := tmp_path / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")
    session = open_store(tmp_path / "photos", encoder=fine_dinov2)
    session.learn()
    session.learner.assess()
    assert session.state.state()["hasMaps"]
    photo = session.learner.view.ids[0]
    plain, tinted = (
        np.asarray(Image.open(io.BytesIO(session.client.get(f"photo/{size}/{photo}").content)), int)
        for size in ("full", "evidence")
    )
    assert (tinted - plain)[..., 0].max() > 40 > np.median(np.abs(tinted - plain))


def test_an_answer_replaces_the_labels_of_a_photo_in_two_folders(
    open_store, write_photos, tiny_encoder, tmp_path
):
    first, *_ = write_photos(photos := tmp_path / "photos", {"a": 2, "b": 2})
    (photos / "a/both.png").write_bytes(first.read_bytes())
    first.rename(photos / "b/both.png")
    session = open_store(photos, reading=SEVERAL, encoder=tiny_encoder)
    for shown, answer in (("a, b", "a"), ("a", "b"), ("b", "b")):
        session.learn()
        (photo,) = session.state.listing("all", "both", False, None)["photos"]
        assert session.state.tiles([photo])[0]["label"] == shown
        session.state.answer(shown, [photo], answer, None)
