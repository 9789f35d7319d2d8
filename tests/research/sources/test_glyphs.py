import errno
import io
import os
import tempfile
import unicodedata

import numpy as np
import pytest
import yaml

from labelwarp import LabelwarpError
from labelwarp.research.data.image_set import TEST, TRAIN, VALIDATION
from labelwarp.research.data.sources import load_image_set
from labelwarp.research.data.sources.glyphs import _PARTS, class_name


def hierarchy():
    """Script, case, base letter and character: the content of `taxonomies/glyphs.yaml`."""
    cases = {}
    for letter in sorted(_PARTS, key=class_name):
        base = unicodedata.normalize("NFD", letter)[0]
        families = cases.setdefault("capital_letter" if letter.isupper() else "small_letter", {})
        families.setdefault(f"{class_name(base)}_family", []).append(class_name(letter))
    return {"latin_letter": cases}


FAMILIES = [names for families in hierarchy()["latin_letter"].values() for names in families.values()]


@pytest.fixture(scope="module")
def glyphs(tmp_path_factory):
    return load_image_set("glyphs", cache=tmp_path_factory.mktemp("cache"))


def classes_of(glyphs, part):
    return {glyphs.classes[label] for label in glyphs.labels[glyphs.parts == part]}


def test_shape_and_class_split(glyphs):
    assert glyphs.images.shape == (6400, 32, 32, 3)
    assert np.bincount(glyphs.labels).tolist() == [64] * 100
    assert [len(classes_of(glyphs, part)) for part in (TRAIN, VALIDATION, TEST)] == [68, 16, 16]


def test_drawing_again_gives_the_same_images(glyphs, tmp_path):
    assert load_image_set("glyphs", cache=tmp_path).fingerprint == glyphs.fingerprint


def test_every_held_out_letter_has_a_training_relative(glyphs):
    training = classes_of(glyphs, TRAIN)
    assert sorted(name for family in FAMILIES for name in family) == list(glyphs.classes)
    assert all(training.intersection(family) for family in FAMILIES)


@pytest.mark.parametrize("part", [VALIDATION, TEST])
def test_every_held_out_letter_has_three_siblings_beside_it(glyphs, part):
    held_out = classes_of(glyphs, part)
    assert {len(held_out.intersection(family)) for family in FAMILIES} == {0, 4}


def test_names_stay_distinct_without_case_or_underscores(glyphs):
    assert "small_a_with_grave" in glyphs.classes
    assert len({name.lower().replace("_", "") for name in glyphs.classes}) == 100


def test_the_pictures_show_their_letters(glyphs):
    def ink(name):
        grey = glyphs.images[glyphs.labels == glyphs.classes.index(name)].mean(axis=(0, 3))
        return grey[0, 0] - grey

    assert (ink("capital_o_with_diaeresis") - ink("capital_o"))[3:8, 11:21].mean() > 10
    assert (ink("small_c_with_cedilla") - ink("small_c"))[25:29, 12:19].mean() > 10


def test_the_shipped_taxonomy_is_the_one_unicode_gives(root):
    shipped = yaml.safe_load((root / "taxonomies/glyphs.yaml").read_text())
    assert shipped == hierarchy()
    assert shipped["latin_letter"]["small_letter"]["small_k_family"] == ["small_k", "small_k_with_cedilla"]


def test_a_full_disk_names_the_cache_and_keeps_nothing(tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda dir: Full())
    with pytest.raises(LabelwarpError, match=r"Could not write .*glyphs.*No space left on device"):
        load_image_set("glyphs", cache=tmp_path)
    assert not list(tmp_path.rglob("*.bin"))
