"""Filling the docs' tables from published results.

A page marks the place as `<!-- table: KIND RESULT... -->`, then the table, then `<!-- end -->`.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from labelwarp.errors import LabelwarpError, choose
from labelwarp.research.report import episodes, held_out, speed
from labelwarp.research.report.kinds import kind_of, overview_table, summary_table, verdicts
from labelwarp.research.report.papers import beside_the_paper
from labelwarp.research.report.text import Block, Bullets
from labelwarp.research.results import Result

_BLOCK = re.compile(r"(<!-- table: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def _method(result: Result) -> str:
    description = kind_of(result).describe(result)
    return f"{description} Commit `{result['commit'][:10]}`:\n\n```sh\n{result['command']}\n```"


def _paper(result: Result) -> str:
    published = kind_of(result).published(result)
    if published is None:
        raise LabelwarpError(
            "Neither paper has a figure for this result's data and labels. Remove its `paper` table."
        )
    return "\n\n".join(map(str, beside_the_paper(result, published).blocks))


_OF_ONE_RESULT: dict[str, Callable[[Any], Block]] = {
    "method": _method,
    "verdicts": lambda result: Bullets(verdicts(result)),
    "paper": _paper,
    "elbo": held_out.elbo_table,
    "episodes": episodes.episode_table,
    "accuracy": lambda result: kind_of(result).accuracy_table(result),
    "all-way": episodes.all_way_table,
    "hierarchy": lambda result: kind_of(result).hierarchy_table(result),
    "variants": summary_table,
    "targets": speed.target_table,
}


def fill_tables(page: str, results: Mapping[str, Any]) -> str:
    def filled(block: re.Match[str]) -> str:
        kind, *names = block[2].split()
        if kind == "overview":
            content: Block = overview_table({name: choose(results, name, "result") for name in names})
        elif kind == "speed":
            content = speed.section_tables(choose(results, names[0], "result"), names[1])
        else:
            content = choose(_OF_ONE_RESULT, kind, "table")(choose(results, names[0], "result"))
        return f"{block[1]}{content}\n{block[3]}"

    return _BLOCK.sub(filled, page)
