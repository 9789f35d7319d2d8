"""Calling Git and DVC."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError
from labelwarp.project.compose import paths_among
from labelwarp.project.layout import CODE

DVC = (sys.executable, "-m", "dvc")
_COMMITTED = (*CODE, "dvc.yaml", "requirements.txt", "taxonomies", "benchmarks")


def output_of(*command: str, folder: Path | None = None) -> str:
    try:
        finished = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)
    except FileNotFoundError:
        raise LabelwarpError(f"{command[0]} is not installed. Install it and try again.") from None
    if finished.returncode:
        raise LabelwarpError(
            f"`{' '.join(command)}` failed: {finished.stderr.strip() or finished.stdout.strip()}"
        )
    return finished.stdout.strip()


def require_project() -> None:
    if not Path("dvc.yaml").is_file():
        raise LabelwarpError("There is no dvc.yaml here. Run this in a project's top folder.")


def current_commit() -> str:
    """Return HEAD's commit, and refuse code that differs from it."""
    if changed := output_of("git", "status", "--porcelain", "--", *_COMMITTED):
        raise LabelwarpError(f"A result names its commit, so commit these changes first:\n{changed}")
    return output_of("git", "rev-parse", "HEAD")


def override_flags(overrides: Mapping[str, Any]) -> list[str]:
    """The `-S` flags of `dvc exp run`. `++` sets a key whether or not params.yaml has it."""
    flags = []
    for key, value in overrides.items():
        if isinstance(value, Mapping):  # Hydra cannot read the quoted keys of JSON
            flags += override_flags({f"{key}.{name}": inner for name, inner in value.items()})
            continue
        plain = isinstance(value, str) and value.replace("_", "").isalpha()
        text = value if plain else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        if paths_among({key: value}):  # DVC would take `${...}` for a reference
            text = text.replace("${", r"\${")
        flags += ["-S", f"++{key}={text}"]
    return flags
