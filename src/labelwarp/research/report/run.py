"""A result as the reports read it: its arms, how it was run, and what its differences show."""

import statistics
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from labelwarp.research.report.text import Block, Section, Table
from labelwarp.research.results import PairedDifference, Result
from labelwarp.research.settings import BackboneSettings, upgraded_warp

ORDER = ("pretrained", "baseline", "+W", "+Q", "+W+Q", "+T", "+W+T", "whitening", "shuffled")
HIERARCHY_MEASURES = {
    "mistake_severity": "Mistake severity",
    "distance_at_1": "Distance@1",
    "distance_at_5": "Distance@5",
    "precision": "Hierarchical precision",
    "recall": "Hierarchical recall",
}
RELATIONS = ("implications", "exclusions")
_CONTROLS = {"whitening": "control: plain whitening", "shuffled": "control: +T, shuffled taxonomy"}
_PEEKING_TARGETS = {"batch_oracle": "oracle", "marked": "marks from hidden labels"}
FEW_IMAGES = 1000


class Published(NamedTuple):
    """A paper's figures for the same setting."""

    source: str
    rows: dict[str, tuple[str, dict[str, float]]]  # by our arm: the paper's name for it, and its accuracies


class Run(ABC):
    """What can be said of a result of any task. Each kind of result adds its own tables and sentences."""

    legend: ClassVar[str]  # above the accuracies in a run's own report
    delta_judge: ClassVar[str | None] = None  # what scores the sweep of δ, unless the model itself does

    def __init__(self, result: Result) -> None:
        self.result, self.settings, self.protocol = result, result["settings"], result["protocol"]
        self.arms = {name: result["arms"][name] for name in ORDER if name in result["arms"]}
        # The arm that was fine-tuned beside the baseline, if any.
        self.tuned = next((name for name in ("+W", "+Q", "+W+Q") if name in self.arms), "")
        self.scores = list(self.arms["baseline"]["accuracy"])  # `1shot` and `5shot`, say, or `top1`
        self.part = self.settings["evaluate"]["part"]
        self.seeds = result.get("seeds", [self.settings["seed"]])
        self.spread = result["seed_spread"]["arms"] if "seed_spread" in result else {}
        self.has_elbo = "negative_elbo" in self.arms["baseline"]
        self.pretrained = BackboneSettings(self.settings["backbone"]["name"]).pretrained

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def accuracy_table(self) -> Table: ...

    @abstractmethod
    def overview_row(self, fewest_seeds: int) -> dict[str, str]:
        """This run's cells in a table of several, of which none has fewer than `fewest_seeds`."""

    def accuracy_blocks(self) -> list[Block]:
        return [self.accuracy_table()]

    def further_sections(self) -> list[Section]:
        return []

    def published(self) -> Published | None:
        return None

    def published_cell(self, arm: str) -> str:
        if (published := self.published()) is None or arm not in published.rows:
            return ""
        _, accuracies = published.rows[arm]
        return " / ".join(f"{value:.2f}" for value in accuracies.values())

    def verdicts(self) -> list[str]:
        synthetic = "`glyphs` is synthetic. It shows the pipeline working, and is no evidence for a method."
        return [synthetic] if self.settings["dataset"] == "glyphs" else []

    def paired(self, pair: str, key: str) -> PairedDifference | None:
        """A difference with its 95% interval: Student's over the seeds, or the run's own for one seed."""
        if key not in self.result["differences"].get(pair, {}):
            return None
        if "members" not in self.result:
            return self.result["differences"][pair][key]
        from scipy import stats

        gains = [member["differences"][pair][key]["mean"] for member in self.result["members"]]
        return {
            "mean": statistics.fmean(gains),
            "interval": float(stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)),
        }

    def title(self, arm: str) -> str:
        notes = [
            *(self.warp_additions() if "+W" in arm else []),
            "S not shared" if "+W" in arm and self.keeps_s_from_decoder() else None,
            "Sinkhorn scaling" if "+Q" in arm and self.scales_guesses() else None,
            self._peeking(arm),
        ]
        title, note = _CONTROLS.get(arm, arm), ", ".join(filter(None, notes))
        return f"{title} ({note})" if note else title

    def warp_additions(self) -> list[str]:
        """Name the options in use that depart from the paper's equation 12."""
        warp = upgraded_warp(self.settings["warp"])
        used = {
            "within-class anchors": warp.get("anchors") == "within_class",
            "unit length": warp.get("unit_length"),
            "released scaling": warp.get("scaling") == "released",
            "no hinges": warp.get("form") == "symmetric",
        }
        return [name for name, on in used.items() if on]

    def keeps_s_from_decoder(self) -> bool:
        """Whether +W is the paper's ablation, whose VAE decodes the one-hot label."""
        return self.has_elbo and not self.settings["warp"]["share_with_decoder"]

    def scales_guesses(self) -> bool:
        """Whether +Q rescales pseudo-labels, which only the consistency learner has."""
        return self.settings["constraint"]["sinkhorn"] and self.settings["learner"]["name"] == "consistency"

    def keeps_last(self, *phases: str) -> bool:
        """Whether validation had no say in which states of `pretrain`, `finetune` or both were kept."""
        schedules = (self.settings[phase] for phase in phases)
        return all(schedule.get("keep") == "last" or not schedule["steps"] for schedule in schedules)

    def describe_data(self) -> str:
        limit = self.settings["split"]["images_per_class"]
        subset = "" if self.result["data"]["complete"] else " (a subset)"
        return f"{self.settings['dataset']}{subset}" + (f", {limit} images a class" if limit else "")

    def describe_backbone(self) -> str:
        backbone = self.settings["backbone"]
        name = "wrn-{depth}-{width}".format(**backbone) if backbone["name"] == "wrn" else backbone["name"]
        origin = "outside pretraining" if self.pretrained else "no outside pretraining"
        size = backbone["input_size"] or self.result["data"]["size"]
        if reader := self.settings["prior"].get("text_encoder"):
            origin += f"; for +T, the pretrained `{reader}` reads the class names"
        mirror = ", with mirror images" if backbone.get("mirror") else ""
        return f"{'frozen ' if backbone['frozen'] else ''}`{name}` at {size} px{mirror} ({origin})"

    def describe_training(self) -> list[str]:
        delta, several = self.protocol["delta"], len(self.seeds) > 1
        return [
            f"{self.settings['pretrain']['steps']:,} + {self.settings['finetune']['steps']:,} steps",
            *([f"δ = {delta:g}"] if delta and not several else []),
            f"seed{'s' if several else ''} {', '.join(map(str, self.seeds))}",
        ]

    def describe_cost(self) -> str:
        time = "untimed" if self.result["minutes"] is None else f"{self.result['minutes']:g} minutes"
        return f"{time} on {self.result['hardware']}"

    def describe_kept_steps(self) -> str:
        if self.keeps_last("pretrain", "finetune"):
            return "Each phase kept its last state."
        kept = self.result["kept_steps"]
        other = f" and step {kept['finetuned']:,} for {self.title(self.tuned)}" if self.tuned else ""
        return (
            f"Validation kept step {kept['baseline']:,} of pretraining, "
            f"then fine-tuning step {kept['control']:,} for the baseline{other}."
        )

    def arms_csv(self) -> str:
        """Every metric of every arm, for a spreadsheet or a notebook."""
        import pandas as pd

        titles = (f"{name} ({how})" if (how := self._peeking(name)) else name for name in self.arms)
        # A spreadsheet would read a bare +W as a formula.
        names = pd.Index([name.replace("+", "with ", 1).replace("+", " and ") for name in titles], name="arm")
        return str(pd.json_normalize(list(self.arms.values())).set_index(names).to_csv(lineterminator="\n"))

    def _peeking(self, arm: str) -> str | None:
        """How this arm saw hidden labels in training. The whitening control has the tuned arm's network."""
        if arm in ("pretrained", "baseline") or "+Q" not in self.tuned:
            return None
        return _PEEKING_TARGETS.get(self.settings["constraint"]["target"])


def outcome(difference: PairedDifference) -> str:
    if abs(difference["mean"]) <= difference["interval"]:
        return "made no clear difference"
    return "helped" if difference["mean"] > 0 else "hurt"
