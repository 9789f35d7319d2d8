"""Filling the docs' tables from published results.

A page marks the place as `<!-- table: KIND RESULT... -->`, then the table, then `<!-- end -->`.
"""

import re
from collections.abc import Callable, Mapping

from labelwarp.errors import choose
from labelwarp.report import episodes, speed
from labelwarp.report.kinds import kind_of, summary_table, verdicts
from labelwarp.report.text import Block, Result

_BLOCK = re.compile(r"(<!-- table: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def _method(result: Result) -> str:
    description = kind_of(result).describe(result)
    return f"{description} Commit `{result['commit'][:10]}`:\n\n```sh\n{result['command']}\n```"


def _verdicts(result: Result) -> str:
    return "\n".join(f"- {sentence}" for sentence in verdicts(result))


_OF_ONE_RESULT: dict[str, Callable[[Result], Block]] = {
    "method": _method,
    "verdicts": _verdicts,
    "episodes": episodes.episode_table,
    "accuracy": lambda result: kind_of(result).accuracy_table(result),
    "all-way": episodes.all_way_table,
    "hierarchy": lambda result: kind_of(result).hierarchy_table(result),
    "variants": summary_table,
    "targets": speed.target_table,
}


def fill_tables(page: str, results: Mapping[str, Result]) -> str:
    def filled(block: re.Match[str]) -> str:
        kind, *names = block[2].split()
        if kind == "overview":
            chosen = {name: choose(results, name, "result") for name in names}
            content: Block = kind_of(chosen[names[0]]).overview_table(chosen)
        elif kind == "speed":
            content = speed.section_tables(choose(results, names[0], "result"), names[1])
        else:
            content = choose(_OF_ONE_RESULT, kind, "table")(choose(results, names[0], "result"))
        return f"{block[1]}{content}\n{block[3]}"

    return _BLOCK.sub(filled, page)
