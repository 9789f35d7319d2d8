"""dvc.yaml's lists of code, held against what each stage imports."""

import ast
import tomllib
from pathlib import Path

import pytest
import yaml

from labelwarp.project.requirements import PACKED

ROOT = Path(__file__).parents[2]
STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text(encoding="utf-8"))["stages"]
# They import the layer, and never build one. So an edit to it retrains no baseline.
BEFORE_THE_WARP = ("download", "taxonomy", "split", "pretrain-baseline", "finetune-control")
# What these members of a workspace import counts only for the stages that use them.
TRAINS = {"task", "split", "weights", "read_images"}


def imported_by(file, trains):
    nodes = list(ast.parse(file.read_text(encoding="utf-8")).body)
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            continue
        if file.name == "workspace.py" and getattr(node, "name", None) in TRAINS and not trains:
            continue
        nodes.extend(ast.iter_child_nodes(node))
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


def files_of(name):
    """Importing `a.b.c` runs each package on the way."""
    parts = name.split(".")
    for length in range(2, len(parts) + 1) if parts[0] == "labelwarp" else ():
        path = ROOT.joinpath("src", *parts[:length])
        yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


def code_of(stage):
    """The stage's file, and each package or loose module that it reaches."""
    start = ROOT / f"pipeline/stages/{stage.replace('-', '_')}.py"
    trains = any(f"workspace.{member}" in start.read_text(encoding="utf-8") for member in TRAINS)
    reached, waiting = set(), [start]
    while waiting:
        if (file := waiting.pop()) not in reached:
            reached.add(file)
            waiting += [found for name in imported_by(file, trains) for found in files_of(name)]
    paths = [file.relative_to(ROOT).parts for file in reached]
    packages = {"/".join(parts[: 4 if parts[2] == "research" else 3]) for parts in paths}
    unused = {"src/labelwarp/warp"} if stage in BEFORE_THE_WARP else set()
    return packages - unused - {"src/labelwarp/research/__init__.py"}  # which is a docstring


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_depends_on_the_code_that_it_imports(stage):
    listed = {path for path in STAGES[stage]["deps"] if path.startswith(("src/", "pipeline/stages"))}
    assert listed == code_of(stage)


def test_no_other_stage_depends_on_the_reports_code():
    reports = {"src/labelwarp/report", "src/labelwarp/research/report"}
    assert [name for name, stage in STAGES.items() if reports & set(stage["deps"])] == ["report"]


def test_the_report_waits_for_neither_the_export_nor_the_benchmark():
    assert not {*STAGES["export"]["outs"], *STAGES["benchmark"]["outs"]} & set(STAGES["report"]["deps"])
    assert list(STAGES)[-3:] == ["report", "export", "benchmark"]


def test_the_wheel_packs_what_a_project_needs():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert wheel["force-include"] == {path: f"labelwarp/_template/{path}" for path in PACKED}
