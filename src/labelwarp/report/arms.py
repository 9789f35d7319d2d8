"""The tables that compare a result's arms."""

from labelwarp.config.schema import BackboneSettings
from labelwarp.report.text import Result, shots_title, signed, table

ORDER = ("baseline", "+W", "+T", "+W+T", "whitening", "shuffled")
_USES_NAMES = {"+T", "+W+T", "shuffled"}
_CONTROLS = {"whitening": "control: plain whitening", "shuffled": "control: +T, shuffled taxonomy"}


def arms_of(result: Result) -> dict[str, Result]:
    return {name: result["arms"][name] for name in ORDER if name in result["arms"]}


def shots_of(result: Result) -> list[str]:
    return list(result["arms"]["baseline"]["accuracy"])


def warp_additions(result: Result) -> list[str]:
    """The options in use that are ours, not the paper's."""
    warp = result["settings"]["warp"]
    used = {
        "within-class anchors": warp.get("anchors") == "within_class",
        "unit length": warp.get("unit_length"),
        "no hinges": warp.get("symmetric"),
    }
    return [name for name, on in used.items() if on]


def _pretrained(result: Result) -> bool:
    return BackboneSettings(result["settings"]["backbone"]["name"]).pretrained


def _data(result: Result) -> str:
    settings, limit = result["settings"], result["settings"]["split"]["images_per_class"]
    subset = "" if result["data"]["complete"] else " (a subset)"
    return f"{settings['dataset']}{subset}" + (f", {limit} images a class" if limit else "")


def arm_title(result: Result, name: str) -> str:
    additions = warp_additions(result)
    return _CONTROLS.get(name, f"{name} ({', '.join(additions)})" if additions and "+W" in name else name)


def describe_run(result: Result) -> str:
    settings, protocol, backbone = result["settings"], result["protocol"], result["settings"]["backbone"]
    origin = "outside pretraining" if _pretrained(result) else "no outside pretraining"
    size = backbone["input_size"] or result["data"]["size"]
    seeds = result.get("seeds", [settings["seed"]])
    facts = [
        f"Data: {_data(result)}",
        f"{'frozen ' if backbone['frozen'] else ''}`{backbone['name']}` at {size} px ({origin})",
        f"`{settings['head']['name']}` head",
        f"{settings['pretrain']['steps']:,} + {settings['finetune']['steps']:,} steps",
        *([f"δ = {protocol['delta']:g}"] if protocol["delta"] and len(seeds) == 1 else []),
        f"seed{'s' if len(seeds) > 1 else ''} {', '.join(map(str, seeds))}",
        f"{settings['evaluate']['episodes']:,} {protocol['ways']}-way {settings['evaluate']['part']} "
        f"episodes with {protocol['queries']} queries",
        f"{result['minutes']:g} minutes on {result['hardware']}",
    ]
    return "; ".join(facts) + "."


def episode_table(result: Result) -> str:
    shots, spread = shots_of(result), result.get("seed_spread")
    header = [
        "Arm",
        "Uses class names",
        *map(shots_title, shots),
        *(f"Gain, {shots_title(key)}" for key in shots),
    ]
    rows = []
    for name, arm in arms_of(result).items():
        gains = result["differences"].get(f"{name} - baseline", {})
        row = [
            arm_title(result, name),
            "yes" if name in _USES_NAMES else "no",
            *(f"{arm['accuracy'][key]:.2f} ± {arm['interval'][key]:.2f}" for key in shots),
            *(signed(gains.get(key)) for key in shots),
        ]
        if spread:
            of_gains = spread["differences"].get(f"{name} - baseline", {})
            row.append(" / ".join(f"{spread['arms'][name]['accuracy'][key]:.2f}" for key in shots))
            row.append(" / ".join(f"{of_gains[key]['mean']:.2f}" for key in shots if of_gains))
        rows.append(row)
    return table([*header, "SD over seeds", "SD of the gain"] if spread else header, rows)


def all_way_table(result: Result) -> str:
    plain = result["arms"]["baseline"]["all_way"]["nearest_mean"]
    titles = {"accuracy": "All", "common": "Common", "rare": "Rare"}
    sizes = [size for size in ("common", "rare") if size in plain]
    rows = [["nearest class mean", *(f"{value:.2f}" for value in plain.values()), *[""] * len(sizes)]]
    for name, arm in arms_of(result).items():
        gains = result["differences"][f"{name} - nearest_mean"]
        accuracies = (f"{arm['all_way'][group]:.2f}" for group in plain)
        rows.append(
            [arm_title(result, name), *accuracies, *(signed(gains[f"all_way.{size}"]) for size in sizes)]
        )
    return table(["Arm", *(titles[group] for group in plain), *(f"Gain, {size}" for size in sizes)], rows)


def hierarchy_table(result: Result) -> str:
    measures = {
        "mistake_severity": "Mistake severity",
        "distance_at_1": "Distance@1",
        "distance_at_5": "Distance@5",
        "precision": "Hierarchical precision",
        "recall": "Hierarchical recall",
    }
    relations = ("implications", "exclusions")
    rows = [
        [
            arm_title(result, name),
            *(f"{arm['all_way'][measure]:.2f}" for measure in measures),
            *(f"{arm['violations'][kind]:.2f}" if "violations" in arm else "" for kind in relations),
        ]
        for name, arm in arms_of(result).items()
    ]
    return table(["Arm", *measures.values(), *(f"Violated {kind}, %" for kind in relations)], rows)


def arms_csv(result: Result) -> str:
    """Every metric of every arm, for a spreadsheet or a notebook."""
    import pandas as pd

    arms = arms_of(result)
    # A spreadsheet would read a bare +W as a formula.
    names = pd.Index([name.replace("+", "with ", 1).replace("+", " and ") for name in arms], name="arm")
    return str(pd.json_normalize(list(arms.values())).set_index(names).to_csv(lineterminator="\n"))


def overview_table(results: dict[str, Result]) -> str:
    """One row a result, with the accuracies of each arm as 1-shot / 5-shot."""
    names = [name for name in ORDER if any(name in result["arms"] for result in results.values())]

    def accuracies(result: Result, name: str) -> str:
        arm = result["arms"].get(name)
        return " / ".join(f"{arm['accuracy'][key]:.1f}" for key in shots_of(result)) if arm else ""

    rows = [
        [
            title,
            f"{_data(result)}, {result['settings']['evaluate']['part']}",
            "yes" if _pretrained(result) else "no",
            ", ".join(warp_additions(result)) or "none",
            *(accuracies(result, name) for name in names),
        ]
        for title, result in results.items()
    ]
    titles = [f"{name} (class names)" if name in _USES_NAMES else name for name in names]
    return table(["Run", "Data", "Outside pretraining", "Our additions to +W", *titles], rows)
