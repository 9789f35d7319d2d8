"""Images, labels and knowledge of the classes, checked against each other."""

import json

import numpy as np
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from labelwarp import LabelwarpError, Taxonomy
from labelwarp.cli import app
from labelwarp.readers import limits
from labelwarp.readers.dataset import read_dataset, read_labelled, without_damaged
from labelwarp.readers.options import ReadOptions

NAMES = ("Fruit/Apple/Gala", "Fruit/Apple/Pink-Lady", "Veg/Cep")
PIXELS = np.zeros((4, 6, 5, 3), np.uint8)


@pytest.fixture
def shop(touch):
    return touch(*(f"shop/{name}/1.jpg" for name in NAMES)) / "shop"


def test_nested_folders_are_the_taxonomy_and_images_above_classes_are_coarse(shop, touch):
    touch("shop/Fruit/pile.jpg")
    dataset = read_dataset(shop)
    assert dataset.classes.names == NAMES
    assert [dataset.classes.members(label) for label in dataset.labels] == [[0, 1], [0], [1], [2]]


def test_a_taxonomy_may_lack_levels_of_the_folders(shop, write):
    taxonomy = write(
        "t.csv", "Class Name,Coarse Class Name\nGala,Apple\nPink Lady,Apple\nCep,Cep\nFuji,Apple\n"
    )
    classes = read_dataset(shop, taxonomy=taxonomy).classes
    assert dict(zip(classes.names, classes.nodes, strict=True)) == dict(
        zip((*NAMES, "Fuji"), ("Gala", "Pink Lady", "Cep", "Fuji"), strict=True)
    )
    assert read_dataset(shop, taxonomy=taxonomy, all_leaves=False).classes.names == NAMES


def test_a_contradiction_needs_leave(shop):
    taxonomy = Taxonomy([("Gala", "x")], nodes=["Pink-Lady", "Cep"], exclusions=[("Gala", "x")])
    with pytest.raises(LabelwarpError, match="--allow-contradictions"):
        read_dataset(shop, taxonomy=taxonomy)
    assert (
        len(read_dataset(shop, taxonomy=taxonomy, options=ReadOptions(allow_contradictions=True)).classes)
        == 3
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.txt", "gala\nPink Lady\ncep\nleek, young\n"),
        ("c.csv", 'id,name\n1,gala\n2,Pink Lady\n3,cep\n4,"leek, young"'),
        ("c.json", '{"0": "gala", "1": "Pink Lady", "2": "cep", "3": "leek, young"}'),
    ],
)
def test_listed_classes_keep_the_labels_spelling(shop, write, name, text):
    assert read_dataset(shop, classes=write(name, text)).classes.names == (*NAMES, "leek, young")


def test_no_labels_are_needed_when_the_classes_are_named(touch):
    root = touch("1.jpg", "2.jpg")
    assert read_dataset(root, classes=["a", "b"]).labels == [None, None]
    assert read_dataset(root, taxonomy=Taxonomy([("a", "x"), ("b", "x")])).classes.names == ("a", "b")
    with pytest.raises(LabelwarpError, match="folder of its own"):
        read_dataset(root)


def test_the_pool_is_unlabelled_and_counts_each_file_once(shop, touch, write):
    root = touch("shop/shelf/1.jpg", "more/Veg/2.jpg", "3.jpg")
    table = write("pool.csv", "path,label\n3.jpg,Cep\nmore/../more/Veg/2.jpg,Cep")
    dataset = read_dataset(
        shop, unlabelled=[shop / "shelf", root / "more", table, shop / "Veg/Cep/1.jpg", PIXELS[0]]
    )
    assert dataset.labels == [*NAMES, None, None, None, None]
    assert read_dataset(shop / "Fruit", unlabelled=shop).labels.count(None) == 2


def test_images_in_memory():
    assert read_dataset(PIXELS, np.array([1, np.nan, 2.0, 1])).labels == ["1", None, "2", "1"]
    assert read_dataset([PIXELS[0], Image.new("L", (2, 2))], ["007", "NA"]).classes.names == ("007", "NA")


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (PIXELS, ["a", "b"], "4 images and 2 labels"),
        (PIXELS[0], None, "is one image"),
        (PIXELS, np.eye(4), "not one label"),
        ([1, 2], ["a", "b"], "is no image"),
        (".", ["a"], "list of images"),
    ],
)
def test_wrong_arguments(images, labels, message):
    with pytest.raises(LabelwarpError, match=message):
        read_dataset(images, labels)


@pytest.mark.parametrize("limit", ["IMAGES", "CLASSES"])
def test_limits(shop, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(LabelwarpError, match=f"Too many {limit.lower()}: the limit is 2"):
        read_dataset(shop)


def test_only_the_suspects_are_decoded(touch):
    root = touch("a.jpg", "b.jpg")
    dataset = read_dataset([PIXELS[0], root / "a.jpg", PIXELS[0] - 0.5, root / "b.jpg"], [*"xyyx"])
    assert without_damaged(dataset, [0]) is dataset
    with pytest.raises(LabelwarpError, match=r"(?s)2 images.*a\.jpg.*<image 2>.*--skip-damaged"):
        without_damaged(dataset, [1, 2])
    kept = without_damaged(dataset, skip=True)
    assert (kept.labels, kept.notes[-1][:24]) == (["x"], "Skipped 3 damaged images")


def test_the_bit_depth_is_found_or_given():
    images = np.full((2, 5, 5), 3000, np.uint16)
    dataset = read_dataset(images, [0, 1])
    assert (dataset.white, "12 bits" in dataset.notes[-1]) == (4095, True)
    assert read_dataset(images, [0, 1], options=ReadOptions(bit_depth=14)).white == 16383


def test_labels_find_a_models_classes(shop):
    expected = {
        "Veg/Fungus/Cep": "Veg/Cep",
        "pink lady": "Fruit/Apple/Pink-Lady",
        "Fruit/Apple/Gala/small": "Fruit/Apple/Gala",
        "fruit/apple": "Apple",
        "Dance/Gala": "Dance/Gala",
    }
    classes = read_dataset(shop).classes
    dataset = read_labelled([PIXELS[0]] * 5, list(expected), classes=classes)
    assert dataset.labels == list(expected.values())
    assert [classes.members(label) for label in dataset.labels] == [[2], [1], [0], [0, 1], []]


@pytest.mark.parametrize(
    "text",
    [
        'class,share,notes\ngala,0.5,counted in May\npink lady,0.3,\ncep,0.2,"a guess, 2 shops"',
        "Sales\n\nSKU;Product;Units sold\n11;Gala;5.000\n12;Pink Lady;3.000\n13;Cep;2.000\n;Total;10.000",
        'name,count,percent\nGala,"1,000",50\nPink-Lady,600,30\nCep,400,20',
        "Gala,50\nPink-Lady,30\nCep,20\nBread,7\nZusammen,107",
        "Ware;Anteil\nGala;0,5\nPink-Lady;30 %\nCep;0,2",
        "class,share\nApple,80%\nGala,50%",
        "class,share\nGala,0.5\nPink-Lady,0.3\nCep,0.2\nTOTAL,1",
    ],
)
def test_frequencies_as_people_keep_them(shop, write, text):
    cells, shares, _ = read_dataset(shop, frequencies=write("q.csv", text)).frequencies
    assert shares[cells] == pytest.approx([0.5, 0.3, 0.2])


def test_a_class_that_was_never_counted_stays_possible(shop):
    cells, shares, _ = read_dataset(shop, frequencies={"Gala": 6, "Pink-Lady": 4, "Cep": 0}).frequencies
    assert shares[cells] == pytest.approx(np.array([6, 4, 0.5]) / 10.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Gala,500\nCep,300", "no count for Fruit/Apple/Pink-Lady"),
        ("Gala,5\nPink Ladie,3\nCep,2", "'Pink Ladie'.*Did you mean"),
        ("class,may,june\nGala,1,9\nPink-Lady,5,2\nCep,3,3", "'may', 'june'.*--frequency-column"),
        ("Gala;1,200\nPink-Lady;30\nCep;2", "--frequency-unit counts"),
        ("Gala,0.1\nApple/Gala,0.2", "one class"),
    ],
)
def test_unclear_frequencies_are_refused_by_name(shop, write, text, message):
    with pytest.raises(LabelwarpError, match=rf"q\.csv.*{message}"):
        read_dataset(shop, frequencies=write("q.csv", text))


def test_descriptions_from_a_mapping_a_table_or_a_folder(shop, write):
    write("texts/gala.txt", "Red,\nsweet")
    write("texts/Veg/Fungus/Cep/Cep_Description.txt", "Brown")
    other = write("texts/Veg/Fungus/Cep/Cep_Description_Swedish.txt", "Brun")
    table = write(
        "d.csv", 'Our range\nid,Text,Ware,Origin\n1,"Red, sweet",Gala,NZ\n2,Brown,cep,PL\n3,Long,Leek,FR'
    )
    for given in ({"gala": "Red, sweet", "Cep": "Brown", "Pink-Lady": None}, table, other.parents[3]):
        assert read_dataset(shop, descriptions=given).descriptions == {
            NAMES[0]: "Red, sweet",
            NAMES[2]: "Brown",
        }
    swedish = read_dataset(
        shop, descriptions=other.parents[3], options=ReadOptions(description_column="swedish")
    )
    assert (swedish.descriptions, other.name in " ".join(swedish.notes)) == ({NAMES[2]: "Brun"}, True)
    with pytest.raises(LabelwarpError, match="No description names a class"):
        read_dataset(shop, descriptions={"Leek": "Long"})


def test_a_repeated_header_is_no_description(shop, write):
    dataset = read_dataset(shop, descriptions=write("d.csv", "class,text\nGala,Red\nclass,text\nCep,Brown"))
    assert len(dataset.descriptions) == 2
    assert not any("of no class" in note for note in dataset.notes)


def test_inspect(tmp_path):
    for folder in ("learn/a/x", "learn/a/\x1b[2Jy", "learn/a", "test/a/x", "todo"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (2, 2)).save(tmp_path / folder / "1.png")
    command = ["inspect", str(tmp_path), "--treat", "learn=train", "--treat", "todo=unlabelled"]
    found = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert [found[key] for key in ("labelled", "coarse", "unlabelled", "splits", "groups")] == [
        {"a/\x1b[2Jy": 1, "a/x": 2},
        {"a": 1},
        1,
        {"train": 3, "test": 1},
        0,
    ]
    shown = CliRunner().invoke(app, command).output
    assert "a/\\x1b[2Jy" in shown
    assert found["labels_by_split"]["test"] == {"a/x": 1} and "        1        1  a/x\n" in shown
    assert "3 labelled images in 2 classes (2 for training, 1 for testing)" in shown
    assert "note: Splits, by folder: learn as train" in shown


def test_every_override_is_a_flag_and_is_in_the_manual(root):
    flags = {each.name for each in typer.main.get_command(app).commands["inspect"].params}
    manual = (root / "docs/inputs.md").read_text(encoding="utf-8")
    assert [name for name in vars(ReadOptions()) if name not in flags or f"`{name}`" not in manual] == []
