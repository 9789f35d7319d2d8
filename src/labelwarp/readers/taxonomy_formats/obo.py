"""OBO ontologies: `is_a`, `disjoint_from`, `equivalent_to` and exact synonyms of the terms still in use."""

import re
from collections import defaultdict

from labelwarp.errors import LabelwarpError
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.words import clean

_EXACT_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)+)"\s+EXACT')


def recognises(source: Source) -> bool:
    return source.suffix == ".obo" or (not source.is_workbook and "[Term]\n" in source.text)


def read(source: Source) -> Draft:
    draft = Draft()
    synonyms = []
    for term in _terms(source):
        if _values(term, "is_obsolete") == ["true"]:
            continue
        if not (ids := _values(term, "id")):
            raise LabelwarpError(f"The term at line {term['line'][0]} has no id. Give it one.")
        draft.add(node := ids[0])
        if names := _values(term, "name"):
            draft.labels[node] = names[0]
        for parent in _values(term, "is_a"):
            draft.add(node, parent)
        draft.exclusions += [(node, other) for other in _values(term, "disjoint_from")]
        draft.equivalences += [(node, other) for other in _values(term, "equivalent_to")]
        exact = [_unescape(match[1]) for line in term["synonym"] if (match := _EXACT_SYNONYM.match(line))]
        synonyms += [(alias, node) for alias in (*exact, *_values(term, "alt_id"))]
    draft.exclusions = [pair for pair in draft.exclusions if pair[1] in draft.nodes]
    draft.equivalences = [pair for pair in draft.equivalences if pair[1] in draft.nodes]
    draft.add_synonyms(synonyms)
    return draft


def _terms(source: Source) -> list[dict[str, list[str]]]:
    terms: list[dict[str, list[str]]] = []
    stanza: dict[str, list[str]] = defaultdict(list)
    for number, line in source.lines:
        if (line := line.strip()).startswith("["):
            stanza = defaultdict(list, line=[str(number)])
            if line == "[Term]":
                terms.append(stanza)
        else:
            tag, _, value = line.partition(":")
            stanza[tag.strip()].append(value.strip())
    return terms


def _values(term: dict[str, list[str]], tag: str) -> list[str]:
    """Return a tag's values, without the trailing `{modifiers}` and `! comment`."""
    return [name for value in term[tag] if (name := _unescape(re.split(r"\s[!{]", value)[0]))]


def _unescape(value: str) -> str:
    return clean(re.sub(r"\\(.)", r"\1", value))
