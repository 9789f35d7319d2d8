"""What a run's report says, in order. `markdown` and `webpage` give it a form."""

import json
from collections.abc import Iterator, Sequence

from labelwarp.research.report import drawing, figures
from labelwarp.research.report.diagnostics import diagnostic_sections
from labelwarp.research.report.exhibits import exhibit_sections
from labelwarp.research.report.facts import describe_cost, describe_kept_steps
from labelwarp.research.report.kinds import kind_of, verdicts
from labelwarp.research.report.papers import beside_the_paper
from labelwarp.research.report.text import Block, Bullets, Gallery, Picture, Section, Table
from labelwarp.research.results import Curves, Exhibits, Result
from labelwarp.taxonomy import Taxonomy


def report_sections(result: Result, curves: Curves, exhibits: Exhibits, taxonomy: Taxonomy) -> list[Section]:
    kind = kind_of(result)
    published = kind.published(result)
    with drawing.style():
        training = figures.learning_curves(result, curves) + figures.delta_sweep(
            result, curves, kind.delta_judge
        )
        return [
            Section("Verdict", [Bullets(verdicts(result)), kind.describe(result)]),
            Section("Accuracy", [Gallery(figures.forest_plot(result)), *kind.accuracy_blocks(result)]),
            *([beside_the_paper(result, published)] if published else []),
            *kind.further_sections(result),
            *diagnostic_sections({"": result}),
            Section("Training", [describe_kept_steps(result), Gallery(training)]),
            *exhibit_sections(result, exhibits, taxonomy),
            Section("Speed", _speed(result)),
            Section("Settings and hardware", _settings(result)),
        ]


def pictures_of(sections: Sequence[Section]) -> Iterator[Picture]:
    for section in sections:
        for block in section.blocks:
            if isinstance(block, Gallery):
                yield from block.pictures


def _speed(result: Result) -> list[Block]:
    blocks: list[Block] = ["The stage `benchmark` times the exported file, in `inference_speed.json`."]
    if result["protocol"]["solver_steps"]:
        how = "compiled" if result["protocol"]["compiled"] else "eagerly, not compiled"
        blocks.append(f"The warp trained {how}, and takes {result['protocol']['solver_steps']} BFGS steps.")
    stages = [[stage, f"{seconds:,.1f}"] for stage, seconds in result["stage_seconds"].items()]
    return [*blocks, Table(["Stage", "Seconds"], stages)]


def _settings(result: Result) -> list[Block]:
    def shown(value: object) -> str:
        if isinstance(value, dict):
            return "; ".join(f"{key}: {shown(inner)}" for key, inner in value.items())
        return value if isinstance(value, str) else json.dumps(value)

    versions = ", ".join(f"{name} {version}" for name, version in result["versions"].items())
    return [
        f"{describe_cost(result)}, with {versions}. A task reads only some of these settings.",
        Table(["Setting", "Value"], [[name, shown(value)] for name, value in result["settings"].items()]),
    ]
