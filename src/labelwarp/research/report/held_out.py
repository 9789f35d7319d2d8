"""What is said of a result that was scored on held-out images of the classes that it trained on."""

from labelwarp.research.report.papers import of_held_out
from labelwarp.research.report.run import FEW_IMAGES, HIERARCHY_MEASURES, Published, Run, outcome
from labelwarp.research.report.text import Section, Table, signed
from labelwarp.research.results import PairedDifference

_METHODS = {
    "+W": "The warping layer",
    "+Q": "The frequency constraint",
    "+W+Q": "The warping layer with the frequency constraint",
}
_SOURCES = {"known": "the training images' true class frequencies", "uniform": "equal class frequencies"}
_TARGETS = {
    "dataset": "every batch is held to those frequencies",
    "marked": "each batch's target uses marks made from hidden labels until the phase switch",
    "batch_oracle": "each batch's target is an oracle, the true frequencies of its hidden labels",
}
_IN_NEITHER_PAPER = "in neither paper"
_OUR_LEARNERS = ("consistency", "agreement")
_ENOUGH_SEEDS = 3


class HeldOutRun(Run):
    legend = (
        "Accuracy in per cent, with 95% intervals over images. Differences are paired, against the baseline, "
        "which had the same labels and steps. The intervals leave out the seed, which also draws the labels; "
        "for that, run a study with several seeds."
    )
    delta_judge = "nearest class mean"

    def describe(self) -> str:
        images, learner = self.protocol["images"], self.settings["learner"]["name"]
        imbalance = self.settings["labels"]["imbalance"] or 1
        facts = [
            f"Data: {self.describe_data()}, {self.protocol['classes']} classes"
            + (f" whose sizes differ up to {imbalance:g}-fold" if imbalance > 1 else ""),
            f"{images['labelled']:,} labelled, {images['coarse']:,} coarsely labelled"
            f"{f' ({_IN_NEITHER_PAPER})' if images['coarse'] else ''} "
            f"and {images['unlabelled']:,} unlabelled images",
            f"{images['validation']:,} more labels for validation, which choose {self._validated()}",
            f"`{learner}` learner" + (f" ({_IN_NEITHER_PAPER})" if learner in _OUR_LEARNERS else ""),
            self.describe_backbone(),
            *self.describe_training(),
            f"scored on {images[self.part]:,} {self.part} images",
            self.describe_cost(),
        ]
        return "; ".join(facts) + "." + (f" {self._describe_constraint()}" if "+Q" in self.tuned else "")

    def published(self) -> Published | None:
        return of_held_out(self)

    def verdicts(self) -> list[str]:
        if not self.tuned:
            neither = "Neither the warping layer (+W) nor the frequency constraint (+Q) was switched on."
            return [neither, *super().verdicts()]
        title = self.title(self.tuned)
        questions = {
            "baseline": f"{_METHODS[self.tuned]}, {title},",
            "whitening": f"Keeping the warp's hinges, {title} against plain whitening,",
        }
        sentences = [
            f"{subject} {_finding(gain, len(self.seeds))}."
            for reference, subject in questions.items()
            if (gain := self.paired(f"{self.tuned} - {reference}", "top1"))
        ]
        if "+W" in self.tuned and not self.protocol["taxonomy"]["implications"]:
            sentences.append("There was no taxonomy: the classes were flat, so the warp had only exclusions.")
        if (images := self.protocol["images"][self.part]) < FEW_IMAGES:
            sentences.append(f"Only {images} images were scored. Take these verdicts as rough.")
        return sentences + super().verdicts()

    def accuracy_table(self) -> Table:
        rows = [
            [
                self.title(name),
                f"{arm['accuracy']['top1']:.2f} ± "
                f"{(self.spread[name]['accuracy'] if self.spread else arm['interval'])['top1']:.2f}",
                signed(self.paired(f"{name} - baseline", "top1")),
                f"{arm['mean_class_accuracy']:.2f}",
            ]
            for name, arm in self.arms.items()
        ]
        accuracy = "Accuracy ± SD over seeds" if self.spread else "Accuracy"
        over = f"{len(self.seeds)} seeds" if self.spread else "images, one seed"
        difference = f"{_difference_title(len(self.seeds))}, 95% over {over}"
        return Table(["Arm", accuracy, difference, "Mean class accuracy"], rows)

    def overview_row(self, fewest_seeds: int) -> dict[str, str]:
        """Where a cell has two figures, they are the baseline's and the other arm's."""
        tuned, arms, images = self.tuned, self.arms, self.protocol["images"]
        names = ["baseline", tuned] if tuned else ["baseline"]
        spreads = (self.spread[name]["accuracy"]["top1"] for name in names if self.spread)
        bounds = (arms[name]["negative_elbo"]["nats_per_image"] for name in names if self.has_elbo)
        coarse = f" + {images['coarse']:,} coarse" if images["coarse"] else ""
        return {
            "Data": self.describe_data() + (", validation" if self.part != "test" else ""),
            "Learner": self.settings["learner"]["name"],
            "Outside pretraining": "yes" if self.pretrained else "",
            "Labels": f"{images['labelled']:,}{coarse}",
            "Seeds": str(len(self.seeds)),
            "Baseline": f"{arms['baseline']['accuracy']['top1']:.2f}",
            "Arm": self.title(tuned) if tuned else "",
            "Its accuracy": f"{arms[tuned]['accuracy']['top1']:.2f}" if tuned else "",
            _difference_title(fewest_seeds): signed(self.paired(f"{tuned} - baseline", "top1")),
            "SD over seeds": " / ".join(f"{spread:.2f}" for spread in spreads),
            "−ELBO, nats an image": " / ".join(f"{bound:,.1f}" for bound in bounds),
            "Paper, baseline": self.published_cell("baseline"),
            "Paper, that arm": self.published_cell(tuned),
        }

    def further_sections(self) -> list[Section]:
        mistakes = (
            "A distance is the height of two classes' lowest common ancestor. Least-risk prediction (CRM, "
            f"Karthik et al. 2021, {_IN_NEITHER_PAPER}) picks the class with the least expected distance."
        )
        sections = [Section("How bad the mistakes are", [mistakes, self._hierarchy_table()])]
        if self.has_elbo:
            bound = "The bound for unlabelled images, from one draw an image. Lower is better."
            sections.append(Section("Negative ELBO", [bound, self._elbo_table()]))
        return sections

    def _validated(self) -> str:
        """Say what validation chose."""
        constraint, tuned = self.settings["constraint"], self.tuned
        switches = "+Q" in tuned and constraint["target"] == "marked" and constraint["switch_step"] is None
        chosen = {
            "checkpoints": not self.keeps_last("pretrain", "finetune"),
            "δ": "+W" in tuned and self.settings["warp"]["delta"] is None,
            "the phase switch": switches,
        }
        *others, last = [name for name in chosen if chosen[name]] or ["nothing"]
        return f"{', '.join(others)} and {last}" if others else last

    def _describe_constraint(self) -> str:
        settings = self.settings["constraint"]
        source = _SOURCES.get(str(settings["frequencies"]), "the given frequencies")
        clauses = [
            f"+Q is told {source}" + (f", with noise {settings['noise']:g}" if settings["noise"] else ""),
            _TARGETS[settings["target"]] if settings["weight"] else "the paper's loss on them is off",
        ]
        if self.scales_guesses():
            clauses.append(f"Sinkhorn scaling ({_IN_NEITHER_PAPER}) fits pseudo-labels to them")
        if settings["reconstruction_weight"]:
            clauses.append("it adds a reconstruction loss, which the baseline lacks")
        return "; ".join(clauses) + "."

    def _hierarchy_table(self) -> Table:
        rows = [
            [self.title(name), rule, f"{accuracy:.2f}", *(f"{found[key]:.2f}" for key in HIERARCHY_MEASURES)]
            for name, arm in self.arms.items()
            for rule, accuracy, found in (
                ("most likely", arm["accuracy"]["top1"], arm["hierarchy"]),
                ("least risk (CRM)", arm["least_risk"]["accuracy"], arm["least_risk"]),
            )
        ]
        return Table(["Arm", "Prediction", "Accuracy", *HIERARCHY_MEASURES.values()], rows)

    def _elbo_table(self) -> Table:
        header = ["Arm", "−ELBO, nats an image", "−ELBO, bits a dimension", "Paired difference, nats"]
        rows = [
            [
                self.title(name),
                f"{arm['negative_elbo']['nats_per_image']:,.1f}",
                f"{arm['negative_elbo']['bits_per_dimension']:.4f}",
                signed(self.paired(f"{name} - baseline", "negative_elbo")),
            ]
            for name, arm in self.arms.items()
            if "negative_elbo" in arm
        ]
        return Table(header, rows)


def _finding(gain: PairedDifference, seeds: int) -> str:
    """Word a gain. A verdict needs several seeds, since the draw of labels can matter more than a method."""
    if seeds >= _ENOUGH_SEEDS:
        return f"{outcome(gain)} over {seeds} seeds ({signed(gain)} points)"
    return (
        f"changed accuracy by {signed(gain)} points, as seen in {'one seed' if seeds == 1 else 'two seeds'}; "
        f"a verdict needs {_ENOUGH_SEEDS} seeds or more"
    )


def _difference_title(seeds: int) -> str:
    return "Paired gain" if seeds >= _ENOUGH_SEEDS else "Paired difference"
