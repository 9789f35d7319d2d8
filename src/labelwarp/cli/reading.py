"""The flags that commands share with the library's keywords, and the printing of what was understood."""

import inspect
import operator
import sys
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TextIO, get_origin

import typer

from labelwarp.errors import LabelwarpError, printable
from labelwarp.keywords import (
    FitKeywords,
    ImageReading,
    Knowledge,
    Reading,
    TaxonomyReading,
    options_of,
)
from labelwarp.readers.options import ReadOptions

ImagesArgument = Annotated[
    Path, typer.Argument(metavar="IMAGES", help="A folder of class folders, or a table of paths and labels.")
]


Command = Callable[..., None]
Choices = dict[str, Any]
"""Those of `FitOptions` that were given."""

_KEYWORDS = options_of(FitKeywords)
_SPELLINGS = {
    "all_leaves": "--all-leaves/--no-all-leaves",
    "encoders": "--encoder",
    "use_names": "--ignore-names",
}


def reads_images(command: Command) -> Command:
    """Turn a command's `options: ReadOptions`, and its `knowledge: Knowledge` if it has one, into flags."""
    if "knowledge" not in inspect.signature(command).parameters:
        return _with_flags(command, "options", options_of(ImageReading), "Reading", ReadOptions)
    command = _with_flags(command, "knowledge", options_of(Knowledge), "What is known")
    return _with_flags(command, "options", options_of(Reading), "Reading", ReadOptions)


def reads_taxonomy(command: Command) -> Command:
    """Turn a command's `options: ReadOptions` into the flags for a taxonomy file."""
    return _with_flags(command, "options", options_of(TaxonomyReading), "Reading", ReadOptions)


def chooses(*names: str) -> Callable[[Command], Command]:
    """Turn a command's `choices: Choices` into the flags for these options of `fit`."""
    return lambda command: _with_flags(command, "choices", names, None)


def _with_flags(
    command: Command,
    parameter: str,
    names: Collection[str],
    panel: str | None,
    kind: Callable[..., Any] = dict,
) -> Command:
    """Replace one `parameter` by a flag for each keyword. It gets the `kind` made of those that are given."""
    readers: dict[str, Callable[[Any], Any]] = {"treat": _roles, "catch": _shares, "use_names": operator.not_}

    @wraps(command)
    def with_flags(**given: Any) -> None:
        values = {name: value for name in names if (value := given.pop(name)) not in (None, [])}
        values |= {name: read(values[name]) for name, read in readers.items() if name in values}
        command(**given, **{parameter: kind(**values)})

    own = inspect.signature(command).parameters
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for name, each in own.items() if name != parameter]
    parameters += [_flag(name, panel) for name in names]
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


def _flag(name: str, panel: str | None) -> inspect.Parameter:
    about = _KEYWORDS[name]
    text = "Do not read the class names as text." if name == "use_names" else about.help
    described = typer.Option(
        _SPELLINGS.get(name, "--" + name.removeprefix("taxonomy_").replace("_", "-")),
        metavar=about.metavar,
        help=text + " May be repeated." * (get_origin(about.flag) is list),
        rich_help_panel=panel,
        show_default=about.flag is not bool and about.default is not None and str(about.default),
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[about.flag | None, described]
    )


def _shares(pairs: Iterable[str]) -> dict[str, float]:
    try:
        return {
            name: float(share.removesuffix("%")) for name, share in (pair.rsplit("=", 1) for pair in pairs)
        }
    except ValueError:
        raise LabelwarpError("--catch takes NAME=PERCENT, as in --catch crack=90.") from None


def _roles(pairs: Iterable[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise LabelwarpError(f"--treat takes NAME=ROLE, as in --treat {wrong[0]}=unlabelled.")
    return {name: role for name, _, role in (pair.rpartition("=") for pair in pairs)}
