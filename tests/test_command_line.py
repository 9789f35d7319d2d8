import re
import tomllib

import pytest
from typer.testing import CliRunner

from labelwarp.cli import app


def test_the_version_is_printed(root):
    version = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert CliRunner().invoke(app, ["--version"]).stdout == f"labelwarp {version}\n"


def test_the_commands_are_grouped():
    assert re.search(
        r"(?s)Everyday.* fit .*Projects.* init .*Research.* study ", CliRunner().invoke(app).output
    )


@pytest.mark.parametrize("command", ["", "fit", "predict", "cache", "taxonomy check"])
def test_the_help_shows_no_python_types(command):
    shown = CliRunner().invoke(app, [*command.split(), "--help"]).stdout
    assert "--help" in shown and not re.search("<bool>|<list|<path>", shown)
