"""The JSON form of `Taxonomy.to_dict`."""

import json

from labelwarp.errors import LabelwarpError
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.taxonomy.graph import Taxonomy


def recognises(source: Source) -> bool:
    return {"format_version", "nodes", "implications"} <= source.mapping.keys()


def read(source: Source) -> Draft:
    try:
        stored = json.loads(source.text)
    except (ValueError, RecursionError) as error:
        raise LabelwarpError(
            f"A stored taxonomy is JSON, and this is not ({error}). Write it again."
        ) from None
    taxonomy = Taxonomy.from_dict(stored)
    return Draft(
        dict.fromkeys(taxonomy.nodes),
        taxonomy.declared("implications"),
        taxonomy.declared("exclusions"),
        taxonomy.declared("equivalences"),
        taxonomy.declared("overlaps"),
        aliases=dict(taxonomy.aliases),
        siblings_exclude=taxonomy.siblings_exclude,
    )
