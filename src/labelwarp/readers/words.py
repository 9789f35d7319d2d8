"""Names and headings, as people type them."""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby

from labelwarp.errors import require_at_most

_MOST_ACCENTS = 100  # composing sorts them in quadratic time


def clean(name: str) -> str:
    """A name without stray or invisible spaces, and with its accents composed."""
    name = name.replace("\u200b", "")
    if len(name) > _MOST_ACCENTS and not name.isascii():
        runs = groupby(name, lambda character: unicodedata.category(character).startswith("M"))
        accents = max((len(list(run)) for is_accent, run in runs if is_accent), default=0)
        require_at_most(accents, _MOST_ACCENTS, "accents on one letter", "Retype that name.")
    return " ".join(unicodedata.normalize("NFC", name).split())


@lru_cache(maxsize=4096)
def words(heading: str) -> frozenset[str]:
    """`parentID`, `Parent id (int)` and `parent_id` have the same words."""
    bare = re.sub(r"\(.*\)", "", unicodedata.normalize("NFKC", heading[:100]))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).lower()
    return frozenset(re.findall(r"[^\W\d_]+", re.sub(r"(?<![^\W_])(sub|super|is)[\s_-]+", r"\1", spaced)))


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


def is_total(row: list[str]) -> bool:
    """A row of sums below a table."""
    first, *others = [cell for cell in row if cell] or [""]
    return (
        first.lower().rstrip(":") in ("total", "grand total", "sum")
        and bool(others)
        and all(map(is_number, others))
    )


def is_number(cell: str) -> bool:
    """Numbers, dates and times."""
    return bool(re.fullmatch(r"[-+\d.,:/%'\s]*\d([eE][-+]?\d+)?[\s%]*", cell[:100]))
