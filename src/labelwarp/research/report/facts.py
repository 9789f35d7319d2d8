"""What can be said of a result of any task: its arms, how it was run, and what its differences show."""

import statistics

from labelwarp.research.results import ArmMetrics, PairedDifference, Result
from labelwarp.research.settings import BackboneSettings, upgraded_warp

ORDER = ("pretrained", "baseline", "+W", "+Q", "+W+Q", "+T", "+W+T", "whitening", "shuffled")
HIERARCHY_MEASURES = {
    "mistake_severity": "Mistake severity",
    "distance_at_1": "Distance@1",
    "distance_at_5": "Distance@5",
    "precision": "Hierarchical precision",
    "recall": "Hierarchical recall",
}
_CONTROLS = {"whitening": "control: plain whitening", "shuffled": "control: +T, shuffled taxonomy"}
_PEEKING_TARGETS = {"batch_oracle": "oracle", "marked": "marks from hidden labels"}
FEW_IMAGES = 1000
ENOUGH_SEEDS = 3


def arms_of(result: Result) -> dict[str, ArmMetrics]:
    return {name: result["arms"][name] for name in ORDER if name in result["arms"]}


def scores_of(result: Result) -> list[str]:
    """The keys of every arm's accuracy: `1shot` and `5shot`, say, or `top1`."""
    return list(result["arms"]["baseline"]["accuracy"])


def tuned_arm(result: Result) -> str | None:
    """The arm that was fine-tuned beside the baseline."""
    return next((name for name in ("+W", "+Q", "+W+Q") if name in result["arms"]), None)


def exported_arm(result: Result) -> str:
    return next((name for name in ("+W+T", "+T") if name in result["arms"]), tuned_arm(result) or "baseline")


def warp_additions(result: Result) -> list[str]:
    """Name the options in use that depart from the paper's equation 12."""
    warp = upgraded_warp(result["settings"]["warp"])
    used = {
        "within-class anchors": warp.get("anchors") == "within_class",
        "unit length": warp.get("unit_length"),
        "released scaling": warp.get("scaling") == "released",
        "no hinges": warp.get("form") == "symmetric",
    }
    return [name for name, on in used.items() if on]


def keeps_s_from_decoder(result: Result) -> bool:
    """Whether +W is the paper's ablation, whose VAE decodes the one-hot label."""
    has_decoder = "negative_elbo" in result["arms"]["baseline"]
    return has_decoder and not result["settings"]["warp"]["share_with_decoder"]


def scales_guesses(result: Result) -> bool:
    """Whether +Q rescales pseudo-labels, which only the consistency learner has."""
    settings = result["settings"]
    return bool(settings["constraint"]["sinkhorn"] and settings["learner"]["name"] == "consistency")


def peeking(result: Result, name: str) -> str | None:
    """How this arm saw hidden labels in training. The whitening control shares the tuned arm's network."""
    if name in ("pretrained", "baseline") or "+Q" not in (tuned_arm(result) or ""):
        return None
    return _PEEKING_TARGETS.get(result["settings"]["constraint"]["target"])


def arm_title(result: Result, name: str) -> str:
    notes = [
        *(warp_additions(result) if "+W" in name else []),
        "S not shared" if "+W" in name and keeps_s_from_decoder(result) else None,
        "Sinkhorn scaling" if "+Q" in name and scales_guesses(result) else None,
        peeking(result, name),
    ]
    title, note = _CONTROLS.get(name, name), ", ".join(filter(None, notes))
    return f"{title} ({note})" if note else title


def arms_csv(result: Result) -> str:
    """Every metric of every arm, for a spreadsheet or a notebook."""
    import pandas as pd

    arms = arms_of(result)
    titles = (f"{name} ({how})" if (how := peeking(result, name)) else name for name in arms)
    # A spreadsheet would read a bare +W as a formula.
    names = pd.Index([name.replace("+", "with ", 1).replace("+", " and ") for name in titles], name="arm")
    return str(pd.json_normalize(list(arms.values())).set_index(names).to_csv(lineterminator="\n"))


def seeds_of(result: Result) -> list[int]:
    return list(result.get("seeds", [result["settings"]["seed"]]))


def pretrained(result: Result) -> bool:
    return BackboneSettings(result["settings"]["backbone"]["name"]).pretrained


def describe_data(result: Result) -> str:
    settings, limit = result["settings"], result["settings"]["split"]["images_per_class"]
    subset = "" if result["data"]["complete"] else " (a subset)"
    return f"{settings['dataset']}{subset}" + (f", {limit} images a class" if limit else "")


def describe_backbone(result: Result) -> str:
    backbone = result["settings"]["backbone"]
    name = "wrn-{depth}-{width}".format(**backbone) if backbone["name"] == "wrn" else backbone["name"]
    origin = "outside pretraining" if pretrained(result) else "no outside pretraining"
    size = backbone["input_size"] or result["data"]["size"]
    if reader := result["settings"]["prior"].get("text_encoder"):
        origin += f"; for +T, the pretrained `{reader}` reads the class names"
    mirror = ", with mirror images" if backbone.get("mirror") else ""
    return f"{'frozen ' if backbone['frozen'] else ''}`{name}` at {size} px{mirror} ({origin})"


def describe_training(result: Result) -> list[str]:
    settings, delta, seeds = result["settings"], result["protocol"]["delta"], seeds_of(result)
    return [
        f"{settings['pretrain']['steps']:,} + {settings['finetune']['steps']:,} steps",
        *([f"δ = {delta:g}"] if delta and len(seeds) == 1 else []),
        f"seed{'s' if len(seeds) > 1 else ''} {', '.join(map(str, seeds))}",
    ]


def describe_cost(result: Result) -> str:
    time = "untimed" if result["minutes"] is None else f"{result['minutes']:g} minutes"
    return f"{time} on {result['hardware']}"


def keeps_last(result: Result, phase: str) -> bool:
    """Whether validation had no say in which state of `pretrain` or `finetune` was kept."""
    schedule = result["settings"][phase]
    return schedule.get("keep") == "last" or not schedule["steps"]


def chooses_checkpoints(result: Result) -> bool:
    return not (keeps_last(result, "pretrain") and keeps_last(result, "finetune"))


def describe_kept_steps(result: Result) -> str:
    if not chooses_checkpoints(result):
        return "Each phase kept its last state."
    kept, tuned = result["kept_steps"], tuned_arm(result)
    other = f" and step {kept['finetuned']:,} for {arm_title(result, tuned)}" if tuned else ""
    return (
        f"Validation kept step {kept['baseline']:,} of pretraining, "
        f"then fine-tuning step {kept['control']:,} for the baseline{other}."
    )


def outcome(difference: PairedDifference) -> str:
    if abs(difference["mean"]) <= difference["interval"]:
        return "made no clear difference"
    return "helped" if difference["mean"] > 0 else "hurt"


def paired(result: Result, pair: str, key: str) -> PairedDifference | None:
    """A difference with its 95% interval: Student's over the seeds, or the run's own if there is one seed."""
    if key not in result["differences"].get(pair, {}):
        return None
    if "members" not in result:
        return result["differences"][pair][key]
    from scipy import stats

    gains = [member["differences"][pair][key]["mean"] for member in result["members"]]
    return {
        "mean": statistics.fmean(gains),
        "interval": float(stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)),
    }
