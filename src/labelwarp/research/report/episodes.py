"""What is said of a result that was scored on few-shot episodes."""

from labelwarp.research.report.facts import (
    FEW_IMAGES,
    HIERARCHY_MEASURES,
    ORDER,
    arm_title,
    arms_of,
    describe_backbone,
    describe_cost,
    describe_data,
    describe_training,
    outcome,
    paired,
    pretrained,
    scores_of,
    warp_additions,
)
from labelwarp.research.report.papers import of_episodes, published_cell
from labelwarp.research.report.text import Block, Section, Table, score_title, signed, table_of
from labelwarp.research.results import Result

_USES_NAMES = {"+T", "+W+T", "shuffled"}
_QUESTIONS = {
    "+W - baseline": "The warping layer (+W)",
    "+W - pretrained": "The warping layer with its further training (+W against pretrained)",
    "pretrained - baseline": "Stopping before the fine-tune (pretrained against baseline)",
    "+T - baseline": "The taxonomy prior (+T)",
    "+W+T - +T": "Adding the warp to the prior (+W+T against +T)",
    "+W - whitening": "Keeping the warp's hinges (+W against plain whitening in the same network)",
    "+T - shuffled": "The right taxonomy (+T against a shuffled one)",
}


def describe_run(result: Result) -> str:
    settings, protocol = result["settings"], result["protocol"]
    facts = [
        f"Data: {describe_data(result)}",
        describe_backbone(result),
        _describe_head(result),
        *(["+T with fitted edges"] if settings["prior"].get("edges") == "fitted" else []),
        *describe_training(result),
        f"{settings['evaluate']['episodes']:,} {protocol['ways']}-way {settings['evaluate']['part']} "
        f"episodes with {protocol['queries']} queries",
        describe_cost(result),
    ]
    return "; ".join(facts) + "."


def _describe_head(result: Result) -> str:
    head, trained = result["settings"]["head"], result["settings"]["pretrain"]["steps"]
    other = trained and head.get("pretrain_with", head["name"]) != head["name"]
    return f"`{head['name']}` head" + (f", pretrained with `{head['pretrain_with']}`" if other else "")


def episode_table(result: Result) -> Table:
    shots, spread = scores_of(result), result.get("seed_spread")
    header = [
        "Arm",
        "Uses class names",
        *map(score_title, shots),
        *(f"Gain, {score_title(key)}" + (", 95% over seeds" if spread else "") for key in shots),
    ]
    rows = []
    for name, arm in arms_of(result).items():
        row = [
            arm_title(result, name),
            "yes" if name in _USES_NAMES else "no",
            *(f"{arm['accuracy'][key]:.2f} ± {arm['interval'][key]:.2f}" for key in shots),
            *(signed(paired(result, f"{name} - baseline", key)) for key in shots),
        ]
        if spread:
            row.append(" / ".join(f"{spread['arms'][name]['accuracy'][key]:.2f}" for key in shots))
        rows.append(row)
    return Table([*header, "SD over seeds"] if spread else header, rows)


def all_way_table(result: Result) -> Table:
    plain = result["arms"]["baseline"]["all_way"]["nearest_mean"]
    titles = {"accuracy": "All", "common": "Common", "rare": "Rare"}
    sizes = [size for size in ("common", "rare") if size in plain]
    rows = [["nearest class mean", *(f"{value:.2f}" for value in plain.values()), *[""] * len(sizes)]]
    for name, arm in arms_of(result).items():
        gains = (paired(result, f"{name} - nearest_mean", f"all_way.{size}") for size in sizes)
        accuracies = (f"{arm['all_way'][group]:.2f}" for group in plain)
        rows.append([arm_title(result, name), *accuracies, *map(signed, gains)])
    return Table(["Arm", *(titles[group] for group in plain), *(f"Gain, {size}" for size in sizes)], rows)


def hierarchy_table(result: Result) -> Table:
    relations = ("implications", "exclusions")
    rows = [
        [
            arm_title(result, name),
            *(f"{arm['all_way'][measure]:.2f}" for measure in HIERARCHY_MEASURES),
            *(f"{arm['violations'][kind]:.2f}" if "violations" in arm else "" for kind in relations),
        ]
        for name, arm in arms_of(result).items()
    ]
    return Table(["Arm", *HIERARCHY_MEASURES.values(), *(f"Violated {kind}, %" for kind in relations)], rows)


def overview_table(results: dict[str, Result]) -> Table:
    """One row a result, with the accuracies of each arm as 1-shot / 5-shot."""
    return table_of([_overview_row(title, result) for title, result in results.items()])


def _overview_row(title: str, result: Result) -> dict[str, str]:
    def accuracies(name: str) -> str:
        arm = result["arms"].get(name)
        return " / ".join(f"{arm['accuracy'][key]:.1f}" for key in scores_of(result)) if arm else ""

    published, reads_names = of_episodes(result), result["settings"]["prior"].get("text_encoder")
    return {
        "Run": title,
        "Data": f"{describe_data(result)}, {result['settings']['evaluate']['part']}",
        "Outside pretraining": "yes" if pretrained(result) else "text, for +T" if reads_names else "no",
        "Departures from equation 12": ", ".join(warp_additions(result)) or "none",
        **{f"{name} (class names)" if name in _USES_NAMES else name: accuracies(name) for name in ORDER},
        **{f"Paper (Conv4), {name}": published_cell(published, name) for name in ("baseline", "+W")},
    }


def verdicts(result: Result) -> list[str]:
    sentences = []
    for pair, subject in _QUESTIONS.items():
        clauses = [
            f"{outcome(gain)} at {score_title(key)} ({signed(gain)})"
            for key in scores_of(result)
            if (gain := paired(result, pair, key))
        ]
        if clauses:
            sentences.append(f"{subject} {' and '.join(clauses)}.")
    arms = result["arms"]
    if "+W" not in arms:
        sentences.append("The warping layer (+W) was switched off.")
    elif arms["+T"]["strength"] != arms["+W+T"]["strength"]:
        plain, warped = (
            " / ".join(f"{value:g}" for value in arms[name]["strength"].values()) for name in ("+T", "+W+T")
        )
        sentences.append(
            f"Validation gave the prior the strength {plain} in +T and {warped} in +W+T. "
            "A difference between those arms can come from that, and not from the warp."
        )
    if not result["protocol"]["taxonomy"]["implications"]:
        sentences.append("There was no taxonomy: the classes were flat, so +T had nothing to use.")
    images = result["protocol"]["images"][result["settings"]["evaluate"]["part"]]
    if images < FEW_IMAGES:
        sentences.append(
            f"All episodes come from {images} images, and the intervals do not cover the choice of those "
            "images. Take these verdicts as rough."
        )
    return sentences


def accuracy_blocks(result: Result) -> list[Block]:
    return [
        "Accuracy in per cent, with 95% intervals over episodes. Gains are paired, against the baseline, "
        "which had the same training budget. The intervals leave out the training seed; for that, run a "
        "study with several seeds.",
        episode_table(result),
        *zero_shot(result),
    ]


def zero_shot(result: Result) -> list[str]:
    scores = [
        f"{arm_title(result, name)} {arm['accuracy']['0shot']:.2f} ± {arm['interval']['0shot']:.2f}"
        for name, arm in arms_of(result).items()
        if "0shot" in arm["accuracy"]
    ]
    return [f"With no support image, from the taxonomy alone: {'; '.join(scores)}."]


def further_sections(result: Result) -> list[Section]:
    if "all_way" not in result["arms"]["baseline"]:
        return []
    protocol = result["protocol"]
    blocks: list[Block] = [
        f"{protocol['classes']['gallery']} classes compete, {protocol['rare_classes']} of them rare, on "
        f"{protocol['images']['held_out']:,} held-out images. Every arm uses the tuned prototypes of "
        "`classifier.onnx`. Gains are paired, against nearest class mean on the baseline's features.",
        all_way_table(result),
        hierarchy_table(result),
    ]
    return [Section("All classes at once", blocks)]
