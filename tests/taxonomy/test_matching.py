import pytest

from labelwarp import LabelwarpError
from labelwarp.taxonomy import Taxonomy

CRANES = Taxonomy.from_paths([("animal", "bird", "crane"), ("animal", "bird", "owl"), ("machine", "crane")])
TREES = Taxonomy([("maple_tree", "tree"), ("oak", "tree")], aliases={"Quercus robur": "oak"})


def test_names_match_across_case_spacing_and_aliases():
    assert TREES.match(["Maple tree", "quercus_robur"]) == ["maple_tree", "oak"]


def test_the_closest_spelling_wins():
    letters = Taxonomy.flat(["É", "é", "a b", "A B"])
    assert letters.match(["e\u0301", "E\u0301", "a_b"]) == ["é", "É", "a b"]
    assert letters.find("A b") is None


def test_all_misses_are_listed_with_close_names():
    with pytest.raises(LabelwarpError, match=r"(?s)2 of 3.*'mapel'.*Did you mean 'maple_tree'.*'zebra'"):
        TREES.match(["mapel", "oak", "zebra"])


def test_two_classes_cannot_share_a_node():
    with pytest.raises(LabelwarpError, match="'oak' and 'Quercus robur' on 'oak'"):
        TREES.match(["oak", "Quercus robur"])


def test_one_name_in_two_places_is_two_classes():
    assert CRANES.leaves == ("bird/crane", "owl", "machine/crane")
    assert CRANES.match(["Animal/Bird/Crane", "machine/crane", "bird/owl"]) == [
        "bird/crane",
        "machine/crane",
        "owl",
    ]


def test_a_bare_ambiguous_name_is_never_guessed():
    with pytest.raises(LabelwarpError, match="ambiguous: it could be 'bird/crane', 'machine/crane'"):
        CRANES.match(["crane"])
    assert CRANES.restricted_to(["bird/crane"]).find("crane") is None


def test_a_path_must_agree_with_the_taxonomy():
    assert CRANES.find("machine/owl") is None


def test_a_folder_may_repeat_its_parents_name():
    paths = [("animal", "fish"), ("animal", "fish", "fish"), ("fish",)]
    taxonomy = Taxonomy.from_paths(paths)
    assert taxonomy.match(["/".join(path) for path in paths]) == ["animal/fish", "fish/fish", "fish"]
