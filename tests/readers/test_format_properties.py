"""Any graph survives every form that can express it, and any bytes give a graph or a clear refusal."""

import contextlib
import csv
import io
import json
import string

import openpyxl
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labelwarp import LabelwarpError
from labelwarp.readers.taxonomy_formats import FORMATS
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.checks import summary

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

words = st.text(string.ascii_lowercase[:6] + "Zé0ß", min_size=1, max_size=3)
names = (
    st.sampled_from(["no", "null", "NA", "007", "1.10", "it's", "a, b", 'the "x"', "x; y", "a: b"]) | words
)


@st.composite
def dags(draw, most_parents):
    """Each name's parents. The first name is the one root, and has a child."""
    order = draw(st.lists(names, min_size=2, max_size=9, unique=True))
    parents = {order[0]: []}
    for name in order[1:]:
        earlier = st.sampled_from(list(parents))
        parents[name] = draw(st.lists(earlier, min_size=1, max_size=most_parents, unique=True))
    return parents


def children(dag, name):
    return [child for child, parents in dag.items() if name in parents]


def nested(dag, name):
    return {child: nested(dag, child) for child in children(dag, name)}


def paths(dag, *path):
    return [path, *(longer for child in children(dag, path[-1]) for longer in paths(dag, *path, child))]


def table(rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def edges(dag):
    return [(child, parent) for child, parents in dag.items() for parent in parents]


def newick(dag, name):
    inside = ",".join(newick(dag, child) for child in children(dag, name))
    return (f"({inside})" if inside else "") + "'" + name.replace("'", "''") + "':1.5"


def obo(dag, root):
    ids = {name: f"T:{number}" for number, name in enumerate(dag)}
    links = {name: "".join(f"is_a: {ids[parent]}\n" for parent in dag[name]) for name in dag}
    return "\n".join(f"[Term]\nid: {ids[name]}\nname: {name}\n{links[name]}" for name in dag)


def records(dag, root):
    ids = {name: number for number, name in enumerate(dag, 100)}
    return json.dumps([{"id": ids[n], "name": n, "parent_ids": [ids[p] for p in dag[n]]} for n in dag])


def nested_record(dag, name):
    return {"name": name, "children": [nested_record(dag, child) for child in children(dag, name)]}


def id_table(dag, root):
    ids = {name: number for number, name in enumerate(dag, 100)}
    rows = [(ids[name], name, ids.get(parent)) for name in dag for parent in dag[name] or [None]]
    return table([("id", "name", "parent_id"), *rows])


def workbook(dag, root):
    book = openpyxl.Workbook()
    for row in [("child", "parent"), *edges(dag)]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


FOR_DAGS = {
    "nested.yaml": lambda dag, root: yaml.safe_dump({root: nested(dag, root)}),
    "nested.json": lambda dag, root: json.dumps({root: nested(dag, root)}),
    "records.json": records,
    "edges.csv": lambda dag, root: table([("child", "parent"), *edges(dag)]),
    "semicolons.csv": lambda dag, root: table([("parent", "child"), *(e[::-1] for e in edges(dag))], ";"),
    "edges.txt": lambda dag, root: "".join(f"{a} -> {b}\n" for a, b in [("child", "parent"), *edges(dag)]),
    "indented.txt": lambda dag, root: "".join("\t" * len(p[1:]) + f"{p[-1]}\n" for p in paths(dag, root)),
    "dashed.txt": lambda dag, root: "".join("--" * len(p[1:]) + f" {p[-1]}\n" for p in paths(dag, root)),
    "terms.obo": obo,
    "children.json": lambda dag, root: json.dumps(nested_record(dag, root)),
    "ids.csv": id_table,
    "book.xlsx": workbook,
    "imp.txt": lambda dag, root: "".join(f"{child}\t{parent}\n" for child, parent in edges(dag)),
    "stored.json": lambda dag, root: json.dumps(Taxonomy(edges(dag)).to_dict()),
}
FOR_TREES = {
    "paths.txt": lambda dag, root: "\n".join(" > ".join(path) for path in paths(dag, root)),
    "ranks.tsv": lambda dag, root: table([[f"level {n}" for n in range(9)], *paths(dag, root)], "\t"),
    "tree.nwk": lambda dag, root: newick(dag, root) + ";",
}


@pytest.mark.parametrize("name", FOR_DAGS | FOR_TREES)
@seeded
@given(data=st.data())
def test_a_graph_survives_its_file(load, name, data):
    dag = data.draw(dags(most_parents=3 if name in FOR_DAGS else 1))
    taxonomy = load(name, (FOR_DAGS | FOR_TREES)[name](dag, next(iter(dag))))
    assert {node: set(taxonomy.parents(node)) for node in taxonomy.nodes} == {n: set(dag[n]) for n in dag}


PIECES = [*"ab1,;\t\n\n\"'()[]{}:>/#*&- ", "  ", ": ", "- ", " -> ", "<<", "null", "~", "\\ud800", "[Term]\n"]
PIECES += ["id", "name", "parent", "child", "path", "tree", "aliases", "is_a: ", "genus", "species", "sep="]
keys = st.sampled_from(
    [
        "a",
        "b",
        "id",
        "name",
        "parent",
        "children",
        "tree",
        "exclusions",
        "aliases",
        "format_version",
        "nodes",
        "implications",
    ]
)
documents = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | keys | st.just(""),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=10,
)
contents = st.binary(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@settings(seeded, max_examples=120)
@given(contents | documents.map(json.dumps))
def test_any_bytes_give_a_graph_or_a_refusal(load, content):
    attempts = [(f"t.{suffix}", None) for suffix in ("txt", "csv", "yaml", "json", "md")]
    for name, form in [*attempts, *(("t.txt", form) for form in FORMATS)]:
        with contextlib.suppress(LabelwarpError):
            assert summary(load(name, content, format=form))["nodes"] > 0
