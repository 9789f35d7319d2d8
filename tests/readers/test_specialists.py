"""Folders and tables as laboratories, camera traps and labelling tools leave them."""

import csv
import io
import json
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from labelwarp import LabelwarpError
from labelwarp.readers import limits
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.options import ReadOptions

TREES = {"1": "elm", "2": "oak", "3": "elm", "4": "oak"}


@pytest.fixture
def paint(tmp_path):
    """Photos are noise, and masks are a white square on black."""
    generator = np.random.default_rng(0)

    def save(*names, mask=False):
        for name in names:
            pixels = generator.integers(256, size=(16, 16), dtype=np.uint8)
            (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.pad(np.full((8, 8), 255, np.uint8), 4) if mask else pixels).save(file)
        return tmp_path

    return save


@pytest.fixture
def read(tmp_path):
    def labels(source=".", **options):
        dataset = read_dataset(tmp_path / source, options=ReadOptions(**options))
        names = (image.resolve().relative_to(tmp_path.resolve()).as_posix() for image in dataset.images)
        labels.dataset, labels.notes = dataset, " ".join(dataset.notes)
        return dict(zip(names, dataset.labels, strict=True))

    return labels


def each(template):
    return {template.format(n=number, tree=tree): tree for number, tree in TREES.items()}


def table(*rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


# How a row finds its file


@pytest.mark.parametrize("wrapper", ["", "survey/"])
def test_a_column_of_folders_tells_namesakes_apart(touch, write, read, wrapper):
    rows = [("", "1.jpg", "fox"), ("north\\2", "1.jpg", "deer"), ("north\\2", "2.jpg", "fox")]
    rows += [("south\\2", "1.jpg", "boar"), ("south\\2", "2.jpg", "deer"), ("south\\2", "3.jpg", "fox")]
    expected = {
        f"{wrapper}{folder}/{name}".replace("\\", "/").lstrip("/"): kind for folder, name, kind in rows
    }
    touch(*expected)
    rows = [(folder or wrapper, *rest, 2) for folder, *rest in rows]
    write("t.csv", table(["where", "file", "species", "count"], *rows))
    assert read("t.csv") == {name.replace("//", "/"): kind for name, kind in expected.items()}
    assert "their folders from 'where'" in read.notes


def test_a_deleted_photo_is_not_replaced_by_its_namesake(touch, write, read):
    places = [(camera, number) for camera in "abc" for number in (1, 2, 3)]
    touch(*(f"cameras/{camera}/card/{number}.jpg" for camera, number in places[:-1]))
    for header, row in (("folder,file", "{}/card,{}.jpg"), ("path", "D:/trip/{}/card/{}.jpg")):
        write("t.csv", "\n".join([f"{header},label", *(f"{row.format(*at)},{at[0]}x" for at in places)]))
        with pytest.raises(LabelwarpError, match=r"c/card/3\.jpg: no such file"):
            read("t.csv")


def test_a_name_that_the_table_uses_for_several_files_is_not_guessed(touch, write, read):
    touch("a/1.jpg", "a/2.jpg", "b/1.jpg")
    write("t.csv", "file,label\n1.jpg,fox\n2.jpg,deer\n1.jpg,boar")
    with pytest.raises(LabelwarpError, match=r"'1\.jpg' could be"):
        read("t.csv")


@pytest.mark.parametrize(
    ("file", "cell"),
    [
        ("scans/000{n}.png", "{n}"),
        ("scans/000{n}.png", "{n}.0"),
        ("scans/leaf ({n}).png", "/data/upload/3/0a1b2c3{n}-leaf_{n}.png"),
        ("scans/leaf {n}.png", "scans/leaf%20{n}.png"),
        ("scans/100%25 {n}.png", "scans/100%25 {n}.png"),
        ("scans/a\\{n}.png", "scans/a\\{n}.png"),
        (unicodedata.normalize("NFD", "été/é{n}.png"), "été/é{n}.png"),
        ("été/" + unicodedata.normalize("NFD", "é{n}.png"), "été/é{n}.png"),
        ("scans/{n}.PNG", "scans/{n}.png"),
    ],
)
def test_a_name_that_some_tool_has_changed(touch, write, read, file, cell):
    touch(*each(file))
    write("t.csv", table(["image", "label"], *each(cell).items()))
    assert read("t.csv") == each(file)
    if "/" in cell and "upload" not in cell:  # also among names that need no help
        touch("plain.png")
        write("t.csv", table(["image", "label"], ["plain.png", "elm"], *each(cell).items()))
        assert read("t.csv") == each(file) | {"plain.png": "elm"}


@pytest.mark.parametrize(
    ("where", "photos"),
    [
        ("set/meta/t.csv", "set/scans/all"),
        ("set/round 2/t.csv", "set/images"),
        ("set/train/t.csv", "set/train"),
    ],
)
def test_a_table_near_its_photos(touch, write, read, where, photos):
    touch(*each(photos + "/leaf{n}.png"))
    write(where, table(["image", "label"], *each("leaf{n}.png").items()))
    assert read(where) == each(photos + "/leaf{n}.png")
    if "round" not in where:
        assert read("set") == each(photos + "/leaf{n}.png")


def test_a_name_that_is_too_long_is_a_missing_file(touch, write, read):
    touch(*each("{n}.png"))
    write("t.csv", table(["image", "label"], *each("{n}.png").items(), ["é" * 300 + ".png", "oak"]))
    with pytest.raises(LabelwarpError, match="no such file"):
        read("t.csv")


def test_another_projects_photos_are_not_borrowed(touch, write, read):
    touch(*each("theirs/{n}.png"))
    write("mine/t.csv", table(["image", "label"], *each("{n}.png").items()))
    with pytest.raises(LabelwarpError, match="does not exist"):
        read("mine/t.csv")


# What is no photo


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("{tree}/{n}.jpg", "{tree}/{n}_GT.png"),
        ("{tree}/{n}.jpg", "{tree}/mask-{n}.jpg"),
        ("{tree}/{n}.jpg", "{tree}/{n}.png"),
        ("{tree}/images/{n}.png", "{tree}/masks/{n}.png"),
        ("{tree}/{n}.png", "ground_truth/{tree}/{n}_mask.png"),
        ("{tree}/{n}.png", "{tree} masks/{n}.bmp"),
    ],
)
def test_masks_are_left_out_with_a_note(paint, read, photo, mask):
    paint(*each(photo))
    paint(*each(mask), mask=True)
    assert read() == each(photo)
    assert "4 masks" in read.notes
    remedy = read.notes.partition("--treat ")[2].partition("=")[0]
    assert len(read(treat={remedy: "class"}, layout="class")) == 8


def test_a_class_called_mask_and_a_photo_in_two_formats_stay(paint, read):
    paint("mask/1.png", "mask/2.png", "bare/1.png", "bare/2.png", "bare/2.jpg")
    assert len(read()) == 5


@pytest.mark.parametrize(
    ("original", "copy"), [("set", "set/backup"), ("set/oak", "set/oak - Copy"), ("set/oak", "set/@Recycle")]
)
def test_a_copy_counts_once(paint, read, tmp_path, original, copy):
    paint(*each("set/{tree}/{n}.png"))
    shutil.move(shutil.copytree(tmp_path / original, tmp_path / "spare"), tmp_path / copy)
    assert read("set") == each("set/{tree}/{n}.png")


def test_a_folder_with_the_same_names_but_other_photos_is_no_copy(paint, read):
    paint("oak/1.bmp", "oak/2.bmp", "oak2/1.bmp", "oak2/2.bmp")
    assert len(read()) == 4


@pytest.mark.parametrize("version", ["_png.rf.{:032x}", "_aug{}", "_rot{}_flipLR"])
def test_augmented_versions_are_one_group(touch, read, version):
    touch(
        *(name for copy in range(3) for name in each("{tree}/{n}" + version.format(copy) + ".jpg")),
        "oak/9.jpg",
    )
    groups = dict(zip(read(), read.dataset.groups, strict=True))
    assert groups.pop("oak/9.jpg") is None
    assert len(set(groups.values())) == len({(name[:5], group) for name, group in groups.items()}) == 4


def test_classes_beside_a_test_folder_are_the_training_images(touch, read):
    touch("elm/1.jpg", "oak/2.jpg", "ash/3.jpg", "test/elm/4.jpg", "test/oak/5.jpg")
    assert list(read().values()) == ["ash", "elm", "oak", "elm", "oak"]
    assert read.dataset.parts == [None] * 3 + ["test"] * 2


# Which cell is the label


@pytest.mark.parametrize("types", [["[t]", "[t]", "[f]"], ["string", "text", "float64"], ["", "-", "mm"]])
def test_a_row_of_types_below_the_header(touch, write, read, types):
    touch(*each("{n}.jpg"))
    rows = [(*pair, 5) for pair in each("{n}.jpg").items()]
    write("t.csv", table(["img_file_name", "object_annotation_category", "object_area"], types, *rows))
    assert read("t.csv") == each("{n}.jpg")


@pytest.mark.parametrize(
    "nest",
    [
        lambda tree: {"_cls": "Classification", "label": tree, "tags": ["seen"]},
        lambda tree: {"classifications": [{"label": tree}]},
        lambda tree: [{"choices": [tree]}],
        lambda tree: [{"taxonomy": [[tree]]}],
    ],
)
def test_a_nested_label_wins_over_tags_in_json_and_in_a_csv_cell(touch, write, read, nest):
    touch(*each("{n}.jpg"))
    samples = [
        {"filepath": name, "tags": ["seen"], "kind": nest(tree)} for name, tree in each("{n}.jpg").items()
    ]
    write("t.json", json.dumps({"samples": samples}))
    write("t.csv", table(samples[0], *((s["filepath"], "seen", json.dumps(s["kind"])) for s in samples)))
    assert read("t.json") == read("t.csv") == each("{n}.jpg")


def annotation(truth=False, **answers):
    result = [{"from_name": name, "value": {"choices": [choice]}} for name, choice in answers.items()]
    return {"ground_truth": truth, "result": result}


def test_one_of_several_controls_is_chosen_by_an_option(touch, write, read):
    touch(*each("{n}.jpg"))
    tasks = [
        {
            "data": {"image": name},
            "annotations": [annotation(tree=tree, light="sun" if name < "3" else "shade")],
        }
        for name, tree in each("{n}.jpg").items()
    ]
    write("t.json", json.dumps(tasks))
    with pytest.raises(LabelwarpError, match=r"'tree', 'light'\? Give --label-column"):
        read("t.json")
    assert read("t.json", label_column="tree") == each("{n}.jpg")


def test_the_ground_truth_wins_over_other_annotators(touch, write, read):
    touch(*each("{n}.jpg"))
    tasks = [
        {"data": {"image": name}, "annotations": [annotation(tree="ash"), annotation(True, tree=tree)]}
        for name, tree in each("{n}.jpg").items()
    ]
    write("t.json", json.dumps(tasks))
    assert read("t.json") == each("{n}.jpg")


def test_namesakes_under_two_supercategories_are_two_classes(touch, write, read):
    touch("1.jpg", "2.jpg", "3.jpg")
    categories = [("crane", "bird"), ("crane", "machine"), ("owl", "bird"), ("owl", "none")]
    document = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in (1, 2, 3)],
        "categories": [{"id": n, "name": a, "supercategory": b} for n, (a, b) in enumerate(categories, 1)],
        "annotations": [{"image_id": n, "category_id": n} for n in (1, 2, 3)],
    }
    write("t.json", json.dumps(document))
    assert list(read("t.json").values()) == ["bird/crane", "machine/crane", "owl"]


@pytest.mark.parametrize("gap", ["N/A", "?", "#N/A", "NaN"])
def test_a_mark_for_a_gap_is_no_class(touch, write, read, gap):
    touch(*each("{n}.jpg"), "5.jpg")
    write("t.csv", table(["path", "label"], *each("{n}.jpg").items(), ["5.jpg", gap]))
    assert read("t.csv")["5.jpg"] is None
    assert read("t.csv", treat={gap: "class"})["5.jpg"] == gap


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("job.xml", '<annotations>\n<image name="1.jpg"><tag label="oak"/></image>', "CVAT XML.* COCO"),
        ("media.csv", "mediaID,deploymentID,filePath\nm,d,images/1.jpg", "Camtrap DP.* Join"),
        ("observations.csv", "observationID,deploymentID,scientificName\no,d,Sus", "Camtrap DP.* Join"),
    ],
)
def test_a_form_that_is_not_read_is_named(touch, write, read, name, text, message):
    touch("images/1.jpg", "images/2.jpg")
    write(name, text)
    for source in (name, "."):
        with pytest.raises(LabelwarpError, match=message):
            read(source)


def test_the_joined_tables_of_a_camera_trap_package_are_read(touch, write, read):
    touch(*each("{n}.jpg"))
    rows = [("o", "m", "d", *pair) for pair in each("{n}.jpg").items()]
    write("t.csv", table(["observationID", "mediaID", "deploymentID", "filePath", "scientificName"], *rows))
    assert read("t.csv") == each("{n}.jpg")


def test_a_table_without_labels_says_so(touch, write, read):
    touch("1.jpg", "2.jpg")
    write("t.csv", "path,width\n1.jpg,5\n2.jpg,5")
    with pytest.raises(LabelwarpError, match=r"t\.csv has no column of labels"):
        read("t.csv")


def test_too_many_rows_are_refused_before_any_file_is_looked_for(write, read, monkeypatch):
    monkeypatch.setattr(limits, "IMAGES", 3)
    write("t.csv", table(["path", "label"], *each("{n}.jpg").items()))
    monkeypatch.setattr("labelwarp.readers.locating.Locator.locate", None)
    with pytest.raises(LabelwarpError, match="Too many images"):
        read("t.csv")


def test_a_keyword_list_with_synonyms_and_categories(load):
    taxonomy = load(
        "keywords.txt", "[Trees]\n\tOak\n\t\t{Quercus}\n\t\t{tree}\n\tElm\n\t\t{tree}\n[Herbs]\n\tMint\n"
    )
    assert sorted(taxonomy.leaves) == ["Elm", "Mint", "Oak"]
    assert (taxonomy.find("Quercus"), list(taxonomy.ancestors("Oak"))) == ("Oak", ["Trees"])
