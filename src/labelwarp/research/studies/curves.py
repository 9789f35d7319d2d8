"""The learning curves of a published result: a panel for each variant, and a line for each seed."""

import math
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelwarp.research.report import drawing
from labelwarp.research.report.figures import plot_phases
from labelwarp.research.results import Result

_MOST_COLUMNS = 4
_MEASURES = {"validation": "validation accuracy, %", "loss": "training loss"}


def draw_curves(result: Result) -> bytes:
    with drawing.style():
        return drawing.as_png(curve_panels(result)[0])


def curve_panels(result: Result) -> list[Axes]:
    """Each variant's accuracy, then its loss."""
    variants = result.get("variants", {"": result})
    columns = min(_MOST_COLUMNS, len(variants) * len(_MEASURES))
    rows = math.ceil(len(variants) * len(_MEASURES) / columns)
    figure = Figure(figsize=(3.2 * columns, 0.4 + 2.4 * rows), layout="constrained")
    panels: list[Axes] = []
    for title, variant in variants.items():
        for key, label in _MEASURES.items():
            panel = figure.add_subplot(rows, columns, len(panels) + 1)
            for member in variant.get("members", [variant]):
                plot_phases(panel, {**variant, **member}, member["curves"], key, thickness=0.5)
            panel.set_ylabel(label)
            panel.set_title(textwrap.fill(title, 36), size=10)
            panels.append(panel)
    lines = {str(line.get_label()): line for panel in panels for line in panel.lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns + 1)
    return panels
