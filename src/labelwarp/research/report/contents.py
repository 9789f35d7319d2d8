"""What a run's report says, in order. `rendering` gives it a form."""

import json
from collections.abc import Iterator, Sequence

from labelwarp.research.report import drawing, figures
from labelwarp.research.report.diagnostics import diagnostic_sections
from labelwarp.research.report.exhibits import exhibit_sections
from labelwarp.research.report.kinds import run_of
from labelwarp.research.report.papers import beside_the_paper
from labelwarp.research.report.run import Run
from labelwarp.research.report.text import Block, Bullets, Gallery, Picture, Section, Table
from labelwarp.research.results import Curves, Exhibits, Result
from labelwarp.taxonomy import Taxonomy


def report_sections(result: Result, curves: Curves, exhibits: Exhibits, taxonomy: Taxonomy) -> list[Section]:
    run = run_of(result)
    with drawing.style():
        training = figures.learning_curves(run, curves) + figures.delta_sweep(run, curves)
        return [
            Section("Verdict", [Bullets(run.verdicts()), run.describe()]),
            Section("Accuracy", [Gallery(figures.forest_plot(run)), run.legend, *run.accuracy_blocks()]),
            *([beside_the_paper(run, published)] if (published := run.published()) else []),
            *run.further_sections(),
            *diagnostic_sections({"": run}),
            Section("Training", [run.describe_kept_steps(), Gallery(training)]),
            *exhibit_sections(run, exhibits, taxonomy),
            Section("Speed", _speed(run)),
            Section("Settings and hardware", _settings(run)),
        ]


def pictures_of(sections: Sequence[Section]) -> Iterator[Picture]:
    for section in sections:
        for block in section.blocks:
            if isinstance(block, Gallery):
                yield from block.pictures


def _speed(run: Run) -> list[Block]:
    blocks: list[Block] = ["The stage `benchmark` times the exported file, in `inference_speed.json`."]
    if steps := run.protocol["solver_steps"]:
        how = "compiled" if run.protocol["compiled"] else "eagerly, not compiled"
        blocks.append(f"The warp trained {how}, and takes {steps} BFGS steps.")
    stages = [[stage, f"{seconds:,.1f}"] for stage, seconds in run.result["stage_seconds"].items()]
    return [*blocks, Table(["Stage", "Seconds"], stages)]


def _settings(run: Run) -> list[Block]:
    def shown(value: object) -> str:
        if isinstance(value, dict):
            return "; ".join(f"{key}: {shown(inner)}" for key, inner in value.items())
        return value if isinstance(value, str) else json.dumps(value)

    versions = ", ".join(f"{name} {version}" for name, version in run.result["versions"].items())
    return [
        f"{run.describe_cost()}, with {versions}. A task reads only some of these settings.",
        Table(["Setting", "Value"], [[name, shown(value)] for name, value in run.settings.items()]),
    ]
