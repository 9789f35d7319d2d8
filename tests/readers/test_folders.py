"""Folders as archives and labelling tools leave them."""

import json

import pytest

from labelwarp import LabelwarpError
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.options import ReadOptions

TREES = ("elm", "oak")


def read(root, **options):
    dataset = read_dataset(root, options=ReadOptions(**options))
    rows = zip(dataset.images, dataset.labels, dataset.parts, strict=True)
    return {image.relative_to(root).as_posix(): (label, part) for image, label, part in rows}, " ".join(
        dataset.notes
    )


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("TrainingData/{}", "TestData/{}"),
        ("trees_train/{}", "trees_test/{}"),
        ("train2021/{}", "holdout/{}"),
        ("leaf_train/leaf_train/{}", "leaf_test/leaf_test/{}"),
        ("archive (1)/trees/train/{}", "archive (1)/trees/test/{}"),
        ("{}/training", "{}/testing"),
        ("train/{}/images", "test/{}/images"),
        ("images/train/{}", "images/test/{}"),
        ("train/photos/{}", "test/photos/{}"),
    ],
)
def test_splits_are_found_wherever_they_are(touch, train, test):
    layouts = {"train": train, "test": test}
    expected = {f"{layouts[part].format(tree)}/1.jpg": (tree, part) for part in layouts for tree in TREES}
    found, notes = read(touch(*expected))
    assert found == expected
    assert "Splits, by folder" in notes


def test_a_rare_class_may_lack_a_split_inside_it(touch):
    found, _ = read(touch("elm/train/1.jpg", "elm/test/1.jpg", "oak/train/1.jpg"))
    assert found["oak/train/1.jpg"] == ("oak", "train")


@pytest.mark.parametrize(
    "names", [("bullet_train", "test_tube"), ("rail/train", "road/bus"), ("train", "van")]
)
def test_classes_may_sound_like_splits(touch, names):
    found, _ = read(touch(*(f"{name}/1.jpg" for name in names)))
    assert list(found.values()) == [(name, None) for name in names]


@pytest.mark.parametrize(
    "name", ["No Label", "_unlabelled", "unlabeled_images", "to_label/day 1", "oak/unsorted"]
)
def test_folders_of_unlabelled_images(touch, name):
    found, notes = read(root := touch("elm/1.jpg", "oak/1.jpg", f"{name}/2.jpg"))
    assert found[f"{name}/2.jpg"] == (None, None)
    assert "are unlabelled" in notes
    assert read(root, treat=dict.fromkeys(name.split("/"), "class"))[0][f"{name}/2.jpg"] == (name, None)


def test_a_folder_that_may_be_a_gap_is_a_class_until_the_user_says(touch):
    root = touch("1/1.jpg", "2/1.jpg", "-1/1.jpg")
    assert "--treat -1=unlabelled" in read(root)[1]
    assert [label for label, _ in read(root, treat={"-1": "unlabelled"})[0].values()] == [None, "1", "2"]


def test_the_same_classes_under_several_folders_need_an_option(touch):
    root = touch(*(f"{top}/{tree}/1.jpg" for top in ("essai", "apprentissage") for tree in TREES))
    with pytest.raises(LabelwarpError, match=r"elm, oak.*apprentissage, essai.*--treat.*--layout"):
        read(root)
    for options, expected in [
        ({"treat": {"essai": "test", "apprentissage": "train"}}, ("oak", "test")),
        ({"layout": "any/class"}, ("oak", None)),
        ({"layout": "class/any"}, ("essai", None)),
        ({"layout": "class"}, ("essai/oak", None)),
    ]:
        assert read(root, **options)[0]["essai/oak/1.jpg"] == expected
    assert set(read_dataset(root, options=ReadOptions(layout="group/class")).groups) == {
        "essai",
        "apprentissage",
    }


def test_a_folder_beside_the_splits_can_join_one(touch):
    root = touch(*(f"{top}/{tree}/1.jpg" for top in ("train", "test", "studio") for tree in TREES))
    found, notes = read(root)
    assert len(found) == 4
    assert "--treat studio=train" in notes
    assert read(root, treat={"studio": "train"})[0]["studio/oak/1.jpg"] == ("oak", "train")


def test_one_class_at_two_paths_and_one_name_for_two_classes(touch):
    names = ["train/veg/cep", "test/veg/fungus/cep", "train/bird/crane", "test/machine/crane", "test/Veg/CEP"]
    found, notes = read(touch(*(f"{name}/1.jpg" for name in names)))
    assert {label for label, _ in found.values()} == {"veg/cep", "bird/crane", "machine/crane"}
    assert "veg/fungus/cep is veg/cep" in notes
    assert "bird/crane and machine/crane" in notes
    assert "Only the test split has machine/crane" in notes


def test_two_paths_in_one_split_stay_two_classes(touch):
    found, notes = read(touch("fruit/other/1.jpg", "fruit/apple/other/1.jpg"))
    assert len(set(found.values())) == 2
    assert "fruit/apple/other and fruit/other" in notes


def test_tables_label_the_splits_that_have_no_class_folders(touch, write):
    root = touch("train/elm/1.jpg", "train/oak/2.jpg", "val/images/a.jpg", "test/b.jpg")
    write("val/boxes.txt", "a.jpg\toak\t0\t0\t9\t9\n")
    write("test/places.csv", "file,place\nb.jpg,Kew\n")
    write("notes.txt", 'a "quote, never closed\n"b,c')
    found, notes = read(root)
    assert (found["val/images/a.jpg"], found["test/b.jpg"]) == (("oak", "val"), (None, "test"))
    assert "places.csv: its labels, such as Kew" in notes


def test_a_competitions_folder(touch, write):
    root = touch("train_images/1.jpg", "train_images/2.jpg", "train_images/3.jpg", "test_images/1.jpg")
    write("train.csv", "id,site,target\n1,a,elm\n2,a,oak\n3,b,oak\n")
    write("test.csv", "id,site\n1,a\n")
    write("sample_submission.csv", "id,target\n1,elm\n")
    found, _ = read(root)
    assert (found["train_images/1.jpg"], found["test_images/1.jpg"]) == (("elm", "train"), (None, "test"))


def test_an_export_with_a_file_in_each_split(touch, write):
    root = touch(*(f"{part}/data/{name}.png" for part in ("train", "validation") for name in "ab"))
    for part in ("train", "validation"):
        write(f"{part}/labels.json", json.dumps({"classes": TREES, "labels": {"a": 1, "b": 0}}))
    assert read(root)[0]["validation/data/a.png"] == ("oak", "val")


def test_a_list_of_classes_does_not_label_numbered_images(touch, write):
    root = touch("0.jpg", "1.jpg", "2.jpg")
    classes = write("classes.csv", "id,name\n0,elm\n1,oak\n")
    assert read_dataset(root, classes=classes).labels == [None] * 3


def test_a_table_that_cuts_across_the_folders_is_not_ignored(touch, write):
    rows = {f"{day}/{tree}.jpg": tree for day in ("monday", "friday") for tree in TREES}
    table = write("labels.json", json.dumps(rows))
    with pytest.raises(LabelwarpError, match=r"labels\.json and the folders .* give different labels"):
        read(root := touch(*rows))
    assert read_dataset(table).classes.names == TREES
    assert read(root, layout="class")[0]["monday/elm.jpg"] == ("monday", None)


def test_two_tables_of_the_same_images_are_refused(touch, write):
    for name in ("old.csv", "new.csv"):
        write(name, "a.jpg,elm\nb.jpg,oak\n")
    with pytest.raises(LabelwarpError, match=r"new\.csv and .*old\.csv label the same images"):
        read(touch("a.jpg", "b.jpg"))
