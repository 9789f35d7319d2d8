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
    skos,
    stored,
    table,
)
from labelwarp.readers.taxonomy_formats.draft import Draft, Source


class Format(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Draft: ...


# Detection asks in this order, so the most distinctive forms come first.
FORMATS: dict[str, Format] = {
    "relations": relation_files,
    "skos": skos,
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
# These say which end of a link is the parent.
EXPLICIT = ("relations", "skos", "stored", "obo", "newick")
