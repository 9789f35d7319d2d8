"""The tables of `speed.json`."""

from typing import Any

from labelwarp.research.report.text import Table

METHOD = (
    "Each comparison alternates its contenders on the same inputs, after a warm-up. A time is the median, "
    "and the spread the interquartile range. Peak memory is that of the tensors which one call allocates, "
    "and the first call includes compilation. The error is the worst row's, relative to a converged "
    "solution in float64 or to the other contender. The layer's problem is 400 rows, 500 anchors, 150 nodes "
    "and δ = 20, on a trained Conv4's features; its bare products are the solver's matrix products alone."
)


def target_table(speed: dict[str, Any]) -> Table:
    rows = [
        [
            comparison["title"],
            f"{comparison['ratio']:,.2f}×",
            comparison["target"],
            "yes" if comparison["met"] else "no",
        ]
        for section in speed["sections"].values()
        for comparison in section["comparisons"]
        if comparison["met"] is not None and comparison["ratio"] is not None
    ]
    return Table(["Measure", "Ratio", "Target", "Met"], rows)


def section_tables(speed: dict[str, Any], name: str) -> str:
    section = speed["sections"][name]
    blocks = [
        f"`{section['command']}` at commit `{section['commit'][:10]}`, on {section['hardware']}, "
        f"with the images and weights of a run with `{section['inputs']}`."
    ]
    for comparison in section["comparisons"]:
        rows = [_cells(row) for row in comparison["rows"]]
        header = ["Contender", "Median, ms", "Spread, ms", "Peak, MB", "First call, s", "Error", "Note"]
        blocks += [f"**{comparison['title']}**", str(Table(header, rows))]
    return "\n\n".join(blocks)


def _cells(row: dict[str, Any]) -> list[str]:
    timing = row["timing"]
    return [
        row["contender"],
        f"{timing['median_ms']:,.2f}",
        f"{timing['spread_ms']:,.2f}",
        f"{timing['peak_mb']:,.1f}" if timing["peak_mb"] else "",  # zero outside this process's PyTorch
        f"{timing['first_call_s']:.2f}",
        "" if row["error"] is None else f"{row['error']:.0e}",
        row["note"],
    ]
