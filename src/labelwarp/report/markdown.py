"""`reports/report.md`."""

from labelwarp.report import arms
from labelwarp.report.text import Result, table
from labelwarp.report.verdicts import verdicts


def render_report(result: Result, figures: dict[str, str]) -> str:
    """`figures` maps each figure's caption to its path from the report."""
    blocks = [
        "# Report",
        arms.describe_run(result),
        "\n".join(f"- {sentence}" for sentence in verdicts(result)),
        "## Episodes",
        "Accuracy in per cent, with 95% intervals over episodes. Gains are paired, against the baseline, "
        "which had the same training budget. The intervals leave out the training seed; for that, run a "
        "study with several seeds.",
        arms.episode_table(result),
        _kept(result),
        *_zero_shot(result),
        *_all_way(result),
        "## Figures",
        *(f"![{caption}]({path})" for caption, path in figures.items()),
        "## Speed",
        *_speed(result),
    ]
    return "\n\n".join(blocks) + "\n"


def _kept(result: Result) -> str:
    kept = result["kept_steps"]
    warped = f" and step {kept['finetuned']:,} for +W" if "+W" in result["arms"] else ""
    return (
        f"Validation kept step {kept['baseline']:,} of pretraining, "
        f"then fine-tuning step {kept['control']:,} for the baseline{warped}."
    )


def _zero_shot(result: Result) -> list[str]:
    scores = [
        f"{arms.arm_title(result, name)} {arm['accuracy']['0shot']:.2f} ± {arm['interval']['0shot']:.2f}"
        for name, arm in arms.arms_of(result).items()
        if "0shot" in arm["accuracy"]
    ]
    return [f"With no support image, from the taxonomy alone: {'; '.join(scores)}."]


def _all_way(result: Result) -> list[str]:
    if "all_way" not in result["arms"]["baseline"]:
        return []
    protocol = result["protocol"]
    return [
        "## All classes at once",
        f"{protocol['classes']['gallery']} classes compete, {protocol['rare_classes']} of them rare, on "
        f"{protocol['images']['held_out']:,} held-out images. Every arm uses the tuned prototypes of "
        "`classifier.onnx`. Gains are paired, against nearest class mean on the baseline's features.",
        arms.all_way_table(result),
        arms.hierarchy_table(result),
    ]


def _speed(result: Result) -> list[str]:
    speed = result["inference_speed"]
    rows = [
        [batch, *(f"{times[name]['median_ms']:.2f}" for name in ("without_warp", "encoder"))]
        for batch, times in speed["batches"].items()
    ]
    blocks = [
        f"Median time of `encoder.onnx` on ONNX Runtime's {speed['provider']}.",
        table(["Batch", "Without the warp, ms", "As exported, ms"], rows),
    ]
    if "+W" in result["arms"]:
        how = "compiled" if result["protocol"]["compiled"] else "eagerly, not compiled"
        blocks.append(f"The warp trained {how}, and takes {result['protocol']['solver_steps']} BFGS steps.")
    return blocks
