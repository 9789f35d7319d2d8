"""`labelwarp taxonomy`: check, show and draft taxonomies."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from labelwarp.errors import LabelwarpError

app = typer.Typer(help="Check, show and draft taxonomies.", no_args_is_help=True)

_COUNTS = ("nodes", "nodes_in_relations", "implications", "exclusions", "leaves", "roots")

File = Annotated[Path, typer.Argument(help="A taxonomy file, or a folder with imp.txt and exc.txt.")]
Format = Annotated[
    str | None,
    typer.Option(help="nested, records, table, edges, paths, outline, newick, obo, relations or stored."),
]
Direction = Annotated[str | None, typer.Option(help="Which comes first: parent-child or child-parent.")]
Names = Annotated[Path | None, typer.Option(help="A file of ids and their names.")]
Aliases = Annotated[Path | None, typer.Option(help="A file of nodes and their other names.")]


@app.command()
def check(
    file: File,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    format: Format = None,
    direction: Direction = None,
    names: Names = None,
    aliases: Aliases = None,
) -> None:
    """Count a taxonomy's nodes and relations, and list its problems. Fails if there are any."""
    from labelwarp.taxonomy import Taxonomy
    from labelwarp.taxonomy.checks import summary

    try:
        found = summary(Taxonomy.load(file, format=format, direction=direction, names=names, aliases=aliases))
    except LabelwarpError as error:
        if as_json:
            print(json.dumps({**dict.fromkeys(_COUNTS), "problems": [str(error)], "notes": []}))
        raise
    if as_json:
        print(json.dumps(found))
    else:
        for count in _COUNTS:
            print(f"{count.replace('_', ' '):<18}{found[count]:>12,}")
        for note in found["notes"]:
            _print(f"note: {note}")
        for line in [f"problem: {problem}" for problem in found["problems"]] or ["No problems."]:
            _print(line)
    if found["problems"]:
        raise typer.Exit(1)


@app.command()
def show(
    file: File,
    levels: Annotated[int | None, typer.Option(min=1, help="Draw only this many levels.")] = None,
    format: Format = None,
    direction: Direction = None,
    names: Names = None,
    aliases: Aliases = None,
) -> None:
    """Draw a taxonomy as a tree."""
    from labelwarp.taxonomy import Taxonomy
    from labelwarp.taxonomy.drawing import draw

    taxonomy = Taxonomy.load(file, format=format, direction=direction, names=names, aliases=aliases)
    for line in draw(taxonomy, levels):
        _print(line)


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
    from labelwarp.readers.text import clean, read_text

    path = Path(arguments[0])
    if len(arguments) > 1:
        names = arguments
    elif path.is_dir():
        names = _class_folders(path)
    elif path.is_file():
        names = read_text(path).split("\n")
    elif "," in arguments[0]:
        names = arguments[0].split(",")
    else:
        raise LabelwarpError(f"There is no file or folder {path}. Check the path, or give several names.")
    if not (names := list(dict.fromkeys(filter(None, map(clean, names))))):
        raise LabelwarpError(f"{path} holds no class names. Give it a folder or a line for each class.")
    return names


def _class_folders(folder: Path) -> list[str]:
    """The classes that training finds there. Of nested folders, the innermost names the class."""
    from labelwarp.readers.listing import list_labelled

    return sorted({label.rpartition("/")[2] for label in list_labelled(folder).labels if label})


def _print(line: str) -> None:
    """Names come from files: escape what the terminal would act on, or cannot encode."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
    encoding = sys.stdout.encoding or "utf-8"
    print(shown.encode(encoding, "backslashreplace").decode(encoding))
