import io
import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest

from labelwarp import LabelwarpError
from labelwarp.readers import limits
from labelwarp.readers.file import File
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy import limits as graph_limits

# Every sample is this ragged tree, whose names tempt a parser to make booleans, gaps and numbers of them.
EDGES = {("no", "café"), ("null", "café"), ("NA", "no"), ("007", "no"), ("sea lion", "no")}

ROWS = [(1, "café", None), (2, "no", 1), (3, "null", 1), (4, "NA", 2), (5, "007", 2), (6, "sea lion", 2)]
LEAVES = [{"name": name} for name in ("NA", "007", "sea lion")]
RANKS = "café,no,NA\ncafé,no,007\ncafé,no,sea lion\ncafé,null,\n"
PAIRS = "café,no\ncafé,null\nno,NA\nno,007\nno,sea lion\n"
REVERSED = "no,café\nnull,café\nNA,no\n007,no\nsea lion,no\n"

SAMPLES = {
    "nested.yaml": "café:\n  no:\n    - NA\n    - 007\n    - sea lion\n  null:\n",
    "nested.txt": "café:\n  no: [NA, 007, sea lion]\n  null:\n",
    "lists.yml": "- café:\n  - no: {NA: null, 007: ~, sea lion: []}\n  - null\n",
    "repeated_key.yaml": "café:\n  no: [NA]\n  null:\n  no: [007, sea lion]\n",
    "by_parent.yaml": "café: [no, null]\nno: [NA, 007, sea lion]\n",
    "by_child.yaml": REVERSED.replace(",", ": "),
    "anchors.yaml": "no: &below {NA: , 007: }\ncafé:\n  null:\n  no: {<<: *below, sea lion: }\n",
    "nested.json": '{"café": {"no": ["NA", "007", "sea lion"], "null": {}}}',
    "pairs.json": json.dumps(sorted(EDGES)),
    "parent_ids.json": json.dumps([{"id": i, "name": n, "parentId": p} for i, n, p in ROWS]),
    "parent_lists.json": json.dumps([{"id": i, "name": n, "parents": [p]} for i, n, p in ROWS]),
    "child_ids.json": json.dumps(
        [{"id": i, "name": n, "child_ids": [c for c, _, p in ROWS if p == i]} for i, n, _ in ROWS]
    ),
    "by_id.json": json.dumps({i: {"name": n, "parent": p} for i, n, p in ROWS}),
    "lines.jsonl": "\n".join(json.dumps({"id": i, "label": n, "parent_id": p or 0}) for i, n, p in ROWS),
    "children.json": json.dumps(
        {"name": "café", "children": [{"name": "no", "children": LEAVES}, {"name": "null", "Part": LEAVES}]}
    ),
    "node_link.json": json.dumps(
        {
            "nodes": [{"id": n} for _, n, _ in ROWS],
            "links": [{"source": a, "target": b} for a, b in sorted(EDGES)],
        }
    ),
    "paths.yaml": "- café > no > NA\n- café > no > 007\n- café > no > sea lion\n- café > null\n",
    "coco.json": json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.jpg"}],
            "categories": [{"id": i, "name": n, "supercategory": ROWS[p - 1][1]} for i, n, p in ROWS[1:]],
        }
    ),
    "parent_child.csv": "Parent,Child\n" + PAIRS,
    "child_parent.csv": "class,parent class\n" + REVERSED,
    "own_word.csv": "animal,parent\n" + REVERSED,
    "no_header.csv": REVERSED,
    "foreign_header.csv": "Oberbegriff,Begriff\n" + PAIRS,
    "dash_for_none.csv": "name,parent\ncafé,-\n" + REVERSED,
    "ids.csv": "id,name,parent_id\n" + "".join(f"{i},{n},{p or 'NULL'}\n" for i, n, p in ROWS),
    "float_ids.csv": "id,name,parent_id\n"
    + "".join(f"{i},{n},{float(p) if p else ''}\n" for i, n, p in ROWS),
    "ranks.csv": "family,genus,species\n" + RANKS,
    "ranks_no_header.csv": RANKS,
    "ranks_upwards.csv": "species,genus,family\nNA,no,café\n007,no,café\nsea lion,no,café\n,null,café\n",
    "ranks_mixed.csv": "name,order,family\nNA,café,no\n007,café,no\nsea lion,café,no\n,café,null\n",
    "darwin_core.csv": "taxonID,scientificName,parentNameUsageID\n"
    + "".join(f"{i},{n},{p or i}\n" for i, n, p in ROWS),
    "ranks_with_notes.csv": "Level 1,Level 2,Level 3,Notes\n" + RANKS.replace("\n", ",seen\n"),
    "ranks_padded.csv": "L1,L2,L3\n" + RANKS.replace("null,", "null,null"),
    "ranks_stepped.csv": "L1,L2,L3\ncafé,,\n,no,\n,,NA\n,,007\n,,sea lion\n,null,\n",
    "path_column.csv": "id,path\n1,café/no/NA\n2,café/no/007\n3,café/no/sea lion\n4,café/null\n",
    "edges.tsv": PAIRS.replace(",", "\t"),
    "edges.txt": "# an export\n" + REVERSED.replace(",", "\t"),
    "arrows.txt": PAIRS.replace(",", " -> "),
    "paths.txt": RANKS.replace(",\n", "\n").replace(",", " > "),
    "slashes.txt": RANKS.replace(",", "/"),
    "numbered_paths.txt": "1 - café\n2 - café > null\n3 - café > no > NA\n4 - café > no > 007\n"
    "5 - café > no > sea lion\n",
    "spaces.txt": "café\n    no\n        NA\n         007\n        sea lion\n    null\n",
    "one_space.txt": "café\n no\n  NA\n  007\n  sea lion\n null\n",
    "tabs.txt": "café\n\tno\n\t\tNA\n\t\t007\n\t\tsea lion\n\tnull\n",
    "dashes.txt": "café\n-- no\n---- NA\n---- 007\n---- sea lion\n-- null\n",
    "colons.txt": "café:\n  no:\n    NA\n    007\n    sea lion\n  null\n",
    "drawn.txt": "café\n├── no\n│   ├── NA\n│   ├── 007\n│   └── sea lion\n└── null\n",
    "numbered.txt": "1. café\n1.1 no\n1.1.1 NA\n1.1.2 007\n1.1.3 sea lion\n1.2 null\n",
    "headings.md": "# café\n## no\n- NA\n- 007\n- sea lion\n## null\n",
    "tree.nwk": "((NA:0.1,007[a comment]:2e-1,\n'sea lion')no:3,nu\nll)café;\n",
    "newick.txt": "((NA,007,sea lion)no,null)café;",
    "terms.obo": "format-version: 1.2\n"
    + "".join(
        f"\n[Term]\nid: X:{i}\nname: {n}\n" + (f"is_a: X:{p} ! above\n" if p else "") for i, n, p in ROWS
    )
    + "\n[Term]\nid: X:9\nname: old\nis_obsolete: true\n\n[Typedef]\nid: part_of\nis_a: overlaps\n",
}
TABLES = [name for name in SAMPLES if name.endswith(".csv")]
HEADED = [name for name in TABLES if "header" not in name]

SAVED_AS = {
    "UTF-8": lambda text: text.encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252" if "├" not in text else "utf-8"),
    "an accent apart, as on macOS": lambda text: text.replace("é", "e\u0301", 1).encode(),
    "a Markdown fence": lambda text: f"```text\n{text}\n```\n".encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "empty lines and stray spaces": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
}


def assert_is_the_tree(taxonomy):
    assert set(taxonomy.implications) == EDGES
    assert len(taxonomy.nodes) == 6


def workbook(*sheets, merge=()):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for cells in merge:
        sheet.merge_cells(cells)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("name", SAMPLES)
def test_every_form_gives_the_same_graph_however_it_is_saved(load, name):
    for save in SAVED_AS.values():
        assert_is_the_tree(load(name, save(SAMPLES[name])))


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_spreadsheets_save_them(load, name):
    text = SAMPLES[name]
    for delimiter in (";", "\t", " , ", "|"):
        assert_is_the_tree(load(name, text.replace(",", delimiter)))
    assert_is_the_tree(load(name, "sep=;\n" + text.replace(",", ";").replace("\n", "\n;;\n")))
    assert_is_the_tree(load("renamed.txt", text))
    rows = [[None, *line.split(",")] for line in text.splitlines()]
    assert_is_the_tree(load("book.xlsx", workbook([["Read me"]], rows)))


@pytest.mark.parametrize("name", HEADED)
def test_a_title_above_the_header_is_passed_over(load, name):
    assert_is_the_tree(load(name, "Our animals, by parent\nExported,2024-05-01\n\n" + SAMPLES[name]))


def test_a_title_above_a_header_in_another_language(load, caplog):
    assert_is_the_tree(load("t.csv", "Unsere Tiere\n\nFamilie,Gattung,Art\n" + RANKS))
    assert "Familie, Gattung, Art as a header" in caplog.text


def test_a_cell_may_list_several_parents(load):
    assert load("t.csv", "name,parents\ndog,pet; canine\ncat,pet\n").parents("dog") == ("pet", "canine")


def test_two_words_that_could_be_one_name_are_warned_of(load, caplog):
    assert load("t.txt", "oak tree\npine tree\n").roots == ("tree",)
    assert "--format outline" in caplog.text
    assert load("t.txt", "oak tree\npine tree\n", format="outline").roots == ("oak tree", "pine tree")


def test_merged_cells_and_numbers_in_a_workbook(load):
    rows = [["parent", "child"], ["dog", 7], [None, 8.0], ["cat", 9]]
    taxonomy = load("book.xlsx", workbook(rows, merge=["A2:A3"]))
    assert taxonomy.implications == (("7", "dog"), ("8", "dog"), ("9", "cat"))


def test_rows_keep_their_text(tmp_path):
    (path := tmp_path / "labels.csv").write_text(
        'path;label\n\n a,1.jpg ;"x;y"\nb.jpg\n;\n', encoding="utf-16"
    )
    assert File(path).rows == [["path", "label"], ["a,1.jpg", "x;y"], ["b.jpg", ""]]


def test_yaml_sections(load):
    taxonomy = load(
        "t.yaml",
        "tree: {seat: [sofa, couch, stool], red: , toy: }\nequivalences: [[sofa, couch]]\n"
        "overlaps: [[seat, red, toy]]\nexclusions: [[sofa, toy]]\naliases: {stool: [tabouret]}\n",
    )
    assert set(taxonomy.exclusions) == {("sofa", "stool"), ("couch", "stool"), ("sofa", "toy")}
    assert taxonomy.find("Tabouret") == "stool"
    assert load("stored.json", json.dumps(taxonomy.to_dict())) == taxonomy


def test_classes_may_be_called_like_keywords(load):
    taxonomy = load("t.yaml", "tree: [oak]\nperson:\n  child: [boy]\n  parent: [mother]\nlabel: [tag]\n")
    assert taxonomy.leaves == ("oak", "boy", "mother", "tag")
    assert load("t.yaml", "person: {children: [boy]}\npet: {dog: }").parents("boy") == ("children",)


@pytest.mark.parametrize("text", ["Felis catus\nFelis lynx\nFelis chaus\n", "cat\nsea lion\nAC/DC\n"])
def test_a_list_of_names_is_flat(load, text):
    assert load("classes.txt", text) == Taxonomy.flat(text.splitlines())


def test_one_name_twice_is_two_classes_where_the_form_can_tell(load):
    for name, text in {
        "paths.txt": "bird > crane\nmachine > crane\n",
        "ranks.csv": "group,species\nbird,crane\nmachine,crane\n",
        "ids.csv": "id,name,parent_id\n1,bird,\n2,machine,\n3,crane,1\n4,crane,2\n",
    }.items():
        assert load(name, text).leaves == ("bird/crane", "machine/crane")
    assert load("t.yaml", "pet: [dog]\ncanine: [dog]\n").parents("dog") == ("pet", "canine")


def test_an_ambiguous_direction_names_the_option_that_settles_it(load):
    with pytest.raises(LabelwarpError, match="--direction parent-child or --direction child-parent"):
        load("chain.txt", "dog mammal\nmammal animal\n")
    assert load("chain.txt", "dog mammal\nmammal animal\n", direction="child-parent").roots == ("animal",)
    assert load("chain.txt", "dog mammal\nmammal animal\n", direction="parent-child").roots == ("dog",)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "0 fish\n1 tench, Tinca tinca\n2 carp\n"),
        ("names.csv", 'name,id\nfish,0\n"tench, Tinca tinca",1\ncarp,2\n'),
        ("names.json", '{"0": "fish", "1": "tench, Tinca tinca", "2": "carp"}'),
    ],
)
def test_a_names_file_renames_ids_which_stay_aliases(load, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    taxonomy = load("edges.txt", "0 1\n0 2\n", names=tmp_path / name)
    assert taxonomy.children("fish") == ("tench, Tinca tinca", "carp")
    assert taxonomy.find("2") == "carp"


@pytest.mark.parametrize("text", ["node,folder\nmaple,acer\n", "acer;Maple\n", "maple acer\n"])
def test_an_aliases_file_in_either_order(load, tmp_path, text):
    (aliases := tmp_path / "aliases.csv").write_text(text)
    assert load("t.yaml", "plant: [maple, oak]", aliases=aliases).aliases == {"acer": "maple"}


def test_a_branch_split_by_a_typing_slip_is_warned_of(load, caplog):
    load("t.csv", "group,species\nmammal,a\nMammal.,A\n")
    [warning] = caplog.messages
    assert "'mammal' and 'Mammal.' are different nodes" in warning


def test_an_alias_column(load):
    assert load("t.csv", "group,species,folder\ntree,maple,acer\ntree,oak,\n").aliases == {"acer": "maple"}


def test_relation_files_have_only_their_own_exclusions(tmp_path):
    (tmp_path / "imp.txt").write_text("cats animal\ndog animal\nfox animal")
    (tmp_path / "exc.txt").write_text("cats dog\ndog cats")
    (tmp_path / "aliases.csv").write_text("author_name,dataset_name,index\ncats,cat,0\nrock,n01,1\n")
    taxonomy = Taxonomy.load(tmp_path)
    assert taxonomy.exclusions == (("cats", "dog"),)
    assert taxonomy.match(["cat", "n01"]) == ["cats", "rock"]
    assert Taxonomy.load(tmp_path / "imp.txt") == taxonomy


def test_newick_support_values_are_no_names(load):
    assert load("t.nwk", "((a,b)100,(c,d)100);").children("a + d") == ("a + b", "c + d")


BOMB = "a0: &a0 [x, y]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
REFUSED = [
    ("empty.txt", "", "no classes"),
    ("picture.csv", b"\x89PNG\r\n\x1a\n\0\0", "not a text file"),
    ("t.csv", "parent,child\nanimal,dog\0\nanimal,cat\n", "line 2 holds"),
    ("book.xlsx", b"PK\x03\x04 and then nothing", "not a readable workbook"),
    ("t.yaml", "a:\n\t- b", "not valid YAML at line 2"),
    ("t.yaml", "animal:\n  dog\n  cat\n", "joins several lines into 'dog cat'"),
    ("t.yaml", "animal: {dog: [animal]}", "cycle: "),
    ("t.yaml", "a: &x [*x]", "Too many levels"),
    ("t.yaml", "tree: [cat, dog]\nexclusion: []", "Did you mean 'exclusions'"),
    ("t.yaml", "tree: [cat, dog]\nexclusions: [[cat, dgo]]", "'dgo' is in exclusions but not in the tree"),
    ("t.yaml", "tree: [cat, dog]\naliases: {cat: pet, dog: pet}", "'pet' is an alias of 'cat' and of 'dog'"),
    ("t.json", '{"a": [', "not valid JSON"),
    ("t.csv", 'parent,child\na,"b\na,c\n', "quote is not closed"),
    ("t.csv", "id,name,parent_id\n1,a,\n2,b,7\n", "'b' refers to the id '7'"),
    ("t.csv", "id,name,parent_id\n1,a,\n1,b,\n", "'1' is both 'a' and 'b'"),
    ("t.csv", "1,a,\n2,b,1\n3,c,1\n4,d,2\n", "no header"),
    ("t.txt", "a b\na c\nb d\nb sea lion\n", "Line 4"),
    ("t.nwk", "((a,b)c,d", "cut short"),
    ("t.txt", "a" + "\u0301\u0323" * 100_000, "accents on one letter: the limit is 100"),
    ("t.json", json.dumps([{"name": "a", f"k{n}": "b"} for n in range(5000)]), "cells: the limit"),
    ("t.json", json.dumps([["a"] * 5000, *[["a"]] * 5000]), "cells: the limit"),
    ("t.csv", "level 1,level 2," * 5000 + "\n" + "a,b," * 5000, "levels: the limit is 200"),
    ("t.csv", "genus," + "x," * 5000 + "species\n" + "a," * 5002, "levels: the limit is 200"),
    ("t.csv", "genus," + "x," * 5000 + "\n" + "a," * 5001, "levels: the limit is 200"),
    ("t.yaml", BOMB, "aliases are expanded: the limit is 2,000,000"),
    ("t.yaml", "[" * 100_000, "levels: the limit is 200"),
    ("t.yaml", "a: " + "[" * 100_000, "levels: the limit is 200"),
    ("t.json", "[" * 500 + "]" * 500, "levels: the limit is 200"),
    ("t.nwk", "(" * 100_000, "levels: the limit is 200"),
    ("t.txt", " > ".join(map(str, range(1000))), "levels: the limit is 200"),
    ("t.csv", "parent,child\n" + "".join(f"{n},{n + 1}\n" for n in range(200)), "levels: the limit is 200"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_refusal_names_the_file_and_the_cause(load, name, content, message):
    with pytest.raises(LabelwarpError, match=message) as refusal:
        load(name, content)
    assert name in str(refusal.value)


def test_the_deepest_allowed_tree_loads(load):
    text = "".join(f"{'  ' * level}- n{level}:\n" for level in range(graph_limits.DEPTH))
    assert load("deep.yaml", text).height("n0") == graph_limits.DEPTH - 1


@pytest.mark.parametrize(
    ("limit", "what"), [("NODES", "nodes"), ("TAXONOMY_BYTES", "bytes"), ("TABLE_CELLS", "cells")]
)
def test_size_limits(load, monkeypatch, limit, what):
    monkeypatch.setattr(limits if hasattr(limits, limit) else graph_limits, limit, 5)
    with pytest.raises(LabelwarpError, match=f"Too many {what}: the limit is 5"):
        load("t.csv", SAMPLES["ranks.csv"])


def test_a_workbook_that_unpacks_too_far_is_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 100_000)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 200_000)
    with pytest.raises(LabelwarpError, match="Too many bytes packed"):
        load("book.xlsx", packed.getvalue())


def test_the_examples_in_the_manual_run(load):
    manual = (Path(__file__).parents[2] / "docs" / "taxonomies.md").read_text(encoding="utf-8")
    animals, furniture = (load("t.yaml", text) for text in re.findall(r"(?s)```yaml\n(.*?)```", manual))
    assert animals.parents("dog") == ("pet", "canine")
    assert (furniture.find("tabouret"), furniture.problems()) == ("stool", [])
    exec(re.findall(r"(?s)```python\n(.*?)```", manual)[0], example := {})
    assert example["metrics"]["mistake_severity"] == 1
