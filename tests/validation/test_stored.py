from dataclasses import replace

import numpy as np
import pytest

from labelwarp import LabelwarpError
from labelwarp.validation.assessment import assess
from labelwarp.validation.cross_validation import CrossValidation
from labelwarp.validation.selection import fit_head
from labelwarp.validation.stored import Recipe, load_fitted, save_fitted

RECIPE = Recipe(["revision"], np.r_[np.ones(90), np.full(6, 0.1)])


@pytest.fixture(scope="module")
def stored(world, tmp_path_factory):
    """A fit that dropped its coarse labels, which are all wrong."""
    data = world.data(8, coarse=np.arange(24).repeat(20))
    data = replace(data, labels=np.where(data.labelled, data.labels, 24 + (data.labels - 23) % 6))
    fitted, file = fit_head(data), tmp_path_factory.mktemp("stored") / "fit.safetensors"
    save_fitted(file, fitted, data, RECIPE)
    return data, fitted, file


def test_a_loaded_fit_is_assessed_alike_without_cross_validation(stored, monkeypatch):
    data, fitted, file = stored
    monkeypatch.delattr(CrossValidation, "heads")
    loaded = load_fitted(file, data, RECIPE)
    assert (
        loaded.dropped == fitted.dropped == ("coarse",)
        and not loaded.data.pool.any()
        and loaded.given.pool.any()
    )
    first, second = (assess(each, max_error=10) for each in (fitted, loaded))
    for name in ("estimate", "gains", "warps", "heads", "answers"):
        assert getattr(first, name) == getattr(second, name)
    assert (first.rule.threshold, first.rule.ood_threshold) == (
        second.rule.threshold,
        second.rule.ood_threshold,
    )


@pytest.mark.parametrize("field", ["labels", "features"])
def test_other_data_is_refused(stored, field):
    data, _, file = stored
    with pytest.raises(LabelwarpError, match="no longer give the fit"):
        load_fitted(file, replace(data, **{field: np.roll(getattr(data, field), 1)}), RECIPE)


@pytest.mark.parametrize(
    "other", [{"revisions": ["retuned"]}, {"scales": np.r_[np.ones(90), np.full(6, 0.15)]}]
)
def test_features_that_were_made_another_way_are_refused(stored, other):
    with pytest.raises(LabelwarpError, match="no longer give the fit"):
        load_fitted(stored[2], stored[0], RECIPE._replace(**other))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (rb"format_version\": 2", rb"format_version\": 9", "Upgrade labelwarp"),
        (rb"record\": \"Folds", rb"record\": \"Popen", "is damaged"),
        (b"data_offsets", b"", "is damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(stored, tmp_path, old, new, message):
    data, _, file = stored
    (tmp_path / "fit").write_bytes(file.read_bytes().replace(old, new))
    with pytest.raises(LabelwarpError, match=message):
        load_fitted(tmp_path / "fit", data, RECIPE)
