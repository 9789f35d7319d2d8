"""The forms that a taxonomy file can have. A new one is a module with two functions, and a line here."""

from typing import Protocol

from labelwarp.readers.taxonomy_formats import (
    edges,
    nested,
    newick,
    obo,
    outline,
    paths,
    records,
    relation_files,
    stored,
    table,
)
from labelwarp.readers.taxonomy_formats.draft import Draft, Source


class Format(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Draft: ...


# Detection asks in this order, so the most distinctive forms come first. Any text is an outline.
FORMATS: dict[str, Format] = {
    "relations": relation_files,
    "stored": stored,
    "records": records,
    "nested": nested,
    "obo": obo,
    "newick": newick,
    "paths": paths,
    "table": table,
    "edges": edges,
    "outline": outline,
}
