"""The findings in plain words. The page and the terminal say the same."""

import numpy as np

from labelwarp.errors import counted, listed
from labelwarp.heads.data import ABLATIONS
from labelwarp.report.findings import Findings
from labelwarp.validation.assessment import Gain
from labelwarp.validation.ranges import RangeSettings

KNOWLEDGE_TITLES = {name: each.title for name, each in ABLATIONS.items()} | {
    "warp": "Overlooking what varies within a class",
    "hinges": "The warp's hinges, beyond whitening",
}
WARP_TITLES = {"none": "No warp", "symmetric": "Symmetric warp (plain whitening)", "hinged": "Hinged warp"}
_LOW_TRUST = 0.3


def headline(findings: Findings) -> str:
    if estimate := findings.assessment.estimate:
        return f"Expect {estimate.low:.0f}% to {estimate.high:.0f}% balanced accuracy on new photos."
    return "The labels cannot tell how accurate this model is."


def why_no_estimate(findings: Findings) -> str:
    folds, wanted = findings.fitted.folds, max(findings.assessment.labels_wanted, 1)
    if (tuning := findings.embedded.tuning) and tuning.labels and not _picked_by_model(findings):
        return "The labels that taught the small model cannot test it, and too few others are left."
    if _picked_by_model(findings):
        return (
            "Photos that the model picked are no fair test of it, and too few were picked at random. "
            "Go on labelling: random photos are mixed in."
        )
    if folds is not None and folds.informative:
        reason = "Too few labels can be held out for a useful range."
    elif findings.embedded.data.shots.max() > 1:
        reason = (
            "The labelled photos of each class are near-duplicates or of one group, so none can test the "
            "others."
        )
    else:
        reason = "No class has two labelled photos, so none can be held out to test the other."
    return (
        f"{reason} About {counted(wanted, 'more label')} would, spread over the classes and taken on "
        "other occasions."
    )


def test_result(findings: Findings) -> str | None:
    if (test := findings.assessment.test) is None:
        return None
    return (
        f"On your {counted(test.images, 'test photo')} of "
        f"{counted(len(test.per_class), 'class', 'classes')}, which it never saw, "
        f"balanced accuracy is {test.balanced_accuracy:.1f}% and accuracy {test.accuracy:.1f}%."
    )


def answers(findings: Findings) -> str:
    assessment = findings.assessment
    threshold = assessment.rule.threshold
    fallback = 'a wider group or "unknown"' if assessment.rule.groups else '"unknown"'
    sure = f"{threshold:.2%}" if 0.99 < threshold < 1 else f"{threshold:.0%}"
    text = f"It names a class when it is at least {sure} sure, and otherwise answers with {fallback}."
    if not threshold:
        text = "It names a class for every photo that resembles one."
    if assessment.max_error is not None:
        text = f"You allowed {assessment.max_error:g}% false answers. {text}"
    found, where = (
        (assessment.test.answers, "test photos")
        if assessment.test
        else (assessment.answers, "held-out labels")
    )
    if found is None:
        return f"{text} Its probabilities could not be checked, so do not rely on them."
    text += (
        f" On the {where}, {found.specific:.0f}% of the answers named one class and "
        f"{found.wrong:.1f}% were false."
    )
    if findings.fitted.data.frequencies and not assessment.test and (even := assessment.balanced_answers):
        text += (
            " That is for photos with your frequencies. With every class equally common, "
            f"{even.specific:.0f}% named one class and {even.wrong:.1f}% were false."
        )
    return text


def precision(findings: Findings) -> str:
    embedded = findings.embedded
    text = f"The photos were embedded in {embedded.precision}, and the file is in {embedded.file_precision}."
    for check in embedded.checks:
        text += (
            f" Against float32 on {check.images} of your photos, {check.precision} adds {check.noise:.1f}% "
            f"to the variance of the features and costs an estimated {check.points:.1f} points of accuracy"
            + ("." if check.accepted else ", so it was not used.")
        )
    return text


def gain_verdict(gain: Gain | None) -> str:
    if gain is None:
        return "cannot tell"
    verdict = (
        "no clear effect" if abs(gain.points) <= gain.margin else "helped" if gain.points > 0 else "hurt"
    )
    return f"{verdict}: {gain.points:+.1f} ± {gain.margin:.1f} points"


def cautions(findings: Findings) -> list[str]:
    """What the reader must see beside the figure."""
    duplicates, fitted, found = findings.assessment.duplicates, findings.fitted, []
    if count := len(duplicates.across_splits.first):
        found.append(
            f"Test photos with a near-duplicate among the training photos: {count:,}. They flatter the "
            "test figure."
        )
    if count := len(duplicates.across_classes.first):
        found.append(
            f"Pairs of nearly identical photos with different labels: {count:,}. One label of each may be "
            "wrong."
        )
    if picked := _picked_by_model(findings):
        found.append(
            f"The model picked {picked:,} of the labelled photos. They teach it, but only the other "
            f"{int(fitted.data.fair.sum()):,} test it."
        )
    tuning = findings.embedded.tuning
    if tuning and tuning.images:
        found.append(f"The small encoder was tuned on {tuning.images:,} photos.")
    elif tuning:
        found.append(
            "The small encoder was not tuned, which takes DINOv2 and several photos of most classes, with or "
            "without labels."
        )
    if tuning and tuning.labels:
        found.append(
            f"The full model taught the small one with the help of {tuning.labels:,} labels, which therefore "
            "do not test it. The gains below leave out what it passed on from each input."
        )
    drifts = findings.embedded.drift > RangeSettings.drift
    if findings.assessment.estimate and drifts and not (tuning and tuning.images):
        found.append(
            "An encoder without a text tower likens photos of one scene, so the range can be too high. Run "
            "labelwarp evaluate on photos from another day."
        )
    if empty := [each.name for each in findings.class_results() if not each.labels]:
        found.append(f"Classes without a labelled photo ({len(empty):,}): {listed(empty, 5)}.")
    if fitted.head.trust.get("names", 1) < _LOW_TRUST:
        found.append(
            "The class names do not describe the labelled photos, so they were mostly or wholly ignored."
        )
    if fitted.head.trust.get("taxonomy", 1) < _LOW_TRUST:
        found.append(
            "Classes that the taxonomy puts together do not look alike, so it was given little weight."
        )
    if tuning and (unseen := _unseen_classes(findings)):
        found.append(
            f"The small model reads no names, and has seen no photo of {unseen:,} of the classes. "
            "Add photos, with or without labels."
        )
    found += [
        f"Left out, since held-out labels did better without: {KNOWLEDGE_TITLES[name].lower()}."
        for name in fitted.dropped
    ]
    return found


def _picked_by_model(findings: Findings) -> int:
    data = findings.embedded.data
    return 0 if data.picked is None else int(np.sum(data.labelled & data.picked))


def _unseen_classes(findings: Findings) -> int:
    data = findings.fitted.data
    guessed = data.pseudo_labels.likeliest[data.pool] if data.pseudo_labels else []
    return len(np.setdiff1d(np.flatnonzero(data.shots == 0), guessed))


def next_steps(findings: Findings) -> list[str]:
    """Say what to do next, the likeliest to pay first."""
    assessment, counts, steps = findings.assessment, findings.counts, []
    results = findings.class_results()
    if len(assessment.duplicates.across_classes.first):
        steps.append("Check the labels of the near-duplicates below, and correct the wrong ones.")
    if few := [each.name for each in sorted(results, key=lambda each: each.labels) if each.labels < 2]:
        steps.append(
            f"Label at least two different photos of each class. With fewer ({len(few):,}): {listed(few, 5)}."
        )
    if weakest := [each.name for each in findings.weakest() if each.labels > 1][:5]:
        steps.append(
            "Label a few more photos of the weakest classes, taken on other days or in other places: "
            f"{listed(weakest)}."
        )
    if not counts.unlabelled and counts.labelled < 20 * counts.classes:
        steps.append(
            "Add photos without labels (--unlabelled FOLDER). They cost no labelling, and help most when "
            "labels are few."
        )
    if findings.fitted.head.trust.get("names", 1) < _LOW_TRUST:
        steps.append("Say in plain English what each class looks like (--descriptions FILE).")
    if "taxonomy" not in assessment.gains and counts.classes > 5:
        steps.append("Group the classes (--taxonomy FILE), so that an unsure model can still name the group.")
    if "frequencies" not in assessment.gains:
        steps.append(
            "If some classes are met far more often than others, say how often (--frequencies FILE)."
        )
    if not counts.test:
        steps.append(
            "Before you rely on the model, label some photos from where it will be used, and run "
            "labelwarp evaluate on them."
        )
    return steps
