import json
import logging
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from labelwarp.errors import LabelwarpError
from labelwarp.research.data.image_set import TEST, TRAIN, VALIDATION
from labelwarp.research.data.sources import folder, load_image_set

SHADES = {
    "train/cat/1.png": 10,
    "train/cat/2.png": 20,
    "train/dog/1.png": 30,
    "val/dog/1.png": 40,
    "test/ant/1.png": 50,
}


def paint(root, shades):
    for name, shade in shades.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (6, 9), shade).save(root / name, format="BMP")
    return root


def content(image_set):
    names = [image_set.classes[label] if label >= 0 else None for label in image_set.labels]
    return sorted(zip(image_set.images[:, 0, 0, 0].tolist(), names, image_set.parts.tolist(), strict=True))


@pytest.fixture
def photos(tmp_path):
    return paint(tmp_path / "photos", SHADES)


@pytest.fixture
def load(tmp_path, photos):
    def load(local=photos, size=4, **options):
        return load_image_set("folder", cache=tmp_path / "cache", local=local, size=size, **options)

    return load


def test_images_keep_their_labels_and_splits(load):
    loaded = load()
    assert content(loaded) == [
        (10, "cat", TRAIN), (20, "cat", TRAIN), (30, "dog", TRAIN), (40, "dog", VALIDATION), (50, "ant", TEST)
    ]  # fmt: skip
    assert loaded.classes == ("ant", "cat", "dog")
    assert loaded.labels.tolist() == [0, 1, 1, 2, 2]
    assert isinstance(loaded.images, np.memmap)
    assert (loaded.images.shape, loaded.labels.dtype, loaded.parts.dtype) == ((5, 4, 4, 3), np.int64, np.int8)
    assert load(size=3).images.shape == (5, 3, 3, 3)


def test_a_table_of_renamed_files_gives_the_same_set(load, tmp_path):
    paint(tmp_path, {f"{-shade}.png": shade for shade in SHADES.values()})
    rows = [f"{-shade}.png,{name.split('/')[1]},{name.split('/')[0]}" for name, shade in SHADES.items()]
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,split", *reversed(rows)]))
    from_table = load(tmp_path / "labels.csv")
    np.testing.assert_array_equal(from_table.images, load().images)
    assert from_table.fingerprint == load().fingerprint


def test_a_table_in_the_wrong_folder_says_where_paths_start(load, tmp_path):
    (tmp_path / "labels.csv").write_text("path,label\ntrain/cat/gone.png,cat\n")
    with pytest.raises(LabelwarpError, match="relative to the table's folder"):
        load(tmp_path / "labels.csv")


def test_unlabelled_images(load, photos):
    paint(photos, {"unlabelled/1.png": 1})
    assert content(load())[0] == (1, None, 0)
    with pytest.raises(LabelwarpError, match=r"No image .* has a label"):
        load(photos / "unlabelled")


def test_a_second_call_decodes_nothing(load, monkeypatch):
    first = load()
    monkeypatch.delattr(folder, "decode_each")
    assert content(load()) == content(first)


def repaint_keeping_size_and_date(photos):
    before = (photos / "train/cat/1.png").stat()
    paint(photos, {"train/cat/1.png": 11})
    os.utime(photos / "train/cat/1.png", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("edit", "first"),
    [
        (repaint_keeping_size_and_date, (11, "cat", TRAIN)),
        (lambda photos: paint(photos, {"val/cat/9.png": 5}), (5, "cat", VALIDATION)),
        (lambda photos: (photos / "train/cat/1.png").unlink(), (20, "cat", TRAIN)),
        (lambda photos: (photos / "train/cat").rename(photos / "train/cow"), (10, "cow", TRAIN)),
        (lambda photos: (photos / "train/cat").rename(photos / "test/cat"), (10, "cat", TEST)),
    ],
)
def test_an_edit_replaces_the_entry_and_spares_its_readers(load, photos, tmp_path, edit, first):
    before = load()
    old_content, files = content(before), sorted((tmp_path / "cache").rglob("*"))
    edit(photos)
    after = load()
    assert content(after)[0] == first
    assert after.fingerprint != before.fingerprint
    assert content(before) == old_content
    assert sorted((tmp_path / "cache").rglob("*")) == files


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("pixels.bin", lambda old: old[:-1]),
        ("pixels.bin", lambda old: b"\xff" + old[1:]),
        ("pixels.bin", None),
        ("index.json", lambda old: old[:50]),
        ("index.json", lambda old: old.replace(b'"cat"', b'"cot"')),
        ("index.json", lambda old: b"[]"),
    ],
)
def test_a_damaged_cache_is_rebuilt_with_a_note(load, tmp_path, caplog, name, damage):
    expected = content(load())
    file = next((tmp_path / "cache").rglob(name))
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    assert content(load()) == expected
    assert "damaged; rebuilding" in caplog.text


def test_the_remains_of_a_killed_build_are_removed(load, tmp_path):
    expected = content(load())
    index = next((tmp_path / "cache").rglob("index.json"))
    leftover = index.rename(index.with_name(".index.0a1b2c3d0a1b2c3d.partial.json"))
    (lock := leftover.with_name(f"{leftover.name}.lock")).touch()
    os.utime(lock, (0, 0))  # another machine's, from long ago
    assert content(load()) == expected
    assert not leftover.exists()


def test_a_newer_cache_is_refused(load, tmp_path):
    load()
    next((tmp_path / "cache").rglob("index.json")).write_text(json.dumps({"version": 99}))
    with pytest.raises(LabelwarpError, match="format version 99"):
        load()


def test_two_processes_share_the_cache(load, photos, tmp_path):
    code = (
        "import sys; from labelwarp.research.data.sources import load_image_set;"
        "print(load_image_set('folder', cache=sys.argv[1], local=sys.argv[2], size=4).fingerprint)"
    )
    command = [sys.executable, "-c", code, tmp_path / "cache", photos]
    processes = [
        subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    ]
    assert [process.communicate()[0].strip() for process in processes] == [load().fingerprint] * 2


def test_skipping_damaged_images_is_opt_in_and_counted(load, photos, caplog):
    clean = load()
    (photos / "train/cat/empty.png").touch()
    (photos / "val/dog/page.jpg").write_text("<html>")
    (photos / "val/dog/link.jpg").symlink_to(photos / "gone.jpg")
    skipping = load(skip_damaged=True)
    assert (skipping.skipped, skipping.fingerprint) == (3, clean.fingerprint)
    assert "Skipped 3" in caplog.text
    with pytest.raises(LabelwarpError, match=r"(?s)empty\.png.*link\.jpg.*page\.jpg.*skip_damaged"):
        load()


@pytest.mark.parametrize("copy", ["train/dog/x.png", "test/cat/x.png", "train/cat/x.png"])
def test_a_copy_of_an_image_is_reported(load, photos, caplog, copy):
    paint(photos, {copy: SHADES["train/cat/1.png"]})
    with caplog.at_level(logging.WARNING):
        load()
    assert copy in caplog.text and "train/cat/1.png" in caplog.text


@pytest.mark.parametrize(
    ("name", "local", "message"),
    [
        ("cifar-fs", None, "Did you mean 'cifar_fs'"),
        ("folder", None, "needs the path"),
        ("glyphs", "photos", "choose the data set 'folder'"),
        ("fc100", "typo", "typo does not exist"),
        ("cifar_fs", "photos", "not in cifar100: ant, cat, dog"),
    ],
)
def test_wrong_requests(tmp_path, photos, name, local, message):
    with pytest.raises(LabelwarpError, match=message):
        load_image_set(name, cache=tmp_path / "cache", local=local and tmp_path / local)
