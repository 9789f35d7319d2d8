"""Predictions as lines of text. Names come from files and folders, so none is trusted to be harmless."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from rich.cells import cell_len

from labelwarp.cells import guarded
from labelwarp.errors import printable
from labelwarp.model_file.predictions import Guess, Prediction

__all__ = ["write_csv", "write_json_lines", "write_table"]

_UNLIKE = "unlike any class"
_DIGITS = 6


def write_json_lines(predictions: Iterable[Prediction], output: TextIO) -> None:
    def record(guess: Guess) -> dict[str, object]:
        return {"label": guess.label, "probability": _rounded(guess.probability)}

    for prediction in predictions:
        line: dict[str, object] = {
            "image": str(prediction.image),
            **record(prediction.top[0]),
            "ancestor": None if prediction.ancestor is None else record(prediction.ancestor),
            "unlike_any_class": prediction.unlike_any_class,
            "top": [record(guess) for guess in prediction.top],
            "answer": None if prediction.answer is None else record(prediction.answer),
        }
        if prediction.anomaly is not None:
            line["anomaly"] = _rounded(prediction.anomaly)
        if prediction.labels is not None:
            line["labels"] = prediction.labels
        if prediction.probabilities:
            line["probabilities"] = {name: _rounded(each) for name, each in prediction.probabilities.items()}
        print(json.dumps(line), file=output, flush=True)


def write_csv(predictions: Iterable[Prediction], output: TextIO, columns: Sequence[str]) -> None:
    """Write one row an image, under its `columns`."""

    def cell(value: object) -> object:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, str):
            return guarded(printable(value))
        return _rounded(value) if isinstance(value, float) else value

    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, prediction.values()) for prediction in predictions)


def write_table(
    predictions: Iterable[Prediction], output: TextIO, files: Sequence[Path], names: Iterable[str]
) -> None:
    """Print aligned rows as they arrive. Widths come from the `files` and the answers' `names`."""
    image_width = max(cell_len(printable(str(text))) for text in ["Image", *files])
    answer_width = max(len(_UNLIKE), *(cell_len(_shown(Guess(name, 1.0))) for name in names))

    def write(image: str, answer: str, top: str) -> None:
        print(
            _padded(image, image_width), _padded(answer, answer_width), top, sep="  ", file=output, flush=True
        )

    write("Image", "Answer", "Likeliest classes")
    for prediction in predictions:
        answer = (
            _shown(prediction.answer)
            if prediction.answer
            else _UNLIKE
            if prediction.unlike_any_class
            else "unknown"
        )
        if prediction.labels is not None:
            answer = printable("; ".join(prediction.labels)) or "no label"
        write(printable(str(prediction.image)), answer, "; ".join(map(_shown, prediction.top)))


def _shown(guess: Guess) -> str:
    return f"{printable(guess.label)}, {guess.probability:.2f}"


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _rounded(probability: float) -> float:
    return float(f"{probability:.{_DIGITS}g}")
