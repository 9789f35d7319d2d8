"""Whether a run's parts were at work: what the warp learned, and what a VAE draws."""

from collections.abc import Iterator, Mapping

from labelwarp.research.report.facts import arm_title, arms_of
from labelwarp.research.report.text import Section, Table, table_of
from labelwarp.research.results import ArmMetrics, Result


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form).replace("-", "−")


def _arms_with(metric: str, results: Mapping[str, Result]) -> Iterator[tuple[str, Result, str, ArmMetrics]]:
    for title, result in results.items():
        for name, arm in arms_of(result).items():
            if metric in arm:
                yield title, result, name, arm


def warp_table(results: Mapping[str, Result]) -> Table:
    def violated(result: Result, name: str, kind: str) -> str:
        arms = (result["arms"][key] for key in ("baseline", name))
        return " → ".join(f"{arm['violations'][kind]:.1f}" for arm in arms if "violations" in arm)

    rows = [
        {
            "Run": title,
            "Features changed": f"{100 * arm['warp']['feature_change']:.3g}%",
            "Backbone moved": _cell(result["protocol"].get("backbone_moved"), ".0%"),
            "S moved": _cell(arm["warp"].get("s_moved"), ".1%"),
            "S against the tree": _cell(arm["warp"].get("tree_correlation"), "+z.2f"),
            **{
                f"Violated {kind}, %": violated(result, name, kind) for kind in ("implications", "exclusions")
            },
        }
        for title, result, name, arm in _arms_with("warp", results)
    ]
    return table_of(rows)


def samples_table(results: Mapping[str, Result]) -> Table:
    rows = [
        {
            "Run": title,
            "Arm": arm_title(result, name),
            "Samples of the class asked for, %": f"{arm['samples']['as_asked']:.1f}",
            "The judge on real images, %": f"{arm['samples']['judge_accuracy']:.1f}",
        }
        for title, result, name, arm in _arms_with("samples", results)
    ]
    return table_of(rows)


def diagnostic_sections(results: Mapping[str, Result]) -> list[Section]:
    sections = []
    if any(_arms_with("warp", results)):
        legend = (
            "Changes are shares of the length at the start of the fine-tune. S against the tree is the rank "
            "correlation of the classes' distances. An arrow leads from the baseline to the warp."
        )
        sections.append(Section("What the warp did", [legend, warp_table(results)]))
    if any(_arms_with("samples", results)):
        legend = "The judge shares nothing with the model: it takes the nearest training images by pixels."
        sections.append(Section("Samples", [legend, samples_table(results)]))
    return sections
