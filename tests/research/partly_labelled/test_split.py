from dataclasses import replace

import numpy as np
import pytest

from labelwarp import LabelwarpError, Taxonomy
from labelwarp.research.data.image_set import TEST, TRAIN, UNLABELLED, VALIDATION
from labelwarp.research.partly_labelled.split import LabelSplit, split_labels
from labelwarp.research.settings import LabelSettings, SplitSettings

TAXONOMY = Taxonomy([(f"class{label:02}", f"pair{label // 2}") for label in range(4)])


def split_of(images, taxonomy=TAXONOMY, seed=0, **labels):
    return split_labels(images, taxonomy, SplitSettings(), LabelSettings(**labels), seed)


def sizes(images, rows):
    return np.bincount(images.labels[rows]).tolist()


@pytest.mark.parametrize("parts", [None, [TRAIN, TRAIN, VALIDATION, TEST], ([TRAIN] * 50 + [TEST] * 10) * 4])
def test_the_parts_are_disjoint_and_four_to_one_to_one(make_images, parts, tmp_path):
    images = make_images([60] * 4, parts, size=4)
    split = split_of(images, fraction=0.1)
    groups = [split.labelled, split.unlabelled, split.validation, split.test]
    assert [sizes(images, rows) for rows in groups] == [[4] * 4, [36] * 4, [10] * 4, [10] * 4]
    assert sorted(np.concatenate(groups)) == list(range(240))
    if parts and len(parts) == 240:
        assert (images.parts[split.test] == TEST).all()
    split.save(tmp_path / "split")
    np.testing.assert_equal(vars(LabelSplit.load(tmp_path / "split")), vars(split))


def test_a_seed_draws_other_labels_and_keeps_the_test_images(make_images):
    images = make_images([60] * 4, size=4)
    first, second = (split_of(images, seed=seed, per_class=3) for seed in (0, 1))
    assert set(first.labelled) != set(second.labelled)
    np.testing.assert_equal([first.validation, first.test], [second.validation, second.test])


def test_classes_are_balanced_or_imbalanced_on_request(make_images):
    images = make_images([600, 720, 900, 600], size=4)
    balanced, skewed = (split_of(images, per_class=2, imbalance=ratio) for ratio in (1, 20))
    assert balanced.class_sizes.tolist() == [400] * 4
    assert sizes(images, balanced.test) == [100, 120, 150, 100]
    assert sorted(skewed.class_sizes) == [20, 54, 147, 400]
    assert sizes(images, skewed.test) == pytest.approx(skewed.class_sizes / 4, abs=1)


def test_coarse_labels_are_true_and_change_nothing_else(make_images):
    images = make_images([60] * 4, size=4)
    plain, split = (split_of(images, fraction=0.1, coarse_fraction=share) for share in (0, 0.2))
    allowed = split.coarse_groups[split.coarse_labels]
    assert allowed.sum(axis=1).tolist() == [2] * 32
    assert allowed[np.arange(32), images.labels[split.coarse]].all()
    assert set(split.coarse) <= set(split.unlabelled)
    np.testing.assert_equal([split.labelled, split.unlabelled], [plain.labelled, plain.unlabelled])


def test_a_users_inner_node_is_a_coarse_label_and_no_label_is_unlabelled(make_images):
    images = make_images([12, 12, 12, 12, 5, 7], size=4)
    labels = np.where(images.labels == 5, UNLABELLED, images.labels)
    images = replace(images, labels=labels, classes=(*images.classes[:4], "pair1"))
    split = split_of(images, fraction=1)
    assert split.names(images) == list(images.classes[:4])
    assert images.labels[split.coarse].tolist() == [4] * 5
    assert split.coarse_groups.tolist() == [[False, False, True, True]]
    assert images.labels[split.unlabelled].tolist() == [4] * 5 + [UNLABELLED] * 7
    reserved = split_of(replace(images, parts=np.where(labels % 5 == 4, VALIDATION, 0)), fraction=1)
    assert len(reserved.coarse) == len(reserved.unlabelled) == 0
    assert reserved.unlabelled_pool is reserved.labelled


@pytest.mark.parametrize(
    ("counts", "labels", "message"),
    [
        ([60, 60, 6, 3], {"per_class": 5}, r"needs 5 .*class02 \(4\), class03 \(3\)"),
        ([60], {}, "two classes or more"),
        ([3, 3], {}, "too few labelled images"),
        ([60, 60], {"fraction": 0.1, "coarse_fraction": 0.2}, "a taxonomy that groups"),
    ],
)
def test_data_that_cannot_meet_the_settings_is_refused(make_images, counts, labels, message):
    with pytest.raises(LabelwarpError, match=message):
        split_of(make_images(counts, size=4), **labels)


def test_the_split_says_how_many_of_a_folders_labels_train(make_images, caplog):
    with caplog.at_level("INFO", "labelwarp"):
        split_of(make_images([30] * 4, size=4), fraction=1)
        split_of(make_images([30] * 4, ([TRAIN] * 28 + [VALIDATION, TEST]) * 4, size=4), fraction=1)
    assert caplog.messages == [
        "Of 120 labelled images, 80 train with their label, 20 validate and 20 are only scored.",
        "Of 120 labelled images, 112 train with their label, 4 validate and 4 are only scored.",
    ]
