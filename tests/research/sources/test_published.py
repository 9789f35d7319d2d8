import csv
import io
import os
import pickle
import struct
import tarfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from labelwarp.downloads import RemoteFile
from labelwarp.errors import LabelwarpError
from labelwarp.research.data.image_set import TEST, TRAIN, UNASSIGNED, VALIDATION
from labelwarp.research.data.sources import cifar, load_image_set, mini_imagenet, mnist
from labelwarp.research.data.sources.untrusted import archive_members, integers, unpickle_dict
from labelwarp.taxonomy import Taxonomy

PARTS = {"train": TRAIN, "val": VALIDATION, "test": TEST}
NAMES = {0: "apple", 2: "baby", 47: "maple_tree"}
LABELS = [47, 0, 2, 2, 0, 47]
IMAGES = np.random.default_rng(0).integers(0, 256, (6, 32, 32, 3), np.uint8)
PLANES = np.concatenate([IMAGES[..., channel].reshape(6, -1) for channel in range(3)], axis=1)
BATCHES = {"train": range(4), "test": range(4, 6)}


def python2_pickle(rows):
    """The opcodes that Python 2 and the NumPy of its day wrote for a batch."""

    def string(content):
        return b"T" + struct.pack("<I", len(content)) + content

    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01"
    array += b"K%cM\x00\x0c\x86" % len(rows) + dtype + b"\x89" + string(PLANES[rows].tobytes()) + b"tb"
    labels = b"](" + b"".join(b"K%c" % LABELS[row] for row in rows) + b"e"
    return b"\x80\x02}(" + string(b"data") + array + string(b"fine_labels") + labels + b"u."


BINARY = {
    f"cifar-100-binary/{name}.bin": b"".join(bytes([19, LABELS[row]]) + PLANES[row].tobytes() for row in rows)
    for name, rows in BATCHES.items()
}
PYTHON = {f"cifar-100-python/{name}": python2_pickle(rows) for name, rows in BATCHES.items()}


def pack(path, members, mode="w:gz"):
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def write(root, members):
    for name, content in members.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def image_folder(root, images, folders):
    for number, (image, folder) in enumerate(zip(images, folders, strict=True)):
        (root / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(root / folder / f"{9 - number}.png")
    return root


def pictures(image_set):
    return {
        image.tobytes(): image_set.classes[label]
        for image, label in zip(image_set.images, image_set.labels, strict=True)
    }


@pytest.fixture
def load(tmp_path):
    return lambda local, name="cifar_fs": load_image_set(name, cache=tmp_path / "cache", local=local)


@pytest.fixture
def reference(tmp_path, load):
    folders = [f"{name}/{NAMES[LABELS[row]]}" for name, rows in BATCHES.items() for row in rows]
    return load(image_folder(tmp_path / "images", IMAGES, folders))


def test_the_old_pickle_is_what_numpy_itself_reads():
    np.testing.assert_array_equal(pickle.loads(python2_pickle(range(6)), encoding="latin1")["data"], PLANES)


@pytest.mark.parametrize(
    "make",
    [
        lambda root: pack(root / "renamed.tgz", BINARY),
        lambda root: pack(root / "plain.tar", BINARY, "w"),
        lambda root: pack(root / "python.tar.gz", PYTHON | {"cifar-100-python/meta": b"?"}),
        lambda root: pack(root / "cifar-100-python.tar.gz", PYTHON).parent,
        lambda root: write(root, BINARY),
        lambda root: write(root, PYTHON) / "cifar-100-python",
        lambda root: image_folder(
            root, IMAGES, [f"group/{NAMES[n].replace('_', ' ').title()}" for n in LABELS]
        ),
    ],
)
def test_every_copy_of_cifar_gives_the_same_set(tmp_path, load, reference, make):
    (tmp_path / "copy").mkdir()
    loaded = load(make(tmp_path / "copy"))
    assert pictures(loaded) == {image.tobytes(): NAMES[n] for image, n in zip(IMAGES, LABELS, strict=True)}
    np.testing.assert_array_equal(loaded.images, reference.images)
    assert loaded.fingerprint == reference.fingerprint


def test_the_download_gives_the_same_set_and_is_needed_once(tmp_path, load, reference, serve, monkeypatch):
    remote = serve(pack(tmp_path / "cifar.tar.gz", BINARY))
    monkeypatch.setattr(cifar.CIFAR100, "downloads", (remote,))
    assert load(None).fingerprint == reference.fingerprint
    (tmp_path / "cifar.tar.gz").unlink()
    (tmp_path / "cache/downloads/cifar100/cifar.tar.gz").unlink()
    assert load(None).fingerprint == reference.fingerprint


def test_the_two_class_splits_share_one_decoded_copy(tmp_path, load, reference):
    fc100 = load(tmp_path / "images", "fc100")
    assert reference.parts.tolist() == [TRAIN, TRAIN, TEST, TEST, VALIDATION, VALIDATION]
    assert fc100.parts.tolist() == [TRAIN, TRAIN, TEST, TEST, TRAIN, TRAIN]
    assert fc100.images.filename == reference.images.filename
    assert fc100.fingerprint != reference.fingerprint


def parts(image_set):
    return {image.tobytes(): part for image, part in zip(image_set.images, image_set.parts, strict=True)}


OFFICIAL_PARTS = {IMAGES[row].tobytes(): PARTS[name] for name, rows in BATCHES.items() for row in rows}


@pytest.mark.parametrize("members", [BINARY, PYTHON], ids=["binary", "python"])
def test_cifar100_keeps_the_official_parts_beside_the_class_splits(tmp_path, load, reference, members):
    archive = pack(tmp_path / "a.tgz", members)
    by_image = load(archive, "cifar100")
    assert parts(by_image) == OFFICIAL_PARTS
    assert by_image.fingerprint == load(tmp_path / "images", "cifar100").fingerprint
    np.testing.assert_array_equal(by_image.images, reference.images)
    assert load(archive).fingerprint == reference.fingerprint


def test_a_copy_without_parts_leaves_them_unassigned(tmp_path, load):
    copy = image_folder(tmp_path / "flat", IMAGES, ["train", "bus"] * 3)
    loaded = load(copy, "cifar100")
    assert (loaded.classes, set(loaded.parts)) == (("bus", "train"), {UNASSIGNED})


TEN_LABELS = [9, 0, 3, 3, 0, 9]
TEN_NAMES = ["truck", "airplane", "cat", "cat", "airplane", "truck"]
TEN_BATCHES = {"data_batch_1": [0, 1], "data_batch_5": [2, 3], "test_batch": [4, 5]}
TEN_BINARY = {
    f"cifar-10-batches-bin/{name}.bin": b"".join(bytes([TEN_LABELS[row], *PLANES[row]]) for row in rows)
    for name, rows in TEN_BATCHES.items()
}
TEN_PYTHON = {
    f"cifar-10-batches-py/{name}": pickle.dumps(
        {b"data": PLANES[rows], b"labels": [TEN_LABELS[row] for row in rows]}, 2
    )
    for name, rows in TEN_BATCHES.items()
}


@pytest.mark.parametrize(
    "make",
    [
        lambda root: pack(root / "renamed.tgz", TEN_BINARY),
        lambda root: pack(root / "cifar-10-python.tar.gz", TEN_PYTHON).parent,
        lambda root: write(root, TEN_PYTHON | PYTHON),
        lambda root: write(root, TEN_BINARY) / "cifar-10-batches-bin",
        None,
    ],
)
def test_every_copy_of_cifar10_gives_the_same_set(tmp_path, load, serve, monkeypatch, make):
    (tmp_path / "copy").mkdir()
    remote = serve(pack(tmp_path / "download.tar.gz", TEN_BINARY))
    monkeypatch.setattr(cifar.CIFAR10, "downloads", (remote,))
    loaded = load(make and make(tmp_path / "copy"), "cifar10")
    assert pictures(loaded) == {image.tobytes(): name for image, name in zip(IMAGES, TEN_NAMES, strict=True)}
    assert parts(loaded) == OFFICIAL_PARTS
    assert not loaded.complete
    folders = [f"{part}/{TEN_NAMES[row]}" for part, rows in BATCHES.items() for row in rows]
    assert loaded.fingerprint == load(image_folder(tmp_path / "png", IMAGES, folders), "cifar10").fingerprint


@pytest.mark.parametrize(("classes", "each", "complete"), [(3, 2, True), (3, 3, False), (4, 2, False)])
def test_only_a_whole_copy_is_complete(tmp_path, load, monkeypatch, classes, each, complete):
    small = dict.fromkeys([*NAMES.values(), "bear"][:classes], each)
    monkeypatch.setattr(cifar.CIFAR100, "class_sizes", small)
    assert load(pack(tmp_path / "a.tgz", BINARY)).complete is complete


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"cifar-10-batches-bin/data_batch_1.bin": bytes(3073)}, "no CIFAR-100 data"),
        ({"train.bin": bytes(3075)}, "cut short"),
        (BINARY | PYTHON, "train twice"),
        ({"train.bin": bytes([0, 100]) + bytes(3072)}, "out of range"),
        ({"train": pickle.dumps({"fine_labels": [1], "data": PLANES})}, "1 labels come with"),
        ({"train": pickle.dumps({"data": PLANES})}, "array of integers"),
        ({"train": pickle.dumps({"fine_labels": [1], "data": np.array([{}])})}, "array of integers"),
        ({"train": b"<html>"}, "not a pickle"),
        ({"train": b"\x80\x02}r\xff\xff\xff\xff."}, "array of integers"),
        ({"train": b"\x80\x02cnumpy\ndtype\n]\x85R."}, "not a string"),
        ({"train": python2_pickle(range(2)).replace(b"\x02u1", b"\x05u1,u1")}, "array of integers"),
    ],
)
def test_other_archives_are_refused(tmp_path, load, members, message):
    with pytest.raises(LabelwarpError, match=rf"other\.tgz.*{message}"):
        load(pack(tmp_path / "other.tgz", members))


@pytest.mark.parametrize("damage", [lambda old: old[:9000], lambda old: old[:-8] + bytes(8), lambda old: b""])
def test_a_damaged_archive_is_refused(tmp_path, load, damage):
    archive = pack(tmp_path / "a.tgz", BINARY)
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(LabelwarpError, match=r"a\.tgz is not a whole tar archive"):
        load(archive)


@pytest.mark.parametrize("members", [{"padding": bytes(300_000)}, {"n" * 300_000: b""}], ids=["file", "name"])
def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, members):
    with pytest.raises(LabelwarpError, match="limit of 200,000 bytes"):
        list(archive_members(pack(tmp_path / "a.tgz", members), {"train"}, 200_000))


def test_archives_are_not_extracted(tmp_path, load):
    load(pack(tmp_path / "a.tgz", BINARY | {"../escaped": b"x", str(tmp_path / "escaped"): b"x"}))
    assert not list(tmp_path.rglob("escaped"))
    assert not list(tmp_path.rglob("train.bin"))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE], ids=["symbolic", "hard"])
def test_links_in_an_archive_are_not_followed(tmp_path, load, kind):
    outside = write(tmp_path / "outside", BINARY) / "cifar-100-binary/train.bin"
    before = outside.read_bytes()
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name in ("train.bin", "test.bin"):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, str(outside)
            archive.addfile(link)
        through_link = tarfile.TarInfo("test.bin")
        through_link.size = 3074
        archive.addfile(through_link, io.BytesIO(bytes(3074)))
    assert pictures(load(tmp_path / "a.tar")) == {bytes(3072): "apple"}
    assert outside.read_bytes() == before


def test_a_sparse_member_cannot_hide_its_size(tmp_path, load):
    member = tarfile.TarInfo("padding")
    member.type, member.size = tarfile.GNUTYPE_SPARSE, 2**60
    with pytest.raises(LabelwarpError, match="more than the limit"):
        load(write(tmp_path, {"a.tar": member.tobuf(tarfile.GNU_FORMAT)}) / "a.tar")


def test_a_sparse_header_that_is_cut_short_is_refused(tmp_path, load):
    header = bytearray(tarfile.TarInfo("train").tobuf(tarfile.GNU_FORMAT))
    header[148:157], header[482] = b" " * 8 + tarfile.GNUTYPE_SPARSE, 1
    header[148:155] = b"%06o\0" % sum(header)
    with pytest.raises(LabelwarpError, match="not a whole tar archive"):
        load(write(tmp_path, {"a.tar": header}) / "a.tar")


def test_a_pickle_cannot_call_functions(tmp_path, load):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(LabelwarpError, match=r"would call .*mkdir"):
        load(pack(tmp_path / "a.tgz", {"train": pickle.dumps({"data": MakesFolder()})}))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_survive_every_pickle_protocol(protocol):
    numbers = np.arange(6).reshape(2, 3)
    content = {
        "fortran": np.asfortranarray(numbers),
        "big": numbers.astype(">u2"),
        "scalars": list(numbers[1]),
    }
    restored = unpickle_dict(io.BytesIO(pickle.dumps(content, protocol)), "memory")
    for key, expected in content.items():
        np.testing.assert_array_equal(integers(restored[key]), expected)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.booleans(), st.dictionaries(st.integers(0, 700), st.integers(0, 255), min_size=1, max_size=4))
def test_mangled_archives_give_images_or_our_error(tmp_path_factory, in_header, edits):
    def mangled(content):
        return bytes(edits.get(position, byte) for position, byte in enumerate(content))

    batch = python2_pickle(range(1))
    archive = tmp_path_factory.getbasetemp() / "mangled.tar"
    pack(archive, {"train": batch if in_header else mangled(batch)}, "w")
    if in_header:
        archive.write_bytes(mangled(archive.read_bytes()))
    try:
        assert all(example.pixels.shape == (32, 32, 3) for example in cifar.CIFAR100.read_official([archive]))
    except LabelwarpError as error:
        assert "mangled.tar" in str(error)


WNIDS = {"train": "n01532829", "validation": "n01855672", "test": "n01930112"}
PHOTOS = np.random.default_rng(1).integers(0, 256, (3, 2, 84, 84, 3), np.uint8)
PICKLES = {
    f"mini-imagenet-cache-{part}.pkl": pickle.dumps({"image_data": photos, "class_dict": {wnid: [1, 0]}}, 2)
    for photos, (part, wnid) in zip(PHOTOS, WNIDS.items(), strict=True)
}


def test_mini_imagenet_pickles_equal_its_image_folder(tmp_path, load):
    photos, wnids = PHOTOS.reshape(6, 84, 84, 3), np.repeat(list(WNIDS.values()), 2)
    official = load(write(tmp_path / "pickles", PICKLES), "mini_imagenet")
    assert pictures(official) == {photo.tobytes(): wnid for photo, wnid in zip(photos, wnids, strict=True)}
    assert official.parts.tolist() == [TRAIN, TRAIN, VALIDATION, VALIDATION, TEST, TEST]
    assert not official.complete
    assert (
        load(image_folder(tmp_path / "files", photos, wnids), "mini_imagenet").fingerprint
        == official.fingerprint
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "lacks mini-imagenet-cache-test.pkl"),
        ({"image_data": IMAGES, "class_dict": {}}, "shape"),
        ({"image_data": PHOTOS[0]}, "no class_dict"),
        ({"image_data": PHOTOS[0], "class_dict": {"cat": [0]}}, "'cat'"),
        ({"image_data": PHOTOS[0], "class_dict": {"n01930112": [2]}}, "image 2 is absent"),
    ],
)
def test_wrong_mini_imagenet_files_are_refused(tmp_path, load, content, message):
    file = write(tmp_path / "pickles", PICKLES) / "mini-imagenet-cache-test.pkl"
    file.write_bytes(pickle.dumps(content)) if content else file.unlink()
    with pytest.raises(LabelwarpError, match=message):
        load(file.parent, "mini_imagenet")


def table(real_data, name):
    return list(csv.DictReader((real_data / "data" / name).read_text().splitlines()))


def test_class_splits_are_the_published_ones(real_data):
    rows = table(real_data, "cifar100_classes.csv")
    assert dict(enumerate(cifar.CIFAR100.classes)) == {int(row["fine_id"]): row["fine_name"] for row in rows}
    for row in rows:
        assert cifar.CIFAR_FS.part(row["fine_name"]) == PARTS[row["cifar_fs_split"]]
        assert cifar.FC100.part(row["fine_name"]) == PARTS[row["fc100_split"]]
    assert {name: mini_imagenet.SPLIT.part(name) for name in mini_imagenet.CLASSES} == {
        row["wnid"]: PARTS[row["split"]] for row in table(real_data, "mini_imagenet_classes.csv")
    }


def test_addresses_and_checksums_are_the_published_ones(real_data):
    published = [
        RemoteFile(row["url"], row["sha256"] or None, row["md5"] or None)
        for row in table(real_data, "official_downloads.csv")
    ]
    assert {*cifar.CIFAR10.downloads, *cifar.CIFAR100.downloads, *mini_imagenet.PICKLES} <= set(published)
    for ours in (mnist.MNIST, mnist.FASHION_MNIST):
        assert [(remote.url, remote.sha256) for remote in ours.downloads] == [
            (row["url"], row["sha256"])
            for row in table(real_data, "official_downloads.csv")
            if row["dataset"] == ours.name
        ]


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("cifar10", cifar.CIFAR10.classes),
        ("cifar100", cifar.CIFAR100.classes),
        ("fashion_mnist", mnist.ARTICLES),
    ],
)
def test_the_shipped_taxonomy_has_the_classes_as_its_leaves(root, settings_with, name, classes):
    taxonomy = Taxonomy.load(root / "taxonomies" / f"{settings_with({'dataset': name}).taxonomy.name}.yaml")
    assert sorted(taxonomy.leaves) == sorted(classes)
    assert taxonomy.problems() == []
