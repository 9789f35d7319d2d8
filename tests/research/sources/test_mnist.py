import gzip
import struct

import numpy as np
import pytest
from PIL import Image

from labelwarp.errors import LabelwarpError
from labelwarp.research.data.image_set import TEST, TRAIN
from labelwarp.research.data.sources import load_image_set, mnist

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 28, 28), np.uint8)
LABELS = [9, 0, 1, 0, 9]
PARTS = [TRAIN, TRAIN, TRAIN, TEST, TEST]
NAMES = {
    "mnist": list("90109"),
    "fashion_mnist": ["ankle_boot", "t_shirt", "trouser", "t_shirt", "ankle_boot"],
}
FILES = {
    "train-images-idx3-ubyte": struct.pack(">4I", 2051, 3, 28, 28) + IMAGES[:3].tobytes(),
    "train-labels-idx1-ubyte": struct.pack(">2I", 2049, 3) + bytes(LABELS[:3]),
    "t10k-images-idx3-ubyte": struct.pack(">4I", 2051, 2, 28, 28) + IMAGES[3:].tobytes(),
    "t10k-labels-idx1-ubyte": struct.pack(">2I", 2049, 2) + bytes(LABELS[3:]),
}
GZIPPED = {f"{name}.gz": gzip.compress(content) for name, content in FILES.items()}


def write(root, files, below=""):
    (root / below).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / below / name).write_bytes(content)
    return root


def image_folder(root, names):
    for number, (image, name, part) in enumerate(zip(IMAGES, names, PARTS, strict=True)):
        folder = root / ("training" if part == TRAIN else "testing") / str(name)
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    return root


def contents(loaded):
    rows = zip(loaded.images, loaded.labels, loaded.parts, strict=True)
    return sorted((image.tobytes(), loaded.classes[label], part) for image, label, part in rows)


def expected(name):
    rows = zip(IMAGES, NAMES[name], PARTS, strict=True)
    return sorted((Image.fromarray(image).convert("RGB").tobytes(), *rest) for image, *rest in rows)


@pytest.fixture
def load(tmp_path):
    return lambda local, name="mnist": load_image_set(name, cache=tmp_path / "cache", local=local)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("mnist", lambda root: write(root, GZIPPED)),
        ("mnist", lambda root: write(root, {f"{name}.gz": content for name, content in FILES.items()})),
        ("mnist", lambda root: write(root, {name.replace("-idx", ".idx"): FILES[name] for name in FILES})),
        ("mnist", lambda root: write(root, FILES | GZIPPED, "MNIST/raw")),
        ("mnist", lambda root: write(root, FILES, "raw")),
        ("fashion_mnist", lambda root: write(root, FILES, "FashionMNIST/raw")),
        ("fashion_mnist", lambda root: image_folder(root, LABELS)),
        (
            "fashion_mnist",
            lambda root: image_folder(root, ["Ankle boot", "T-shirt_top", "Trouser", "T-shirt/top", "9"]),
        ),
    ],
)
def test_every_copy_gives_the_same_set(tmp_path, load, name, make):
    loaded = load(make(tmp_path / "copy"), name)
    assert loaded.images.shape == (5, 28, 28, 3)
    assert contents(loaded) == expected(name)
    assert not loaded.complete
    assert loaded.fingerprint == load(image_folder(tmp_path / "png", NAMES[name]), name).fingerprint


def test_the_two_downloads_have_the_same_file_names_and_are_both_kept(tmp_path, load, serve, monkeypatch):
    for name in NAMES:
        files = {file: gzip.compress(FILES[file], mtime=len(name)) for file in FILES}
        remotes = tuple(serve(write(tmp_path / name, files) / file) for file in files)
        monkeypatch.setattr(getattr(mnist, name.upper()), "downloads", remotes)
        assert contents(load(None, name)) == expected(name)
    assert len(list((tmp_path / "cache").rglob("train-images-idx3-ubyte"))) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "lacks t10k-labels"),
        (b"", "cut short"),
        (FILES["t10k-images-idx3-ubyte"], "another header"),
        (struct.pack(">2I", 2049, 2**32 - 1), "over the limit"),
        (struct.pack(">2I", 2049, 2) + bytes(1), "does not hold the 2"),
        (struct.pack(">2I", 2049, 2) + bytes(3), "does not hold the 2"),
        (struct.pack(">2I", 2049, 1) + bytes(1), "1 labels for 2 images"),
        (struct.pack(">2I", 2049, 2) + bytes([0, 10]), "out of range"),
        (GZIPPED["t10k-labels-idx1-ubyte.gz"][:-8] + bytes(8), "CRC"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_files_are_refused(tmp_path, load, content, message):
    file = write(tmp_path / "copy", FILES) / "t10k-labels-idx1-ubyte"
    file.unlink() if content is None else file.write_bytes(content)
    with pytest.raises(LabelwarpError, match=message):
        load(file.parent)


def test_one_file_is_not_a_copy(tmp_path, load):
    with pytest.raises(LabelwarpError, match="Give the folder"):
        load(write(tmp_path, GZIPPED) / "train-images-idx3-ubyte.gz")


def test_the_class_sizes_tell_a_whole_copy_from_another_data_set(tmp_path, load, monkeypatch):
    monkeypatch.setattr(mnist.MNIST, "class_sizes", {"0": 2, "1": 1, "9": 2})
    assert load(write(tmp_path / "copy", FILES)).complete
    monkeypatch.setattr(mnist.MNIST, "class_sizes", {"0": 2, "1": 2, "9": 1})
    with pytest.raises(LabelwarpError, match="2 images of '9', and mnist has only 1"):
        load(tmp_path / "copy")


def test_the_real_mnist_is_complete(real_data, load):
    loaded = load(real_data / "data/mnist")
    assert loaded.complete
    assert ((loaded.parts == TRAIN).sum(), (loaded.parts == TEST).sum()) == (60_000, 10_000)
