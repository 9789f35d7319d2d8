"""`labelwarp taxonomy`: check, show and draft taxonomies."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from labelwarp.cli.reading import print_line, print_notes, reads_taxonomy
from labelwarp.errors import LabelwarpError
from labelwarp.readers.options import ReadOptions

app = typer.Typer(help="Check, show and draft taxonomies.", no_args_is_help=True)

_COUNTS = ("nodes", "nodes_in_relations", "implications", "exclusions", "leaves", "roots")

File = Annotated[Path, typer.Argument(help="A taxonomy file, or a folder with imp.txt and exc.txt.")]


@app.command()
@reads_taxonomy
def check(
    file: File,
    options: ReadOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say how a taxonomy is read, count its relations and list its problems. Fails if there are any."""
    from labelwarp.readers.taxonomy import read_taxonomy
    from labelwarp.taxonomy.checks import summary

    read: list[str] = []
    try:
        found = summary(read_taxonomy(file, options, read)) | {"read": read}
    except LabelwarpError as error:
        if as_json:
            print(json.dumps({**dict.fromkeys(_COUNTS), "problems": [str(error)], "notes": [], "read": read}))
        raise
    if as_json:
        print(json.dumps(found))
    else:
        for count in _COUNTS:
            print(f"{count.replace('_', ' '):<18}{found[count]:>12,}")
        for note in [*read, *found["notes"]]:
            print_line(f"note: {note}")
        for line in [f"problem: {problem}" for problem in found["problems"]] or ["No problems."]:
            print_line(line)
    if found["problems"]:
        raise typer.Exit(1)


@app.command()
@reads_taxonomy
def show(
    file: File,
    options: ReadOptions,
    levels: Annotated[int | None, typer.Option(min=1, help="Draw only this many levels.")] = None,
) -> None:
    """Draw a taxonomy as a tree."""
    from labelwarp.readers.notes import Caution
    from labelwarp.readers.taxonomy import read_taxonomy
    from labelwarp.taxonomy.checks import draw

    notes: list[str] = []
    for line in draw(read_taxonomy(file, options, notes), levels):
        print_line(line)
    print_notes(note for note in notes if isinstance(note, Caution))


@app.command()
def wordnet(
    classes: Annotated[
        list[str],
        typer.Argument(
            metavar="NAMES_OR_FOLDER",
            help="Class names, a file with one a line, or a folder of class folders.",
        ),
    ],
    wordnet: Annotated[
        Path | None, typer.Option(help="A local WordNet, to use instead of a download.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A new file for the draft.")] = None,
) -> None:
    """Draft a taxonomy from WordNet, as YAML with its doubts in comments."""
    from labelwarp.files import write_text
    from labelwarp.readers.wordnet import draft_taxonomy

    if output is not None and output.exists():
        raise LabelwarpError(f"{output} exists already. Give --output another name.")
    draft = draft_taxonomy(_class_names(classes), wordnet)
    if output is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(draft.encode())  # UTF-8 on every system, since it is redirected to a file
    else:
        write_text(output, draft)


def _class_names(arguments: list[str]) -> list[str]:
    from labelwarp.readers.class_tables import read_class_names
    from labelwarp.readers.listing import list_labelled

    path = Path(arguments[0])
    if len(arguments) > 1:
        names = arguments
    elif path.is_dir():  # the classes that training finds there, each under its innermost folder's name
        names = sorted({label.rpartition("/")[2] for label in list_labelled(path).labels if label})
    elif path.is_file():
        return read_class_names(path, None, [])
    elif "," in arguments[0]:
        names = arguments[0].split(",")
    else:
        raise LabelwarpError(f"There is no file or folder {path}. Check the path, or give several names.")
    return read_class_names(names, None, [])
