"""Filling the docs' tables from published results.

A page marks the place as `<!-- table: KIND RESULT... -->`, then the table, then `<!-- end -->`.
"""

import re
from collections.abc import Callable, Mapping

from labelwarp.errors import choose
from labelwarp.report import arms, speed
from labelwarp.report.text import Result

_BLOCK = re.compile(r"(<!-- table: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def _method(result: Result) -> str:
    return f"{arms.describe_run(result)} Commit `{result['commit'][:10]}`:\n\n```sh\n{result['command']}\n```"


def _variants(study: Result) -> str:
    return arms.overview_table(study["variants"])


_OF_ONE_RESULT: dict[str, Callable[[Result], str]] = {
    "method": _method,
    "episodes": arms.episode_table,
    "all-way": arms.all_way_table,
    "hierarchy": arms.hierarchy_table,
    "variants": _variants,
    "targets": speed.target_table,
}


def fill_tables(page: str, results: Mapping[str, Result]) -> str:
    def filled(block: re.Match[str]) -> str:
        kind, *names = block[2].split()
        if kind == "overview":
            content = arms.overview_table({name: choose(results, name, "result") for name in names})
        elif kind == "speed":
            content = speed.section_tables(choose(results, names[0], "result"), names[1])
        else:
            content = choose(_OF_ONE_RESULT, kind, "table")(choose(results, names[0], "result"))
        return f"{block[1]}{content}\n{block[3]}"

    return _BLOCK.sub(filled, page)
