import pytest

from labelwarp.errors import LabelwarpError
from labelwarp.readers.find import find_images
from labelwarp.readers.listing import list_labelled


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def entries(path):
    listing, root = list_labelled(path), path if path.is_dir() else path.parent
    names = [file.relative_to(root).as_posix() for file in listing.paths]
    return list(zip(names, listing.labels, listing.parts, strict=True))


def test_clutter_changes_nothing(tmp_path, caplog):
    touch(tmp_path, "cat/1.jpg", "cat/a.JPG", "dog/1.png")
    touch(tmp_path, ".DS_Store", "__MACOSX/cat/1.jpg", ".ipynb_checkpoints/1.jpg", "cat/._1.jpg", "notes.txt")
    touch(tmp_path, "dog/.ipynb_checkpoints/1-checkpoint.png", "dog/Thumbs.db", "dog/@eaDir/1.png/small.jpg")
    assert entries(tmp_path) == [
        ("cat/1.jpg", "cat", None),
        ("cat/a.JPG", "cat", None),
        ("dog/1.png", "dog", None),
    ]
    assert not caplog.text


def test_files_and_folders_are_found_sorted_and_once(tmp_path):
    touch(tmp_path, "b/deep/2.png", "b/1.png", "a.jpg", "no_extension")
    found = find_images([tmp_path / "no_extension", tmp_path / "b", tmp_path / "b/1.png", tmp_path / "a.jpg"])
    assert found == [tmp_path / name for name in ("a.jpg", "b/1.png", "b/deep/2.png", "no_extension")]


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "data/cat/1.png", "elsewhere/2.png", "unrelated/3.png")
    root = tmp_path / "data"
    links = {
        "dog": tmp_path / "elsewhere",
        "cat/up": root,
        "cat/out": tmp_path,
        "cat/knot": root / "cat/knot",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert find_images([root]) == [root / "cat/1.png", root / "dog/2.png"]


@pytest.mark.parametrize("read", [list_labelled, lambda path: find_images([path])])
def test_empty_and_missing_folders(tmp_path, read):
    with pytest.raises(LabelwarpError, match=r"\.jpg, .*\.png") as error:
        read(tmp_path)
    assert str(tmp_path) in str(error.value)
    with pytest.raises(LabelwarpError, match="typo does not exist"):
        read(tmp_path / "typo")


@pytest.mark.parametrize(
    "expected",
    [
        [("Test/c/1.png", "c", "test"), ("train/a/b/1.png", "a/b", "train"), ("valid/c/1.png", "c", "val")],
        [("bird/crane/1.png", "bird/crane", None), ("machine/crane/1.png", "machine/crane", None)],
        [("bird/1.png", "bird", None), ("bird/crane/1.png", "bird/crane", None)],
        [("bus/1.png", "bus", None), ("train/1.png", "train", None)],
        [("train/1.png", "train", None)],
        [("train/train/1.png", "train", "train")],
        [("test/1.png", None, "test"), ("train/a/1.png", "a", "train"), ("unlabeled/1.png", None, None)],
        [("1.png", None, None), ("a/1.png", "a", None)],
    ],
)
def test_folder_layouts(tmp_path, expected):
    touch(tmp_path, *(name for name, _, _ in expected))
    assert entries(tmp_path) == expected


def test_a_stray_folder_beside_the_splits_is_left_out_by_name(tmp_path, caplog):
    touch(tmp_path, "train/a/1.png", "test/a/1.png", "old/a/1.png")
    assert list_labelled(tmp_path).parts == ["test", "train"]
    assert "--treat old=train" in caplog.text


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("oak tree/2.NEF", "2.NEF"),
        ("elm/notes.txt", "left out: elm"),
        ("Oak_Tree/1.png", "'Oak_Tree' and 'oak tree'"),
        ("loose.png", "loose.png"),
        ("train/oak/1.png", "not as a split"),
    ],
)
def test_likely_mistakes_are_mentioned(tmp_path, caplog, name, warning):
    touch(tmp_path, "oak tree/1.png", name)
    list_labelled(tmp_path)
    assert warning in caplog.text


def test_both_spellings_of_an_accent_are_one_class(tmp_path):
    touch(tmp_path, "train/caf\u00e9/1.png", "test/cafe\u0301/1.png")
    assert list_labelled(tmp_path).labels == ["caf\u00e9"] * 2


CLEAN = "path,label\nx/1.jpg,NA\nx/2.jpg,café\n3.png,\n4.png,007\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
        CLEAN.replace(",", "\t").encode(),
        CLEAN.replace(",", " , ").replace("\n", "\n,\n").encode(),
        CLEAN.replace("3.png,", "3.png").encode(),
        CLEAN.replace("path,label\n", "").encode(),
        CLEAN.replace("path,label", "Datei,Art").encode(),
        f"My photos\nExported,today\n\n{CLEAN}".encode(),
        (CLEAN + CLEAN).encode(),
        "id,Class,File name\n1,NA,x/1.jpg\n2,café,x/2.jpg\n3,,3.png\n4,007,4.png\n".encode(),
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content)
    expected = [
        ("x/1.jpg", "NA", None),
        ("x/2.jpg", "café", None),
        ("3.png", None, None),
        ("4.png", "007", None),
    ]
    assert entries(tmp_path / "labels.csv") == expected


def test_a_table_may_give_splits_and_absolute_paths(tmp_path):
    (tmp_path / "l.csv").write_text(f"path,split,label\n{tmp_path}/1.png,Validation,a\n2.png,,b\n")
    assert entries(tmp_path / "l.csv") == [("1.png", "a", "val"), ("2.png", "b", None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,label\n", "names no images"),
        ("path,label\n1.png,a\n,b\n", "names no image in column 1"),
        ("path,genus,site\n1.png,a,b\n", "which column.*'genus', 'site'"),
        ("path,class,species\n1.png,Aves,Grus grus\n2.png,Aves,Pica pica\n", "--label-column"),
        ("path,label\n1.png,oak, red\n2.png,elm\n", "more cells than the header"),
        ("path,label,split\n1.png,a,later\n", "'later'"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, message):
    (tmp_path / "labels.csv").write_text(content)
    with pytest.raises(LabelwarpError, match=rf"labels\.csv.*{message}"):
        list_labelled(tmp_path / "labels.csv")


def test_an_archive_is_not_taken_for_a_table(tmp_path):
    touch(tmp_path, "photos.zip")
    with pytest.raises(LabelwarpError, match="unpack"):
        list_labelled(tmp_path / "photos.zip")
