"""The report's figures."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelwarp.files import atomic_path
from labelwarp.report.arms import arm_title, arms_of, scores_of, tuned_arm
from labelwarp.report.text import Curves, Result, shots_title

_GREY, _BLUE, _ORANGE = "#666666", "#0072b2", "#d55e00"


def draw_figures(result: Result, curves: Curves, folder: Path) -> dict[str, str]:
    """Write the figures into `folder`, and return each one's caption and path from the folder's parent."""
    figures = {("curves", "Learning curves"): _learning_curves(result, curves)}
    if len(result["arms"]) > 1:
        figures["gains", "Paired differences from the baseline, with 95% intervals"] = _gains(result)
    if curves["delta"]:
        figures["delta", "Validation accuracy against δ"] = _delta_sweep(curves, result["protocol"]["delta"])
    for (name, _), figure in figures.items():
        with atomic_path(folder / f"{name}.png") as partial:
            figure.savefig(partial, dpi=130, metadata={"Software": None})
    return {caption: f"{folder.name}/{name}.png" for name, caption in figures}


def _panels(count: int, *, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(2 + 3.2 * count, 3.2), layout="constrained")
    panels = list(figure.subplots(1, count, sharey=sharey, squeeze=False)[0])
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _gains(result: Result) -> Figure:
    names = [name for name in reversed(arms_of(result)) if name != "baseline"]
    figure, panels = _panels(len(scores_of(result)), sharey=True)
    for panel, key in zip(panels, scores_of(result), strict=True):
        gains = [result["differences"][f"{name} - baseline"][key] for name in names]
        means, intervals = ([gain[part] for gain in gains] for part in ("mean", "interval"))
        panel.errorbar(
            means, [arm_title(result, name) for name in names], xerr=intervals, fmt="o", color=_BLUE
        )
        panel.axvline(0, color=_GREY, linewidth=1)
        panel.set(title=shots_title(key), xlabel="gain over the baseline, points")
    return figure


def _learning_curves(result: Result, curves: Curves) -> Figure:
    start = result["kept_steps"]["baseline"]
    lines = [("baseline", "pretraining", _GREY, 0), ("control", "baseline", _BLUE, start)]
    if tuned := tuned_arm(result):
        lines.append(("finetuned", arm_title(result, tuned), _ORANGE, start))
    figure, panels = _panels(2)
    for panel, (key, title) in zip(
        panels, [("loss", "training loss"), ("validation", "validation accuracy, %")], strict=True
    ):
        for name, label, colour, offset in lines:
            points = [point for point in curves[name] if key in point]
            steps, values = [offset + point["step"] for point in points], [point[key] for point in points]
            # Thinner than the baseline's line, which it often covers.
            width = 1 if name == "finetuned" else 2.5
            panel.plot(
                steps, values, marker="o", markersize=2 * width, linewidth=width, label=label, color=colour
            )
        panel.set(xlabel="step", ylabel=title)
    panels[1].legend(frameon=False)
    return figure


def _delta_sweep(curves: Curves, chosen: float) -> Figure:
    figure, (panel,) = _panels(1)
    sweep = curves["delta"]
    deltas, accuracies = ([point[key] for point in sweep] for key in ("delta", "validation"))
    panel.semilogx(
        deltas, accuracies, marker="o", markersize=4, color=_ORANGE, label="+W, before fine-tuning"
    )
    panel.axhline(curves["control"][0]["validation"], color=_BLUE, linestyle="--", label="no warp")
    panel.axvline(chosen, color=_GREY, linewidth=1, label=f"chosen: {chosen:g}")
    panel.set(xlabel="δ (smaller warps more)", ylabel="validation accuracy, %")
    panel.legend(frameon=False)
    return figure
