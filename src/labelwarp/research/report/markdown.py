"""`reports/report.md`."""

from collections.abc import Iterator, Sequence

from labelwarp.research.report.text import Block, Branch, Gallery, Section, escape


def render_markdown(sections: Sequence[Section], figures: str) -> str:
    """`figures` is the pictures' folder, as seen from the report."""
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
