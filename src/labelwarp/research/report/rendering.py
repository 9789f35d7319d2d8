"""Writing a report as Markdown, or as one web page with no script and nothing to fetch."""

import base64
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files

import matplotlib
from jinja2 import Environment, StrictUndefined
from matplotlib.colors import to_hex

from labelwarp.errors import printable
from labelwarp.research.report.text import Block, Branch, Gallery, Section, escape


def render_markdown(sections: Sequence[Section], figures: str) -> str:
    """Write the sections as Markdown. `figures` is the pictures' folder, as seen from the report."""
    parts = ["# Report"]
    for section in sections:
        parts += [f"## {section.title}", *(_block(block, figures) for block in section.blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: Block, figures: str) -> str:
    if isinstance(block, Branch):
        return "\n".join(_outline(block, 0))
    if isinstance(block, Gallery):
        form = "- ![]({}) {}" if block.size == "small" else "![]({})\n\n{}\n"
        lines = (
            form.format(f"{figures}/{picture.name}.png", escape(picture.caption))
            for picture in block.pictures
        )
        return "\n".join(lines).rstrip()
    return str(block)


def _outline(branch: Branch, depth: int) -> Iterator[str]:
    """A line for each group, with its classes. The web page can unfold what is left out here."""
    children = branch.children if branch.unfolded else []
    classes = ", ".join(f"{escape(child.name)} {child.percent}" for child in children if not child.children)
    yield f"{'  ' * depth}- **{escape(branch.name)} {branch.percent}**" + (f": {classes}" if classes else "")
    for child in children:
        if child.children:
            yield from _outline(child, depth + 1)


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
    """Colour a share from red to blue, leaving out the ends, where black text cannot be read."""
    return to_hex(matplotlib.colormaps["RdYlBu"](0.15 + 0.7 * share))
