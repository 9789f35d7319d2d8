import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from labelwarp import Classifier, LabelwarpError


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder="."):
    return {file.as_posix(): file.read_bytes() for file in Path(folder).rglob("*.png")}


@pytest.mark.parametrize("link", [False, True])
def test_photos_keep_their_subfolders_and_nothing_is_overwritten(zoo, classifier, liger, link):
    zoo.write(Path("photos/2026/june"), "owl")
    zoo.write(Path("photos/2026/july"), "teapot")
    Image.fromarray(liger).save("photos/2026/liger.png")
    zoo.write(Path("photos/sorted/owl/2026/june"), "crow")
    before = contents()
    places = {
        "photos/2026/july/00.png": "photos/sorted/unknown/2026/july/00.png",
        "photos/2026/june/00.png": "photos/sorted/owl/2026/june/00 (2).png",
        "photos/2026/liger.png": "photos/sorted/feline/2026/liger.png",
    }
    for _ in ("the first run", "one that finds its work done"):
        found = classifier.sort_into("photos", "photos/sorted", link=link)
        assert found == {Path(old): Path(new) for old, new in places.items()}
        assert contents() == before | {new: before[old] for old, new in places.items()}
    assert {path.is_symlink() for path in found.values()} == {link}


def test_each_class_gets_a_folder_of_its_own_inside_the_folder(zoo, model, tmp_path):
    names = ("../out", str(tmp_path / "out"), "..", "a/b", "a_b", "A_B", "CON", "猫" * 200 + "\0", "Unknown")
    odd = Classifier.load(zoo.save(replace(model, rule=replace(model.rule, classes=names)), Path("odd.onnx")))
    for name in (*zoo.classes, "teapot"):
        zoo.write(Path("photos", name), name, 4)
    answers = {each.image: each.answer and each.answer.label for each in odd.predict("photos", confidence=0)}
    found = odd.sort_into("photos", "sorted", confidence=0)
    folders = {answers[photo]: new.parts[1] for photo, new in found.items()}
    assert len({name.casefold() for name in folders.values()}) == len(names) + 1
    assert [folders[name] for name in ("a_b", "..", "CON", None)] == ["a_b", "__", "_CON", "unknown (2)"]
    assert all(new.resolve().parents[2] == tmp_path / "sorted" for new in found.values())


def test_sound_photos_are_sorted_beside_damaged_ones(zoo, classifier):
    zoo.write(Path("photos"), "owl", 2)[0].write_bytes(b"")
    with pytest.raises(LabelwarpError, match=r"00\.png"):
        classifier.sort_into("photos", "sorted")
    assert [*contents("sorted")] == ["sorted/owl/01.png"]
    with pytest.raises(LabelwarpError, match="Only files"):
        classifier.sort_into(zoo.images("owl", 1), "sorted")


def test_an_interrupted_copy_leaves_no_half_photo(zoo, classifier, monkeypatch):
    def interrupted(_, target):
        target.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(shutil, "copy2", interrupted)
    with pytest.raises(KeyboardInterrupt):
        classifier.sort_into(zoo.write(Path("photos"), "owl"), "sorted")
    assert not contents("sorted")
