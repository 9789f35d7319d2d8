"""The first things that a reader is told: whether the model is fit for use, and how often it is right."""

from dataclasses import astuple, dataclass

import numpy as np

from labelwarp.errors import counted
from labelwarp.model_file.scores import caught_words
from labelwarp.report.findings import Findings
from labelwarp.validation.assessment import LabelOutcomes
from labelwarp.validation.decision import LabelRule
from labelwarp.validation.evaluation import Answers
from labelwarp.validation.shares import has_telling_pool


@dataclass(frozen=True)
class FitnessSettings:
    """The balanced accuracy, in per cent, below which a model is not fit for use."""

    least: float = 70.0
    of_the_way: float = 0.5  # from guessing to 100, if that is more


def is_fit_for_use(findings: Findings, settings: FitnessSettings = FitnessSettings()) -> bool | None:
    """None where neither test photos nor held-out labels can tell."""
    if (accuracy := findings.accuracy) is None:
        return None
    chance = 0 if findings.multi_label else 100 / len(findings.names)
    return accuracy >= max(settings.least, chance + settings.of_the_way * (100 - chance))


def fitness(findings: Findings) -> str:
    if (accuracy := findings.accuracy) is None:
        return "It is not known whether this model is fit for use."
    if findings.multi_label:
        verdict = "fit for use if you can accept" if is_fit_for_use(findings) else "not fit for use: it has"
        return f"This model is {verdict} a mean average precision of about {accuracy:.0f}%."
    if accuracy >= 99:
        return "This model is fit for use: its first choice is seldom wrong."
    mistakes = f"its first choice is wrong for about {100 - accuracy:.0f} photos in 100"
    if is_fit_for_use(findings):
        return f"This model is fit for use if you can accept that {mistakes}."
    return f"This model is not fit for use: {mistakes}."


def headline(findings: Findings) -> str:
    """State the range, or the test figure where that lies outside it."""
    estimate, accuracy = findings.assessment.estimate, findings.accuracy
    if estimate is None or accuracy is None:
        return "The labels cannot tell how accurate this model is."
    expected = f"{estimate.low:.0f}% to {estimate.high:.0f}%"
    if not findings.test_contradicts_range:
        return f"Expect {expected} {findings.measure} on new photos."
    side = "below" if accuracy < estimate.low else "above"
    return (
        f"{findings.measure.capitalize()} on your test photos is {accuracy:.1f}%. That is {side} the "
        f"{expected} that the training labels suggest, so go by the test figure."
    )


def why_no_estimate(findings: Findings) -> str:
    folds, wanted = findings.fitted.folds, max(findings.assessment.labels_wanted, 1)
    if findings.fitted.is_of_normal_alone:
        return (
            "No fault has a label, so they show only the false alarms. Run labelwarp evaluate on some faults."
        )
    if findings.picked:
        return (
            "Photos that you or the model picked are no fair test, and too few were picked at random. "
            "Go on labelling: random photos are mixed in."
        )
    if (tuned_on := findings.embedded.data.tuned_on) is not None and tuned_on.any():
        return "The labels that the small encoder was tuned on cannot test it, and too few others are left."
    if findings.multi_label:
        return "Too few photos are labelled, or too many labels have no example. Label more, of every label."
    if folds is not None and folds.informative:
        reason = "Too few labels can be held out for a useful range."
    elif findings.embedded.data.shots.max() > 1:
        reason = (
            "The labelled photos of each class show one object or are of one group, so none can test the "
            "others."
        )
    else:
        reason = "No class has two labelled photos, so none can be held out to test the other."
    return (
        f"{reason} About {counted(wanted, 'more label')} would, spread over the classes and taken on "
        "other occasions."
    )


def test_result(findings: Findings) -> str | None:
    if (test := findings.assessment.test) is None or not test.per_class:
        return None
    if findings.multi_label:
        photos = counted(test.images, "test photo")
        return f"On your {photos}, which it never saw, {findings.measure} is {test.score:.1f}%."
    return (
        f"On your {counted(test.images - test.outside, 'test photo')} of "
        f"{counted(len(test.per_class), 'class', 'classes')}, which it never saw, "
        f"balanced accuracy is {test.balanced_accuracy:.1f}% and accuracy {test.accuracy:.1f}%."
    ) + ("" if findings.telling_test else " They are too few, or of too few classes, to judge the model by.")


def catches(findings: Findings) -> list[str]:
    """Say what `--catch` and `--normal` catch, and at what cost."""
    assessment, test, lines = findings.assessment, findings.assessment.test, []
    for name, catch in assessment.catches.items():
        tested = f" Of the test photos, {caught_words(test.catches[name])}." if test else ""
        lines.append(f"Catching {name}: of held-out labels, {caught_words(catch)}.{tested}")
    if test and test.auc is not None:
        lines.append(
            f"On the test photos, an abnormal one scores above a normal one in {test.auc:.0f} pairs of 100."
        )
    if test and test.outside:
        lines.append(
            f"Of {test.outside:,} test photos in no class, {test.outside_unknown:.0f}% got no wrong answer."
        )
    return lines


def strangers(findings: Findings) -> str | None:
    """Say how much of the pool fits no class."""
    if findings.embedded.open_set is None or not (counts := findings.counts).unlabelled:
        return None
    if not counts.strangers:
        return "Every unlabelled photo fits a class."
    return (
        f"Of the unlabelled photos, {counts.strangers:,} ({counts.strangers / counts.unlabelled:.0%}) fit no "
        'class. They did not train the model, and photos like them are "unknown". A few per cent are usual. '
        "More may be a new class, or a look that needs a label: labelwarp discover groups them."
    )


def answers(findings: Findings) -> str:
    """Say when the model answers, how often that is, and how many of those answers are false."""
    assessment = findings.assessment
    if isinstance(rule := assessment.rule, LabelRule):
        return _labels_given(
            rule, assessment.label_outcomes, "the test photos" if assessment.test else "held-out photos"
        )
    text, test, even = _rule(findings), assessment.test, assessment.balanced_answers
    if assessment.rule.normal is not None:
        return text
    if test:
        return f"{text} Of the test photos {_outcome(test.answers)}"
    if not (assessment.answers and even):
        return f"{text} Its probabilities could not be checked, so do not rely on them."
    data = findings.fitted.given
    mix = (
        "your frequencies"
        if data.frequencies
        else "the unlabelled photos"
        if has_telling_pool(data)
        else "the labels"
    )
    text += f" Of held-out labels, with the classes mixed as in {mix}, {_outcome(assessment.answers)}"
    if abs(even.wrong - assessment.answers.wrong) >= 1:
        text += f" With every class equally common, {_outcome(even)}"
    return text


def _labels_given(rule: LabelRule, outcomes: LabelOutcomes | None, photos: str) -> str:
    text = "It gives each label that reaches its own threshold"
    text += "." if rule.relations.is_empty else ", and never breaks a relation of the taxonomy."
    images, found, wrongly = (
        np.sum([astuple(each) for each in outcomes.scores.labels.values()], axis=0) if outcomes else [0] * 3
    )
    if not (images and found + wrongly):
        return f"{text} Its probabilities could not be checked, so do not rely on them."
    return (
        f"{text} On {photos} it found {found / images:.0%} of the labels, and "
        f"{wrongly / (found + wrongly):.0%} of those that it gave were false."
    )


def _rule(findings: Findings) -> str:
    rule, allowed = findings.assessment.rule, findings.assessment.max_error
    start = "" if allowed is None else f"You allowed {allowed:g}% of the answers to be false. "
    if rule.normal is not None:
        if findings.fitted.is_of_normal_alone:
            return f"It answers {rule.normal} or abnormal."
        return f"It answers {rule.normal} or abnormal, or names the fault if it is {rule.threshold:.0%} sure."
    if rule.threshold == 1:
        return f'{start}The labels cannot promise that, so it answers "unknown" to nearly every photo.'
    if not rule.threshold:
        return f"{start}It names a class for every photo that resembles one."
    fallback = 'a wider group or "unknown"' if rule.groups else '"unknown"'
    sure = f"{rule.threshold:.2%}" if rule.threshold > 0.99 else f"{rule.threshold:.0%}"
    return f"{start}It names a class when it is at least {sure} sure, and otherwise answers with {fallback}."


def _outcome(found: Answers) -> str:
    if found.wrong_of_answered is None:
        return "it answered none."
    narrow = f" ({found.specific:.0f}% with one class)" if found.specific < found.answered else ""
    return (
        f"it answered {found.answered:.0f}%{narrow}, and {found.wrong_of_answered:.1f}% of those answers "
        "were false."
    )
