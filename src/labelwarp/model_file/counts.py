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


@dataclass(frozen=True, repr=False)
class Count:
    """How many of some photos each class has. It prints as a table.

    Attributes:
        images: How many were counted.
        shares: For each class, its `share` in per cent and a 90% range from `low` to `high`. Those two are
            None, and the share is not corrected, if the model had too few labels to hold any out.
        unknown: The same for the photos that fit no class.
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
        if self.unknown.low is None:
            lines.append(
                "These are not corrected for the model's mistakes, which its file does not record. "
                "Fit again, with several labels of each class."
            )
        return "\n".join(lines)


def count(file: ModelFile, images: Sequence[Source], skip_damaged: bool) -> Count:
    rule, damaged = rule_for(file), []
    sums = np.zeros((2, len(rule.classes)))
    for scores in with_progress("Counting", scores_of(file, images), len(images)):
        if isinstance(scores, Damaged):
            damaged.append(scores)
        else:
            sums[int(rule.is_unlike(scores.familiarity))] += scores.probabilities
    refuse_damaged([] if skip_damaged else damaged)
    if len(damaged) == len(images):
        raise LabelwarpError("There is no photo to count. Give files, folders or a table of paths.")
    stored = json.loads(file.properties.get(metadata.CONFUSION_KEY, "null"))
    *shares, unknown = estimate_shares(sums, stored and Confusion(**stored))
    return Count(
        len(images) - len(damaged), dict(zip(rule.classes, shares, strict=True)), unknown, len(damaged)
    )
