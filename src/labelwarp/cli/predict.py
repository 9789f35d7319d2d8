"""`labelwarp predict` and `labelwarp evaluate`: running a model file."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from labelwarp.cli.reading import ImagesArgument, print_line, reads_images
from labelwarp.errors import LabelwarpError, counted
from labelwarp.keywords import ImageReading, pick
from labelwarp.readers.options import ReadOptions

_WEAKEST_SHOWN = 5

ModelOption = Annotated[
    Path, typer.Option(metavar="FILE.onnx", help="A classifier, or an encoder with --support.")
]
Confidence = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, help="Back off when no class is this likely. By default, the file's threshold."
    ),
]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]


def predict(
    model: ModelOption,
    images: Annotated[
        list[Path] | None,
        typer.Argument(metavar="IMAGE_OR_FOLDER", help="Folders are searched at any depth."),
    ] = None,
    support: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Class folders to add to the model.")
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Support images of a known class join what the model knows.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Support images of a known class take its place.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="NEW.onnx", help="Write the model with the support classes in it.")
    ] = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many classes to list for each image.")] = 3,
    confidence: Confidence = None,
    least_risk: Annotated[
        bool, typer.Option("--least-risk", help="Rank by expected distance in the taxonomy.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    device: Device = "auto",
) -> None:
    """Classify images with an exported model."""
    if as_json and as_csv:
        raise LabelwarpError("--json and --csv exclude each other. Give one of them.")
    if save and not support:
        raise LabelwarpError(
            "--save has nothing new to write. Give the classes to add with --support FOLDER."
        )
    if (add or replace) and not support:
        raise LabelwarpError("--add and --replace need images. Give them with --support FOLDER.")
    if not images and not save:
        raise LabelwarpError("There is nothing to do. Give images or folders, or --support with --save.")

    from labelwarp.images.decode import Damaged, refuse_damaged
    from labelwarp.model_file import Classifier, Prediction, formats
    from labelwarp.model_file.saving import require_place
    from labelwarp.readers.find import find_images

    if save:
        require_place(save, with_report=False)
    files = list(dict.fromkeys(file for path in images or [] for file in find_images([path])))
    classifier = Classifier.load(model, device)
    if support:
        classifier = classifier.with_support(support, add=add, replace=replace)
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
    refuse_damaged(damaged)


@reads_images
def evaluate(
    images: ImagesArgument,
    model: ModelOption,
    options: ReadOptions,
    confidence: Confidence = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    device: Device = "auto",
) -> None:
    """Score a model on labelled images."""
    from labelwarp.model_file import Classifier

    classifier = Classifier.load(model, device)
    found = classifier.evaluate(images, confidence=confidence, **pick(ImageReading, vars(options)))
    if as_json:
        print(json.dumps(asdict(found)))
        return
    print(
        f"{counted(found.images, 'image')}, in {len(found.per_class):,} of {len(classifier.classes):,} "
        "classes"
    )
    print(f"Accuracy {found.accuracy:.1f}%, balanced accuracy {found.balanced_accuracy:.1f}%")
    print(
        f"After backing off, {found.answers.specific:.1f}% of the answers name one class, and "
        f"{found.answers.wrong:.1f}% are false"
    )
    weakest = [
        (name, value)
        for name, value in sorted(found.per_class.items(), key=lambda item: item[1])
        if value < 100
    ]
    for name, value in weakest[:_WEAKEST_SHOWN]:
        print_line(f"{value:>7.0f}%  {name}")
