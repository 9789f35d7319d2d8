import numpy as np
import pytest
from hiclass import metrics as hiclass

from labelwarp import LabelwarpError
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.metrics import class_distances, hierarchical_metrics

PATHS = [["animal", "mammal", "dog"], ["animal", "mammal", "cat"], ["animal", "fish"]]
PATHS += [["plant", "oak"], ["plant", "fern"], ["rock"]]
CLASSES = [path[-1] for path in PATHS]
FOREST = Taxonomy.from_paths(PATHS)


def test_distances_are_heights_of_lowest_common_ancestors():
    assert class_distances(FOREST, ["dog", "cat", "fish", "oak"]).tolist() == [
        [0, 1, 2, 3],
        [1, 0, 2, 3],
        [2, 2, 0, 3],
        [3, 3, 3, 0],
    ]


def test_of_several_common_ancestors_the_lowest_counts():
    taxonomy = Taxonomy([*FOREST.implications, ("dog", "pet"), ("fish", "pet")])
    assert class_distances(taxonomy, ["dog", "fish", "cat"])[1].tolist() == [1, 0, 2]


def test_severity_and_distances_of_a_worked_example():
    scores = [[6, 5, 4, 3, 2, 1], [6, 5, 4, 3, 2, 1], [1, 2, 3, 4, 5, 6]]
    found = hierarchical_metrics(FOREST, CLASSES, scores, [0, 1, 3])
    assert found["mistake_severity"] == (1 + 3) / 2
    assert found["distance_at_1"] == pytest.approx((0 + 1 + 3) / 3)
    assert found["distance_at_5"] == pytest.approx((9 + 9 + 10) / 15)
    assert hierarchical_metrics(FOREST, CLASSES, np.eye(6), range(6))["mistake_severity"] == 0


@pytest.mark.parametrize("root", [[], ["thing"]])
def test_precision_and_recall_agree_with_hiclass(root):
    random = np.random.default_rng(0)
    scores, labels = random.normal(size=(200, 6)), random.integers(0, 6, 200)
    rows = np.array([path + [""] * (3 - len(path)) for path in PATHS])
    found = hierarchical_metrics(Taxonomy.from_paths(root + path for path in PATHS), CLASSES, scores, labels)
    assert found["precision"] == pytest.approx(100 * hiclass.precision(rows[labels], rows[scores.argmax(1)]))
    assert found["recall"] == pytest.approx(100 * hiclass.recall(rows[labels], rows[scores.argmax(1)]))


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [(np.ones((2, 5)), [0, 1], "shape"), (np.ones((2, 6)), [0, -1], "labels"), ([[np.nan] * 6], [0], "NaN")],
)
def test_bad_input_is_named(scores, labels, message):
    with pytest.raises(LabelwarpError, match=message):
        hierarchical_metrics(FOREST, CLASSES, scores, labels)
