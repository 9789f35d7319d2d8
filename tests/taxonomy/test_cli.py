import json

import pytest
import yaml
from typer.testing import CliRunner

from labelwarp import LabelwarpError
from labelwarp.cli.taxonomy import app
from labelwarp.readers.taxonomy_formats import FORMATS

PETS = "animal:\n  pet: {dog: [pug], cat: }\n  canine: [dog]\n"


@pytest.fixture
def run(tmp_path):
    def run(command, text, *options, name="t.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return CliRunner().invoke(app, [command, str(tmp_path / name), *options])

    return run


def test_check_counts_and_a_note_is_no_failure(run):
    result = run("check", PETS, "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {
        "nodes": 6,
        "nodes_in_relations": 6,
        "implications": 6,
        "exclusions": 1,
        "leaves": 2,
        "roots": 1,
        "problems": [],
        "notes": ["Nodes with several parents (1): dog."],
        "read": ["t.yaml: read as nested. --format overrides that."],
    }


def test_check_fails_on_a_contradiction(run):
    result = run("check", "tree: {animal: [dog]}\nexclusions: [[dog, animal]]")
    assert result.exit_code == 1
    assert "problem: 'dog' both implies and excludes 'animal'" in result.stdout


def test_check_gives_json_even_for_a_file_that_does_not_load(run):
    result = run("check", "a: {b: [a]}", "--json")
    assert isinstance(result.exception, LabelwarpError)
    assert "cycle" in json.loads(result.stdout)["problems"][0]


def test_check_notes_siblings_without_an_exclusion(run):
    result = run("check", "tree: {x: [a, b, c], y: }\nexclusions: [[a, b]]\nsiblings_exclude: false")
    assert "note: 2 of the 3 sibling pairs have no exclusion: a and c, b and c." in result.stdout
    assert "note: Classes in no relation (1): y." in result.stdout


def test_show_draws_a_repeated_branch_once(run):
    assert run("show", PETS).stdout.splitlines() == [
        "animal",
        "├── pet",
        "│   ├── dog",
        "│   │   └── pug",
        "│   └── cat",
        "└── canine",
        "    └── dog (see above)",
    ]
    assert run("show", PETS, "--levels", "1").stdout == "animal (2 not shown)\n"


def test_names_are_printed_as_text(run):
    result = run("show", json.dumps(["[bold]x[/red]", ":smile:", "\x1b[2J"]), name="t.json")
    assert result.stdout.splitlines() == ["[bold]x[/red]", ":smile:", "\\x1b[2J"]


def test_options_reach_the_reader(run, tmp_path):
    (names := tmp_path / "n.txt").write_text("1 dog\n2 animal\n")
    result = run("show", "1 2", "--format", "edges", "--direction", "child-parent", "--names", str(names))
    assert result.stdout == "animal\n└── dog\n"


def test_the_help_lists_every_format():
    text = CliRunner().invoke(app, ["check", "--help"]).stdout
    assert [form for form in FORMATS if form not in text] == []


def test_wordnet_takes_names_from_arguments_files_and_folders(tmp_path, monkeypatch):
    monkeypatch.setattr("labelwarp.readers.wordnet.draft_taxonomy", lambda names, _: yaml.safe_dump(names))
    for folder in ("training/pets/cat", "training/.ipynb_checkpoints", "test/sea lion", "unlabelled"):
        (tmp_path / "images" / folder).mkdir(parents=True)
        (tmp_path / "images" / folder / "1.png").touch()
    (tmp_path / "names.txt").write_text("cat\n\n sea lion\n", encoding="utf-16")
    for arguments in (["cat", "sea lion"], [str(tmp_path / "names.txt")], [str(tmp_path / "images")]):
        assert yaml.safe_load(CliRunner().invoke(app, ["wordnet", *arguments]).stdout) == ["cat", "sea lion"]

    command = ["wordnet", "cat", "dog", "--output", str(tmp_path / "draft.yaml")]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert "exists already" in str(CliRunner().invoke(app, command).exception)
    assert (tmp_path / "draft.yaml").read_text() == "- cat\n- dog\n"
