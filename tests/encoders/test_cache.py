import hashlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from labelwarp import LabelwarpError, embed
from labelwarp.cli import app
from labelwarp.encoders import digests
from labelwarp.encoders.cache import Namespace, cache_folder, clear_cache
from labelwarp.files import read_json
from labelwarp.images.digest import content_digest

pytestmark = pytest.mark.usefixtures("empty_cache")

WRITER = """
import hashlib, os, signal, sys
import numpy as np
from labelwarp.encoders.cache import Namespace
shelf = Namespace({"holds": "images"}, "numbers")
first, last, fatal = map(int, sys.argv[1:])
for number in range(first, last):
    if number == fatal:
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
    shelf.add({hashlib.sha256(b"%d" % number).digest(): np.full(4, number)})
    shelf.merge_small_files()
"""


def writer(first, last, fatal=-1):
    return subprocess.Popen([sys.executable, "-c", WRITER, str(first), str(last), str(fatal)])


def stored_numbers(count):
    numbers = {hashlib.sha256(b"%d" % number).digest(): number for number in range(count)}
    found = Namespace({"holds": "images"}, "numbers").find(list(numbers))
    assert all((row == numbers[digest]).all() for digest, row in found.items())
    return sorted(numbers[digest] for digest in found)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_only_new_content_is_embedded_whatever_images_and_encoder_are_called(
    tiny_encoder, write_photos, tmp_path
):
    photos = tmp_path / "photos"
    files = write_photos(photos, {"a": 3, "b": 3})
    assert run("embed", photos, "--encoder", tiny_encoder) == "Embedded 6 new images of 6.\n"
    files[0].rename(photos / "b/relabelled.png")
    shutil.copy(write_photos(photos, {"a": 1}, seed=1)[0], files[1])
    moved = shutil.copytree(tiny_encoder, tmp_path / "another name")
    assert run("embed", photos, "--encoder", moved) == "Embedded 1 new image of 7.\n"
    (moved / "preprocessor_config.json").write_text('{"size": 32, "image_mean": [0, 0, 0]}')
    assert run("embed", photos, "--encoder", moved) == "Embedded 6 new images of 7.\n"


@pytest.mark.parametrize(
    "damage", [lambda content: content[:100], lambda content: content[:400] + bytes(8) + content[408:]]
)
def test_a_damaged_file_is_embedded_again(tiny_encoder, draw, empty_cache, damage):
    expected = embed(draw("a", 3), encoders=tiny_encoder)
    (file,) = empty_cache.rglob("*.safetensors")
    file.write_bytes(damage(file.read_bytes()))
    np.testing.assert_array_equal(embed(draw("a", 3), encoders=tiny_encoder), expected)
    assert not file.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("other", [b"I32", b"U32"])
def test_a_tensor_whose_type_has_changed_is_not_served(empty_cache, other):
    (namespace := Namespace({"holds": "images"}, "ones")).add({b"1": np.ones(4, np.float32)})
    (file,) = namespace.folder.glob("*.safetensors")
    file.write_bytes(file.read_bytes().replace(b"F32", other))
    assert namespace.find([b"1"]) == {}


@pytest.mark.parametrize("note", ["{}", '{"precision": "int8"}', '{"holds": [1]}', "[1]"])
def test_the_cache_is_shown_whatever_its_notes_lack(empty_cache, note):
    Namespace({"holds": "images", "precision": "int8"}, "sound").prepared()
    (Namespace({}, "").prepared() / "recipe.json").write_text(note)
    assert "int8: sound" in run("cache")


def test_the_cache_can_be_cleared_while_it_is_written(empty_cache):
    process, clearings = writer(0, 1500), 0
    while process.poll() is None:
        clearings += cache_folder().exists()
        clear_cache()
        time.sleep(0.005)
    assert (process.returncode, clearings > 3) == (0, True)


def test_a_killed_writer_loses_only_its_last_batch(empty_cache):
    assert writer(0, 10, fatal=6).wait() == -signal.SIGKILL
    assert stored_numbers(10) == list(range(6))
    assert writer(6, 10).wait() == 0
    assert stored_numbers(10) == list(range(10))
    assert not list(empty_cache.rglob("*.partial*"))


def test_two_writers_that_merge_files_lose_nothing(empty_cache):
    writers = [writer(0, 150), writer(100, 250)]
    assert [each.wait() for each in writers] == [0, 0]
    assert stored_numbers(250) == list(range(250))
    assert len(list(empty_cache.rglob("*.safetensors"))) < 70


def test_the_cache_is_shown_and_cleared_without_its_neighbours(tiny_encoder, draw, empty_cache):
    (empty_cache / "mine.txt").write_text("mine")
    embed(draw("a", 3), encoders=tiny_encoder, precision="float32")
    assert "3 images in float32: tiny-siglip" in run("cache", "show")
    next(empty_cache.rglob("recipe.json")).write_text("{")
    assert run("cache").startswith(str(empty_cache))
    run("cache", "clear")
    assert [file.name for file in empty_cache.iterdir()] == ["mine.txt"]


def test_features_are_written_only_over_features(tiny_encoder, write_photos, tmp_path):
    files = write_photos(tmp_path, {"a": 2})
    command = ("embed", tmp_path / "a", "--encoder", tiny_encoder, "-o")
    for _ in range(2):
        run(*command, tmp_path / "features.npz")
    with np.load(tmp_path / "features.npz") as stored:
        assert stored["paths"].tolist() == list(map(str, files))
        np.testing.assert_array_equal(stored["features"], embed(files, encoders=tiny_encoder))
    np.savez(tmp_path / "mine.npz", sales=[1, 2])
    with pytest.raises(LabelwarpError, match="left alone"):
        run(*command, tmp_path / "mine.npz")


def test_files_open_images_and_arrays_give_the_same_features(tiny_encoder, write_photos, draw, tmp_path):
    (file,) = write_photos(tmp_path, {"a": 1})
    with Image.open(file) as image:
        found = embed([file, image, image, draw("a")[0]], encoders=tiny_encoder, precision="float32")
    np.testing.assert_allclose(found, found[[0, 0, 0, 0]], atol=1e-6)


def test_a_damaged_open_image_is_named(tiny_encoder, write_photos, tmp_path):
    whole, half = write_photos(tmp_path, {"a": 2})
    half.write_bytes(half.read_bytes()[:80])
    with Image.open(half) as image, pytest.raises(LabelwarpError, match="<image 1>"):
        embed([whole, image], encoders=tiny_encoder)


def test_only_a_changed_file_is_hashed_again(write_photos, tmp_path, monkeypatch):
    files, read = write_photos(tmp_path, {"a": 3}), []
    monkeypatch.setattr(digests, "content_digest", lambda file: read.append(file) or content_digest(file))
    digests.content_digests(files)  # they are too new for their times to be trusted
    monkeypatch.setattr(digests, "_COARSEST_CLOCK", 0)
    digests.content_digests(files)
    assert read == 2 * files

    time.sleep(0.05)
    before = files[1].stat()
    files[1].write_bytes(files[1].read_bytes()[::-1])
    os.utime(files[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digests.content_digests(files) == [hashlib.sha256(file.read_bytes()).digest() for file in files]
    assert read[6:] == [files[1]]


def test_the_manuals_launchers_fill_one_cache_with_what_one_would(tiny_encoder, write_photos, tmp_path, root):
    files = write_photos(tmp_path / "photos", {"a": 11, "b": 10})
    with socket.create_server(("127.0.0.1", 0)) as free:
        endpoint = f"127.0.0.1:{free.getsockname()[1]}"
    manual = re.search(
        r"torchrun (.*) -m labelwarp embed", (root / "docs/performance.md").read_text("utf-8")
    )[1]
    flags = (
        manual.replace("nnodes 4", "nnodes 2")
        .replace("node 8", "node 1")
        .replace("FIRST_HOST:29500", endpoint)
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", *flags.split(), "--local-addr", "127.0.0.1"]
    command = ["-m", "labelwarp", "embed", "photos", "--encoder", str(tiny_encoder), "-o", "all.npz"]
    launchers = [
        subprocess.Popen([*torchrun, *command], cwd=tmp_path, stdout=subprocess.PIPE, text=True) for _ in "12"
    ]
    try:
        printed = "".join(launcher.communicate(timeout=300)[0] for launcher in launchers)
    finally:
        for launcher in launchers:
            launcher.terminate()
    assert [launcher.returncode for launcher in launchers] == [0, 0]
    assert sorted(re.findall(r"Embedded (\d+) new", printed)) == ["10", "11"]
    assert run("embed", *files, "--encoder", tiny_encoder) == "Embedded 0 new images of 21.\n"
    for note in cache_folder().glob("*/recipe.json"):
        if read_json(note)["holds"] == "images":
            shutil.rmtree(note.parent)
    with np.load(tmp_path / "all.npz") as stored:
        np.testing.assert_array_equal(stored["features"], embed(files, encoders=tiny_encoder))
