"""The options of every command that reads images and labels, and the printing of what was understood."""

import inspect
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TextIO, get_origin

import typer

from labelwarp.errors import LabelwarpError, printable
from labelwarp.keywords import (
    FitKeywords,
    ImageReading,
    Knowledge,
    Option,
    Reading,
    TaxonomyReading,
    options_of,
)
from labelwarp.readers.options import ReadOptions

ImagesArgument = Annotated[
    Path, typer.Argument(metavar="IMAGES", help="A folder of class folders, or a table of paths and labels.")
]


def option(name: str, *flags: str) -> Any:
    """The Typer option for one of `fit`'s keywords."""
    about = options_of(FitKeywords)[name]
    return typer.Option(*flags, metavar=about.metavar, help=_help(about))


def reads_images(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `options: ReadOptions`, and its `knowledge: Knowledge` if it has one, into flags."""
    if "knowledge" in inspect.signature(command).parameters:
        return _with_flags(command, options_of(Knowledge), options_of(Reading))
    return _with_flags(command, {}, options_of(ImageReading))


def reads_taxonomy(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's parameter `options: ReadOptions` into the flags for a taxonomy file."""
    return _with_flags(command, {}, options_of(TaxonomyReading))


def _with_flags(
    command: Callable[..., None], knowledge: dict[str, Option], overrides: dict[str, Option]
) -> Callable[..., None]:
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
        *(_flag(name, row, panel="What is known") for name, row in knowledge.items()),
        *(_flag(name, row, panel="Reading") for name, row in overrides.items()),
    ]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


def print_notes(notes: Iterable[str]) -> None:
    """Print the notes on standard error, which leaves the output to the result."""
    for note in notes:
        print_line(f"note: {note}", sys.stderr)


def print_line(line: str, stream: TextIO | None = None) -> None:
    """Print a line, escaping what the terminal would act on or cannot encode: names come from files."""
    encoding = (stream or sys.stdout).encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _flag(name: str, about: Option, panel: str) -> inspect.Parameter:
    flag = "--" + name.removeprefix("taxonomy_").replace("_", "-")
    flags = f"{flag}/--no-all-leaves" if name == "all_leaves" else flag
    described = typer.Option(
        flags, metavar=about.metavar, help=_help(about), rich_help_panel=panel, show_default=False
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[about.flag | None, described]
    )


def _help(about: Option) -> str:
    return about.help + " May be repeated." * (get_origin(about.flag) is list)


def _roles(pairs: Iterable[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise LabelwarpError(f"--treat takes NAME=ROLE, as in --treat {wrong[0]}=unlabelled.")
    return {name: role for name, _, role in (pair.rpartition("=") for pair in pairs)}
