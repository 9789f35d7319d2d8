"""The options of every command that reads images and labels, and the printing of what was understood."""

import inspect
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TextIO, TypedDict

import typer

from labelwarp.errors import LabelwarpError, printable
from labelwarp.readers.options import ReadOptions

ImagesArgument = Annotated[
    Path, typer.Argument(metavar="IMAGES", help="A folder of class folders, or a table of paths and labels.")
]


class Knowledge(TypedDict):
    """Keyword arguments of `read_dataset`."""

    taxonomy: Path | None
    unlabelled: list[Path] | None
    frequencies: Path | None
    descriptions: Path | None
    classes: Path | None
    all_leaves: bool | None


Flags = dict[str, tuple[Any, str | None, str]]
"""By name: the type, the placeholder of the value, and the help."""

_KNOWLEDGE: Flags = {
    "taxonomy": (Path, "FILE", "A tree of the classes. Without one, nested folders are the tree."),
    "unlabelled": (list[Path], "FOLDER", "Images without labels, or a table of them. May be repeated."),
    "frequencies": (Path, "FILE", "How often each class occurs: shares, percentages or counts."),
    "descriptions": (Path, "FILE", "A text for each class: a table, or a folder of text files."),
    "classes": (Path, "FILE", "The classes, a name a line."),
    "all_leaves": (bool, None, "Make every leaf of the taxonomy a class. By default, if that adds few."),
}
_IMAGE_OPTIONS: Flags = {
    "encoding": (str, "NAME", "Of the text files, such as cp1252."),
    "path_column": (str, "COLUMN", "The column that names the images, by name or number."),
    "label_column": (str, "COLUMN", "The column of labels, or none."),
    "split_column": (str, "COLUMN", "The column of train, val and test, or none."),
    "group_column": (str, "COLUMN", "The column that ties similar images together, or none."),
    "image_folder": (Path, "FOLDER", "Where a table's paths start."),
    "answers": (Path, "FILE.csv", "The labelling page's table to put on top of the labels, or none."),
    "layout": (
        str,
        "LEVELS",
        "What each level of folders is, from split, group, class and any: split/class.",
    ),
    "treat": (list[str], "NAME=ROLE", "Read a name as train, val, test, unlabelled, ignore or class."),
    "bit_depth": (int, "BITS", "How many bits the images of more than eight bits use."),
    "skip_damaged": (bool, None, "Leave out missing and damaged images."),
}
_TAXONOMY_OPTIONS: Flags = {
    "encoding": _IMAGE_OPTIONS["encoding"],
    "taxonomy_format": (
        str,
        "NAME",
        "The taxonomy's form: nested, records, table, edges, paths, outline, newick, obo, skos, "
        "relations or stored.",
    ),
    "taxonomy_direction": (str, "ORDER", "Which comes first in the taxonomy: parent-child or child-parent."),
    "taxonomy_columns": (
        str,
        "COLUMNS",
        "The taxonomy's ranks from the top, as in order,family,name; or id=1,name=2,parent=3.",
    ),
    "taxonomy_names": (Path, "FILE", "The taxonomy's ids and their names."),
    "taxonomy_aliases": (Path, "FILE", "The taxonomy's nodes and their other names."),
}
_KNOWLEDGE_OPTIONS: Flags = {
    "allow_contradictions": (bool, None, "Accept a taxonomy that contradicts itself."),
    "frequency_column": (str, "COLUMN", "The column of frequencies."),
    "frequency_unit": (str, "UNIT", "fractions, percentages or counts."),
    "description_column": (str, "COLUMN", "The column of descriptions, or a part of their files' names."),
}


def reads_images(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `options: ReadOptions`, and its `knowledge: Knowledge` if it has one, into flags."""
    if "knowledge" in inspect.signature(command).parameters:
        return _with_flags(command, _KNOWLEDGE, _IMAGE_OPTIONS | _TAXONOMY_OPTIONS | _KNOWLEDGE_OPTIONS)
    return _with_flags(command, {}, _IMAGE_OPTIONS)


def reads_taxonomy(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's parameter `options: ReadOptions` into the flags for a taxonomy file."""
    return _with_flags(command, {}, _TAXONOMY_OPTIONS)


def _with_flags(command: Callable[..., None], knowledge: Flags, overrides: Flags) -> Callable[..., None]:
    own = inspect.signature(command).parameters

    @wraps(command)
    def with_flags(**given: Any) -> None:
        if knowledge:
            given["knowledge"] = {name: given.pop(name) for name in knowledge}
            given["knowledge"]["unlabelled"] = given["knowledge"]["unlabelled"] or None
        if "treat" in overrides:
            given["treat"] = _roles(given["treat"] or ())
        options = ReadOptions(**{name: value for name in overrides if (value := given.pop(name)) is not None})
        command(**given, options=options)

    parameters = [
        *(
            each.replace(kind=each.KEYWORD_ONLY)
            for name, each in own.items()
            if name not in ("knowledge", "options")
        ),
        *(_flag(name, *row, panel="What is known") for name, row in knowledge.items()),
        *(_flag(name, *row, panel="Reading") for name, row in overrides.items()),
    ]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


def print_notes(notes: Iterable[str]) -> None:
    """On standard error, which leaves the output to the result."""
    for note in notes:
        print_line(f"note: {note}", sys.stderr)


def print_line(line: str, stream: TextIO | None = None) -> None:
    """Names come from files: escape what the terminal would act on, or cannot encode."""
    encoding = (stream or sys.stdout).encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _flag(name: str, kind: Any, metavar: str | None, help: str, panel: str) -> inspect.Parameter:
    flag = "--" + name.removeprefix("taxonomy_").replace("_", "-")
    flags = f"{flag}/--no-all-leaves" if name == "all_leaves" else flag
    option = typer.Option(flags, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def _roles(pairs: Iterable[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise LabelwarpError(f"--treat takes NAME=ROLE, as in --treat {wrong[0]}=unlabelled.")
    return {name: role for name, _, role in (pair.rpartition("=") for pair in pairs)}
