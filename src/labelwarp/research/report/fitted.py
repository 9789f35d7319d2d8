"""What is said of a result of the main job. Its page is that of `labelwarp fit`."""

from collections.abc import Container, Iterable

from labelwarp.research.report.facts import describe_cost
from labelwarp.research.report.text import Bullets, Section, Table, escape
from labelwarp.research.results import Result


def fit_sections(result: Result, summary: Iterable[str]) -> list[Section]:
    return [
        Section("Verdict", [Bullets([escape(line) for line in summary]), describe_run(result)]),
        Section(f"{_measure(result['fit']).replace('_', ' ').capitalize()} by warp, %", [warp_table(result)]),
    ]


def describe_run(result: Result) -> str:
    protocol = result["protocol"]
    return (
        f"{protocol['classes']:,} classes, {protocol['images']['labelled']:,} labels and "
        f"{protocol['images']['test']:,} test images; the warp is {result['fit']['warp']}; "
        f"seed {result['settings']['seed']}; {describe_cost(result)}."
    )


def warp_table(result: Result) -> Table:
    rows = [[warp, *map(_cell, scores.values())] for warp, scores in result["fit"]["warps"].items()]
    return Table(["Warp", "Held-out labels", "Test part"], rows)


def overview_table(results: dict[str, Result]) -> Table:
    fits = {title: result["fit"] for title, result in results.items()}
    rows = [
        [title, fit["warp"], *map(_cell, [*fit[_measure(fit)].values(), *fit["estimate"].values()])]
        for title, fit in fits.items()
    ]
    return Table(["Run", "Warp", "Held-out labels", "Test part", "Estimate, low", "Estimate, high"], rows)


def _measure(fit: Container[str]) -> str:
    return "balanced_accuracy" if "balanced_accuracy" in fit else "mean_average_precision"


def _cell(value: float | None) -> str:
    return "cannot tell" if value is None else f"{value:.2f}"
