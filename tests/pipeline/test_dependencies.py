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
# A stage that calls its task depends on both tasks' code, and only `report` on their reports'.
TASKS = [ROOT / f"src/labelwarp/project/{name}.py" for name in ("classify", "papers")]
WITHOUT_A_TASK = ("locate", "configure", "gather")


def imported_by(file, stage):
    nodes = list(ast.parse(file.read_text(encoding="utf-8")).body)
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            continue
        if file in TASKS and getattr(node, "name", None) == "report" and stage != "report":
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
    reached, waiting = set(), [start, *([] if stage in WITHOUT_A_TASK else TASKS)]
    while waiting:
        if (file := waiting.pop()) not in reached:
            reached.add(file)
            waiting += [found for name in imported_by(file, stage) for found in files_of(name)]
    paths = [file.relative_to(ROOT).parts for file in reached]
    packages = {"/".join(parts[: 4 if parts[2] == "research" else 3]) for parts in paths}
    unused = {"src/labelwarp/warp"} if stage in BEFORE_THE_WARP else set()
    return packages - unused - {"src/labelwarp/research/__init__.py"}  # which is a docstring


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_depends_on_the_code_that_it_imports(stage):
    listed = {path for path in STAGES[stage]["deps"] if path.startswith(("src/", "pipeline/stages"))}
    assert listed == code_of(stage)


def test_no_stage_asks_which_task_it_has():
    for file in ROOT.glob("pipeline/stages/*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
        assert not [node for node in nodes if getattr(node, "attr", None) == "task"], file
        assert not {"labelwarp.project.classify", "labelwarp.project.papers"} & {
            name.rpartition(".")[0] for name in imported_by(file, "")
        }


def test_no_other_stage_depends_on_the_reports_code():
    reports = {"src/labelwarp/report", "src/labelwarp/research/report"}
    assert [name for name, stage in STAGES.items() if reports & set(stage["deps"])] == ["report"]


def test_the_report_waits_for_neither_the_export_nor_the_benchmark():
    assert not {*STAGES["export"]["outs"], *STAGES["benchmark"]["outs"]} & set(STAGES["report"]["deps"])
    assert list(STAGES)[-3:] == ["report", "export", "benchmark"]


def test_the_wheel_packs_what_a_project_needs():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert wheel["force-include"] == {path: f"labelwarp/_template/{path}" for path in PACKED}
