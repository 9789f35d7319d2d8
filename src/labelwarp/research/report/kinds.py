"""The kinds of result, told apart by what they measured."""

from collections.abc import Iterable, Mapping

from labelwarp.errors import LabelwarpError
from labelwarp.research.report.episodes import EpisodeRun
from labelwarp.research.report.held_out import HeldOutRun
from labelwarp.research.report.run import Run
from labelwarp.research.report.text import Bullets, Section, Table, escape, table_of
from labelwarp.research.results import Result


class FittedRun(Run):
    """A result of the main job. Its page is that of `labelwarp fit`."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.fit = result["fit"]
        self.measure = "balanced_accuracy" if "balanced_accuracy" in self.fit else "mean_average_precision"

    def sections(self, summary: Iterable[str]) -> list[Section]:
        return [
            Section("Verdict", [Bullets([escape(line) for line in summary]), self.describe()]),
            Section(f"{self.measure.replace('_', ' ').capitalize()} by warp, %", [self.accuracy_table()]),
        ]

    def describe(self) -> str:
        return (
            f"{self.protocol['classes']:,} classes, {self.protocol['images']['labelled']:,} labels and "
            f"{self.protocol['images']['test']:,} test images; the warp is {self.fit['warp']}; "
            f"seed {self.settings['seed']}; {self.describe_cost()}."
        )

    def accuracy_table(self) -> Table:
        rows = [[warp, *map(_cell, scores.values())] for warp, scores in self.fit["warps"].items()]
        return Table(["Warp", "Held-out labels", "Test part"], rows)

    def overview_row(self, fewest_seeds: int) -> dict[str, str]:
        scores, estimate = self.fit[self.measure], self.fit["estimate"]
        return {
            "Warp": self.fit["warp"],
            "Held-out labels": _cell(scores["held_out"]),
            "Test part": _cell(scores["test"]),
            "Estimate, low": _cell(estimate["low"]),
            "Estimate, high": _cell(estimate["high"]),
        }


def _cell(value: float | None) -> str:
    return "cannot tell" if value is None else f"{value:.2f}"


def run_of(result: Result) -> Run:
    if "fit" in result:
        return FittedRun(result)
    return HeldOutRun(result) if "top1" in result["arms"]["baseline"]["accuracy"] else EpisodeRun(result)


def variants_of(result: Result) -> dict[str, Run]:
    """A study's variants by title, or else the one run under an empty title."""
    return {title: run_of(variant) for title, variant in result.get("variants", {"": result}).items()}


def overview_table(runs: Mapping[str, Run]) -> Table:
    if len(set(map(type, runs.values()))) > 1:
        raise LabelwarpError("Results of different tasks cannot share a table. Give each its own.")
    fewest_seeds = min(len(run.seeds) for run in runs.values())
    return table_of([{"Run": title, **run.overview_row(fewest_seeds)} for title, run in runs.items()])


def summary_table(result: Result) -> Table:
    """A row for each variant, or for each arm if there is one variant."""
    return overview_table(variants_of(result)) if "variants" in result else run_of(result).accuracy_table()
