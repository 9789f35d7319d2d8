"""The decision rule as ONNX nodes. All are float32, since WebGPU has no doubles."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from labelwarp.heads.multi_label import write_largest, write_mask
from labelwarp.model_file.nodes import Part
from labelwarp.validation.decision import DecisionRule, LabelRule


def write_decision(part: Part, rule: DecisionRule) -> None:
    """Write `DecisionRule.decide`, from `probabilities` and `familiarity` to the two decision outputs."""
    apply, masses = part.apply, "probabilities"
    one_more = part.constant("one_more", [0, 0, 0, 1], np.int64)
    if rule.groups:
        masses = apply("Concat", masses, *_group_masses(part, rule, apply("Pad", masses, one_more)), axis=1)
    masses = apply("Pad", masses, one_more, part.constant("certain", 1.0))
    merits = apply(
        "Sub",
        apply("Mul", masses, part.constant("is_class", rule.ranks == 0)),
        part.constant("ranks", rule.ranks),
    )
    reached = apply("GreaterOrEqual", masses, part.constant("threshold", rule.threshold))
    best = apply("Where", reached, merits, part.constant("never", -len(rule.answers)))
    decision = apply("ArgMax", best, axis=1, keepdims=0)
    if rule.ood_threshold is not None:
        unlike = apply("Less", "familiarity", part.constant("unlike_below", rule.ood_threshold))
        decision = apply("Where", unlike, part.constant("unknown", len(rule.answers) - 1, np.int64), decision)
    usual = decision
    for at, (answer, least, within) in enumerate(rule.overrides):
        number = part.constant(f"catch_{at}", answer, np.int64)
        kept = np.where(within, np.arange(len(within)), answer)
        narrowed = apply("Gather", part.constant(f"caught_{at}", kept, np.int64), usual)
        mass = apply("Gather", masses, number, axis=1)
        decision = apply(
            "Where", apply("GreaterOrEqual", mass, part.constant(f"least_{at}", least)), narrowed, decision
        )
    apply("Identity", decision, output="decision")
    chosen = apply("GatherElements", masses, apply("Unsqueeze", decision, part.columns), axis=1)
    apply("Squeeze", chosen, part.columns, output="decision_probability")


def write_labels(part: Part, rule: LabelRule) -> None:
    """Write `LabelRule.decide`, from `probabilities` to `labels`."""
    apply, relations = part.apply, rule.relations
    leads, rivals = (
        apply("Div", "probabilities", part.constant("thresholds", rule.thresholds)),
        part.constant("zero", 0),
    )
    if not relations.is_empty:
        leads = write_largest(part, leads, write_mask(part, "below", relations.below))
        rivals = write_largest(part, leads, write_mask(part, "excludes", relations.excludes))
    reached = apply("GreaterOrEqual", leads, part.constant("reached", 1))
    apply("And", reached, apply("Greater", leads, rivals), output="labels")


def _group_masses(part: Part, rule: DecisionRule, padded: str) -> Iterator[str]:
    """Sum each group's probabilities. `padded` is (N, classes + 1), and its last column is 0.

    A matrix of classes by groups would be too large, so groups of about one size are gathered together, and
    filled up with that column. Each is summed as a rectangle, by rows: one long sum would lose small terms.
    """
    last = part.constant("last_axis", [-1], np.int64)
    by_size = groupby(rule.groups.values(), lambda members: (len(members) - 1).bit_length())
    for number, (bits, groups) in enumerate(by_size):
        filled = [[*members, *[len(rule.classes)] * (2**bits - len(members))] for members in groups]
        places = np.reshape(filled, (len(filled), 2 ** (bits // 2), -1))
        sums = part.apply("Gather", padded, part.constant(f"members_{number}", places, np.int32), axis=1)
        for _ in range(2):
            sums = part.apply("ReduceSum", sums, last, keepdims=0)
        yield sums
