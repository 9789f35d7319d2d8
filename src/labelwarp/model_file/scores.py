"""An evaluation as text, for the terminal and for notebooks."""

from collections import Counter
from collections.abc import Iterator

from rich.cells import cell_len

from labelwarp.errors import counted, printable
from labelwarp.validation.evaluation import Catch, Evaluation

_WIDEST_MATRIX = 15  # classes


class ReadableEvaluation(Evaluation):
    """An `Evaluation` that prints as a summary, each class's figures and the confusion matrix."""

    def __repr__(self) -> str:
        if self.violations is not None:
            return "\n".join(_of_labels(self))
        answers = self.answers
        lines = [
            f"{counted(self.images, 'image')} in {counted(len(self.per_class), 'class', 'classes')}",
            self.per_class
            and f"Accuracy {self.accuracy:.1f}%, balanced accuracy {self.balanced_accuracy:.1f}%",
            'Every answer is "unknown"'
            if answers.wrong_of_answered is None
            else f"After backing off, {answers.answered:.1f}% are answered ({answers.specific:.1f}% with one "
            f"class), and {answers.wrong_of_answered:.1f}% of those answers are false",
            self.outside
            and f"Of {self.outside:,} outside its classes, {self.outside_unknown:.1f}% got no wrong answer",
            *(f"{printable(name)}: {caught_words(catch)}" for name, catch in self.catches.items()),
            self.auc is not None and f"The anomaly score has an AUC of {self.auc:.1f}",
        ]
        return "\n".join([*map(str, filter(None, lines)), "", *(_table(self) if self.per_class else ())])


def caught_words(catch: Catch) -> str:
    caught = "" if catch.caught is None else f"{catch.caught:.0f}% of its photos were caught"
    alarms = (
        ""
        if catch.false_alarms is None
        else f"{catch.false_alarms:.0f}% of other photos raised a false alarm"
    )
    return ", and ".join(filter(None, (caught, alarms)))


def _table(found: Evaluation) -> Iterator[str]:
    """A row for each class. Where a matrix would be too wide, the weakest come first, with their mistakes."""
    guessed: Counter[str] = Counter()
    for counts in found.confusion.values():
        guessed.update(counts)
    names = [*dict.fromkeys([*found.confusion, *guessed])]
    if as_matrix := len(names) <= _WIDEST_MATRIX:
        yield "The numbered columns count each row's images by their likeliest class."
    else:
        names = sorted(found.confusion, key=found.per_class.__getitem__)
    numbers = [str(number) for number in range(1, len(names) + 1)]
    rows = [["", "Class", "Images", "Recall", "Precision", *(numbers if as_matrix else ["Taken for"])]]
    for number, name in zip(numbers, names, strict=True):
        counts = Counter(found.confusion.get(name, {}))
        shares = [f"{counts[name] / all_:.0%}" if all_ else "-" for all_ in (counts.total(), guessed[name])]
        if as_matrix:
            rest = [f"{counts[other]:,}" if counts[other] else "." for other in names]
        else:
            mistakes = [f"{other} ({count:,})" for other, count in counts.most_common() if other != name]
            rest = [printable(", ".join(mistakes[:3]))]
        rows.append([number, printable(name), f"{counts.total():,}", *shares, *rest])
    yield from _aligned(rows, {1} if as_matrix else {1, 5})


def _of_labels(found: Evaluation) -> Iterator[str]:
    images, broken = counted(found.images, "image"), counted(found.violations or 0, "answer")
    yield f"{images}, with a mean average precision of {found.mean_average_precision:.1f}%"
    yield f"{found.answers.wrong:.1f}% got a wrong label, and {broken} broke a relation"
    yield from (f"{printable(name)}: {caught_words(catch)}" for name, catch in found.catches.items())
    rows = [["Label", "Images", "Average precision", "Found", "Wrongly given"]]
    for name, score in found.labels.items():
        precision = f"{found.per_class[name]:.1f}%" if name in found.per_class else "-"
        rows.append(
            [printable(name), f"{score.images:,}", precision, f"{score.found:,}", f"{score.wrongly:,}"]
        )
    yield from ("", *_aligned(rows, {0}))


def _aligned(rows: list[list[str]], texts: set[int]) -> Iterator[str]:
    """The columns `texts` start at the left."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = enumerate(zip(row, gaps, strict=True))
        yield "  ".join(cell + gap if at in texts else gap + cell for at, (cell, gap) in cells).rstrip()
