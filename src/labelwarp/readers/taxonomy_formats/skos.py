"""RDF: SKOS thesauri, and the named subclasses of RDFS and OWL."""

import re
from typing import Any

from labelwarp.errors import LabelwarpError
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.words import clean

_JSON_LD = re.compile(r'"@(context|graph|id)"\s*:')
_TURTLE = re.compile(r"(?im)^(@?prefix\s+\S*:\s*<|<\w+:\S+>\s+<\w+:\S+>\s)")


def recognises(source: Source) -> bool:
    return not source.is_workbook and _syntax(source) is not None


def read(source: Source) -> Draft:
    from rdflib import OWL, RDF, RDFS, SKOS, Graph, Literal, URIRef

    if (syntax := _syntax(source) or "turtle") == "json-ld" and _has_remote_context(source.document):
        raise LabelwarpError(
            "Its JSON-LD context is in another file, which we do not fetch. Save it as Turtle."
        )
    try:
        graph = Graph().parse(data=source.text, format=syntax, publicID="file:///")
    except Exception as error:  # rdflib's parsers raise many types
        raise LabelwarpError(f"This is not valid RDF ({syntax}): {error!s:.200}. Export it again.") from None

    def texts(node: Any, predicate: Any) -> list[str]:
        """Return a node's texts of one kind, English first."""
        found = [value for value in graph.objects(node, predicate) if isinstance(value, Literal)]
        found.sort(key=lambda v: ((v.language or "en")[:2] != "en", v.language or "", str(v)))
        return list(filter(None, map(clean, found)))

    links = {*graph.subject_objects(SKOS.broader), *graph.subject_objects(RDFS.subClassOf)}
    links |= {(child, parent) for parent, child in graph.subject_objects(SKOS.narrower)}
    nodes = set(graph.subjects(RDF.type, SKOS.Concept)).union(*links) - {OWL.Thing}
    nodes = {node for node in nodes if isinstance(node, URIRef) and "true" not in texts(node, OWL.deprecated)}
    draft, synonyms = Draft(), []
    for node in sorted(nodes, key=str):
        draft.add(str(node))
        ending = re.split("[#/]", str(node))[-1] or str(node)
        name, *others = texts(node, SKOS.prefLabel) or texts(node, RDFS.label) or [ending]
        draft.labels[str(node)] = name
        synonyms += [(alias, str(node)) for alias in (*others, *texts(node, SKOS.altLabel))]
    draft.implications += sorted((str(a), str(b)) for a, b in links if a != b and a in nodes and b in nodes)
    draft.add_synonyms(synonyms)
    return draft


def _syntax(source: Source) -> str | None:
    start = source.text[:20_000].lstrip()
    if start.startswith(("{", "[")) and _JSON_LD.search(start):
        return "json-ld"
    if start.startswith("<") and re.search(r"<(\w+:)?RDF\b", start):
        return "xml"
    return "turtle" if source.suffix in (".ttl", ".nt") or _TURTLE.search(start) else None


def _has_remote_context(value: Any, is_context: bool = False) -> bool:
    if isinstance(value, dict):
        return any(_has_remote_context(inner, key in ("@context", "@import")) for key, inner in value.items())
    if isinstance(value, list):
        return any(_has_remote_context(inner, is_context) for inner in value)
    return is_context and isinstance(value, str)
