"""A model's advice on one data set, with the reason for each piece in plain words."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from labelwarp.advice.discovery import Cluster, find_clusters
from labelwarp.advice.label_errors import Verdicts, judge_labels
from labelwarp.advice.picks import Pick, mixed, model_picks, random_picks
from labelwarp.errors import counted
from labelwarp.heads.data import UNLABELLED
from labelwarp.heads.multi_label import MultiLabelHead
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.heads.prototype.head import PrototypeHead
from labelwarp.images.decode import Source
from labelwarp.model_file import Guess
from labelwarp.readers.marks import AT_RANDOM, BY_MODEL, CHECKED, OUTSIDE, SKIPPED
from labelwarp.rows import chunks
from labelwarp.steps.embedding import Embedded
from labelwarp.validation.strangers import STRANGERS, with_stand_ins

_GUESSES = 5
_TORN = 0.25  # a runner-up with this share of the best guess's probability is worth naming
WORTH_A_LOOK = 4.0  # times the label's probability. The model's own picks are hard, and often lose narrowly
_AT_RANDOM = "Picked at random, to test the model fairly."


class Suggestion(NamedTuple):
    """A photo to label.

    Attributes:
        image: The photo.
        row: Its position among the images that were read.
        picked: "model" or "random".
        guesses: The likeliest classes. There are none while neither names nor labels tell classes apart.
        why: The reason, in a sentence.
        labels: With several labels an image, those that the model would give it. Otherwise None.
    """

    image: Source
    row: int
    picked: str
    guesses: tuple[Guess, ...]
    why: str
    labels: tuple[str, ...] | None = None


class Doubt(NamedTuple):
    """A label that looks wrong to a model that was fitted without it.

    Attributes:
        image: The photo.
        row: Its position among the images that were read.
        label: The given label, with its probability.
        guess: The likeliest other class, with its probability.
        why: The reason, in a sentence.
    """

    image: Source
    row: int
    label: Guess
    guess: Guess
    why: str


class Discovery(NamedTuple):
    """A group of unlabelled photos that may be a new class.

    Attributes:
        images: The photos, the most typical first.
        rows: Their positions among the images that were read.
        nearest: The class that they resemble most, or None if no class is known.
        possibly_new: Whether they lie far from every class. Otherwise they may be another look of `nearest`.
    """

    images: tuple[Source, ...]
    rows: tuple[int, ...]
    nearest: str | None
    possibly_new: bool


@dataclass(frozen=True, eq=False)
class Adviser:
    embedded: Embedded
    seed: int = 0

    @cached_property
    def head(self) -> PrototypeHead | MultiLabelHead | None:
        """One fit with the default settings, without holding any label out. It needs two classes."""
        data = self.embedded.data
        return PrototypeEstimator.default(data).fit(data) if len(data.classes) > 1 else None

    @cached_property
    def answer_names(self) -> tuple[str, ...]:
        """What `answers` numbers."""
        return self.embedded.data.classes.names

    @cached_property
    def answers(self) -> tuple[np.ndarray, np.ndarray]:
        """Each photo's likeliest class and its probability, both (n,). Without a head they are zero."""
        features = self.embedded.data.features
        likeliest, confidence = np.zeros(len(features), np.int64), np.zeros(len(features))
        if self.head is not None:
            for rows in chunks(len(features), max(len(self.answer_names), features.shape[1])):
                probabilities = self.head.probabilities(features[rows])
                likeliest[rows], confidence[rows] = probabilities.argmax(axis=1), probabilities.max(axis=1)
        return likeliest, confidence

    @cached_property
    def has_guess(self) -> np.ndarray:
        """(n,) bool: the photos whose likeliest class is more than a toss of a coin."""
        return np.isin(self.answers[0], self.known_classes) & (self.head is not None)

    @cached_property
    def discoveries(self) -> list[Discovery]:
        """The groups of unlabelled photos that fit no class, the likeliest new class first."""
        data = self.embedded.data
        labels = with_stand_ins(data, STRANGERS.stand_ins)  # or a class with only a name would count as new
        pool, labels = np.flatnonzero(labels == UNLABELLED), np.where(labels < len(data.classes), labels, -1)
        clusters = find_clusters(data.features, labels, pool[np.argsort(self.lots[pool], kind="stable")])
        return list(map(self._discovery, clusters))

    @cached_property
    def possibly_new(self) -> np.ndarray:
        """(n,): the size of each photo's group if that is possibly a new class, and otherwise 0."""
        sizes = np.zeros(len(self.lots), np.int64)
        for group in self.discoveries:
            sizes[list(group.rows)] = group.possibly_new * len(group.rows)
        return sizes

    @cached_property
    def lots(self) -> np.ndarray:
        """(n,): a random number in [0, 1) for each photo, which follows from its content and so lasts."""
        salt = str(self.seed).encode()
        drawn = (hashlib.blake2b(digest + salt, digest_size=4).digest() for digest in self.embedded.digests)
        return np.frombuffer(b"".join(drawn), "<u4") / 2**32

    @cached_property
    def known_classes(self) -> np.ndarray:
        """The classes of which a label or a name says anything."""
        data = self.embedded.data
        return np.flatnonzero((data.examples > 0) | bool(data.texts))

    def picks(self, count: int, asked: Sequence[int] = ()) -> tuple[list[Pick], list[Pick]]:
        """Pick up to `count` photos by the model, and as many at random. A file's copies come last."""
        data, digests = self.embedded.data, self.embedded.digests
        first = {digest: row for row, digest in reversed(list(enumerate(digests)))}
        first |= {digests[row]: int(row) for row in np.flatnonzero(data.labels >= 0)}
        is_open = (data.labels == UNLABELLED) & ~self._in_state(SKIPPED)
        if (distinct := is_open & np.isin(np.arange(len(digests)), list(first.values()))).any():
            is_open = distinct
        seen = [*asked, *np.flatnonzero(self._in_state(OUTSIDE))]
        by_model = model_picks(data, self.head, self.lots, is_open, count, seen)
        return by_model, random_picks(self.lots, is_open, count)

    def suggestions(self, count: int) -> list[Suggestion]:
        data = self.embedded.data
        order = mixed(*self.picks(count), int(np.sum(data.labels >= 0)), len(data.classes))
        return [self.explained(pick) for pick in islice(order, count)]

    def explained(self, pick: Pick) -> Suggestion:
        image, guesses = self.embedded.dataset.images[pick.row], self.guesses(pick.row)
        if pick.stands_for is None:
            return Suggestion(image, pick.row, AT_RANDOM, guesses, _AT_RANDOM)
        why = "No labelled photo is much like it."
        if not self.embedded.data.shots.any():
            why = "With the other picks, it covers the photos best."
        elif size := self.possibly_new[pick.row]:
            why = f"It is possibly new: one of {size:,} similar photos that fit no class."
        elif (others := pick.stands_for - 1) > 0:
            why = f"It is closer than any labelled photo to {counted(others, 'other photo')}."
        return Suggestion(image, pick.row, BY_MODEL, guesses, why + self._doubt_of(guesses))

    def guesses(self, row: int) -> tuple[Guess, ...]:
        if self.head is None:
            return ()
        data, known = self.embedded.data, self.known_classes
        probabilities = self.head.probabilities(data.features[[row]])[0]
        best = known[np.argsort(-probabilities[known], kind="stable")[:_GUESSES]]
        return tuple(Guess(data.classes.names[each], float(probabilities[each])) for each in best)

    def doubts(self, count: int | None = None) -> list[Doubt]:
        """List the `count` worst labels, or without a count all that have a serious rival."""
        if self.head is None:
            return []
        dataset, verdicts = self.embedded.dataset, judge_labels(self.embedded.data, self.seed)
        unchecked = ~self._in_state(CHECKED)[verdicts.rows]
        verdicts = Verdicts(*(column[unchecked] for column in verdicts))
        if count is None:
            count = int(np.sum(verdicts.of_rival - verdicts.of_label > np.log(WORTH_A_LOOK)))
        found, labels = [], Counter(dataset.labels)
        for row, rival, *scores in zip(*(column[:count].tolist() for column in verdicts), strict=True):
            label, guess = map(
                Guess, (dataset.labels[row], dataset.classes.names[rival]), np.exp(scores).tolist()
            )
            why = (
                f"A model that was not told this label gives {label.label} {label.probability:.0%} "
                f"and {guess.label} {guess.probability:.0%}."
            )
            if labels[label.label] == 1:
                why += " No other photo has this label, so that is weak evidence."
            found.append(Doubt(dataset.images[row], row, label, guess, why))
        return found

    def _doubt_of(self, guesses: tuple[Guess, ...]) -> str:
        if len(guesses) > 1 and guesses[1].probability > _TORN * guesses[0].probability:
            return f" The model is torn between {guesses[0].label} and {guesses[1].label}."
        if guesses and not self.embedded.data.shots[self._number(guesses[0].label)]:
            return f" It may be the first {guesses[0].label}."
        return ""

    def _discovery(self, cluster: Cluster) -> Discovery:
        dataset, rows = self.embedded.dataset, tuple(cluster.rows.tolist())
        nearest = None if cluster.nearest is None else dataset.classes.names[cluster.nearest]
        return Discovery(tuple(dataset.images[row] for row in rows), rows, nearest, cluster.possibly_new)

    def _in_state(self, state: str) -> np.ndarray:
        return np.array([state in (each or "") for each in self.embedded.dataset.states])

    def _number(self, name: str) -> int:
        return self.embedded.dataset.classes.members(name)[0]
