"""`reports/report.html`: one file, with no script and nothing to fetch."""

import base64
import re
from collections.abc import Sequence
from importlib.resources import files

import matplotlib
from jinja2 import Environment, StrictUndefined
from matplotlib.colors import to_hex

from labelwarp.errors import printable
from labelwarp.research.report.text import Section


def render_webpage(sections: Sequence[Section]) -> str:
    environment = Environment(
        autoescape=True,
        # A macro's output is markup already, and its lines have passed through here.
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "form": lambda block: type(block).__name__,
        "base64": lambda content: base64.b64encode(content).decode(),
        "colour": _colour,
    }
    environment.tests["figures"] = lambda cell: re.fullmatch(r"[\d\s.,+−±/]*", str(cell)) is not None
    template = files("labelwarp.research.report").joinpath("webpage.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(sections=sections)


def _colour(share: float) -> str:
    """From red to blue, leaving out the ends, where black text cannot be read."""
    return to_hex(matplotlib.colormaps["RdYlBu"](0.15 + 0.7 * share))
