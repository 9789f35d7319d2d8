"""Published taxonomies, as their authors wrote them."""

import pytest

from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.checks import summary


@pytest.fixture
def real(real_data):
    return lambda name: Taxonomy.load(real_data / "taxonomies" / name)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("cifar100_dashes.txt", [163, 162, 100, 1]),
        ("cifar100_parent_child.txt", [163, 162, 100, 1]),
        ("imagenet1k_wordnet_dag.txt", [1860, 1937, 1000, 1]),
        ("openimages_bbox_labels_600_hierarchy.json", [602, 647, 525, 1]),
        ("gymnosperms.nwk", [55, 54, 28, 1]),
    ],
)
def test_counts(real, name, counts):
    found = summary(real(f"public/{name}"))
    assert [found[key] for key in ("nodes", "implications", "leaves", "roots")] == counts
    assert found["problems"] == []


def test_details(real):
    outline, edges = real("public/cifar100_dashes.txt"), real("public/cifar100_parent_child.txt")
    assert set(outline.implications) == set(edges.implications)
    assert "Ginkgo" in real("public/gymnosperms.nwk").leaves
    assert "several parents (75)" in summary(real("public/imagenet1k_wordnet_dag.txt"))["notes"][0]


def test_the_papers_cifar100_relations(real):
    taxonomy = real("paper/cifar100")
    found = summary(taxonomy)
    assert [found[key] for key in ("nodes", "implications", "exclusions")] == [150, 149, 182]
    [problem], [note] = found["problems"], found["notes"]
    assert problem.startswith("'bottles' both implies and excludes 'vessel'")
    assert note.startswith("12 of the 190 sibling pairs have no exclusion")
    assert sorted(taxonomy.match(real("public/cifar100_dashes.txt").leaves)) == sorted(taxonomy.leaves)


def test_the_papers_mini_imagenet_relations(real):
    found = summary(real("paper/mini_imagenet"))
    assert [found[key] for key in ("nodes_in_relations", "implications", "exclusions")] == [142, 138, 200]
    [problem] = found["problems"]
    assert problem.startswith("'instrumentality' both implies and excludes 'artifact', so 39 leaf classes")
    assert found["notes"][:2] == [
        "Classes in no relation (2): hotdog, street_sign.",
        "Nodes with several parents (1): lipstick.",
    ]
    assert found["notes"][2].startswith("Separate roots (5)")
