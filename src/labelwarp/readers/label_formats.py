"""The forms that a file of labels can have. A new one is a function here, and an entry in `FORMATS`.

Each turns a file into a header and rows, or gives None if it does not recognise the file. An image with
several labels has several rows. `label_table` makes sense of the columns.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from labelwarp.errors import LabelwarpError
from labelwarp.readers.documents import as_list
from labelwarp.readers.file import File
from labelwarp.readers.find import EXTENSIONS, is_image_name
from labelwarp.readers.tables import Rows, records_as_rows, sniff_delimiter, tidy
from labelwarp.readers.words import is_number

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xml")

# Forms that we do not read: what their first lines hold, and what to do instead.
_FOREIGN = {
    "a CVAT XML export": (r"(?s)<annotations>.*<(image|track) ", "Export it as COCO or ImageNet."),
    "a Pascal VOC annotation": (r"(?s)<annotation\b.*<filename>", "Convert the annotations to COCO."),
    "a table of a Camtrap DP package": (
        r"\A(?=.*deploymentID)((?=.*observationID)(?!.*filePath)|(?=.*mediaID)(?!.*(scientificName|label)))",
        "Join filePath of media.csv with scientificName of observations.csv, and give that table.",
    ),
}

_PATH_AND_REST = re.compile(
    rf"(.+?(?:{'|'.join(map(re.escape, EXTENSIONS))})(?=\s|$)|\S+)\s*(.*)", re.IGNORECASE
)
SEPARATOR = "\x1f"
"""Stands between the labels of one cell. No text file holds it."""

_ANSWER_KEYS = ("label", "choices", "taxonomy", "classifications", "detections", "labels")


def label_studio(file: File) -> Rows | None:
    """A column for each of its controls. An annotation that is marked as the ground truth wins."""
    tasks = _records(file)
    if not tasks or not all(isinstance(task.get("data"), dict) for task in tasks):
        return None
    answers: list[dict[str, list[Any]]] = []
    for task in tasks:
        done = [one for one in _objects(task.get("annotations")) if not one.get("was_cancelled")]
        answers.append(defaultdict(list))
        for one in [one for one in done if one.get("ground_truth")] or done:
            for result in _objects(one.get("result")):
                control = str(result.get("from_name", "label"))
                answers[-1][control] += _labels_in(_objects(result.get("value")))
    controls = list(dict.fromkeys(name for each in answers for name, labels in each.items() if labels))
    headings = {name: name for name in controls} if len(controls) > 1 else {"label": "".join(controls)}
    return _from_records(
        task["data"] | {heading: {"choices": each[control]} for heading, control in headings.items()}
        for task, each in zip(tasks, answers, strict=True)
    )


def fiftyone(file: File) -> Rows | None:
    document = file.mapping
    if not isinstance(document.get("labels"), dict):
        return None
    classes = {str(number): name for number, name in enumerate(_items(document.get("classes")))}

    def label(target: Any) -> Any:
        target = target.get("label") if isinstance(target, dict) else target
        return classes.get(str(target), target)

    labels = document["labels"].items()
    return _from_records({"id": name, "label": list(map(label, _items(found)))} for name, found in labels)


def coco(file: File) -> Rows | None:
    document = file.mapping
    if not _objects(document.get("images")) or "categories" not in document:
        return None
    used = {str(annotation.get("category_id")) for annotation in _objects(document.get("annotations"))}
    categories = {
        key: each for each in _objects(document["categories"]) if (key := str(each.get("id"))) in used
    }
    uses = Counter(str(each.get("name")) for each in categories.values())
    names = {  # namesakes are told apart by their supercategories
        key: f"{each['supercategory']}/{name}" if uses[name] > 1 and each.get("supercategory") else name
        for key, each in categories.items()
        if (name := str(each.get("name")))
    }
    images: dict[str, dict[str, Any]] = {
        str(image.get("id")): image | {"label": []} for image in _objects(document["images"])
    }
    for annotation in _objects(document.get("annotations")):
        image, category = images.get(str(annotation.get("image_id"))), str(annotation.get("category_id"))
        if image is not None:
            image["label"].append(names.get(category, category))
    return _from_records(images.values())


def records(file: File) -> Rows | None:
    return _from_records(found) if (found := _records(file)) else None


def mapping(file: File) -> Rows | None:
    """From each image to its label, or from each label to its images."""
    document = file.mapping
    pairs = [(key, item) for key, value in document.items() for item in _items(value) or [""]]
    if not pairs or not all(isinstance(item, str) for _, item in pairs):
        return None
    by_label = not is_image_name(pairs[0][0]) and all(isinstance(value, list) for value in document.values())
    return tidy(
        [["label", "path"] if by_label else ["path", "label"], *(pair for pair in pairs if pair[by_label])]
    )


def path_list(file: File) -> Rows | None:
    """`path label` lines, in which both may hold spaces."""
    if file.is_workbook or file.is_document:
        return None
    found = [match.groups() for _, line in file.lines if (match := _PATH_AND_REST.fullmatch(line.strip()))]
    if delimiter := sniff_delimiter(file.text):
        marked = [delimiter in path or rest[:1] == delimiter for path, rest in found]
        if delimiter == "\t" or any(marked) or not all(is_image_name(path) for path, _ in found[1:]):
            return None
    return tidy(
        [path, *(rest.split() if all(map(is_number, rest.split())) else [rest])] for path, rest in found
    )


def table(file: File) -> Rows | None:
    return None if file.is_document else file.rows


# Asked in this order, so the most distinctive forms come first.
FORMATS: dict[str, Callable[[File], Rows | None]] = {
    "a Label Studio export": label_studio,
    "a FiftyOne export": fiftyone,
    "COCO annotations": coco,
    "records": records,
    "a mapping": mapping,
    "a list of paths": path_list,
    "a table": table,
}


class NoLabelsError(LabelwarpError):
    """The file is about something else."""


def read_label_rows(file: File) -> tuple[str, Rows]:
    """The name of the form, and the rows."""
    for name, (sign, remedy) in _FOREIGN.items() if not file.is_workbook else ():
        if re.search(sign, file.text[:100_000]):
            raise LabelwarpError(f"This is {name}, which is not read. {remedy}")
    for name, read in FORMATS.items() if file.suffix != ".xml" else ():
        if (rows := read(file)) is not None:
            return name, rows
    raise NoLabelsError(f"This is none of: {', '.join(FORMATS)}. Save it as a CSV of path and label.")


def _labels_in(value: Any) -> list[str]:
    """The labels at any depth of an answer such as `{"choices": ["oak"]}`. A taxonomy's is a path."""
    if isinstance(value, list):
        return [label for item in value for label in _labels_in(item)]
    if not isinstance(value, dict):
        return [] if value is None else [str(value)]
    key = next((key for key in _ANSWER_KEYS if key in value), None)
    if key == "taxonomy" and isinstance(value[key], list):
        return ["/".join(_labels_in(path)) for path in value[key]]
    return _labels_in(value.get(key))


def unnest(rows: Rows) -> set[int]:
    """Replace each cell of JSON by its labels, in place. Gives the columns that had any."""
    columns = set()
    for row in rows:
        for column in [column for column, cell in enumerate(row) if cell.startswith(("{", "[{"))]:
            with suppress(ValueError, RecursionError):  # text that only looks like JSON
                row[column] = SEPARATOR.join(dict.fromkeys(_labels_in(json.loads(row[column]))))
                columns |= {column} if row[column] else set()
    return columns


def _items(value: Any) -> list[Any]:
    return [] if value is None else as_list(value)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in _items(value) if isinstance(item, dict)]


def _records(file: File) -> list[dict[str, Any]]:
    """A list of objects, perhaps under one key."""
    if not file.is_document:
        return []
    lists = [value for value in file.mapping.values() if isinstance(value, list) and _objects(value)]
    found = lists[0] if len(lists) == 1 else file.document
    return found if isinstance(found, list) and found == _objects(found) else []


def _from_records(found: Iterable[dict[str, Any]]) -> Rows:
    def cell(value: Any) -> str:
        if _objects(value):  # as it would stand in a CSV file
            return json.dumps(value, default=str)
        return ";".join(dict.fromkeys(str(item) for item in _items(value) if not isinstance(item, list)))

    rows = []
    for record in found:
        labels = _items(record.get("label"))
        rows += [record | {"label": label} for label in labels] or [record]
    return tidy(map(cell, row) for row in records_as_rows(rows))
