"""Each class's share of some photos, by a model file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelwarp.errors import LabelwarpError, counted, printable
from labelwarp.images.decode import Damaged, Source, refuse_damaged
from labelwarp.model_file import metadata
from labelwarp.model_file.answering import rule_for, scores_of
from labelwarp.model_file.running import ModelFile, with_progress
from labelwarp.validation.counting import Confusion, Share, estimate_shares
from labelwarp.validation.decision import LabelRule


@dataclass(frozen=True, repr=False)
class Count:
    """How many of some photos each class has. It prints as a table.

    Attributes:
        images: How many were counted.
        shares: For each class, its `share` in per cent and a 90% range from `low` to `high`. Those two are
            None, and the share is not corrected, if the model had too few labels to hold any out.
        unknown: The same for the photos that fit no class. With several labels an image, it is the plain
            share of those that got none.
        skipped: How many damaged ones were left out.
    """

    images: int
    shares: dict[str, Share]
    unknown: Share
    skipped: int = 0

    def __repr__(self) -> str:
        ranked = sorted(self.shares.items(), key=lambda item: -item[1].share)
        lines = [
            counted(self.images, "photo") + f", without {self.skipped:,} damaged" * bool(self.skipped),
            f"{'Share':>6}  {'90% range':^16}  {'Photos':>7}  Class",
        ]
        for name, (share, low, high) in [*ranked, ("(fit no class)", self.unknown)]:
            span = "not known" if low is None else f"{low:5.1f}% to {high:5.1f}%"
            lines.append(f"{share:5.1f}%  {span:^16}  {share * self.images / 100:7,.0f}  {printable(name)}")
        if ranked[0][1].low is None:
            lines.append(
                "These are not corrected for the model's mistakes, which its file does not record. "
                "Fit again, with several labels of each class."
            )
        return "\n".join(lines)


def count(file: ModelFile, images: Sequence[Source], skip_damaged: bool) -> Count:
    rule, damaged = rule_for(file), []
    sums = np.zeros((2, len(rule.classes)))
    unlabelled = 0
    for scores in with_progress("Counting", scores_of(file, images), len(images)):
        if isinstance(scores, Damaged):
            damaged.append(scores)
        else:
            sums[int(rule.is_unlike(scores.familiarity))] += scores.probabilities
            unlabelled += isinstance(rule, LabelRule) and not rule.decide(scores.probabilities[None]).any()
    refuse_damaged([] if skip_damaged else damaged)
    if not (photos := len(images) - len(damaged)):
        raise LabelwarpError("There is no photo to count. Give files, folders or a table of paths.")
    stored = json.loads(file.properties.get(metadata.CONFUSION_KEY, "null"))
    confusions = [Confusion(*each) for each in stored] if stored else [None] * len(rule.classes)
    if isinstance(rule, LabelRule):
        pairs = (np.array([[max(photos - yes, 0), yes], [0, 0]]) for yes in sums[0])
        shares = [estimate_shares(*each)[1] for each in zip(pairs, confusions, strict=True)]
        unknown = Share(round(100 * unlabelled / photos, 2), None, None)
    else:
        *shares, unknown = estimate_shares(sums, confusions[0])
    return Count(photos, dict(zip(rule.classes, shares, strict=True)), unknown, len(damaged))
