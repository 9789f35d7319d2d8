import json
import subprocess
import sys
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelwarp import LabelwarpError
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.metrics import violation_rates

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

PETS = [("dog", "pet"), ("dog", "canine"), ("cat", "pet"), ("wolf", "canine")]
PETS += [("pet", "animal"), ("canine", "animal"), ("fish", "animal")]


def unordered(pairs):
    return {frozenset(pair) for pair in pairs}


@st.composite
def graphs(draw):
    """The arguments of a Taxonomy: any DAG, with explicit exclusions and with synonyms as equivalences."""
    names = [f"n{number}" for number in range(draw(st.integers(2, 9)))]
    pairs = st.sampled_from([(child, parent) for parent, child in combinations(names, 2)])
    twins = draw(st.lists(st.sampled_from(names), max_size=2, unique=True))
    return {
        "implications": draw(st.lists(pairs, max_size=14)) + [(f"below_{n}", f"twin_{n}") for n in twins],
        "nodes": draw(st.permutations(names)),
        "exclusions": draw(st.lists(pairs, max_size=3)),
        "equivalences": [(name, f"twin_{name}") for name in twins],
    }


def reference(arguments):
    """The exclusions, and what each node implies, from the definitions by brute force."""
    graph = nx.DiGraph(arguments["implications"])
    graph.add_nodes_from(arguments["nodes"])
    graph.add_edges_from(edge for a, b in arguments["equivalences"] for edge in ((a, b), (b, a)))
    blocks = nx.condensation(graph)
    block = blocks.graph["mapping"]
    implied = {node: nx.descendants(graph, node) | {node} for node in graph}
    parents = {node: {block[p] for c, p in arguments["implications"] if c == node} for node in graph}
    for node in graph:
        if not blocks.out_degree(block[node]):
            parents[node] = {"top"}
    siblings = [
        (a, b)
        for a, b in combinations(graph, 2)
        if parents[a] & parents[b] and not any({a, b} <= above for above in implied.values())
    ]
    return unordered([*siblings, *arguments["exclusions"]]), implied


@seeded
@given(graphs())
def test_relations_follow_the_definitions(arguments):
    taxonomy = Taxonomy(**arguments)
    expected, implied = reference(arguments)
    relations = taxonomy.relations()
    listed = relations.exclusion_pairs.tolist()
    for group in relations.exclusion_groups:
        listed += combinations(group.exclusive, 2)
        listed += [(a, b) for a in group.exclusive for b in group.overlapping]

    assert unordered(taxonomy.exclusions) == expected
    assert unordered((taxonomy.nodes[a], taxonomy.nodes[b]) for a, b in listed) == expected
    assert len(listed) == relations.exclusion_count == len(taxonomy.exclusions) == len(expected)
    assert {name: {name, *taxonomy.ancestors(name)} for name in taxonomy.nodes} == implied
    broken = [pair for pair in expected if any(pair <= above for above in implied.values())]
    assert len(taxonomy.problems()) == len(broken)


@seeded
@given(graphs(), st.data())
def test_a_restriction_keeps_the_relations_of_the_whole(arguments, data):
    whole = Taxonomy(**arguments)
    chosen = data.draw(st.lists(st.sampled_from(whole.nodes), min_size=1))
    kept = {name for node in chosen for name in (node, *whole.ancestors(node))}
    part = Taxonomy.from_dict(json.loads(json.dumps(whole.restricted_to(chosen).to_dict())))

    assert part == whole.restricted_to(chosen)
    assert part.nodes == tuple(name for name in whole.nodes if name in kept)
    assert set(part.implications) == {pair for pair in whole.implications if kept.issuperset(pair)}
    assert unordered(part.exclusions) == {pair for pair in unordered(whole.exclusions) if pair <= kept}


@seeded
@given(graphs(), st.integers(0, 100))
def test_violation_rates_equal_a_count_over_all_pairs(arguments, seed):
    taxonomy = Taxonomy(**arguments)
    scores = np.random.default_rng(seed).integers(-2, 3, (7, len(taxonomy.nodes)))  # with many ties
    f = dict(zip(taxonomy.nodes, scores.T, strict=True))
    implications = [f[child] > f[parent] for child, parent in taxonomy.implications] or [False]
    exclusions = [f[a] + f[b] > 0 for a, b in reference(arguments)[0]] or [False]

    assert violation_rates(taxonomy, scores) == pytest.approx(
        {"implications": 100 * np.mean(implications), "exclusions": 100 * np.mean(exclusions)}
    )


def test_siblings_that_share_a_descendant_do_not_exclude_each_other():
    taxonomy = Taxonomy(PETS)
    assert taxonomy.parents("dog") == ("pet", "canine")
    assert unordered(taxonomy.exclusions) == unordered(
        [("dog", "cat"), ("dog", "wolf"), ("fish", "pet"), ("fish", "canine")]
    )
    assert taxonomy.problems() == []


def test_a_cycle_is_printed():
    with pytest.raises(LabelwarpError, match="cycle: ") as refusal:
        Taxonomy([("dog", "pet"), ("pet", "animal"), ("animal", "dog"), ("cat", "pet")])
    assert all(link in str(refusal.value) for link in ("dog -> pet", "pet -> animal", "animal -> dog"))
    with pytest.raises(LabelwarpError, match="dog -> dog"):
        Taxonomy([("dog", "dog")])


def test_an_equivalence_is_two_implications_and_no_cycle():
    taxonomy = Taxonomy([("sofa", "seat"), ("couch", "seat")], equivalences=[("sofa", "couch")])
    assert {("sofa", "couch"), ("couch", "sofa")} < set(taxonomy.implications)
    assert (taxonomy.leaves, taxonomy.roots, taxonomy.exclusions) == (("sofa", "couch"), ("seat",), ())


def test_contradictions_are_reported_and_not_raised():
    assert Taxonomy(PETS, exclusions=[("animal", "pet"), ("pet", "canine")]).problems() == [
        "'pet' both implies and excludes 'animal', so 2 leaf classes are unsatisfiable: dog, cat. "
        "Remove the exclusion or an implication.",
        "'pet' and 'canine' exclude each other yet share a descendant, so 1 leaf class is unsatisfiable: "
        "dog. Remove the exclusion or an implication.",
    ]


def test_ragged_paths():
    taxonomy = Taxonomy.from_paths([("animal", "mammal", "dog"), ("animal", "fish"), ("rock",)])
    assert (taxonomy.leaves, taxonomy.roots) == (("dog", "fish", "rock"), ("animal", "rock"))
    assert unordered(taxonomy.exclusions) == unordered([("animal", "rock"), ("mammal", "fish")])
    assert taxonomy.match(["rock", "animal/mammal/dog"]) == ["rock", "dog"]  # fish has no images


def test_shuffling_moves_names_and_keeps_the_shape():
    taxonomy = Taxonomy.from_paths((f"group{n % 4}", f"class{n}") for n in range(30))
    fixed, *moving = taxonomy.leaves
    shuffled = taxonomy.shuffled(moving, seed=1)

    assert shuffled == taxonomy.shuffled(reversed(moving), seed=1) != taxonomy.shuffled(moving, seed=2)
    assert shuffled.nodes == taxonomy.nodes
    assert shuffled.parents(fixed) == taxonomy.parents(fixed)
    assert all(len(shuffled.children(root)) == len(taxonomy.children(root)) for root in taxonomy.roots)
    assert sum(shuffled.parents(name) != taxonomy.parents(name) for name in moving) > 10


def test_many_siblings_stay_a_group_even_under_two_parents():
    children = [f"c{number}" for number in range(20_000)]
    relations = Taxonomy([(child, parent) for parent in "pq" for child in children]).relations()
    assert relations.exclusion_count == 20_000 * 19_999 // 2
    assert (len(relations.exclusion_pairs), len(relations.exclusion_groups)) == (0, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "version 2"),
        ({"format_version": None}, "no format version"),
        ({"implications": [[0, -1]]}, "damaged"),
        ({"nodes": 3}, "damaged"),
    ],
)
def test_a_newer_or_damaged_stored_taxonomy_is_refused(change, message):
    with pytest.raises(LabelwarpError, match=message):
        Taxonomy.from_dict(Taxonomy(PETS).to_dict() | change)


def test_prediction_imports_nothing_heavy():
    code = (
        "import sys; from labelwarp.taxonomy import Taxonomy\n"
        "Taxonomy.from_dict(Taxonomy([('a', 'b')]).to_dict()).ancestors('a')\n"
        "print({'torch', 'scipy', 'networkx', 'pandas', 'openpyxl', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
