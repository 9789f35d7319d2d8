"""The public calls' docstrings are whole and true, and docs/python.md is made of them."""

import doctest
import inspect
import re
import runpy
from dataclasses import fields
from pathlib import Path

import pytest

import labelwarp
from labelwarp import LabelwarpError, keywords
from labelwarp.encoders import catalogue
from labelwarp.fit_options import FitOptions
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.options import ReadOptions

REFERENCE = runpy.run_path(str(Path(__file__).parents[1] / "docs/reference.py"))
CALLS = ["fit", "suggest", "doubts", "discover", "embed", "Taxonomy.load", "TaxonomyPrior.prototypes"]
CALLS += [f"{name}.{member}" for name, members in REFERENCE["CALLS"].items() for member in members.split()]
CALLS += [name for name in REFERENCE["IN_BRIEF"] if name.startswith("taxonomy.metrics")]


def test_the_page_is_up_to_date():
    assert REFERENCE["PAGE"].read_text(encoding="utf-8") == REFERENCE["page"](), (
        "Run python docs/reference.py"
    )


def test_every_listed_name_exists_and_shows_in_dir():
    for name, members in (REFERENCE["CALLS"] | REFERENCE["IN_BRIEF"]).items():
        thing = REFERENCE["located"](name)
        assert thing and set(members.split()) <= {*dir(thing), *inspect.get_annotations(thing)}, name
    listed = {*REFERENCE["CALLS"], *REFERENCE["RECORDS"], *REFERENCE["IN_BRIEF"]}
    assert set(labelwarp.__all__) <= set(dir(labelwarp)) & listed


@pytest.mark.parametrize("name", CALLS)
def test_a_call_describes_each_parameter_with_a_real_type(name):
    function = REFERENCE["located"](name)
    text, signature = inspect.getdoc(function), inspect.signature(function)
    assert re.findall(r"^    (\w+): ", text, re.MULTILINE) == [
        each for each in signature.parameters if each != "self"
    ]
    assert "Returns:" in text or name.endswith("save")
    assert not re.search(r"\*\*|: '?Any\b", str(signature))


def test_the_keywords_are_the_options_that_the_code_has():
    defaults = {each.name: each.default for kind in (ReadOptions, FitOptions) for each in fields(kind)}
    known = inspect.signature(read_dataset).parameters
    defaults |= {name: known[name].default for name in keywords.Knowledge.__annotations__}
    assert {
        name: each.default for name, each in keywords.options_of(keywords.FitKeywords).items()
    } == defaults


@pytest.mark.parametrize("call", ["suggest", "doubts"])
@pytest.mark.parametrize("option", [{"warp": "none"}, {"max_error": 5}, {"small": True}])
def test_advice_refuses_the_options_that_it_would_ignore(call, option):
    with pytest.raises(LabelwarpError, match=f"{call} has no option '{next(iter(option))}'"):
        getattr(labelwarp, call)("photos", **option)


@pytest.mark.parametrize(
    "name",
    [
        *("fit", "suggest", "doubts", "discover", "embed", "Classifier"),
        *("WarpClassifier", "Taxonomy", "TaxonomyPrior"),
        *(name for name in CALLS if name.startswith("taxonomy.metrics")),
    ],
)
def test_the_example_prints_what_it_says(name, write_photos, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(catalogue, "DEFAULT_ENCODERS", [tiny_encoder])
    write_photos(Path("photos"), dict.fromkeys(("cat", "dog"), 12))
    write_photos(Path("unsorted"), dict.fromkeys(("cat", "dog"), 6), seed=1)
    write_photos(Path("more"), {"lynx": 3})
    write_photos(Path("new"), {"cat": 1}, seed=2)[0].rename("new.png")
    if name == "Classifier":
        labelwarp.fit("photos").save("model.onnx")
    thing = REFERENCE["located"](name)
    names = {"labelwarp": labelwarp, "Taxonomy": labelwarp.Taxonomy, thing.__name__: thing}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
