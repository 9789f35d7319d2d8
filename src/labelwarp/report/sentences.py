"""Cautions, gains and advice in plain words. The page and the terminal say the same."""

import numpy as np

from labelwarp.errors import listed
from labelwarp.heads.data import ABLATIONS
from labelwarp.report.findings import Findings
from labelwarp.steps.tuning import may_pay
from labelwarp.validation.assessment import Gain, stated

KNOWLEDGE_TITLES = {name: each.title for name, each in ABLATIONS.items()} | {
    "warp": "Overlooking what varies within a class",
    "hinges": "The warp's hinges, beyond whitening",
}
WARP_TITLES = {"none": "No warp", "symmetric": "Symmetric warp (plain whitening)", "hinged": "Hinged warp"}
_LOW_TRUST = 0.3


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
    if findings.picked:
        found.append(
            f"You or the model picked {findings.picked:,} of the labelled photos. They teach it, but only "
            f"the other {int(fitted.data.fair.sum()):,} test it."
        )
    allowed, test = findings.assessment.max_error, findings.assessment.test
    if allowed and test and (test.answers.wrong_of_answered or 0) > allowed:
        found.append(f"On the test photos, more answers were false than the {allowed:g}% that you allowed.")
    if unused := findings.embedded.unused:
        found.append(f"A sample of the unlabelled photos was used, and {unused:,} more were left out.")
    if foreign := findings.embedded.foreign:
        found.append(
            f"The {foreign:,} unlabelled photos look unlike the labelled ones, and were not used. If they "
            "do show these classes, label a few of them."
        )
    found += [
        f"{each.name} added nothing on held-out labels, so the file leaves it out."
        for each in findings.embedded.idle
    ]
    found += [*_of_tuning(findings), *_of_distilling(findings)]
    if fitted.is_of_normal_alone:
        return found
    if empty := [each.name for each in findings.class_results() if not each.labels]:
        found.append(f"Classes without a labelled photo ({len(empty):,}): {listed(empty, 5)}.")
    if (tags := fitted.data.tags) is not None and fitted.data.labelled.any():
        never = (tags[fitted.data.labelled] != 0).all(axis=0) & (fitted.data.examples > 0)
        if always := [findings.names[each] for each in np.flatnonzero(never)]:
            found.append(
                f"No photo is known to lack these labels, so nearly all get them: {listed(always, 5)}."
            )
    if fitted.head.trust.get("names", 1) < _LOW_TRUST:
        found.append("The encoder does not know the words in the class names, so it went by the photos.")
    if fitted.head.trust.get("taxonomy", 1) < _LOW_TRUST:
        found.append(
            "Classes that the taxonomy puts together do not look alike, so it was given little weight."
        )
    found += [
        f"Left out, since held-out labels did better without: {KNOWLEDGE_TITLES[name].lower()}."
        for name in fitted.dropped
    ]
    return found


def _of_tuning(findings: Findings) -> list[str]:
    if (adapting := findings.embedded.adapting) is None:
        return []
    if adapting.gain is None:
        return ["The encoder was not tuned, since too few labels could be held out to test the result."]
    tested = f"on {adapting.held_out:,} held-out labels ({gain_verdict(stated(adapting.gain))})"
    if not adapting.used:
        return [f"The tuned encoder was not used, since the untuned one gave truer probabilities {tested}."]
    return [
        f"The small encoder was tuned and tested {tested}, and then tuned again on all labels. Only those "
        "held-out labels give the range."
    ]


def _of_distilling(findings: Findings) -> list[str]:
    if (distilling := findings.embedded.distilling) is None:
        return []
    data = findings.fitted.data
    found = [
        f"The small encoder was tuned on {distilling.images:,} photos."
        if distilling.images
        else "The small encoder was not tuned, which takes DINOv2 and several photos of most classes, with "
        "or without labels."
    ]
    if distilling.labels:
        found.append(
            f"The full model taught the small one with the help of {distilling.labels:,} labels, which "
            "therefore do not test it. The gains leave out what it passed on from each input."
        )
    guessed = data.pseudo_labels.likeliest[data.pool] if data.pseudo_labels else []
    if unseen := len(np.setdiff1d(np.flatnonzero(data.shots == 0), guessed)):
        found.append(
            f"The small model reads no names, and has seen no photo of {unseen:,} of the classes. "
            "Add photos, with or without labels."
        )
    return found


def tuning_advice(findings: Findings) -> str | None:
    """Advise `--tune` where it is likely to pay. Test photos have no say in that."""
    estimate = findings.assessment.estimate
    if not may_pay(findings.embedded, estimate and estimate.low):
        return None
    return "Fit again with --tune. It takes some minutes, and often pays on photos of such a special kind."


def next_steps(findings: Findings) -> list[str]:
    """Say what to do next, the likeliest to pay first."""
    assessment, counts, steps = findings.assessment, findings.counts, []
    if findings.fitted.is_of_normal_alone:
        return [
            "Add normal photos of every look that is fine, and from other days, for fewer false alarms.",
            "Label some faults. They sharpen the score, show how many are caught, and let you use --catch.",
        ]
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
    steps += filter(None, [tuning_advice(findings)])
    if not (counts.unlabelled or findings.embedded.foreign) and counts.labelled < 20 * counts.classes:
        steps.append(
            "Add photos without labels (--unlabelled FOLDER). They cost no labelling, and help most when "
            "labels are few."
        )
    if findings.fitted.head.trust.get("names", 1) < _LOW_TRUST:
        steps.append("Say in plain English what each class looks like (--descriptions FILE).")
    if findings.multi_label and "taxonomy" not in assessment.gains:
        steps.append(
            "Say which labels imply or exclude others (--taxonomy FILE), and no answer will break that."
        )
    elif "taxonomy" not in assessment.gains and counts.classes > 5:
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
