"""Advice as JSON lines, as label tables that `fit` reads, and as tasks for Label Studio."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from labelwarp.advice.adviser import Discovery, Doubt, Suggestion
from labelwarp.cells import csv_bytes, guarded, relative_path
from labelwarp.errors import LabelwarpError, counted, listed
from labelwarp.readers.dataset import Dataset
from labelwarp.readers.label_sets import joined
from labelwarp.readers.marks import MARKS, NONE_OF_THESE, PICKED, STATE
from labelwarp.taxonomy.label_relations import NOT_KNOWN

Row = dict[str, str]
Piece = Suggestion | Doubt


def _label_rows(dataset: Dataset, folder: Path) -> list[Row]:
    """Everything that was read of each photo, for a table in `folder`."""
    labels = [
        NONE_OF_THESE if out else label for label, out in zip(dataset.labels, dataset.outside, strict=True)
    ]
    if dataset.tags is not None:
        names = np.array(dataset.classes.names, object)
        written = (joined(names[row == 1], names[row == NOT_KNOWN]) for row in dataset.tags)
        labels = [label and text for label, text in zip(labels, written, strict=True)]
    columns = {
        "path": [relative_path(str(image), folder) for image in dataset.images],
        "label": labels,
        **({"split": dataset.parts} if any(dataset.parts) else {}),
        **({"group": dataset.groups} if any(dataset.groups) else {}),
        PICKED: dataset.picked,
        STATE: [state if state in MARKS[STATE] else None for state in dataset.states],
    }
    return [
        {heading: cell or "" for heading, cell in zip(columns, cells, strict=True)}
        for cells in zip(*columns.values(), strict=True)
    ]


def advice_rows(dataset: Dataset, pieces: Sequence[Piece], folder: Path, *, whole: bool) -> list[Row]:
    """If `whole`, all other photos follow, so that the table can take the place of the input."""
    rows, advised = _label_rows(dataset, folder), {piece.row: piece for piece in pieces}
    for row in rows:
        row |= {PICKED: row[PICKED] if row["label"] else "", "guess": "", "probability": "", "why": ""}
    for number, piece in advised.items():
        rows[number]["why"] = piece.why
        if isinstance(piece, Suggestion):
            rows[number][PICKED] = piece.picked
        for guess in piece.guesses[:1] if isinstance(piece, Suggestion) else [piece.guess]:
            rows[number] |= {"guess": guess.label, "probability": f"{guess.probability:.3f}"}
        if isinstance(piece, Suggestion) and piece.labels is not None:
            rows[number] |= {"guess": joined(piece.labels), "probability": ""}
    others = [row for number, row in enumerate(rows) if whole and number not in advised]
    return [rows[number] for number in advised] + others


def table_bytes(rows: Sequence[Row]) -> bytes:
    header = list(rows[0]) if rows else ["path", "label"]
    return csv_bytes([header, *(map(guarded, row.values()) for row in rows)])


def as_json(piece: Piece) -> dict[str, Any]:
    if isinstance(piece, Doubt):
        guess = {"guess": piece.guess.label, "guess_probability": round(piece.guess.probability, 4)}
        said = {"label": piece.label.label, "probability": round(piece.label.probability, 4), **guess}
    else:
        guesses = [{"label": label, "probability": round(share, 4)} for label, share in piece.guesses]
        said = {"picked": piece.picked, "guesses": guesses} | (
            {} if piece.labels is None else {"labels": piece.labels}
        )
    return {"image": str(piece.image), **said, "why": piece.why}


def group_as_json(group: Discovery) -> dict[str, Any]:
    return {
        "images": list(map(str, group.images)),
        "nearest": group.nearest,
        "possibly_new": group.possibly_new,
    }


def group_as_text(group: Discovery) -> str:
    verdict = "possibly new, nearest to" if group.possibly_new else "perhaps another look of"
    about = f", {verdict} {group.nearest}" if group.nearest else ""
    return f"{counted(len(group.images), 'photo')}{about}: {listed(map(str, group.images), 3)}"


def label_studio_folders(images: Iterable[object], folder: Path) -> tuple[Path, Path]:
    """Label Studio's document root, which is `folder` if that will do, and its local storage.

    It serves only files in a storage that lies strictly inside the root.
    """
    try:
        storage = Path(os.path.commonpath([Path(_resolved(image)).parent for image in images]))
    except ValueError:  # on several drives
        storage = Path()
    if storage == storage.parent:
        raise LabelwarpError("Label Studio needs the photos in one folder. Move them, or write a CSV.")
    return folder.resolve() if folder.resolve() in storage.parents else storage.parent, storage


def label_studio_tasks(suggestions: Iterable[Suggestion], folder: Path) -> list[dict[str, Any]]:
    """For its template "Image Classification", with `folder` as its document root."""
    return [
        {
            "data": {
                "image": "/data/local-files/?d="
                + quote(os.fsencode(relative_path(_resolved(each.image), folder))),
                "picked": each.picked,
                "why": each.why,
            },
            "predictions": [_prediction(each) for _ in each.guesses[:1]],
        }
        for each in suggestions
    ]


def _resolved(image: object) -> str:
    return str(Path(str(image)).parent.resolve() / Path(str(image)).name)


def _prediction(suggestion: Suggestion) -> dict[str, Any]:
    label, probability = suggestion.guesses[0]
    chosen = [label] if suggestion.labels is None else list(suggestion.labels)
    choice = {"from_name": "choice", "to_name": "image", "type": "choices", "value": {"choices": chosen}}
    return {"model_version": "labelwarp", "score": round(probability, 4), "result": [choice]}
