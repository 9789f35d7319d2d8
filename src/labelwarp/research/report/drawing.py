"""What all figures share."""

import io
import warnings
from contextlib import AbstractContextManager
from typing import cast

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from labelwarp.research.report.text import one_line

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
GREY, BLUE, ORANGE = "#666666", "#0072b2", "#d55e00"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_LONGEST_NAME = 24


def style() -> AbstractContextManager[None]:
    """Set the figures' style, in which a class named `$x^$` is not read as a formula."""
    return matplotlib.rc_context(
        {
            "text.parse_math": False,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "figure.constrained_layout.w_pad": 0.12,
            "legend.frameon": False,
            "legend.fontsize": 9,
        }
    )


def new_panel(width: float = 5.2, height: float = 3.6) -> Axes:
    return Figure(figsize=(width, height), layout="constrained").subplots()


def legend_below(panel: Axes, columns: int = 2) -> None:
    panel.figure.legend(loc="outside lower center", ncols=columns)


def log_axis(panel: Axes) -> None:
    """Make the x axis logarithmic, with plain numbers in place of the usual formulas."""
    panel.set_xscale("log")
    low, high = panel.get_xlim()
    if high < 100 * low:
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.tick_params(axis="x", which="minor", labelbottom=False)


def short(name: str) -> str:
    name = one_line(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def as_png(panel: Axes) -> bytes:
    """Render the whole figure that holds this panel."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")  # drawn as a box
        cast(Figure, panel.figure).savefig(file, format="png", dpi=150, metadata={"Software": None})
    return file.getvalue()
