"""What is said of a result that was scored on few-shot episodes."""

from labelwarp.research.report.papers import of_episodes
from labelwarp.research.report.run import (
    FEW_IMAGES,
    HIERARCHY_MEASURES,
    ORDER,
    RELATIONS,
    Published,
    Run,
    outcome,
)
from labelwarp.research.report.text import Block, Section, Table, score_title, signed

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


class EpisodeRun(Run):
    legend = (
        "Accuracy in per cent, with 95% intervals over episodes. Gains are paired, against the baseline, "
        "which had the same training budget. The intervals leave out the training seed; for that, run a "
        "study with several seeds."
    )

    def describe(self) -> str:
        settings, head = self.settings, self.settings["head"]
        other_head = settings["pretrain"]["steps"] and head.get("pretrain_with", head["name"]) != head["name"]
        facts = [
            f"Data: {self.describe_data()}",
            self.describe_backbone(),
            f"`{head['name']}` head" + (f", pretrained with `{head['pretrain_with']}`" if other_head else ""),
            *(["+T with fitted edges"] if settings["prior"].get("edges") == "fitted" else []),
            *self.describe_training(),
            f"{settings['evaluate']['episodes']:,} {self.protocol['ways']}-way {self.part} "
            f"episodes with {self.protocol['queries']} queries",
            self.describe_cost(),
        ]
        return "; ".join(facts) + "."

    def published(self) -> Published | None:
        return of_episodes(self)

    def verdicts(self) -> list[str]:
        sentences = []
        for pair, subject in _QUESTIONS.items():
            clauses = [
                f"{outcome(gain)} at {score_title(key)} ({signed(gain)})"
                for key in self.scores
                if (gain := self.paired(pair, key))
            ]
            if clauses:
                sentences.append(f"{subject} {' and '.join(clauses)}.")
        if "+W" not in self.arms:
            sentences.append("The warping layer (+W) was switched off.")
        elif self.arms["+T"]["strength"] != self.arms["+W+T"]["strength"]:
            strengths = (self.arms[name]["strength"].values() for name in ("+T", "+W+T"))
            plain, warped = (" / ".join(f"{value:g}" for value in values) for values in strengths)
            sentences.append(
                f"Validation gave the prior the strength {plain} in +T and {warped} in +W+T. "
                "A difference between those arms can come from that, and not from the warp."
            )
        if not self.protocol["taxonomy"]["implications"]:
            sentences.append("There was no taxonomy: the classes were flat, so +T had nothing to use.")
        if (images := self.protocol["images"][self.part]) < FEW_IMAGES:
            sentences.append(
                f"All episodes come from {images} images, and the intervals do not cover the choice of those "
                "images. Take these verdicts as rough."
            )
        return sentences + super().verdicts()

    def accuracy_table(self) -> Table:
        shots, spread = self.scores, self.spread
        gains = (f"Gain, {score_title(key)}" + (", 95% over seeds" if spread else "") for key in shots)
        header, rows = ["Arm", "Uses class names", *map(score_title, shots), *gains], []
        for name, arm in self.arms.items():
            row = [
                self.title(name),
                "yes" if name in _USES_NAMES else "no",
                *(f"{arm['accuracy'][key]:.2f} ± {arm['interval'][key]:.2f}" for key in shots),
                *(signed(self.paired(f"{name} - baseline", key)) for key in shots),
            ]
            if spread:
                row.append(" / ".join(f"{spread[name]['accuracy'][key]:.2f}" for key in shots))
            rows.append(row)
        return Table([*header, "SD over seeds"] if spread else header, rows)

    def accuracy_blocks(self) -> list[Block]:
        zero_shot = [
            f"{self.title(name)} {arm['accuracy']['0shot']:.2f} ± {arm['interval']['0shot']:.2f}"
            for name, arm in self.arms.items()
            if "0shot" in arm["accuracy"]
        ]
        return [
            self.accuracy_table(),
            f"With no support image, from the taxonomy alone: {'; '.join(zero_shot)}.",
        ]

    def overview_row(self, fewest_seeds: int) -> dict[str, str]:
        """Each arm's accuracies are given as 1-shot / 5-shot."""

        def accuracies(name: str) -> str:
            arm = self.arms.get(name)
            return " / ".join(f"{arm['accuracy'][key]:.1f}" for key in self.scores) if arm else ""

        reads_names = self.settings["prior"].get("text_encoder")
        return {
            "Data": f"{self.describe_data()}, {self.part}",
            "Outside pretraining": "yes" if self.pretrained else "text, for +T" if reads_names else "no",
            "Departures from equation 12": ", ".join(self.warp_additions()) or "none",
            **{f"{name} (class names)" if name in _USES_NAMES else name: accuracies(name) for name in ORDER},
            **{f"Paper (Conv4), {name}": self.published_cell(name) for name in ("baseline", "+W")},
        }

    def further_sections(self) -> list[Section]:
        if "all_way" not in self.arms["baseline"]:
            return []
        protocol = self.protocol
        legend = (
            f"{protocol['classes']['gallery']} classes compete, {protocol['rare_classes']} of them rare, on "
            f"{protocol['images']['held_out']:,} held-out images. Every arm uses the tuned prototypes of "
            "`classifier.onnx`. Gains are paired, against nearest class mean on the baseline's features."
        )
        return [Section("All classes at once", [legend, self._all_way_table(), self._hierarchy_table()])]

    def _all_way_table(self) -> Table:
        plain = self.arms["baseline"]["all_way"]["nearest_mean"]
        titles = {"accuracy": "All", "common": "Common", "rare": "Rare"}
        sizes = [size for size in ("common", "rare") if size in plain]
        rows = [["nearest class mean", *(f"{value:.2f}" for value in plain.values()), *[""] * len(sizes)]]
        for name, arm in self.arms.items():
            gains = (self.paired(f"{name} - nearest_mean", f"all_way.{size}") for size in sizes)
            accuracies = (f"{arm['all_way'][group]:.2f}" for group in plain)
            rows.append([self.title(name), *accuracies, *map(signed, gains)])
        return Table(["Arm", *(titles[group] for group in plain), *(f"Gain, {size}" for size in sizes)], rows)

    def _hierarchy_table(self) -> Table:
        header = ["Arm", *HIERARCHY_MEASURES.values(), *(f"Violated {kind}, %" for kind in RELATIONS)]
        rows = [
            [
                self.title(name),
                *(f"{arm['all_way'][measure]:.2f}" for measure in HIERARCHY_MEASURES),
                *(f"{arm['violations'][kind]:.2f}" if "violations" in arm else "" for kind in RELATIONS),
            ]
            for name, arm in self.arms.items()
        ]
        return Table(header, rows)
