"""From class names to synsets: the candidates of each name, and the choice that fits them together."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from labelwarp.errors import LabelwarpError
from labelwarp.readers.wordnet.nouns import Nouns, Synset, spelling

# Log-odds that a sense names a class of images, by lexicographer file; the rest are abstract.
TOPIC_SCORES = {
    3: -1.0,  # the top of the hierarchy: person, animal, food
    5: 0.5,  # animals
    6: 0.0,  # artifacts
    8: -1.5,  # body parts
    13: -0.5,  # food
    15: -1.5,  # places
    17: 0.0,  # natural objects
    18: -1.5,  # people
    19: -1.5,  # natural phenomena
    20: -0.5,  # plants
    27: -2.0,  # substances
}
ABSTRACT_SCORE = -3.0
INDIVIDUAL_SCORE = -2.0  # Proper names: Newfoundland the island.
FIRST_LEMMA_SCORE = 2.0  # The name is the usual word for this sense, not a lesser synonym.
RANK_WEIGHT = 0.5  # WordNet orders senses by their frequency in text, which says little about images.
BREADTH_WEIGHT = 0.8  # Everyday categories have many kinds below them.
CONTEXT_WEIGHT = 1.5
SIZE_SMOOTHING = 30  # Keeps one neighbour in a tiny group from deciding alone.
ROUNDS = 10
CONFIDENT = 0.8

WNID = re.compile(r"n\d{8}(?!\d)")


@dataclass(frozen=True)
class Candidates:
    """What a name may mean. `phrase` is what was looked up: only a part of the name if `partial`."""

    phrase: str
    senses: list[Synset]
    partial: bool = False


@dataclass(frozen=True)
class Choice:
    """The sense chosen for a name, and the runner-up if the choice is doubtful."""

    sense: Synset
    rival: Synset | None


def find_candidates(name: str, nouns: Nouns) -> Candidates | None:
    """Understand `n02085620`, `n02085620-Chihuahua`, `017.SeaLions` and `maple_tree`, or give None."""
    if wnid := WNID.match(name):
        if nouns.version != "3.0":
            raise LabelwarpError(
                f"{name!r} is an id of WordNet 3.0, and the copy in {nouns.source} is another version. "
                "Use WordNet 3.0."
            )
        return Candidates(wnid[0], [nouns.synsets[wnid[0]]]) if wnid[0] in nouns.synsets else None
    if re.search(r"[^\W\d_]", name) and (senses := nouns.senses(name.replace("_", " "))):
        return Candidates(name, senses)
    # ImageNet lists synonyms after commas, and people put hints in brackets.
    main, *hints = (_words(part) for part in re.split(r"[,(/]", name))
    for start in range(len(main)):
        head = " ".join(main[start:])
        if senses := nouns.senses(head):
            modifier = " ".join(main[:start])
            if narrower := _kinds_of(nouns.senses(modifier), senses, nouns):  # A maple tree is a maple.
                return Candidates(modifier, narrower)
            hinted = [sense for hint in hints for sense in nouns.senses(" ".join(hint))]
            return Candidates(head, _kinds_of(senses, hinted, nouns) or senses, partial=start > 0)
    return None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))


def _kinds_of(senses: list[Synset], broader: list[Synset], nouns: Nouns) -> list[Synset]:
    return [sense for sense in senses if any(kind.wnid in nouns.ancestors(sense.wnid) for kind in broader)]


def choose_senses(candidates: Mapping[str, Candidates], nouns: Nouns) -> dict[str, Choice]:
    """Weigh each sense by how likely it is alone, and by how densely the other names lie around it.

    The density at a sense sums, over its ancestors, the share of each ancestor's synsets that other
    names take. Those names are uncertain too, so the beliefs are updated in turn until they settle.
    """
    priors = {name: _prior_scores(found, nouns) for name, found in candidates.items()}
    beliefs = {name: softmax(scores) for name, scores in priors.items()}
    masses = {name: _mass_below(candidates[name], belief, nouns) for name, belief in beliefs.items()}
    total: defaultdict[str, float] = defaultdict(float)
    for name in sorted(candidates):
        for wnid, mass in masses[name].items():
            total[wnid] += mass

    for name in sorted(name for name, scores in priors.items() if len(scores) > 1) * ROUNDS:
        for wnid, mass in masses[name].items():
            total[wnid] -= mass
        fits = [_fit(sense, total, nouns) for sense in candidates[name].senses]
        beliefs[name] = softmax([prior + fit for prior, fit in zip(priors[name], fits, strict=True)])
        masses[name] = _mass_below(candidates[name], beliefs[name], nouns)
        for wnid, mass in masses[name].items():
            total[wnid] += mass
    return {name: _decide(found.senses, beliefs[name]) for name, found in candidates.items()}


def _prior_scores(found: Candidates, nouns: Nouns) -> list[float]:
    return [
        TOPIC_SCORES.get(sense.topic, ABSTRACT_SCORE)
        + INDIVIDUAL_SCORE * sense.is_individual
        + FIRST_LEMMA_SCORE * (spelling(found.phrase) in _first_lemma_forms(sense))
        + BREADTH_WEIGHT * math.log(nouns.sizes[sense.wnid])
        - RANK_WEIGHT * math.log(rank)
        for rank, sense in enumerate(found.senses, start=1)
    ]


def _first_lemma_forms(sense: Synset) -> tuple[str, ...]:
    return tuple(spelling(sense.lemmas[0]) + ending for ending in ("", "s", "es"))


def _mass_below(found: Candidates, belief: np.ndarray, nouns: Nouns) -> dict[str, float]:
    """The probability that a name's sense lies at or below each synset."""
    mass: defaultdict[str, float] = defaultdict(float)
    for sense, probability in zip(found.senses, belief, strict=True):
        for wnid in nouns.ancestors(sense.wnid):
            mass[wnid] += probability
    return mass


def _fit(sense: Synset, others: Mapping[str, float], nouns: Nouns) -> float:
    ancestors = nouns.ancestors(sense.wnid) - {sense.wnid}
    density = math.fsum(max(others[wnid], 0) / (nouns.sizes[wnid] + SIZE_SMOOTHING) for wnid in ancestors)
    return CONTEXT_WEIGHT * math.log(density + 1 / len(nouns.synsets))


def _decide(senses: list[Synset], belief: np.ndarray) -> Choice:
    best, *rest = sorted(range(len(senses)), key=lambda index: -belief[index])
    return Choice(senses[best], senses[rest[0]] if belief[best] < CONFIDENT else None)
