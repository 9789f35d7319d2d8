"""Taxonomy files that hold more than the tree, and files that are no taxonomy."""

import json

import pytest

from labelwarp import LabelwarpError

EDGES = {
    ("Ardeidae", "Aves"),
    ("Gruidae", "Aves"),
    ("Ardea alba", "Ardeidae"),
    ("Ardea goliath", "Ardeidae"),
    ("Grus grus", "Gruidae"),
}
BIRDS = [("Ardeidae", "Ardea alba"), ("Ardeidae", "Ardea goliath"), ("Gruidae", "Grus grus")]
NODES = [
    ("Aves", ""),
    ("Ardeidae", "x0"),
    ("Gruidae", "x0"),
    ("Ardea alba", "x1"),
    ("Ardea goliath", "x1"),
    ("Grus grus", "x2"),
]


def birds(header, template, repeats=1):
    rows = enumerate(BIRDS * repeats)
    return "\n".join(
        [header, *(template.format(n=n, two="ab"[n % 2], family=f, name=s) for n, (f, s) in rows)]
    )


def nodes(header, template):
    return "\n".join(
        [header, *(template.format(id=f"x{n}", name=s, up=up) for n, (s, up) in enumerate(NODES))]
    )


TURTLE = nodes(
    "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n@prefix : <http://example.org/> .",
    ':{id} a s:Concept; s:prefLabel "{name}"@en, "Vogel {id}"@de; s:broader :{up} .',
).replace("; s:broader : .", " .")

FILES = {
    "sightings.csv": birds(
        "observer,species,site,family,class,count", "{two},{name},Pond {n},{family},Aves,{n}", 2
    ),
    "checklist.csv": birds(
        "sort order,category,code,English name,scientific name,order,family,range",
        "{n},species,c{n},Bird {n},{name},Aves,{family},{two}",
    ),
    "with_rank.tsv": birds("taxonRank\tclassKey\tclass\tfamily\tname", "SPECIES\t7\tAves\t{family}\t{name}"),
    "unnamed_leaf.csv": birds("Level 1,Level 2,Vogel,Colour", "Aves,{family},{name},white"),
    "upwards.csv": birds("product,subcategory,category,price", "{name},{family},Aves,1.{n}"),
    "tiers.csv": "Ids,,,Tiers,\n" + nodes("Node No,Parent,Name,Tier 1,Tier 2", "{id},{up},{name},Aves,"),
    "own_id.csv": nodes("Nummer,Bezeichnung,parent", "{id},{name},{up}"),
    "records.json": json.dumps([{"Klasse": "Aves", "Familie": f, "Art": s} for f, s in BIRDS]),
    "terms.ttl": TURTLE,
    "turtle.txt": TURTLE,
}


@pytest.mark.parametrize("name", FILES)
def test_only_the_columns_of_the_tree_are_read(load, name):
    assert set(load(name, FILES[name]).implications) == EDGES


@pytest.mark.parametrize(("name", "syntax"), [("t.rdf", "xml"), ("t.json", "json-ld"), ("t.nt", "nt")])
def test_skos_in_other_syntaxes(load, name, syntax):
    import rdflib

    taxonomy = load(name, rdflib.Graph().parse(data=TURTLE).serialize(format=syntax))
    assert set(taxonomy.implications) == EDGES
    assert taxonomy.find("Vogel x5") == "Grus grus"


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (birds("", "g{n};Aves;{family};{name};Bird {n}", 1) + "\ng9;Aves;Gruidae;;Cranes", "2,3,4"),
        (
            birds("Wer,Art,Familie,Klasse,Ort", "{two},{name},{family},Aves,Teich {n}", 2),
            ["Klasse", "familie", "Art"],
        ),
        (nodes("", "{id},{name},{up}"), "id=1,name=2,parent=3"),
    ],
)
def test_unclear_columns_are_refused_until_they_are_given(load, text, columns):
    with pytest.raises(LabelwarpError, match="--columns"):
        load("t.csv", text)
    assert set(load("t.csv", text, columns=columns).implications) == EDGES


def test_a_checklists_other_names_are_aliases(load):
    assert load("t.csv", FILES["checklist.csv"]).find("Bird 2") == "Grus grus"


def test_a_row_without_its_top_ranks_is_not_put_under_its_neighbour(load):
    assert load("t.csv", birds("class,family,name", "Aves,{family},{name}") + "\n,,blank").roots == (
        "Aves",
        "blank",
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.xml", '<?xml version="1.0"?>\n<a>\n  <b name="dog"/>\n</a>', "none of the forms"),
        ("t.txt", "<ul>\n<li>dog</li>\n</ul>", "none of the forms"),
        ("t.dot", "digraph G {\n a -> b;\n a -> c;\n}", "none of the forms"),
        ("t.toml", '[animal]\npets = ["dog", "cat"]', "none of the forms"),
        (
            "t.txt",
            "This file lists all of the classes that we use in the shop.\nAsk us.",
            "none of the forms",
        ),
        ("t.ttl", "@prefix a: <b> .\na:b c", "not valid RDF"),
        ("t.json", '{"@context": ["context.json"], "@id": "a"}', "do not fetch"),
        ("t.yaml", "dog: {legs: 4}\nhen: {legs: 2}", "'legs' has a value"),
        ("t.json", json.dumps({n: [f"bird {n}"] for n in range(4)}), "look like ids"),
    ],
)
def test_what_is_not_recognised_is_refused(load, name, text, message):
    with pytest.raises(LabelwarpError, match=message):
        load(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "parent,child\ndog,pet\ncat,pet\nrat,pet"),
        ("t.txt", "dog > pet\ncat > pet\nrat > pet"),
        ("t.yaml", "dog: [pet]\ncat: [pet]\nrat: [pet]"),
    ],
)
def test_a_tree_upside_down_is_refused_until_its_direction_is_given(load, name, text):
    with pytest.raises(LabelwarpError, match=r"upside down.*--direction"):
        load(name, text)
    assert load(name, text, direction="child-parent").roots == ("pet",)


def test_the_encoding_can_be_given(load):
    assert load("t.txt", "żółw\nłoś".encode("iso8859-2"), encoding="iso8859-2").nodes == ("żółw", "łoś")
