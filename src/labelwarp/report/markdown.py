"""`reports/report.md`."""

from labelwarp.report.facts import describe_kept_steps
from labelwarp.report.kinds import kind_of, verdicts
from labelwarp.report.text import Block, Result, Section, Table


def render_report(result: Result, figures: dict[str, str]) -> str:
    """`figures` maps each figure's caption to its path from the report."""
    kind = kind_of(result)
    sections = [
        Section("Accuracy", [*kind.accuracy_blocks(result), describe_kept_steps(result)]),
        *kind.further_sections(result),
        Section("Figures", [f"![{caption}]({path})" for caption, path in figures.items()]),
        Section("Speed", _speed(result)),
    ]
    blocks: list[Block] = [
        "# Report",
        kind.describe(result),
        "\n".join(f"- {line}" for line in verdicts(result)),
    ]
    for section in sections:
        blocks += [f"## {section.title}", *section.blocks]
    return "\n\n".join(map(str, blocks)) + "\n"


def _speed(result: Result) -> list[Block]:
    speed = result["inference_speed"]
    rows = [
        [batch, *(f"{times[name]['median_ms']:.2f}" for name in ("without_warp", "encoder"))]
        for batch, times in speed["batches"].items()
    ]
    blocks: list[Block] = [
        f"Median time of `encoder.onnx` on ONNX Runtime's {speed['provider']}.",
        Table(["Batch", "Without the warp, ms", "As exported, ms"], rows),
    ]
    if result["protocol"]["solver_steps"]:
        how = "compiled" if result["protocol"]["compiled"] else "eagerly, not compiled"
        blocks.append(f"The warp trained {how}, and takes {result['protocol']['solver_steps']} BFGS steps.")
    return blocks
