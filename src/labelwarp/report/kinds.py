"""The two kinds of result, told apart by what they measured."""

from collections.abc import Callable
from typing import NamedTuple

from labelwarp.report import episodes, held_out
from labelwarp.report.arms import scores_of
from labelwarp.report.text import Block, Result, Section, Table


class Kind(NamedTuple):
    describe: Callable[[Result], str]
    verdicts: Callable[[Result], list[str]]
    accuracy_table: Callable[[Result], Table]
    hierarchy_table: Callable[[Result], Table]
    overview_table: Callable[[dict[str, Result]], Table]
    accuracy_blocks: Callable[[Result], list[Block]]
    further_sections: Callable[[Result], list[Section]]


_EPISODES = Kind(
    episodes.describe_run,
    episodes.verdicts,
    episodes.episode_table,
    episodes.hierarchy_table,
    episodes.overview_table,
    episodes.accuracy_blocks,
    episodes.further_sections,
)
_HELD_OUT = Kind(
    held_out.describe_run,
    held_out.verdicts,
    held_out.accuracy_table,
    held_out.hierarchy_table,
    held_out.overview_table,
    held_out.accuracy_blocks,
    held_out.further_sections,
)


def kind_of(result: Result) -> Kind:
    return _HELD_OUT if "top1" in scores_of(result) else _EPISODES


def verdicts(result: Result) -> list[str]:
    sentences = kind_of(result).verdicts(result)
    if result["settings"]["dataset"] == "glyphs":
        sentences.append(
            "`glyphs` is synthetic. It shows the pipeline working, and is no evidence for a method."
        )
    return sentences


def summary_table(result: Result) -> Table:
    """A row for each variant, or for each arm if there is one variant."""
    kind = kind_of(result)
    return kind.overview_table(result["variants"]) if "variants" in result else kind.accuracy_table(result)
