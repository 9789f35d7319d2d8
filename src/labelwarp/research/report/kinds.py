"""The kinds of result, told apart by what they measured."""

from collections.abc import Callable
from typing import NamedTuple

from labelwarp.errors import LabelwarpError
from labelwarp.research.report import episodes, fitted, held_out, papers
from labelwarp.research.report.facts import scores_of
from labelwarp.research.report.text import Block, Section, Table
from labelwarp.research.results import Result


class Kind(NamedTuple):
    describe: Callable[[Result], str]
    verdicts: Callable[[Result], list[str]]
    accuracy_table: Callable[[Result], Table]
    overview_table: Callable[[dict[str, Result]], Table]
    accuracy_blocks: Callable[[Result], list[Block]]
    further_sections: Callable[[Result], list[Section]]
    published: Callable[[Result], papers.Published | None]
    delta_judge: str | None  # what scores the sweep of δ, unless the model itself does


EPISODES = Kind(
    episodes.describe_run,
    episodes.verdicts,
    episodes.episode_table,
    episodes.overview_table,
    episodes.accuracy_blocks,
    episodes.further_sections,
    papers.of_episodes,
    delta_judge=None,
)
HELD_OUT = Kind(
    held_out.describe_run,
    held_out.verdicts,
    held_out.accuracy_table,
    held_out.overview_table,
    held_out.accuracy_blocks,
    held_out.further_sections,
    papers.of_held_out,
    delta_judge="nearest class mean",
)
FITTED = Kind(
    fitted.describe_run,
    lambda result: [],
    fitted.warp_table,
    fitted.overview_table,
    lambda result: [fitted.warp_table(result)],
    lambda result: [],
    lambda result: None,
    delta_judge=None,
)


def kind_of(result: Result) -> Kind:
    if "fit" in result:
        return FITTED
    return HELD_OUT if "top1" in scores_of(result) else EPISODES


def verdicts(result: Result) -> list[str]:
    sentences = kind_of(result).verdicts(result)
    if result["settings"]["dataset"] == "glyphs":
        sentences.append(
            "`glyphs` is synthetic. It shows the pipeline working, and is no evidence for a method."
        )
    return sentences


def overview_table(results: dict[str, Result]) -> Table:
    kind, *others = set(map(kind_of, results.values()))
    if others:
        raise LabelwarpError("Results of different tasks cannot share a table. Give each its own.")
    return kind.overview_table(results)


def summary_table(result: Result) -> Table:
    """A row for each variant, or for each arm if there is one variant."""
    return (
        overview_table(result["variants"]) if "variants" in result else kind_of(result).accuracy_table(result)
    )
