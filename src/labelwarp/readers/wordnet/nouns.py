"""WordNet's nouns, read from the files that its manual page wndb(5) describes."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from labelwarp.errors import LabelwarpError

_NOT_ALPHANUMERIC = re.compile(r"[\W_]")
_INSULT = re.compile(r"\bslur\)|(offensive|disparaging|derogatory) (terms?|names?|slang)\b")
_PLURAL_ENDINGS = (("s", ""), ("es", ""), ("ies", "y"), ("men", "man"))


@dataclass(frozen=True)
class Synset:
    """One meaning. `topic` is the number of its lexicographer file, as in lexnames(5)."""

    wnid: str
    topic: int
    lemmas: tuple[str, ...]
    parents: tuple[str, ...]
    is_individual: bool
    gloss: str


def spelling(word: str) -> str:
    """What is left of a word without case, accents, spaces and punctuation."""
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKD", word.casefold()))


class Nouns:
    """Synsets by wnid and by word."""

    def __init__(self, data: str, index: str, plurals: str, source: str) -> None:
        self.source = source
        notice = re.search(r"WordNet (\d\.\d) Copyright \d+ by Princeton University", data[:4000])
        self.version = notice[1] if notice else None
        self.credit = notice[0] if notice else "WordNet, by Princeton University"
        self._ancestors: dict[str, frozenset[str]] = {}
        self._senses: defaultdict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        try:
            self.synsets = {synset.wnid: synset for synset in map(_parse_synset, _entries(data))}
            for lemma, _, count, *rest in map(str.split, _entries(index)):
                self._senses[spelling(lemma)].append(
                    (lemma, [f"n{offset}" for offset in rest[-int(count) :]])
                )
            self._singulars = {spelling(word): rest for word, *rest in map(str.split, _entries(plurals))}
        except (ValueError, IndexError):
            raise self._damaged() from None
        mentioned = {parent for synset in self.synsets.values() for parent in synset.parents}
        mentioned.update(wnid for entries in self._senses.values() for _, wnids in entries for wnid in wnids)
        if not self.synsets or not mentioned <= self.synsets.keys():
            raise self._damaged()

    def _damaged(self) -> LabelwarpError:
        return LabelwarpError(f"The WordNet in {self.source} is damaged or cut short. Get a fresh copy.")

    def senses(self, phrase: str) -> list[Synset]:
        """The meanings of a phrase and then of its singular, the most frequent first; no insults."""
        word = spelling(phrase)
        singulars = [word.removesuffix(end) + stem for end, stem in _PLURAL_ENDINGS if word.endswith(end)]
        forms = [word, *map(spelling, self._singulars.get(word, ())), *singulars]
        as_written = "_".join(phrase.lower().split())
        entries = [entry for form in forms for entry in self._senses.get(form, ())]
        entries.sort(key=lambda entry: entry[0] != as_written)
        senses = [
            self.synsets[wnid] for wnid in dict.fromkeys(chain.from_iterable(ids for _, ids in entries))
        ]
        return [sense for sense in senses if not _INSULT.search(sense.gloss)]

    def ancestors(self, wnid: str) -> frozenset[str]:
        """The synset and everything that it is a kind of."""
        if wnid not in self._ancestors:
            self._ancestors[wnid] = frozenset([wnid])  # Ends the recursion if the files hold a cycle.
            self._ancestors[wnid] = frozenset([wnid]).union(*map(self.ancestors, self.synsets[wnid].parents))
        return self._ancestors[wnid]

    @cached_property
    def sizes(self) -> Counter[str]:
        """How many synsets each one covers, itself included."""
        return Counter(chain.from_iterable(map(self.ancestors, self.synsets)))


def _entries(text: str) -> list[str]:
    """The lines of a file without its licence, which is indented."""
    return [line for line in text.splitlines() if line and not line.startswith(" ")]


def _parse_synset(line: str) -> Synset:
    record, gloss = line.split("|", maxsplit=1)
    offset, topic, _, lemma_count, *fields = record.split()
    end_of_lemmas = 2 * int(lemma_count, 16)
    pointers = fields[end_of_lemmas + 1 :]
    symbols, targets = pointers[::4], pointers[1::4]
    return Synset(
        wnid=f"n{offset}",
        topic=int(topic),
        lemmas=(fields[0], *fields[2:end_of_lemmas:2]),
        parents=tuple(f"n{to}" for symbol, to in zip(symbols, targets, strict=True) if symbol[0] == "@"),
        is_individual="@i" in symbols,
        gloss=gloss.split(";")[0].strip(),
    )
