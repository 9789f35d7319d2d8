"""`labelwarp predict`."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from labelwarp.errors import LabelwarpError

__all__ = ["predict"]


def predict(
    model: Annotated[
        Path, typer.Option(metavar="FILE.onnx", help="classifier.onnx, or encoder.onnx with --support.")
    ],
    images: Annotated[
        list[Path] | None,
        typer.Argument(metavar="IMAGE_OR_FOLDER", help="Folders are searched at any depth."),
    ] = None,
    support: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Class folders to add, or to replace known classes.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="NEW.onnx", help="Write the model with the support classes in it.")
    ] = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many classes to list for each image.")] = 3,
    confidence: Annotated[
        float, typer.Option(min=0, max=1, help="Back off to an ancestor when no class is this likely.")
    ] = 0.7,
    least_risk: Annotated[
        bool, typer.Option("--least-risk", help="Rank by expected distance in the taxonomy.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Classify images with an exported model."""
    if as_json and as_csv:
        raise LabelwarpError("--json and --csv exclude each other. Give one of them.")
    if save and not support:
        raise LabelwarpError(
            "--save has nothing new to write. Give the classes to add with --support FOLDER."
        )
    if not images and not save:
        raise LabelwarpError("There is nothing to do. Give images or folders, or --support with --save.")

    from labelwarp.images.decode import Damaged, describe
    from labelwarp.model_file import Classifier, Prediction, formats
    from labelwarp.readers.find import find_images

    files = list(dict.fromkeys(file for path in images or [] for file in find_images([path])))
    classifier = Classifier.load(model, device)
    if support:
        classifier = classifier.with_support(support)
    if save:
        classifier.save(save)
        print(f"Saved {len(classifier.classes):,} classes in {save}.", file=sys.stderr)
    if not files:
        return

    outcomes = classifier.stream(files, top_k, confidence, least_risk=least_risk)
    damaged: list[Damaged] = []

    def predictions() -> Iterator[Prediction]:
        for outcome in outcomes:
            if isinstance(outcome, Damaged):
                damaged.append(outcome)
            else:
                yield outcome

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console's encoding may lack the letters of a name; a CSV file must keep them.
        sys.stdout.reconfigure(encoding="utf-8" if as_csv else None, errors="backslashreplace")
    if as_json:
        formats.write_json_lines(predictions(), sys.stdout)
    elif as_csv:
        formats.write_csv(predictions(), sys.stdout, min(top_k, len(classifier.classes)))
    else:
        formats.write_table(predictions(), sys.stdout, files, [*classifier.classes, *classifier.groups])
    if damaged:
        lines = describe(damaged).split("\n")
        raise LabelwarpError("\n".join([*map(formats.printable, lines), "Replace or remove what is listed."]))
