"""Publishing a result, and keeping the docs' tables equal to what is published."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import yaml

from labelwarp.errors import LabelwarpError, require_known_version
from labelwarp.files import read_json, write_bytes, write_json, write_text
from labelwarp.project.compose import read_mapping, with_paths
from labelwarp.project.layout import PARAMS, RESULTS, RUN
from labelwarp.project.results import FORMAT_VERSION, portable
from labelwarp.project.tools import DVC, current_commit, output_of, override_flags, require_project
from labelwarp.research.report.generated import fill_tables, results_page
from labelwarp.research.report.study_figures import draw_curves
from labelwarp.research.results import Result
from labelwarp.research.settings import dotted


def result_path(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise LabelwarpError(
            f"{name!r} cannot name a result. Use letters, digits, dots, dashes and underscores."
        )
    return RESULTS / f"{name}.json"


def command_line(words: list[str], overrides: dict[str, object]) -> str:
    shown = overrides | with_paths(overrides, lambda _, path: portable(path))
    return shlex.join([*words, *override_flags(shown)])


def publish_run(name: str) -> Path:
    """Publish the run that the project now holds."""
    require_project()
    path = result_path(name)
    if not RUN.is_file() or output_of(*DVC, "status", "--json") != "{}":
        raise LabelwarpError(
            "The pipeline is not up to date, so there is no run to publish. Run `dvc repro` first."
        )
    committed = dict(dotted(yaml.safe_load(output_of("git", "show", f"HEAD:./{PARAMS}"))))
    current = dict.fromkeys(committed) | dict(dotted(read_mapping(PARAMS)))
    overrides = {key: value for key, value in current.items() if value != committed.get(key)}
    command = command_line(["dvc", "exp", "run"], overrides)
    return publish(path, {"command": command, "commit": current_commit(), **read_json(RUN)})


def publish(path: Path, result: Mapping[str, Any]) -> Path:
    write_json(path, result)
    if result.get("curves"):
        write_bytes(path.with_name(f"{path.stem}-curves.png"), draw_curves(cast(Result, result)))
    for page, text in refreshed_pages(Path()).items():
        write_text(page, text)
    return path


def read_results(root: Path) -> dict[str, Any]:
    results = {}
    for file in sorted((root / RESULTS).glob("*.json")):
        results[file.stem] = read_json(file)
        require_known_version(results[file.stem].get("format_version"), FORMAT_VERSION, str(file))
    return results


def refreshed_pages(root: Path) -> dict[Path, str]:
    """The pages whose tables differ from the published results, with their right text."""
    results = read_results(root)
    pages = {
        page: page.read_text(encoding="utf-8") for page in (*root.glob("README.md"), *root.glob("docs/*.md"))
    }
    filled = {page: fill_tables(text, results) for page, text in pages.items()}
    filled[root / RESULTS / "README.md"] = results_page(results)
    return {
        page: text for page, text in filled.items() if not page.exists() or page.read_text("utf-8") != text
    }
