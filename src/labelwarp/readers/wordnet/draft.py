"""The part of WordNet above the classes, cut down to its branching points and written as nested YAML."""

import itertools
import logging
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import networkx as nx
import yaml

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.wordnet.locate import open_wordnet
from labelwarp.readers.wordnet.nouns import Nouns, Synset, spelling
from labelwarp.readers.wordnet.senses import WNID, Candidates, Choice, choose_senses, find_candidates

log = logging.getLogger(__name__)

# A node is a class, by its given name, or a group of classes.
Node = str | Synset


def draft_taxonomy(names: Sequence[str], wordnet: Path | None = None) -> str:
    """Nested YAML whose leaves are `names`; comments that start with CHECK mark what is doubtful.

    A name is an English noun phrase, or an id of WordNet 3.0 such as `n01532829`, which becomes an alias
    of a readable name. `wordnet` is a local copy: WordNet's `dict` folder or its archive.
    """
    classes = sorted({name.strip() for name in names} - {""})
    if not classes:
        raise LabelwarpError("There are no class names to draft a taxonomy for. Give at least one.")
    nouns = open_wordnet(wordnet)
    candidates = {name: found for name in classes if (found := find_candidates(name, nouns))}
    if not candidates:
        raise LabelwarpError(
            f"WordNet knows none of these names: {listed(classes)}. Use English nouns or ids like n01532829."
        )
    choices = choose_senses(candidates, nouns)
    graph = _branching_points(choices, nouns)
    tops = [node for node in graph if not graph.in_degree(node)]
    for name in classes:
        if name not in choices:
            graph.add_node(name)
            graph.add_edges_from((top, name) for top in tops[:1] if isinstance(top, Synset))

    labels = _labels(graph, choices)
    doubts = _doubts(classes, candidates, choices, nouns)
    if doubts:
        log.warning("Check the lines marked CHECK in the draft: %s.", listed(doubts))
    aliases = sorted((labels[name], name) for name in classes if labels[name] != name)
    lines = [
        f"# Drafted by `labelwarp taxonomy wordnet` from {nouns.credit}.",
        "# A name listed twice is one class with two parents.",
        "tree:",
        *_outline(graph, labels, doubts),
        "aliases:" if aliases else "aliases: {}",
        *(f"  {_scalar(label)}: [{name}]" for label, name in aliases),
    ]
    return "\n".join(lines) + "\n"


def _branching_points(choices: Mapping[str, Choice], nouns: Nouns) -> nx.DiGraph:
    """Edges from parent to child. Of the synsets that cover the same classes, the narrowest is kept."""
    covered: dict[str, set[str]] = {}
    for name, choice in choices.items():
        for wnid in nouns.ancestors(choice.sense.wnid):
            covered.setdefault(wnid, set()).add(name)
    kept: dict[frozenset[str], str] = {}
    for wnid in sorted(covered, key=lambda wnid: (nouns.sizes[wnid], wnid)):
        if len(covered[wnid]) > 1:
            kept.setdefault(frozenset(covered[wnid]), wnid)

    graph = nx.DiGraph()
    graph.add_nodes_from(choices)
    for members, wnid in kept.items():
        graph.add_edges_from((nouns.synsets[wnid], name) for name in sorted(members))
        above = {kept.get(frozenset(covered[ancestor])) for ancestor in nouns.ancestors(wnid)}
        graph.add_edges_from(
            (nouns.synsets[parent], nouns.synsets[wnid]) for parent in sorted(filter(None, above - {wnid}))
        )
    return nx.transitive_reduction(graph)


def _labels(graph: nx.DiGraph, choices: Mapping[str, Choice]) -> dict[Node, str]:
    """A name for every node, distinct even without case and punctuation. Given names come first."""
    classes = sorted(node for node in graph if isinstance(node, str))
    labels: dict[Node, str] = {
        name: name for name in classes if not (name in choices and WNID.fullmatch(name))
    }
    taken = {spelling(name) for name in classes}

    def first_free(options: Sequence[str]) -> str:
        numbered = (f"{options[0]}_{number}" for number in itertools.count(2))
        label = next(option for option in itertools.chain(options, numbered) if spelling(option) not in taken)
        taken.add(spelling(label))
        return label

    for name in classes:
        if name not in labels:
            labels[name] = first_free(choices[name].sense.lemmas)
    for group in sorted((node for node in graph if isinstance(node, Synset)), key=lambda node: node.wnid):
        labels[group] = first_free([group.lemmas[0], f"{group.lemmas[0]}_group"])
    return labels


def _doubts(
    classes: Sequence[str], candidates: Mapping[str, Candidates], choices: Mapping[str, Choice], nouns: Nouns
) -> dict[str, str]:
    def describe(sense: Synset) -> str:
        return f'"{textwrap.shorten(sense.gloss, 60, placeholder="...")}"'

    below: dict[str, list[str]] = {}
    for name, choice in choices.items():
        if not candidates[name].partial:
            for wnid in nouns.ancestors(choice.sense.wnid):
                below.setdefault(wnid, []).append(name)

    doubts = {}
    for name in classes:
        if name not in choices:
            doubts[name] = "not in WordNet; move it to its place"
            continue
        sense, rival = choices[name].sense, choices[name].rival
        notes = []
        if candidates[name].partial:
            notes.append(f"not in WordNet; taken as a kind of {candidates[name].phrase}")
        elif covered := [_scalar(other) for other in below[sense.wnid] if other != name]:
            notes.append(f"in WordNet this also covers {listed(covered, most=3)}")
        if rival:
            notes.append(f"read as {describe(sense)}, but may be {describe(rival)}")
        if notes:
            doubts[name] = "; ".join(notes)
    return doubts


def _outline(graph: nx.DiGraph, labels: Mapping[Node, str], doubts: Mapping[str, str]) -> Iterator[str]:
    """One line a node. A node with several parents is expanded under the first."""
    written: set[Node] = set()

    def lines(nodes: Sequence[Node], depth: int) -> Iterator[str]:
        for node in sorted(nodes, key=lambda node: (labels[node].casefold(), labels[node])):
            line = f"{'  ' * depth}{_scalar(labels[node])}:"
            if node in written:
                yield line
                continue
            written.add(node)
            yield f"{line}  # CHECK: {doubts[node]}" if isinstance(node, str) and node in doubts else line
            yield from lines(list(graph.successors(node)), depth + 1)

    return lines([node for node in graph if not graph.in_degree(node)], depth=1)


def _scalar(text: str) -> str:
    """`text` as YAML, quoted if it could be read as anything else."""
    if re.fullmatch(r"[^\W\d][\w '.-]*", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).strip()
