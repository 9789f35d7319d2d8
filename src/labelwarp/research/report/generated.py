"""The docs' tables, and the page of all results, from what is published.

A page marks the place as `<!-- table: KIND RESULT... -->`, then the table, then `<!-- end -->`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from labelwarp.errors import choose
from labelwarp.research.report import diagnostics, speed
from labelwarp.research.report.kinds import overview_table, run_of, summary_table, variants_of
from labelwarp.research.report.run import Run
from labelwarp.research.report.text import Block, Table
from labelwarp.research.results import Result

_BLOCK = re.compile(r"(<!-- table: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
_BRIEF_COLUMNS = re.compile("Run|Arm|pretrained|[Bb]aseline|Its accuracy|Paired|Paper|whitening|shuffled|[+]")


def _variants(results: dict[str, Result]) -> dict[str, Run]:
    return {
        ", ".join(filter(None, [name, title] if len(results) > 1 else [title or name])): run
        for name, result in results.items()
        for title, run in variants_of(result).items()
    }


def _brief(results: dict[str, Result]) -> Table:
    """A row for each variant of each result, with its accuracies alone."""
    header, rows = overview_table(_variants(results))
    kept = [place for place, column in enumerate(header) if _BRIEF_COLUMNS.match(column)]
    cells = [[str(row[place]).replace(" / ", "/") for place in kept] for row in rows]
    return Table([header[place] for place in kept], cells)


def _measured(result: Mapping[str, Any], rows: int | None = None) -> Table:
    return Table(result["measured"]["header"], result["measured"]["rows"][:rows])


_TABLES: dict[str, Callable[[dict[str, Any]], Iterable[Block]]] = {
    "brief": lambda results: [_brief(results)],
    "warp": lambda results: [diagnostics.warp_table(_variants(results))],
    "gains": lambda results: [diagnostics.gains_table(_variants(results))],
    "accuracy": lambda results: map(summary_table, results.values()),
    "measured": lambda results: (
        f"{each['measured']['method']}\n\n{_measured(each)}" for each in results.values()
    ),
    "headline": lambda results: (_measured(each, rows=4) for each in results.values()),
}


def fill_tables(page: str, results: Mapping[str, Any]) -> str:
    def filled(block: re.Match[str]) -> str:
        kind, *names = block[2].split()
        tables = choose(_TABLES, kind, "table")({name: choose(results, name, "result") for name in names})
        return block[1] + "\n\n".join(map(str, tables)) + f"\n{block[3]}"

    return _BLOCK.sub(filled, page)


def results_page(results: Mapping[str, Any]) -> str:
    """`reports/results/README.md`: every table of every run, study and benchmark of speed."""
    blocks: list[object] = [
        "# Published results",
        "Written from the JSON files beside it whenever a result is published. Accuracies are in per cent, "
        "differences are paired, and ± is half of a 95% interval unless a column says otherwise.",
    ]
    for name, result in results.items():
        if "protocol" in result:
            blocks += [f"## {name}", *_run_blocks(name, result)]
        elif "measured" in result:
            source = f"`{result['command']}` at commit `{result['commit'][:10]}`, on {result['hardware']}."
            blocks += [f"## {name}", source, result["measured"]["method"], _measured(result)]
        elif "sections" in result:
            tables = (speed.section_tables(result, section) for section in result["sections"])
            blocks += [f"## {name}", speed.METHOD, speed.target_table(result), *tables]
    return "\n\n".join(map(str, blocks)) + "\n"


def _run_blocks(name: str, result: Result) -> Iterator[Block]:
    run = run_of(result)
    yield f"{run.describe()} Commit `{result['commit'][:10]}`:\n\n```sh\n{result['command']}\n```"
    if "variants" in result:
        yield summary_table(result)
    if result.get("grid_point"):
        yield f"![Accuracy along the grid]({name}.png)"
    if result.get("curves"):
        yield f"![Learning curves, with a line for each seed]({name}-curves.png)"
    for section in diagnostics.diagnostic_sections(variants_of(result)):
        yield from section.blocks
    if "variants" in result:
        yield "The description above and the tables below are of the first row."
    if "fit" not in result:
        yield run.describe_kept_steps()
    yield from run.accuracy_blocks()
    for section in run.further_sections():
        yield from section.blocks
