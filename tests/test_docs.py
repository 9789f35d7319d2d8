"""The docs' own examples run, and their links lead somewhere."""

import doctest
import importlib
import re

import numpy as np
import pytest
import torch

import labelwarp
from labelwarp.project.compose import parse_overrides


@pytest.fixture(scope="module")
def pages(root):
    return {page: page.read_text(encoding="utf-8") for page in (root / "README.md", *root.glob("docs/*.md"))}


@pytest.mark.parametrize(
    ("page", "section", "leaf"),
    [
        ("docs/layer.md", "## WarpLayer", "backbone[0].weight"),
        ("docs/layer.md", "## FrequencyConstraint", "logits"),
    ],
)
def test_the_examples_give_gradients(root, example, monkeypatch, page, section, leaf):
    monkeypatch.chdir(root)
    names = {}
    exec(example(page, section), names)
    assert eval(leaf, names).grad.abs().sum() > 0


def test_the_python_page_lists_every_export_and_its_example_runs(pages, root, example):
    assert [
        name for name in labelwarp.__all__ if f"`labelwarp.{name}" not in pages[root / "docs/python.md"]
    ] == []
    names = {}
    exec(example("docs/python.md", "## On your own features"), names)
    assert np.mean(names["model"].predict_proba(names["features"]).argmax(axis=1) == names["kinds"]) > 0.85


def test_the_documented_experiments_compose(pages, settings_with):
    commands = [
        line for text in pages.values() for line in re.findall(r"^dvc exp run .*", text, re.MULTILINE)
    ]
    assert len(commands) >= 5
    for command in commands:
        settings_with(parse_overrides(re.findall(r"-S ([^'\s]\S*)", command)))


def test_every_link_leads_to_a_file_and_a_heading(pages):
    def headings(text):
        titles = re.findall(r"^#+ (.+)", text, re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page, text in pages.items():
        for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (heading and heading not in headings(target.read_text("utf-8"))):
                broken.append(f"{page.name}: {path}#{heading}")
    assert broken == []


@pytest.mark.parametrize(
    "module", ["warp.layer", "warp.joint", "warp.nystrom", "research.losses.frequencies"]
)
def test_the_examples_of_the_papers_modules_print_what_they_say(module):
    torch.manual_seed(0)
    failed, attempted = doctest.testmod(importlib.import_module(f"labelwarp.{module}"))
    assert attempted and not failed
