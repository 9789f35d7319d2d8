"""The figures of a run's arms and of its training."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from labelwarp.research.report import drawing
from labelwarp.research.report.drawing import BLUE, COLOURS, GREY, ORANGE, as_png, legend_below, new_panel
from labelwarp.research.report.run import Run
from labelwarp.research.report.text import Picture, score_title
from labelwarp.research.results import Curves

_MEASURES = {
    "validation": "validation accuracy, %",
    "loss": "training loss",
    "feature_change": "strength, ‖r − h‖/‖h‖",
}


def forest_plot(run: Run) -> list[Picture]:
    names, scores = [name for name in run.arms if name != "baseline"], run.scores
    if not names:
        return []
    panel = new_panel(height=1.2 + 0.55 * len(names))
    for number, key in enumerate(scores):
        gains = [gain for name in names if (gain := run.paired(f"{name} - baseline", key))]
        means, intervals = [gain["mean"] for gain in gains], [gain["interval"] for gain in gains]
        heights = [row + 0.6 * ((number + 0.5) / len(scores) - 0.5) for row in range(len(names))]
        colour = COLOURS[number % len(COLOURS)]
        panel.errorbar(
            means, heights, xerr=intervals, fmt="o", ms=4, capsize=3, color=colour, label=score_title(key)
        )
    for row in range(0, len(names), 2):
        panel.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", zorder=0)
    panel.axvline(0, color=GREY, linewidth=1)
    panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    panel.set_yticks(range(len(names)), [textwrap.fill(run.title(name), 24) for name in names])
    panel.set(xlabel="difference from the baseline, points", ylim=(len(names) - 0.5, -0.5))
    if len(scores) > 1:
        legend_below(panel, len(scores))
    return [Picture("gains", "Paired differences from the baseline, with 95% intervals.", as_png(panel))]


def measures_in(curves: Curves) -> dict[str, str]:
    """Return the keys that some point of the curves has, each with its axis's label."""
    found = {key for curve in curves.values() for point in curve for key in point}
    return {key: label for key, label in _MEASURES.items() if key in found}


def learning_curves(run: Run, curves: Curves) -> list[Picture]:
    note = " With +Q it has more terms than the baseline's." if "+Q" in run.tuned else ""
    start = "last" if run.keeps_last("pretrain") else "best"
    titles = {
        "validation": (
            "curves",
            f"Validation accuracy. Fine-tuning starts from the {start} pretraining step.",
        ),
        "loss": ("loss", f"Training loss.{note}"),
        "feature_change": ("strength", "The warp's strength: how much it changes the validation features."),
    }
    pictures = []
    for key in measures_in(curves):
        plot_phases(panel := new_panel(), run, curves, key)
        legend_below(panel)
        pictures.append(Picture(*titles[key], as_png(panel)))
    return pictures


def plot_phases(panel: Axes, run: Run, curves: Curves, key: str, thickness: float = 1) -> None:
    """Plot one key of the curves: pretraining, and the two fine-tunes from the step that it kept."""
    start = run.result["kept_steps"]["baseline"]
    lines = [("baseline", "pretraining", GREY, 0)] if len(curves["baseline"]) > 1 else []
    lines.append(("control", "baseline", BLUE, start))
    if run.tuned:
        lines.append(("finetuned", textwrap.fill(run.title(run.tuned), 32), ORANGE, start))
    for name, label, colour, offset in lines:
        if not (points := [point for point in curves[name] if key in point]):
            continue
        steps, values = [offset + point["step"] for point in points], [point[key] for point in points]
        width = thickness * (1 if name == "finetuned" else 2)  # it often covers the baseline's line
        panel.plot(
            steps, values, marker="o", markersize=2 * width, linewidth=width, label=label, color=colour
        )
    switch = run.protocol.get("switch_step")
    if switch is not None and switch <= run.settings["finetune"]["steps"]:
        panel.axvline(start + switch, color=ORANGE, linestyle=":", label="phase switch")
    panel.set(xlabel="step", ylabel=_MEASURES[key])
    panel.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    panel.xaxis.set_major_formatter("{x:,.0f}")


def delta_sweep(run: Run, curves: Curves) -> list[Picture]:
    """Plot accuracy against δ."""
    chosen, judge = run.protocol["delta"], run.delta_judge
    if not curves["delta"] or chosen is None:
        return []
    panel = new_panel()
    deltas, accuracies = ([point[key] for point in curves["delta"]] for key in ("delta", "validation"))
    panel.plot(deltas, accuracies, marker="o", markersize=4, color=ORANGE, label="+W, before fine-tuning")
    if judge is None:
        panel.axhline(curves["control"][0]["validation"], color=BLUE, linestyle="--", label="no warp")
    panel.axvline(chosen, color=GREY, linewidth=1, label=f"chosen: {chosen:g}")
    panel.set(xlabel="δ (smaller warps more)", ylabel="validation accuracy, %")
    drawing.log_axis(panel)
    legend_below(panel)
    caption = f"Validation accuracy against δ{f', by {judge}' if judge else ''}."
    return [Picture("delta", caption, as_png(panel))]
