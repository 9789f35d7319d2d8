"""Whether a run's parts were at work: what the warp learned, and what a VAE draws."""

from collections.abc import Mapping

from labelwarp.errors import LabelwarpError, listed
from labelwarp.research.report.run import RELATIONS, Run
from labelwarp.research.report.text import Section, Table, score_title, signed, table_of

_PAIRS = ("+W - pretrained", "pretrained - baseline", "+W - baseline", "+W - whitening")


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form).replace("-", "−")


def _require_warp(runs: Mapping[str, Run]) -> None:
    if not any("warp" in arm for run in runs.values() for arm in run.arms.values()):
        raise LabelwarpError(
            f"There is no measured warp in {listed(runs)}. Publish a run with +W, or choose another table."
        )


def warp_table(runs: Mapping[str, Run]) -> Table:
    _require_warp(runs)

    def violated(run: Run, name: str, kind: str) -> str:
        arms = (run.arms[key] for key in ("baseline", name))
        return " → ".join(f"{arm['violations'][kind]:.1f}" for arm in arms if "violations" in arm)

    rows = [
        {
            "Run": title,
            "Features changed": f"{100 * arm['warp']['feature_change']:.3g}%",
            "Backbone moved": _cell(run.protocol.get("backbone_moved"), ".0%"),
            "S moved": _cell(arm["warp"].get("s_moved"), ".1%"),
            "S against the tree": _cell(arm["warp"].get("tree_correlation"), "+z.2f"),
            **{f"Violated {kind}, %": violated(run, name, kind) for kind in RELATIONS},
        }
        for title, run in runs.items()
        for name, arm in run.arms.items()
        if "warp" in arm
    ]
    return table_of(rows)


def gains_table(runs: Mapping[str, Run]) -> Table:
    """What +W gains, beside what longer training and plain whitening gain."""
    _require_warp(runs)
    rows = [
        {
            "Run": title,
            "Score": score_title(key),
            "Interval over": f"{len(run.seeds)} seeds" if len(run.seeds) > 1 else "one run's data",
            **{pair.replace("-", "−"): signed(run.paired(pair, key)) for pair in _PAIRS},
        }
        for title, run in runs.items()
        for key in run.scores
    ]
    return table_of(rows)


def samples_table(runs: Mapping[str, Run]) -> Table:
    rows = [
        {
            "Run": title,
            "Arm": run.title(name),
            "Samples of the class asked for, %": f"{arm['samples']['as_asked']:.1f}",
            "The judge on real images, %": f"{arm['samples']['judge_accuracy']:.1f}",
        }
        for title, run in runs.items()
        for name, arm in run.arms.items()
        if "samples" in arm
    ]
    return table_of(rows)


def diagnostic_sections(runs: Mapping[str, Run]) -> list[Section]:
    measured = {metric for run in runs.values() for arm in run.arms.values() for metric in arm}
    sections = []
    if "warp" in measured:
        legend = (
            "Changes are shares of the length at the start of the fine-tune. S against the tree is the rank "
            "correlation of the classes' distances. An arrow leads from the baseline to the warp."
        )
        sections.append(Section("What the warp did", [legend, warp_table(runs)]))
    if "samples" in measured:
        legend = "The judge shares nothing with the model: it takes the nearest training images by pixels."
        sections.append(Section("Samples", [legend, samples_table(runs)]))
    return sections
