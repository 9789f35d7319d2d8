"""The findings for a program, and for the terminal."""

from dataclasses import asdict
from typing import Any

from labelwarp.report import sentences
from labelwarp.report.findings import Findings


def summary(findings: Findings) -> dict[str, Any]:
    """The findings as JSON. Accuracies are in per cent, and None where the labels cannot tell."""
    embedded, fitted, assessment = findings
    duplicates = assessment.duplicates
    return {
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
        "test": assessment.test and asdict(assessment.test),
        "duplicates": {
            "across_classes": len(duplicates.across_classes.first),
            "across_splits": len(duplicates.across_splits.first),
            "grouped": duplicates.grouped,
        },
        "counts": findings.counts._asdict(),
        "embedded": embedded.new,
        "precision": {
            "features": embedded.precision,
            "file": embedded.file_precision,
            "checks": [check._asdict() for check in embedded.checks],
        },
        "notes": [*embedded.dataset.notes, *sentences.cautions(findings)],
    }


def summary_lines(findings: Findings) -> list[str]:
    assessment = findings.assessment
    lines = [sentences.headline(findings)]
    lines += [] if assessment.estimate else [sentences.why_no_estimate(findings)]
    lines += filter(
        None, [sentences.test_result(findings), *sentences.cautions(findings), sentences.answers(findings)]
    )
    if any(assessment.gains.values()):
        titles = {name: sentences.KNOWLEDGE_TITLES[name] for name in findings.gains}
        width = max(map(len, titles.values()))
        lines += [
            f"  {titles[name]:<{width}}  {sentences.gain_verdict(gain)}"
            for name, gain in findings.gains.items()
        ]
    return lines
