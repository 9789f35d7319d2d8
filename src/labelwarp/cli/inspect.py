"""`labelwarp inspect`."""

import json
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labelwarp.cli.reading import ImagesArgument, Knowledge, print_line, print_notes, reads_images
from labelwarp.errors import counted
from labelwarp.readers.options import ReadOptions

if TYPE_CHECKING:
    from labelwarp.readers.dataset import Dataset

_MOST_SHOWN = 100
_USES = {"train": "training", "val": "validation", "test": "testing"}


@reads_images
def inspect(
    images: ImagesArgument,
    knowledge: Knowledge,
    options: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show what is understood of images and labels, and find the damaged images. Embeds nothing."""
    from labelwarp.readers.dataset import read_dataset, without_damaged

    found = _summary(
        without_damaged(read_dataset(images, **knowledge, options=options), skip=options.skip_damaged)
    )
    if as_json:
        print(json.dumps(found))
        return
    labelled, coarse, by_split = found["labelled"], found["coarse"], found["labels_by_split"]
    counts = {part: sum(labels.get(name, 0) for name in labelled) for part, labels in by_split.items()}
    apart = ", ".join(f"{count:,} for {_USES[part]}" for part, count in counts.items())
    divided = bool(by_split.keys() - {"train"})
    unit = "label" if options.multi_label else "labelled image"
    totals = [f"{counted(sum(counts.values()), unit)} in {len(labelled):,} classes" + f" ({apart})" * divided]
    totals += [f"{sum(coarse.values()):,} with a coarse label", f"{found['unlabelled']:,} unlabelled"]
    totals += [f"{found['outside']:,} of no class"] * bool(found["outside"])
    print(", ".join(totals))
    if found["groups"]:
        print(f"Groups: {found['groups']:,}")
    shares = found["frequencies"]
    if divided:
        print("".join(f"{part:>9}" for part in by_split))
    rows = [*labelled, *coarse]
    for name in rows[:_MOST_SHOWN]:
        cells = "".join(f"{labels.get(name, 0):>9,}" for labels in by_split.values() or [{}])
        share = f"  (frequency {shares[name]:.2%})" if name in shares else ""
        print_line(f"{cells}  {name}{' (coarse)' * (name in coarse)}{share}")
    if len(rows) > _MOST_SHOWN:
        print(f"and {len(rows) - _MOST_SHOWN:,} more, which --json lists")
    print_notes(found["notes"])


def _summary(dataset: "Dataset") -> dict[str, Any]:
    import numpy as np

    labels, parts, names = Counter(dataset.labels), Counter(dataset.parts), dataset.classes.names
    pairs = [
        (part or "train", label) for part, label in zip(dataset.parts, dataset.labels, strict=True) if label
    ]
    if dataset.tags is not None:
        pairs = [
            (dataset.parts[row] or "train", names[label])
            for row, label in np.argwhere(dataset.tags == 1).tolist()
        ]
        labels = Counter([*(name for _, name in pairs), *[None] * labels[None]])
    by_split = {part: Counter(label for each, label in pairs if each == part) for part in _USES}
    shares = {}
    if dataset.frequencies is not None:
        by_class = zip(names, dataset.frequencies.by_class.tolist(), strict=True)
        shares = {name: share for name, share in by_class if np.isfinite(share)}
    return {
        "labelled": {name: labels[name] for name in names},
        "coarse": {node: labels[node] for node in sorted(filter(None, labels.keys() - set(names)))},
        "unlabelled": labels[None] - sum(dataset.outside),
        "outside": sum(dataset.outside),
        "labels_by_split": {part: counts for part, counts in by_split.items() if counts},
        "splits": {part: parts[part] for part in _USES if parts[part]},
        "groups": len(set(dataset.groups) - {None}),
        "frequencies": shares,
        "descriptions": dict(dataset.descriptions),
        "white": dataset.white,
        "notes": list(dataset.notes),
    }
