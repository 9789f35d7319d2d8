"""What is said of a result that was scored on held-out images of the classes that it trained on."""

from labelwarp.research.report.facts import (
    ENOUGH_SEEDS,
    FEW_IMAGES,
    HIERARCHY_MEASURES,
    arm_title,
    arms_of,
    chooses_checkpoints,
    describe_backbone,
    describe_cost,
    describe_data,
    describe_training,
    outcome,
    paired,
    pretrained,
    scales_guesses,
    seeds_of,
    tuned_arm,
)
from labelwarp.research.report.papers import of_held_out, published_cell
from labelwarp.research.report.text import Block, Section, Table, signed, table_of
from labelwarp.research.results import PairedDifference, Result

_METHODS = {
    "+W": "The warping layer",
    "+Q": "The frequency constraint",
    "+W+Q": "The warping layer with the frequency constraint",
}
_TARGETS = {
    "dataset": "every batch is held to those frequencies",
    "marked": "each batch's target uses marks made from hidden labels until the phase switch",
    "batch_oracle": "each batch's target is an oracle, the true frequencies of its hidden labels",
}
_IN_NEITHER_PAPER = "in neither paper"
_OUR_LEARNERS = ("consistency", "agreement")


def describe_run(result: Result) -> str:
    settings, images = result["settings"], result["protocol"]["images"]
    learner, part = settings["learner"]["name"], settings["evaluate"]["part"]
    imbalance = settings["labels"]["imbalance"] or 1
    facts = [
        f"Data: {describe_data(result)}, {result['protocol']['classes']} classes"
        + (f" whose sizes differ up to {imbalance:g}-fold" if imbalance > 1 else ""),
        f"{images['labelled']:,} labelled, {images['coarse']:,} coarsely labelled"
        f"{f' ({_IN_NEITHER_PAPER})' if images['coarse'] else ''} "
        f"and {images['unlabelled']:,} unlabelled images",
        f"{images['validation']:,} more labels for validation, which choose {_chosen_by_validation(result)}",
        f"`{learner}` learner" + (f" ({_IN_NEITHER_PAPER})" if learner in _OUR_LEARNERS else ""),
        describe_backbone(result),
        *describe_training(result),
        f"scored on {images[part]:,} {part} images",
        describe_cost(result),
    ]
    return "; ".join(facts) + "." + _describe_constraint(result)


def _chosen_by_validation(result: Result) -> str:
    settings, tuned = result["settings"], tuned_arm(result) or ""
    constraint = settings["constraint"]
    switches = "+Q" in tuned and constraint["target"] == "marked" and constraint["switch_step"] is None
    chosen = [
        *(["checkpoints"] if chooses_checkpoints(result) else []),
        *(["δ"] if "+W" in tuned and settings["warp"]["delta"] is None else []),
        *(["the phase switch"] if switches else []),
    ]
    *others, last = chosen or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last


def _describe_constraint(result: Result) -> str:
    if "+Q" not in (tuned_arm(result) or ""):
        return ""
    settings = result["settings"]["constraint"]
    sources = {"known": "the training images' true class frequencies", "uniform": "equal class frequencies"}
    source = sources.get(str(settings["frequencies"]), "the given frequencies")
    clauses = [
        f" +Q is told {source}" + (f", with noise {settings['noise']:g}" if settings["noise"] else ""),
        _TARGETS[settings["target"]] if settings["weight"] else "the paper's loss on them is off",
        *([f"Sinkhorn scaling ({_IN_NEITHER_PAPER}) fits pseudo-labels to them"] * scales_guesses(result)),
        *(
            ["it adds a reconstruction loss, which the baseline lacks"]
            if settings["reconstruction_weight"]
            else []
        ),
    ]
    return "; ".join(clauses) + "."


def verdicts(result: Result) -> list[str]:
    tuned = tuned_arm(result)
    if tuned is None:
        return ["Neither the warping layer (+W) nor the frequency constraint (+Q) was switched on."]
    title = arm_title(result, tuned)
    questions = {
        f"{tuned} - baseline": f"{_METHODS[tuned]}, {title},",
        f"{tuned} - whitening": f"Keeping the warp's hinges, {title} against plain whitening,",
    }
    sentences = [
        f"{subject} {_finding(gain, len(seeds_of(result)))}."
        for pair, subject in questions.items()
        if (gain := paired(result, pair, "top1"))
    ]
    if "+W" in tuned and not result["protocol"]["taxonomy"]["implications"]:
        sentences.append("There was no taxonomy: the classes were flat, so the warp had only exclusions.")
    images = result["protocol"]["images"][result["settings"]["evaluate"]["part"]]
    if images < FEW_IMAGES:
        sentences.append(f"Only {images} images were scored. Take these verdicts as rough.")
    return sentences


def _finding(gain: PairedDifference, seeds: int) -> str:
    """Word a gain. A verdict needs several seeds, since the draw of labels can matter more than a method."""
    if seeds >= ENOUGH_SEEDS:
        return f"{outcome(gain)} over {seeds} seeds ({signed(gain)} points)"
    return (
        f"changed accuracy by {signed(gain)} points, as seen in {'one seed' if seeds == 1 else 'two seeds'}; "
        f"a verdict needs {ENOUGH_SEEDS} seeds or more"
    )


def _difference_title(seeds: int) -> str:
    return "Paired gain" if seeds >= ENOUGH_SEEDS else "Paired difference"


def accuracy_table(result: Result) -> Table:
    spread, seeds = result.get("seed_spread"), len(seeds_of(result))
    rows = [
        [
            arm_title(result, name),
            f"{arm['accuracy']['top1']:.2f} ± "
            f"{(spread['arms'][name]['accuracy'] if spread else arm['interval'])['top1']:.2f}",
            signed(paired(result, f"{name} - baseline", "top1")),
            f"{arm['mean_class_accuracy']:.2f}",
        ]
        for name, arm in arms_of(result).items()
    ]
    over = f"{seeds} seeds" if spread else "images, one seed"
    accuracy = "Accuracy ± SD over seeds" if spread else "Accuracy"
    return Table(
        ["Arm", accuracy, f"{_difference_title(seeds)}, 95% over {over}", "Mean class accuracy"], rows
    )


def hierarchy_table(result: Result) -> Table:
    rows = [
        [
            arm_title(result, name),
            rule,
            f"{accuracy:.2f}",
            *(f"{found[key]:.2f}" for key in HIERARCHY_MEASURES),
        ]
        for name, arm in arms_of(result).items()
        for rule, accuracy, found in (
            ("most likely", arm["accuracy"]["top1"], arm["hierarchy"]),
            ("least risk (CRM)", arm["least_risk"]["accuracy"], arm["least_risk"]),
        )
    ]
    return Table(["Arm", "Prediction", "Accuracy", *HIERARCHY_MEASURES.values()], rows)


def has_elbo(result: Result) -> bool:
    return "negative_elbo" in result["arms"]["baseline"]


def elbo_table(result: Result) -> Table:
    rows = [
        [
            arm_title(result, name),
            f"{arm['negative_elbo']['nats_per_image']:,.1f}",
            f"{arm['negative_elbo']['bits_per_dimension']:.4f}",
            signed(paired(result, f"{name} - baseline", "negative_elbo")),
        ]
        for name, arm in arms_of(result).items()
        if "negative_elbo" in arm
    ]
    return Table(["Arm", "−ELBO, nats an image", "−ELBO, bits a dimension", "Paired difference, nats"], rows)


def overview_table(results: dict[str, Result]) -> Table:
    """One row a result. Where a cell has two figures, they are the baseline's and the other arm's."""
    difference = _difference_title(min(len(seeds_of(result)) for result in results.values()))
    return table_of([_overview_row(title, result, difference) for title, result in results.items()])


def _overview_row(title: str, result: Result, difference: str) -> dict[str, str]:
    published = of_held_out(result)
    tuned, spread, arms = tuned_arm(result), result.get("seed_spread"), result["arms"]
    names, images = ["baseline", *([tuned] if tuned else [])], result["protocol"]["images"]
    return {
        "Run": title,
        "Data": describe_data(result)
        + (", validation" if result["settings"]["evaluate"]["part"] != "test" else ""),
        "Learner": result["settings"]["learner"]["name"],
        "Outside pretraining": "yes" if pretrained(result) else "",
        "Labels": f"{images['labelled']:,}" + (f" + {images['coarse']:,} coarse" if images["coarse"] else ""),
        "Seeds": str(len(seeds_of(result))),
        "Baseline": f"{arms['baseline']['accuracy']['top1']:.2f}",
        "Arm": arm_title(result, tuned) if tuned else "",
        "Its accuracy": f"{arms[tuned]['accuracy']['top1']:.2f}" if tuned else "",
        difference: signed(paired(result, f"{tuned} - baseline", "top1")),
        "SD over seeds": " / ".join(f"{spread['arms'][name]['accuracy']['top1']:.2f}" for name in names)
        if spread
        else "",
        "−ELBO, nats an image": " / ".join(
            f"{arms[name]['negative_elbo']['nats_per_image']:,.1f}" for name in names if has_elbo(result)
        ),
        "Paper, baseline": published_cell(published, "baseline"),
        "Paper, that arm": published_cell(published, tuned),
    }


def accuracy_blocks(result: Result) -> list[Block]:
    return [
        "Accuracy in per cent, with 95% intervals over images. Differences are paired, against the baseline, "
        "which had the same labels and steps. The intervals leave out the seed, which also draws the labels; "
        "for that, run a study with several seeds.",
        accuracy_table(result),
    ]


def further_sections(result: Result) -> list[Section]:
    mistakes = (
        "A distance is the height of two classes' lowest common ancestor. Least-risk prediction (CRM, "
        f"Karthik et al. 2021, {_IN_NEITHER_PAPER}) picks the class with the least expected distance."
    )
    sections = [Section("How bad the mistakes are", [mistakes, hierarchy_table(result)])]
    if has_elbo(result):
        bound = "The bound for unlabelled images, from one draw an image. Lower is better."
        sections.append(Section("Negative ELBO", [bound, elbo_table(result)]))
    return sections
