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
    labelled, coarse = found["labelled"], found["coarse"]
    totals = [f"{counted(sum(labelled.values()), 'labelled image')} in {len(labelled):,} classes"]
    totals += [f"{sum(coarse.values()):,} with a coarse label", f"{found['unlabelled']:,} unlabelled"]
    print(", ".join(totals))
    if found["splits"]:
        print("Splits: " + ", ".join(f"{part} {count:,}" for part, count in found["splits"].items()))
    if found["groups"]:
        print(f"Groups: {found['groups']:,}")
    shares = found["frequencies"]
    rows = [*labelled.items(), *((f"{node} (coarse)", count) for node, count in coarse.items())]
    for name, count in rows[:_MOST_SHOWN]:
        print_line(f"{count:>9,}  {name}" + (f"  (frequency {shares[name]:.2%})" if name in shares else ""))
    if len(rows) > _MOST_SHOWN:
        print(f"and {len(rows) - _MOST_SHOWN:,} more, which --json lists")
    print_notes(found["notes"])


def _summary(dataset: "Dataset") -> dict[str, Any]:
    labels, parts, names = Counter(dataset.labels), Counter(dataset.parts), dataset.classes.names
    shares = {}
    if dataset.frequencies is not None:  # the classes of one cell share it equally
        cells, sizes = (
            dataset.frequencies.cell_of_class.tolist(),
            Counter(dataset.frequencies.cell_of_class.tolist()),
        )
        shares = {
            name: float(dataset.frequencies.shares[c]) / sizes[c]
            for name, c in zip(names, cells, strict=True)
        }
    return {
        "labelled": {name: labels[name] for name in names},
        "coarse": {node: labels[node] for node in sorted(filter(None, labels.keys() - set(names)))},
        "unlabelled": labels[None],
        "splits": {part: parts[part] for part in ("train", "val", "test") if parts[part]},
        "groups": len(set(dataset.groups) - {None}),
        "frequencies": shares,
        "descriptions": dict(dataset.descriptions),
        "white": dataset.white,
        "notes": list(dataset.notes),
    }
