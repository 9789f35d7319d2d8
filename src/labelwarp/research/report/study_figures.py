"""A published result's figures: accuracy along a study's grid, and learning curves with a line a seed."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelwarp.research.report import drawing
from labelwarp.research.report.figures import measures_in, plot_phases
from labelwarp.research.report.kinds import run_of, variants_of
from labelwarp.research.report.run import Run
from labelwarp.research.report.text import score_title
from labelwarp.research.results import Result

_TRADE_OFF = "learner.weight"
_DASHES, _MARKERS = ("--", "-", "-.", ":"), "os^Dv<>"
_LOGARITHMIC_RANGE = 50
_MOST_COLUMNS = 4


class Measure(NamedTuple):
    title: str
    metric: str
    key: str


class GridPoint(NamedTuple):
    value: Any  # of the grid's first key
    metrics: Mapping[str, Any]
    spread: Mapping[str, Any] | None  # over seeds


class Line(NamedTuple):
    points: list[GridPoint]
    style: dict[str, Any]


_ELBO = Measure("negative ELBO, nats an image", "negative_elbo", "nats_per_image")


def draw_study(study: Result) -> bytes:
    with drawing.style():
        return drawing.as_png(study_panels(study)[0])


def study_panels(study: Result) -> list[Axes]:
    runs, key = list(variants_of(study).values()), next(iter(study["grid_point"]))
    lines, values = _lines(runs, key), [run.result["grid_point"][key] for run in runs]
    scores = dict.fromkeys(score for run in runs for score in run.scores)
    measures = [Measure(f"{score_title(score)} accuracy, %", "accuracy", score) for score in scores]
    has_elbo = any(_measured(line, _ELBO) for line in lines)
    measures += [_ELBO] if has_elbo else []
    count, columns = len(measures) + (has_elbo and key == _TRADE_OFF), 1 + (len(measures) > 1)
    figure = Figure(figsize=(1.5 + 4 * count, 3.8 + 0.2 * len(lines) / columns), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for panel, measure in zip(panels, measures, strict=False):
        _against_the_grid(panel, lines, measure, values)
        panel.set(xlabel=key, ylabel=measure.title)
    if count > len(measures):
        _trade_off(panels[-1], lines, measures[0])
    handles = {
        label: handle
        for panel in panels
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    title = "bars: SD over seeds" if any(run.spread for run in runs) else "one seed"
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=columns, title=title, handlelength=3.5
    )
    return panels


def _lines(runs: Sequence[Run], key: str) -> list[Line]:
    """A line for each study arm, value of the grid's other keys, and arm of the result."""
    found: dict[tuple[str, str, str], list[GridPoint]] = defaultdict(list)
    for run in runs:
        point = run.result["grid_point"]
        others = (f"{name}={value}" for name, value in point.items() if name != key)
        group = " ".join([run.result["study_arm"], *others]).strip()
        for name, arm in run.arms.items():
            found[group, name, run.title(name)].append(GridPoint(point[key], arm, run.spread.get(name)))
    groups, names = (list(dict.fromkeys(line[part] for line in found)) for part in (0, 1))
    lines = []
    for (group, name, title), points in found.items():
        place = names.index(name)
        colour = groups.index(group) if len(groups) > 1 else place
        style = {
            "label": f"{group}: {title}" if group else title,
            "color": drawing.COLOURS[colour % len(drawing.COLOURS)],
            "linestyle": _DASHES[place % len(_DASHES)],
            "marker": _MARKERS[place % len(_MARKERS)],
        }
        lines.append(Line(points, style | {"markersize": 4, "linewidth": 1.3, "capsize": 2}))
    return lines


def _measured(line: Line, measure: Measure) -> list[GridPoint]:
    return [point for point in line.points if measure.key in point.metrics.get(measure.metric, {})]


def _means_and_bars(points: Sequence[GridPoint], measure: Measure) -> tuple[list[float], list[float]]:
    return (
        [point.metrics[measure.metric][measure.key] for point in points],
        [point.spread[measure.metric][measure.key] if point.spread else math.nan for point in points],
    )


def _against_the_grid(panel: Axes, lines: Sequence[Line], measure: Measure, values: Sequence[Any]) -> None:
    """Plot a measure against the grid's values, at equal steps unless they are all numbers."""
    numeric = all(type(value) in (int, float) for value in values)
    ticks = {str(value): value for value in values}
    places = ticks if numeric else {label: place for place, label in enumerate(ticks)}
    for line in lines:
        if points := sorted(_measured(line, measure), key=lambda point: places[str(point.value)]):
            means, bars = _means_and_bars(points, measure)
            panel.errorbar([places[str(point.value)] for point in points], means, bars, **line.style)
    if not numeric:
        panel.set_xticks(list(places.values()), map(drawing.short, places))
    elif 0 < _LOGARITHMIC_RANGE * min(values) <= max(values):
        drawing.log_axis(panel)


def _trade_off(panel: Axes, lines: Sequence[Line], accuracy: Measure) -> None:
    """Figure 5 of Ma and Zhang. The top left is best."""
    for line in lines:
        if points := sorted(_measured(line, _ELBO), key=lambda point: point.value):
            (bounds, across), (accuracies, up) = (_means_and_bars(points, axis) for axis in (_ELBO, accuracy))
            panel.errorbar(bounds, accuracies, up, across, **line.style)
            if line.style["linestyle"] == _DASHES[0]:  # the baseline's line names the points for all
                for point, x, y in zip(points, bounds, accuracies, strict=True):
                    label = f"λ = {point.value:g}"
                    panel.annotate(label, (x, y), (0, -14), textcoords="offset points", ha="center", size=8)
    panel.set(xlabel=_ELBO.title, ylabel=accuracy.title)
    panel.margins(0.12)
    panel.locator_params(axis="x", nbins=5)


def draw_curves(result: Result) -> bytes:
    with drawing.style():
        return drawing.as_png(curve_panels(result)[0])


def curve_panels(result: Result) -> list[Axes]:
    """Draw each variant's accuracy, its loss and the strength of its warp."""
    variants = result.get("variants", {"": result})
    measures = measures_in(result["curves"])
    columns = len(measures) * min(len(variants), _MOST_COLUMNS // len(measures))
    rows = math.ceil(len(variants) * len(measures) / columns)
    figure = Figure(figsize=(3.2 * columns, 0.4 + 2.4 * rows), layout="constrained")
    panels: list[Axes] = []
    for title, variant in variants.items():
        for key in measures:
            panel = figure.add_subplot(rows, columns, len(panels) + 1)
            for member in variant.get("members", [variant]):
                plot_phases(panel, run_of({**variant, **member}), member["curves"], key, thickness=0.5)
            panel.set_title(textwrap.fill(title, 36), size=10)
            panels.append(panel)
    lines = {str(line.get_label()): line for panel in panels for line in panel.lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns + 1)
    return panels
