import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

from labelwarp import Taxonomy
from labelwarp.project.publishing import read_results
from labelwarp.research.report.contents import pictures_of, report_sections
from labelwarp.research.report.drawing import short
from labelwarp.research.report.rendering import render_markdown, render_webpage
from labelwarp.research.report.text import Gallery, Picture, Section, Table
from labelwarp.research.report.tree import accuracy_tree

NAME = '_<script>"$x^$"|`猫`</script>'
SHOWN = (Path(__file__).parent / "fixtures/shown.json").read_text(encoding="utf-8")
TAXONOMY = Taxonomy([(NAME, "pair0"), ("class01", "pair0"), ("class02", "pair1"), ("class03", "pair1")])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def sections_of(result):
    shown = json.loads(SHOWN.replace('"class00"', json.dumps(NAME)))
    return report_sections(result, shown["curves"], shown["exhibits"], TAXONOMY)


@pytest.fixture(scope="module")
def sections(run_with):
    return sections_of(run_with())


def test_the_page_holds_every_picture_and_fetches_nothing(sections):
    tags = Page(render_webpage(sections)).tags
    sources = [value for _, attributes in tags for key, value in attributes.items() if key in ("src", "href")]
    names = [picture.name for picture in pictures_of(sections)]
    assert names == [
        *("gains", "curves", "loss", "delta", "mistake-01", "mistake-02", "counts"),
        *("embedding-1", "embedding-2", "class-vectors", "generated"),
    ]
    assert [source[:22] for source in sources] == ["data:image/png;base64,"] * len(names)
    assert all(f"(figures/{name}.png)" in render_markdown(sections, "figures") for name in names)


def test_class_names_stay_text(sections):
    page = Page(render_webpage(sections))
    assert NAME in page.texts
    assert "script" not in {tag for tag, _ in page.tags}
    assert r'\_\<script\>"\$x^\$"\|\`猫\`\</script\>' in render_markdown(sections, "figures")


def test_the_same_inputs_give_the_same_bytes(sections, run_with):
    assert render_webpage(sections_of(run_with())) == render_webpage(sections)


def test_a_few_shot_result_needs_no_exhibits_and_no_settings_of_other_tasks(root):
    result = read_results(root)["cifar_fs-proto"]
    for section in ("labels", "learner", "constraint"):
        result["settings"].pop(section, None)
    curves = json.loads(SHOWN)["curves"]
    assert [section.title for section in report_sections(result, curves, {}, TAXONOMY)] == [
        *("Verdict", "Accuracy", "Beside the paper", "All classes at once"),
        *("What the warp did", "Training", "Speed", "Settings and hardware"),
    ]


def scored(names):
    return [
        {"name": name, "node": name, "images": 4, "right": number % 5} for number, name in enumerate(names)
    ]


def outline(branch):
    return (branch.name, branch.percent, *map(outline, branch.children))


def test_a_class_with_two_parents_is_counted_once_under_the_narrower():
    edges = [("bat", "animal"), ("bat", "flier"), ("owl", "flier"), ("flier", "animal"), ("cod", "fish")]
    taxonomy = Taxonomy([*edges, ("fish", "animal"), ("animal", "thing")])
    assert outline(accuracy_tree(scored(["bat", "owl", "cod"]), taxonomy)) == (
        *("animal", "25%", ("cod", "50%")),
        ("flier", "12%", ("bat", "0%"), ("owl", "25%")),
    )


def test_a_large_and_deep_tree_has_every_class_and_starts_folded():
    leaves = [f"leaf{number}" for number in range(3000)]
    chain = [(f"node{level + 1}", f"node{level}") for level in range(59)]
    taxonomy = Taxonomy(chain + [(leaf, f"node{number % 60}") for number, leaf in enumerate(leaves)])
    sections = [Section("Tree", [accuracy_tree(scored(leaves), taxonomy)])]
    assert sorted(text for text in Page(render_webpage(sections)).texts if "leaf" in text) == sorted(leaves)
    assert 0 < render_markdown(sections, "figures").count("leaf") <= 200


def test_control_characters_in_a_name_are_spelled_out():
    name = "red\x1b[31m\x00\u202eder"
    tree = accuracy_tree(scored([name, "other"]), Taxonomy.flat([name, "other"]))
    sections = [Section("Names", [tree, Table(["Class"], [[name]]), Gallery([Picture("one", name, b"")])])]
    for text in (render_webpage(sections), render_markdown(sections, "figures"), short(name)):
        assert not set(text) & set("\x1b\x00\u202e")
        assert r"\x1b" in text
