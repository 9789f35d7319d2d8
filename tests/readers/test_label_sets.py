"""Every way of writing several labels an image gives the same table."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labelwarp import LabelwarpError, Taxonomy
from labelwarp.advice.tables import advice_rows, table_bytes
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.options import ReadOptions

SETS = [["car", "road"], ["road"], ["car", "road", "tree"], ["tree"], None]
FILES = [f"{number}.png" for number in range(5)]
EXPECTED = [[1, 1, 0], [0, 1, 0], [1, 1, 1], [0, 0, 1], [-1, -1, -1]]


def cells(write):
    return "path,labels\n" + "".join(
        f'{file},"{write(each) if each else ""}"\n' for file, each in zip(FILES, SETS, strict=True)
    )


FORMS = {
    **{f"joined by {mark!r}.csv": cells(mark.join) for mark in (";", " | ", ", ", " ")},
    "spaced.csv": cells(";".join).replace('"', "").replace(",", ", "),
    "python.csv": cells(repr),
    "rows.csv": "path,label\n"
    + "".join(f"{file},{name}\n" for file, each in zip(FILES, SETS, strict=True) for name in each or [""]),
    "columns.csv": "path,car,road,tree\n0.png,1,1,0\n1.png,0,TRUE,0\n"
    "2.png,1.0,1,yes\n3.png,0,no,1\n4.png,,?,\n",
    "lines.jsonl": "".join(
        json.dumps({"file_name": file, "labels": each}) + "\n" for file, each in zip(FILES, SETS, strict=True)
    ),
    "studio.json": json.dumps(
        [
            {
                "data": {"image": file},
                "annotations": [{"result": [{"value": {"choices": each}}]}] if each else [],
            }
            for file, each in zip(FILES, SETS, strict=True)
        ]
    ),
    "coco.json": json.dumps(
        {
            "images": [{"id": number, "file_name": file} for number, file in enumerate(FILES)],
            "categories": [{"id": name, "name": name} for name in SETS[2]],
            "annotations": [
                {"image_id": number, "category_id": name}
                for number, each in enumerate(SETS)
                for name in each or ()
            ],
        }
    ),
}


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in FILES:
        Path(file).write_text(file)


def read(given, labels=None, **known):
    if isinstance(given, str) and "\n" in given:
        given = Path("table.csv").write_text(given) and "table.csv"
    return read_dataset(given, labels, **known, options=ReadOptions(multi_label=True))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file(name):
    (file := Path(f"labels{Path(name).suffix}")).write_text(FORMS[name])
    found = read(file)
    assert found.classes.names == ("car", "road", "tree") and found.tags.tolist() == EXPECTED


def test_lists_mappings_frames_and_copies_in_folders():
    said = [each and {name: name in each for name in SETS[2]} for each in SETS]
    for given in (
        (FILES, SETS),
        (FILES, said),
        (pd.DataFrame({"path": FILES, "tags": SETS}),),
        (pd.DataFrame(EXPECTED, FILES, SETS[2]).replace(-1, np.nan),),
    ):
        assert read(*given).tags.tolist() == EXPECTED
    for file, names in zip(FILES, SETS, strict=True):
        for name in names or ["unlabelled"]:
            Path("photos", name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, Path("photos", name))
    assert sorted(read("photos").tags.tolist()) == sorted(EXPECTED)


def test_what_is_not_known_and_what_is_absent():
    found = read(
        "path,car,road,never\n0.png,1,,0\n1.png,0,0,0\n2.png,,1,0\n", classes=["car", "road", "never", "tree"]
    )
    assert found.tags.tolist() == [[1, 0, -1, -1], [0, 0, 0, -1], [-1, 0, 1, -1]]
    found = read("path,labels\n0.png,bare soil;Car\n1.png,[]\n2.png,(none of these)\n3.png,car\n4.png,car\n")
    assert found.classes.names == ("bare soil", "car") and found.tags.tolist() == [
        [1, 1],
        [0, 0],
        [0, 0],
        [0, 1],
        [0, 1],
    ]
    assert read("path,labels\n0.png,bare soil\n1.png,mobile home\n").classes.names == (
        "bare soil",
        "mobile home",
    )


def test_a_label_brings_its_groups_and_rivals_cancel():
    tree = Taxonomy(
        [("car", "vehicle"), ("ship", "vehicle"), ("vehicle", "thing"), ("tree", "thing")],
        exclusions=[("ship", "tree")],
    )
    found = read(
        "path,car,ship,tree\n0.png,1,,\n1.png,0,0,1\n2.png,0,1,1\n3.png,0,,\n4.png,,,1\n", taxonomy=tree
    )
    assert found.classes.names == ("car", "ship", "tree", "vehicle") and "2.png" in found.notes[-1]
    assert found.tags.tolist() == [
        [1, -1, -1, 1],
        [0, 0, 1, 0],
        [0, -1, -1, 1],
        [0, -1, -1, -1],
        [-1, 0, 1, -1],
    ]


def test_frequencies_are_rates():
    np.testing.assert_equal(
        read(FILES, SETS, frequencies={"car": "70%", "Road": 0.9}).frequencies.shares, [0.7, 0.9, np.nan]
    )
    with pytest.raises(LabelwarpError, match="share of photos"):
        read(FILES, SETS, frequencies={"car": 120})


def test_what_is_ambiguous_is_refused():
    with pytest.raises(LabelwarpError, match="-1, which may mean"):
        read("path,car,road,tree\n0.png,1,-1,0\n1.png,0,1,1\n")
    with pytest.raises(LabelwarpError, match="'#REF!' among 0 and 1"):
        read("path,car,road,tree\n0.png,1,#REF!,0\n1.png,0,1,1\n2.png,0,0,1\n")
    with pytest.raises(LabelwarpError, match="name no labels"):
        read(FILES, np.array(EXPECTED).clip(0))
    Path("rows.csv").write_text("path,label\n0.png,a\n0.png,b\n1.png,a\n1.png,c\n")
    with pytest.raises(LabelwarpError, match="--multi-label"):
        read_dataset("rows.csv")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (['"a, b"', "a", "[]"], ["a;b", "a", ""]),
        (["['a' 'b']", "\"('a', 'b')\"", "\"['tench, tinca']\""], ["a;b", "a;b", "tench, tinca"]),
        (["1.0", "1;2", "2;N/A"], ["1", "1;2", "2"]),
        (["0 1", "1", "0 2"], ["0;1", "1", "0;2"]),
        (["a (?)", "a", "b"], ["", "a", "b"]),
    ],
)
def test_spellings_of_a_list(rows, expected):
    found = read("path,labels\n" + "".join(f"{file},{row}\n" for file, row in zip(FILES, rows, strict=False)))
    assert [";".join(np.array(found.classes.names)[row == 1]) for row in found.tags] == expected


def test_headings_do_not_take_a_column_of_0_and_1_for_something_else():
    found = read("path,lesion,tag,mole\n0.png,1,0,1\n1.png,0,1,0\n2.png,1,1,0\n")
    assert found.classes.names == ("lesion", "mole", "tag") and not any(found.groups)
    with pytest.raises(LabelwarpError, match="have no 0"):
        read("path,car,road\n0.png,1,\n1.png,,1\n")


def test_a_group_alone_is_a_coarse_label_and_a_table_of_advice_reads_back_the_same():
    found = read(FILES[:3], ["fruit", "fruit/apple;fruit/pear", "leek"])
    assert found.classes.names == ("fruit", "fruit/apple", "fruit/pear", "leek")
    assert found.tags.tolist() == [[1, -1, -1, 0], [1, 1, 1, 0], [0, 0, 0, 1]]
    found = read("path,a,b\n0.png,1,0\n1.png,0,\n2.png,,\n", classes=list("abc"))
    Path("advice.csv").write_bytes(table_bytes(advice_rows(found, [], Path(), whole=True)))
    np.testing.assert_array_equal(read("advice.csv", classes=list("abc")).tags, found.tags)
