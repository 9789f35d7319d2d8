"""A file can parse and still be misread. These are the shapes that a misreading leaves."""

import re
from collections import Counter

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.taxonomy_formats.draft import Source
from labelwarp.taxonomy.checks import lookalikes
from labelwarp.taxonomy.graph import Taxonomy

_ID = re.compile(r"[A-Za-z]{0,3}[-_:]?\d[\d.]*|[\da-fA-F-]{16,}|\w+://.*")


def check_sense(taxonomy: Taxonomy, source: Source, *, trusted: bool) -> None:
    """Refuse a taxonomy that looks misread. A `trusted` reading, which was spelt out, only gets notes."""
    roots = [root for root in taxonomy.roots if taxonomy.children(root)]
    leaves = Counter(leaf.rpartition("/")[2] for leaf in taxonomy.leaves if taxonomy.parents(leaf))
    if len(roots) > 2 and len(roots) >= 2 * len(leaves) and not trusted:
        raise LabelwarpError(
            f"The tree seems upside down: {listed(roots, 3)} are on top, and only {listed(leaves, 3)} at the "
            "bottom. Give --direction child-parent or parent-child to say which comes first, or --columns."
        )
    names = [leaf for leaf in leaves if not _ID.fullmatch(leaf)]
    if roots and names and all(map(_ID.fullmatch, roots)):
        found = f"the roots ({listed(roots, 3)}) look like ids."
        if len(roots) > 2 and 3 * len(roots) > 2 * len(names) and not trusted:
            raise LabelwarpError(
                f"As read, {found} Give --columns, or --direction parent-child if that is meant."
            )
        source.note(f"{found} --names gives them names, and --columns chooses other columns.", doubt=True)
    if repeated := [name for name, count in leaves.items() if count > 1]:
        source.note(
            f"under each of several parents, another class is called {listed(repeated, 5)}.", doubt=True
        )
    if alike := lookalikes(taxonomy):
        source.note(f"{listed(alike)} are different nodes. If they are one, spell them alike.", doubt=True)
