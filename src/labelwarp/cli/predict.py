"""`labelwarp predict`, `evaluate` and `count`: running a model file."""

import io
import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from labelwarp.cli.reading import ImagesArgument, print_line, reads_images
from labelwarp.errors import LabelwarpError, counted
from labelwarp.keywords import ImageReading, pick
from labelwarp.readers.options import ReadOptions

ModelOption = Annotated[
    Path, typer.Option(metavar="FILE.onnx", help="A classifier, or an encoder with --support.")
]
Confidence = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=1,
        metavar="P",
        help="Back off when no class is this likely. By default, the file's threshold.",
    ),
]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu or cuda.")]


def predict(
    model: ModelOption,
    images: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="IMAGE_OR_FOLDER", help="Folders are searched at any depth. Or one table of paths."
        ),
    ] = None,
    sort_into: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also copy the photos into a folder for each answer."),
    ] = None,
    link: Annotated[bool, typer.Option("--link", help="Sort links to the photos, not copies.")] = False,
    explain: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also draw the map of evidence over each photo.")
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
    top_k: Annotated[
        int, typer.Option(min=1, metavar="K", help="How many classes to list for each image.")
    ] = 3,
    all_probabilities: Annotated[
        bool, typer.Option("--all-probabilities", help="Give the probability of every class.")
    ] = False,
    confidence: Confidence = None,
    least_risk: Annotated[
        bool, typer.Option("--least-risk", help="Rank by expected distance in the taxonomy.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    device: Device = "auto",
) -> None:
    """Classify photos with a model, into a table or into folders."""
    if as_json and as_csv:
        raise LabelwarpError("--json and --csv exclude each other. Give one of them.")
    if save and not support:
        raise LabelwarpError(
            "--save has nothing new to write. Give the classes to add with --support FOLDER."
        )
    if (add or replace) and not support:
        raise LabelwarpError("--add and --replace need images. Give them with --support FOLDER.")
    if link and not sort_into:
        raise LabelwarpError("--link needs a place for the links. Give it with --sort-into FOLDER.")
    if not images and (sort_into or explain or not save):
        raise LabelwarpError("There is nothing to do. Give images or folders, or --support with --save.")

    from labelwarp.images.decode import Damaged, refuse_damaged
    from labelwarp.model_file import Classifier, Prediction, formats
    from labelwarp.model_file.inputs import images_in
    from labelwarp.model_file.running import with_progress
    from labelwarp.model_file.saving import require_place

    if save:
        require_place(save, with_report=False)
    files = [*dict.fromkeys(cast(list[Path], images_in(images or [])))]
    classifier = Classifier.load(model, device)
    if support:
        classifier = classifier.with_support(support, add=add, replace=replace)
    if save:
        classifier.save(save)
        print(f"Saved {len(classifier.classes):,} classes in {save}.", file=sys.stderr)
    if not files:
        return

    writers: list[Any] = [classifier.explainer(files, images, explain)] if explain else []
    if sort_into:
        writers.append(classifier.sorter(writers[0].files if explain else files, images, sort_into, link))
    files = writers[-1].files if writers else files
    if all_probabilities and not (as_json or as_csv):
        top_k = len(classifier.classes)
    outcomes: Iterable[Prediction | Damaged] = classifier.stream(
        files, top_k, confidence, least_risk=least_risk, all_probabilities=all_probabilities
    )
    if not sys.stdout.isatty():  # on a screen, the rows show the progress
        outcomes = with_progress("Classifying", outcomes, len(files))
    damaged: list[Damaged] = []

    def predictions() -> Iterator[Prediction]:
        for outcome in outcomes:
            if isinstance(outcome, Damaged):
                damaged.append(outcome)
                continue
            for writer in writers:
                writer.place(outcome)
            yield outcome

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console's encoding may lack the letters of a name; a CSV file must keep them.
        sys.stdout.reconfigure(encoding="utf-8" if as_csv else None, errors="backslashreplace")
    if as_json:
        formats.write_json_lines(predictions(), sys.stdout)
    elif as_csv:
        formats.write_csv(predictions(), sys.stdout, classifier.columns(top_k, all_probabilities))
    else:
        formats.write_table(predictions(), sys.stdout, files, [*classifier.classes, *classifier.groups])
    for verb, folder in (("Sorted", sort_into), ("Drew the maps of", explain)):
        if folder:
            print_line(f"{verb} {counted(len(files) - len(damaged), 'photo')} into {folder}.", sys.stderr)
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
    """Score a model on labelled photos, and show which classes it confuses."""
    from labelwarp.model_file import Classifier

    classifier = Classifier.load(model, device)
    found = classifier.evaluate(images, confidence=confidence, **pick(ImageReading, vars(options)))
    if as_json:
        print(json.dumps(asdict(found)))
        return
    for line in str(found).split("\n"):
        print_line(line)


def count(
    images: Annotated[
        list[Path],
        typer.Argument(
            metavar="IMAGE_OR_FOLDER", help="Folders are searched at any depth. Or one table of paths."
        ),
    ],
    model: ModelOption,
    skip_damaged: Annotated[bool, typer.Option("--skip-damaged", help="Leave out damaged images.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    device: Device = "auto",
) -> None:
    """Estimate each class's share of some photos, with a range."""
    from labelwarp.model_file import Classifier
    from labelwarp.model_file.inputs import images_in

    files = [*dict.fromkeys(cast(list[Path], images_in(images)))]
    found = Classifier.load(model, device).count(files, skip_damaged=skip_damaged)
    if as_json:
        shares = {name: share._asdict() for name, share in found.shares.items()}
        print(json.dumps(vars(found) | {"shares": shares, "unknown": found.unknown._asdict()}))
        return
    for line in str(found).split("\n"):
        print_line(line)
