import numpy as np
import pytest

from labelwarp import LabelwarpError
from labelwarp.research.data.image_set import TEST, TRAIN, VALIDATION
from labelwarp.research.fewshot.split import FewShotSplit, split_for_few_shot
from labelwarp.research.settings import SplitSettings


def classes_of(images, rows):
    return set(images.labels[rows].tolist())


def assert_nothing_leaks(split):
    assert not set(split.train) & {*split.validation, *split.test, *split.held_out}
    assert not set(split.validation) & {*split.test, *split.held_out}
    assert not set(split.gallery) & set(split.held_out)


def test_a_benchmark_keeps_its_class_split(make_images):
    images = make_images([100] * 6, [TRAIN, TRAIN, VALIDATION, VALIDATION, TEST, TEST])
    split = split_for_few_shot(images, SplitSettings(prototype_images=50))
    assert_nothing_leaks(split)
    parts = (split.train, split.validation, split.test)
    assert [classes_of(images, rows) for rows in parts] == [{0, 1}, {2, 3}, {4, 5}]
    assert len(split.test) == 200
    assert np.bincount(images.labels[split.gallery]).tolist() == [50, 50, 5, 5, 5, 5]
    assert split.rare_classes.tolist() == [2, 3, 4, 5]


def test_small_classes_become_rare_and_keep_every_image(make_images):
    images = make_images([50] * 20 + [3, 1])
    split = split_for_few_shot(images, SplitSettings())
    assert_nothing_leaks(split)
    assert split.rare_classes.tolist() == [20, 21]
    assert np.bincount(images.labels[split.gallery]).tolist() == [40] * 20 + [3, 1]
    assert len(classes_of(images, split.train)) == 15
    assert not classes_of(images, split.train) & classes_of(images, np.r_[split.validation, split.test])


def test_few_common_classes_are_split_by_image(make_images):
    images = make_images([8, 6, 2])
    split = split_for_few_shot(images, SplitSettings())
    assert_nothing_leaks(split)
    assert all(classes_of(images, rows) == {0, 1} for rows in (split.train, split.validation, split.test))


def test_a_test_folder_is_what_is_held_out(make_images, caplog):
    parts = [TRAIN] * 30 + [TEST] * 4 + [TRAIN] * 30 + [TEST] * 4 + [TRAIN, TEST, TEST] + [TEST]
    images = make_images([34, 34, 3, 1], parts)
    split = split_for_few_shot(images, SplitSettings())
    assert_nothing_leaks(split)
    assert split.held_out.tolist() == np.flatnonzero(images.parts == TEST)[:-1].tolist()
    assert "only test images: class03" in caplog.text


def test_a_val_folder_is_what_validates(make_images):
    images = make_images([30] * 16, ([TRAIN] * 24 + [VALIDATION] * 6) * 16)
    split = split_for_few_shot(images, SplitSettings())
    assert_nothing_leaks(split)
    assert set(images.parts[split.train]) == {TRAIN}
    assert set(images.parts[split.validation]) == {VALIDATION}
    assert len(classes_of(images, split.train)) == 16


def test_a_test_folder_too_small_for_episodes_is_topped_up(make_images):
    images = make_images([21] * 3, ([TRAIN] * 20 + [TEST]) * 3)
    split = split_for_few_shot(images, SplitSettings())
    assert_nothing_leaks(split)
    assert set(np.flatnonzero(images.parts == TEST)) < set(split.held_out)
    assert np.bincount(images.labels[split.test]).tolist() == [5, 5, 5]


def test_with_only_small_classes_most_of_them_are_common(make_images):
    assert split_for_few_shot(make_images([9, 9, 8, 7, 6, 2]), SplitSettings()).rare_classes.tolist() == [5]


def test_a_single_image_in_a_given_split_is_a_rare_class(make_images):
    images = make_images([30, 30, 1, 30, 30, 30, 30], [TRAIN] * 3 + [VALIDATION] * 2 + [TEST] * 2)
    split = split_for_few_shot(images, SplitSettings(rare_images=None))
    assert classes_of(images, split.train) == {0, 1}
    assert np.bincount(images.labels[split.gallery]).tolist() == [24, 24, 1, 24, 24, 24, 24]
    assert split.rare_classes.tolist() == [2]


def test_no_common_class_is_an_error_with_the_counts(make_images):
    with pytest.raises(LabelwarpError, match=r"class00 \(9\), class01 \(5\)"):
        split_for_few_shot(make_images([9, 5]), SplitSettings())


def test_a_split_round_trips(make_images, tmp_path):
    split = split_for_few_shot(make_images([30, 30]), SplitSettings())
    split.save(tmp_path / "split.safetensors")
    np.testing.assert_equal(vars(FewShotSplit.load(tmp_path / "split.safetensors")), vars(split))
