"""The JSON form of `Taxonomy.to_dict`."""

import json

from labelwarp.errors import LabelwarpError
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.taxonomy.graph import Taxonomy


def recognises(source: Source) -> bool:
    if not source.is_document or not isinstance(document := source.document, dict):
        return False
    return {"format_version", "nodes", "implications"} <= document.keys()


def read(source: Source) -> Draft:
    try:
        stored = json.loads(source.text)
    except (ValueError, RecursionError) as error:
        raise LabelwarpError(
            f"A stored taxonomy is JSON, and this is not ({error}). Write it again."
        ) from None
    taxonomy = Taxonomy.from_dict(stored)
    names, stored = taxonomy.nodes, taxonomy.to_dict()

    def links(kind: str) -> list:
        return [[names[node] for node in link] for link in stored[kind]]

    return Draft(
        dict.fromkeys(names),
        links("implications"),
        links("exclusions"),
        links("equivalences"),
        links("overlaps"),
        aliases=stored["aliases"],
        siblings_exclude=taxonomy.siblings_exclude,
    )
