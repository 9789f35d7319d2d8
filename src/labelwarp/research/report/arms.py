"""A result's arms, and their names."""

from labelwarp.research.results import ArmMetrics, Result
from labelwarp.research.settings import upgraded_warp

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
