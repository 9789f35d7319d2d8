"""`labelwarp suggest`, `doubts`, `discover` and `label`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labelwarp.cli.reading import Choices, ImagesArgument, Knowledge, chooses, print_line, reads_images
from labelwarp.errors import LabelwarpError, counted
from labelwarp.readers.options import ReadOptions

if TYPE_CHECKING:
    from labelwarp.advice.tables import Piece
    from labelwarp.readers.dataset import Dataset

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print these rows as a label table.")]
_OPTIONS = ("encoders", "use_names", "seed", "device", "precision")
_WHOLE_TABLE = "Write a label table of all the photos, with these first."


@reads_images
@chooses(*_OPTIONS)
def suggest(
    images: ImagesArgument,
    knowledge: Knowledge,
    options: ReadOptions,
    choices: Choices,
    count: Annotated[int, typer.Option(help="How many photos.")] = 20,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE.csv", help=f"{_WHOLE_TABLE} FILE.json: Label Studio tasks."
        ),
    ] = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Say which photos to label next, and why."""
    from labelwarp.advice.api import suggested
    from labelwarp.advice.tables import label_studio_folders, label_studio_tasks
    from labelwarp.files import write_json
    from labelwarp.fit_options import FitOptions

    _require_one_form(output, (".csv", ".json"), as_json, as_csv)
    dataset, found = suggested(images, None, knowledge, options, FitOptions(**choices), count)
    if output and output.suffix.lower() == ".json":
        root, storage = label_studio_folders([each.image for each in found], output.parent)
        write_json(output, label_studio_tasks(found, root))
        print_line(f"Wrote {counted(len(found), 'task')} to {output}.")
        print_line(f"Start Label Studio with LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}")
        print_line("and LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true.")
        print_line(f"Add {storage} to the project as a local source storage, and do not sync it.")
    else:
        _show(dataset, found, output, as_json, as_csv)


@reads_images
@chooses(*_OPTIONS)
def doubts(
    images: ImagesArgument,
    knowledge: Knowledge,
    options: ReadOptions,
    choices: Choices,
    count: Annotated[
        int | None, typer.Option(help="How many labels. By default, all with a serious rival.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.csv", help=_WHOLE_TABLE)
    ] = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """List the labels that look wrong, worst first."""
    from labelwarp.advice.api import doubted
    from labelwarp.fit_options import FitOptions

    _require_one_form(output, (".csv",), as_json, as_csv)
    dataset, found = doubted(images, None, knowledge, options, FitOptions(**choices), count)
    if not found:
        print_line("No label is in doubt. Without names, a class's only label cannot be judged.", sys.stderr)
    _show(dataset, found, output, as_json, as_csv)


@reads_images
@chooses(*_OPTIONS)
def discover(
    images: ImagesArgument,
    knowledge: Knowledge,
    options: ReadOptions,
    choices: Choices,
    as_json: Json = False,
) -> None:
    """List groups of unlabelled photos that may be a new class, likeliest first."""
    from labelwarp.advice.api import discovered
    from labelwarp.advice.tables import group_as_json, group_as_text
    from labelwarp.fit_options import FitOptions

    found = discovered(images, None, knowledge, options, FitOptions(**choices))
    for group in found:
        print_line(json.dumps(group_as_json(group)) if as_json else group_as_text(group))
    if not found:
        print_line("No group of unlabelled photos stands apart.", sys.stderr)


@reads_images
@chooses("max_error", *_OPTIONS)
def label(
    images: ImagesArgument,
    knowledge: Knowledge,
    options: ReadOptions,
    choices: Choices,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv", help="Where the answers go. By default, labels.csv among the photos."
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL.onnx", help="What the page's button writes.")
    ] = Path("model.onnx"),
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="On 127.0.0.1. By default, the table's own. 0 takes a free one."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Label photos on a local page, while a model learns from the answers and picks the next ones."""
    from labelwarp.fit_options import FitOptions
    from labelwarp.labelling.job import Job
    from labelwarp.labelling.serving import serve

    serve(
        Job.of(images, labels, output, knowledge, options, FitOptions(**choices)), port, browser, print_line
    )


def _require_one_form(output: Path | None, suffixes: Sequence[str], as_json: bool, as_csv: bool) -> None:
    if bool(output) + as_json + as_csv > 1:
        raise LabelwarpError("Give only one of --output, --json and --csv.")
    if output and output.suffix.lower() not in suffixes:
        raise LabelwarpError(f"The name {output} must end in {' or '.join(suffixes)}.")
    if output and output.exists():
        raise LabelwarpError(f"{output} exists, and may hold labels. Give another name, or delete it.")


def _show(
    dataset: "Dataset", found: Sequence["Piece"], output: Path | None, as_json: bool, as_csv: bool
) -> None:
    from labelwarp.advice import tables
    from labelwarp.files import write_bytes

    if output:
        write_bytes(output, tables.table_bytes(tables.advice_rows(dataset, found, output.parent, whole=True)))
        print_line(f"Wrote {output}. Edit the column label in its first {counted(len(found), 'row')}.")
    elif as_csv:
        sys.stdout.buffer.write(tables.table_bytes(tables.advice_rows(dataset, found, Path(), whole=False)))
    else:
        for piece in found:
            print_line(json.dumps(tables.as_json(piece)) if as_json else f"{piece.image}  {piece.why}")
