"""A fit's results, by class name instead of by row."""

from typing import NamedTuple

import numpy as np

from labelwarp.heads.data import OUTSIDE, UNLABELLED
from labelwarp.steps.embedding import Embedded
from labelwarp.validation.assessment import Assessment, Gain
from labelwarp.validation.evaluation import Evaluation
from labelwarp.validation.selection import Fitted

_FEWEST_TESTED, _LEAST_COVERED = 20, 2 / 3  # photos, and a share of the classes


class ClassResult(NamedTuple):
    number: int
    name: str
    labels: int
    tested: int
    right: int


class Counts(NamedTuple):
    classes: int
    labelled: int
    coarse: int
    unlabelled: int
    test: int
    outside: int  # labelled as belonging to no class
    strangers: int  # of the unlabelled, that fit no class


class Findings(NamedTuple):
    embedded: Embedded
    fitted: Fitted
    assessment: Assessment

    @property
    def names(self) -> tuple[str, ...]:
        """The class names to show. A path such as Fruit/Apple/Pink-Lady is shortened to its node."""
        classes = self.embedded.data.classes
        return tuple(
            node if "/" in name else name for name, node in zip(classes.names, classes.nodes, strict=True)
        )

    @property
    def counts(self) -> Counts:
        data = self.embedded.data
        kinds = (
            data.labelled,
            data.labels >= len(data.classes),
            data.labels == UNLABELLED,
            self.embedded.tested,
        )
        labelled, coarse, unlabelled, test = (int(rows.sum()) for rows in kinds)
        outside, strangers = int(np.sum(data.labels == OUTSIDE)), len(self.strangers)
        return Counts(len(data.classes), labelled, coarse, unlabelled + strangers, test, outside, strangers)

    @property
    def strangers(self) -> np.ndarray:
        """The rows of the unlabelled photos that fit no class, the strangest first."""
        return self.embedded.open_set.strangers if self.embedded.open_set else np.empty(0, np.int64)

    @property
    def multi_label(self) -> bool:
        return self.embedded.data.tags is not None

    @property
    def measure(self) -> str:
        return "mean average precision" if self.multi_label else "balanced accuracy"

    @property
    def telling_test(self) -> Evaluation | None:
        """The test photos' figures, if they are enough, and of enough classes, to judge the model by."""
        test, classes = self.assessment.test, len(self.embedded.data.classes)
        is_telling = (
            test and test.images >= _FEWEST_TESTED and len(test.per_class) >= _LEAST_COVERED * classes
        )
        return test if is_telling else None

    @property
    def accuracy(self) -> float | None:
        """The best guess of the `measure`: the test figure, or else the middle of the range."""
        test, estimate = self.telling_test, self.assessment.estimate
        return test.score if test else None if estimate is None else sum(estimate) / 2

    @property
    def test_contradicts_range(self) -> bool:
        test, estimate = self.telling_test, self.assessment.estimate
        return bool(test and estimate and not estimate.low <= (self.accuracy or 0) <= estimate.high)

    @property
    def picked(self) -> int:
        """How many labels are of photos that were not picked at random."""
        data = self.embedded.data
        return 0 if data.picked is None else int(np.sum(data.labelled & data.picked))

    def confusion(self) -> np.ndarray:
        """(classes, classes): how many tested photos of each row's class had the column's as likeliest."""
        counts = np.zeros((len(self.names),) * 2, np.int64)
        if outcomes := self.assessment.outcomes:
            np.add.at(counts, (outcomes.truth, outcomes.likeliest), 1)
        return counts

    @property
    def gains(self) -> dict[str, Gain | None]:
        """The gains to show: that of the hinges only if they were asked for."""
        hidden = () if "hinged" in self.fitted.warps else ("hinges",)
        return {name: gain for name, gain in self.assessment.gains.items() if name not in hidden}

    def class_results(self) -> list[ClassResult]:
        outcomes, names, examples = self.assessment.outcomes, self.names, self.embedded.data.examples
        if by_label := self.assessment.label_outcomes:
            return [
                ClassResult(number, names[number], int(examples[number]), score.images, score.found)
                for number, score in enumerate(by_label.scores.labels.values())
            ]
        truth = np.empty(0, np.int64) if outcomes is None else outcomes.truth
        right = truth if outcomes is None else truth[outcomes.likeliest == truth]
        columns = (
            examples,
            *(np.bincount(each, minlength=len(names)) for each in (truth, right)),
        )
        return [
            ClassResult(number, name, *(int(column[number]) for column in columns))
            for number, name in enumerate(names)
        ]

    def weakest(self) -> list[ClassResult]:
        """The classes with a mistake, worst first. One mistake in one is less telling than four in five."""
        failed = [each for each in self.class_results() if each.right < each.tested]
        return sorted(failed, key=lambda each: (each.right + 2) / (each.tested + 2.5))
