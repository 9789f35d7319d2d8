"""The findings for a program, and for the terminal."""

from dataclasses import asdict
from typing import Any

from labelwarp.report import sentences, verdict
from labelwarp.report.findings import Findings


def summary(findings: Findings) -> dict[str, Any]:
    """The findings as JSON. Accuracies are in per cent, and None where the labels cannot tell."""
    embedded, fitted, assessment = findings
    duplicates = assessment.duplicates
    compute, adapting = embedded.passes.compute, embedded.adapting
    return {
        "fit_for_use": verdict.is_fit_for_use(findings),
        "headline": verdict.headline(findings),
        "estimate": assessment.estimate and assessment.estimate._asdict(),
        "labels_wanted": assessment.labels_wanted,
        "gains": {name: gain and gain.points for name, gain in assessment.gains.items()},
        "gain_margins": {name: gain and gain.margin for name, gain in assessment.gains.items()},
        "dropped": list(fitted.dropped),
        "head": fitted.estimator.name,
        "heads": assessment.heads,
        "warp": fitted.warp,
        "warps": {warp: score._asdict() for warp, score in assessment.warps.items()},
        "threshold": assessment.rule.threshold,
        "answers": assessment.answers and asdict(assessment.answers),
        "balanced_answers": assessment.balanced_answers and asdict(assessment.balanced_answers),
        "catches": {name: asdict(catch) for name, catch in assessment.catches.items()},
        "test": assessment.test and asdict(assessment.test),
        "duplicates": {
            "across_classes": len(duplicates.across_classes.first),
            "across_splits": len(duplicates.across_splits.first),
            "grouped": duplicates.grouped,
        },
        "counts": findings.counts._asdict(),
        "embedded": embedded.new,
        "details": dict(zip(("what", "how_much"), embedded.detail_weights, strict=False)) or None,
        "tuning": adapting
        and {"used": adapting.used, "gain": adapting.gain and round(adapting.gain.mean, 1)},
        "precision": {"features": compute.of_images, "file": compute.of_file},
        "notes": [*embedded.dataset.notes, *sentences.cautions(findings)],
    }


def summary_lines(findings: Findings) -> list[str]:
    assessment = findings.assessment
    said = [
        verdict.fitness(findings),
        verdict.headline(findings),
        None if assessment.estimate else verdict.why_no_estimate(findings),
        verdict.test_result(findings),
        *sentences.cautions(findings),
        verdict.answers(findings),
        *verdict.catches(findings),
        verdict.strangers(findings),
        sentences.tuning_advice(findings),
    ]
    lines = [line for line in said if line]
    if any(findings.gains.values()):
        titles = {name: sentences.KNOWLEDGE_TITLES[name] for name, gain in findings.gains.items() if gain}
        width = max(map(len, titles.values()))
        lines += [
            f"  {titles[name]:<{width}}  {sentences.gain_verdict(findings.gains[name])}" for name in titles
        ]
    return lines
