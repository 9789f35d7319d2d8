"""Every form of label table gives the same labels, or a message with the option that settles it."""

import json

import numpy as np
import pandas
import pytest

from labelwarp import LabelwarpError
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.options import ReadOptions
from labelwarp.readers.tables import split_rows
from labelwarp.taxonomy.classes import choose_classes
from labelwarp.taxonomy.labels import resolve_labels

LABELS = {"a 1": "elm", "b": "red oak", "c": "elm", "d": "red oak"}
ROWS = [(f"pics/{name}.jpg", name, label) for name, label in LABELS.items()]


def lines(header, template):
    rows = (
        template.format(path=path, id=name, label=label, elm=int(label == "elm"), oak=int(label != "elm"))
        for path, name, label in ROWS
    )
    return "\n".join([header, *rows])


def task(path, label):
    result = [{"value": {"choices": [label]}}]
    cancelled = {"was_cancelled": True, "result": [{"value": {"choices": ["ash"]}}]}
    link = f"/data/local-files/?d={path.replace(' ', '%20')}"
    return {"data": {"photo": link}, "annotations": [cancelled, {"result": result}]}


FORMS = {
    "names.csv": lines("Image Name;Species;Date", "{id}.jpg;{label};2020-01-01"),
    "ids.csv": lines("uid,tree", "{id},{label}"),
    "elsewhere.csv": lines("path,label", "C:\\Users\\me\\pics\\{id}.JPG,{label}"),
    "links.csv": lines("url,label", "https://example.org/x/{id}.jpg?size=2,{label}"),
    "id_and_name.csv": lines("file,class_id,class_name", "{path},{elm},{label}"),
    "one_hot.csv": lines("image,elm,red oak,Unlabeled", "{id},{elm}.0,{oak}.0,0.0"),
    "exported.csv": lines(",path,tree", "{id}x,{path},{label}"),
    "total.csv": lines("path,label,width", "{path},{label},5") + "\nTotal,,20",
    "slips.csv": lines("path,label", "{path},{label}").replace("c.jpg,elm", "c.jpg,elm."),
    "lists.csv": lines("path,labels", "{path},\"['{label}']\""),
    "list.txt": lines("", "{path} {label}"),
    "headed_list.txt": lines("path label", "{path} {label}"),
    "tables/above.csv": lines("path,label", "{path},{label}"),
    "metadata.jsonl": lines("", '{{"file_name": "{path}", "label": ["{label}"], "size": {{"w": 1}}}}'),
    "by_image.json": json.dumps({path: label for path, _, label in ROWS}),
    "by_label.yaml": "elm: [pics/a 1, pics/c]\nred oak: [pics/b, pics/d]",
    "tasks.json": json.dumps([task(path, label) for path, _, label in ROWS]),
    "short_tasks.json": json.dumps(
        [{"image": path, "id": 7, "choice": label, "annotator": 1} for path, _, label in ROWS]
    ),
    "coco.json": json.dumps(
        {
            "images": [{"id": name, "file_name": path} for path, name, _ in ROWS],
            "categories": [{"id": 3, "name": "elm"}, {"id": 7, "name": "red oak"}],
            "annotations": [{"image_id": name, "category_id": len(label)} for _, name, label in ROWS * 2],
        }
    ),
}


@pytest.fixture
def read(write, touch):
    touch(*(path for path, _, _ in ROWS))
    return lambda text, name="t.csv", **options: read_dataset(
        write(name, text), options=ReadOptions(**options)
    )


def labels_of(dataset):
    return {image.stem: label for image, label in zip(dataset.images, dataset.labels, strict=True)}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_labels_and_says_how(read, name):
    dataset = read(FORMS[name], name)
    assert labels_of(dataset) == LABELS
    assert "labels from" in dataset.notes[0]


@pytest.mark.parametrize(
    ("column", "cells", "parts"),
    [
        ("Subset", "Training,TEST,dev,", ["train", "test", "val", None]),
        ("Usage", "train,test,train,test", ["train", "test", "train", "test"]),
        ("is_valid", "False,True,0,1", ["train", "val", "train", "val"]),
        ("is_training_image", "1,1,0,0", ["train", "train", "test", "test"]),
    ],
)
def test_split_columns(read, column, cells, parts):
    rows = (f"{path},{label},{cell}\n" for (path, _, label), cell in zip(ROWS, cells.split(","), strict=True))
    text = f"path,label,{column}\n{''.join(rows)}"
    assert read(text).parts == parts
    assert read(text, split_column="none").parts == [None] * 4


def test_unknown_splits_are_named_by_the_user(read):
    text = lines("path,label,split", "{path},{label},{elm}")
    with pytest.raises(LabelwarpError, match="--treat 1=test"):
        read(text)
    assert read(text, treat={"0": "test", "1": "train"}).parts == ["train", "test"] * 2


def test_the_coarsest_group_is_used_unless_it_is_a_level_of_the_taxonomy(read):
    text = "path,label,lesion_id,PatientID,group,site\nb,elm,1,p,tree,x\nc,elm,2,q,tree,y\nd,oak,3,q,tree,y"
    assert read(text).groups == ["p", "q", "q"]
    assert read(text, group_column="site").groups == ["x", "y", "y"]
    assert read(text, group_column="none").groups == [None] * 3
    assert read("path,label,group\nb,elm,monday\nc,elm,monday\nd,oak,friday").groups == [
        "monday",
        "monday",
        "friday",
    ]


def test_whole_numbers_are_one_class_however_they_are_written(read):
    assert read("b,1\nc,1.0\nd,2.0").labels == ["1", "1", "2"]
    assert read("b,1.0\nc,1.10\nd,007").labels == ["1.0", "1.10", "007"]


@pytest.mark.parametrize("row", ["d,elm|oak", 'd,"elm, oak"', "d,elm\nd,oak", "d,\"['elm', 'oak']\""])
def test_an_image_with_two_labels_is_left_out_by_name(read, row):
    dataset = read(f"id,label\nb,elm\nc,oak\n{row}")
    assert labels_of(dataset) == {"b": "elm", "c": "oak"}
    assert "d.jpg (elm and oak)" in " ".join(dataset.notes)


def test_a_name_may_hold_a_comma_or_other_classes_names(read):
    names = ["tench, Tinca tinca", "orange", "juice", "orange juice"]
    text = "".join(f"{name};{label}\n" for name, label in zip(LABELS, names, strict=True))
    assert read(text).labels == names


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("path,genus,place\nb,a,x\nc,b,x", {}, "'genus', 'place'.*--label-column"),
        ("path,label\nb,elm", {"label_column": "lable"}, "Did you mean 'label'"),
        ("path,tags\nb,elm;oak\nc,ash;oak\nd,elm", {}, "give --multi-label"),
        ("path,label\npics/b.jpg,elm\npics/x.jpg,oak", {}, r"(?s)x\.jpg: no such file.*--skip-damaged"),
        ("path,label\nx.jpg,elm\ny.jpg,oak", {}, "--image-folder"),
        ("path,label\nb,elm\nc,elm", {}, "only one class"),
        ("path\npics/b.jpg", {}, "No image has a label"),
        ("path,label\nb,é", {"encoding": "ascii"}, "--encoding"),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(LabelwarpError, match=message):
        read(text, **options)


def test_a_column_with_a_value_for_each_image_is_not_taken_for_labels(read, touch):
    touch(*(f"{number}.png" for number in range(12)))
    text = "file,caption\n" + "".join(f"{number}.png,photo {number}\n" for number in range(12))
    with pytest.raises(LabelwarpError, match="--label-column"):
        read(text)
    assert "class of its own" in read(text, label_column="2").notes[-1]


def test_a_bare_name_in_two_folders_needs_the_folder(read, touch):
    root = touch("copies/b.jpg", "copies/c.jpg")
    with pytest.raises(LabelwarpError, match=r"'b\.jpg' could be .*--image-folder"):
        read("b.jpg,elm\nc.jpg,oak")
    assert read("b.jpg,elm\nc.jpg,oak", image_folder=root / "copies").images[0] == root / "copies/b.jpg"


def test_a_missing_file_is_not_replaced_by_its_namesake(read, touch):
    touch("moved/elm/1.jpg", "moved/oak/2.jpg")
    with pytest.raises(LabelwarpError, match=r"oak.1\.jpg: no such file"):
        read("elm/1.jpg,elm\noak/1.jpg,oak\noak/2.jpg,oak")


@pytest.mark.parametrize(
    ("encoding", "names"), [("cp1251", ["берёза", "липа"]), ("cp932", ["さくらの木", "動物"])]
)
def test_other_encodings_are_read_and_said(read, encoding, names):
    content = f"path,label\nb,{names[0]}\nc,{names[1]}\n".encode(encoding)
    dataset = read(content)
    assert dataset.labels == read(content, encoding=encoding).labels == names
    assert "--encoding" in dataset.notes[0]


def test_a_data_frame(touch):
    root = touch("1.png", "2.png", "3.png")
    frame = pandas.DataFrame({"kind": [1, None, 2]}, index=[root / f"{number}.png" for number in (1, 2, 3)])
    assert read_dataset(frame).labels == ["1", None, "2"]


def test_a_table_of_too_many_columns_is_refused_at_once(read):
    with pytest.raises(LabelwarpError, match="Too many columns"):
        read("b,elm\nc,oak" + "," * 30_000)


def test_a_pool_that_names_an_impossible_file_says_so(tmp_path):
    (tmp_path / "pool.csv").write_text(f"path\n{'x' * 300}.png\n")
    with pytest.raises(LabelwarpError, match="does not exist"):
        read_dataset([np.zeros((4, 4), np.uint8)] * 2, ["elm", "oak"], unlabelled=tmp_path / "pool.csv")


def test_cells_that_stray_quotes_hide_from_the_count_are_not_dropped():
    with pytest.raises(LabelwarpError, match="Check its quotes"):
        split_rows('a"b,"c\nd",e,"f\ng",h,"i\nj",k"l\nm,n')


def test_a_label_of_endless_levels_is_refused_at_once():
    with pytest.raises(LabelwarpError, match="levels"):
        resolve_labels(["x/" * 5000 + "elm"], choose_classes(["elm", "oak"], None))
