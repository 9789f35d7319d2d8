"""Every option of the main job, listed once. The flags and the calls' signatures are made from this."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, ParamSpec, TypedDict, TypeVar, get_args

from labelwarp.errors import LabelwarpError, suggestion

if TYPE_CHECKING:
    from pandas import DataFrame

    from labelwarp.readers.find import Pictures
    from labelwarp.taxonomy import Taxonomy

P = ParamSpec("P")
T = TypeVar("T")
File = str | PathLike | None
Labels = Iterable[str | int | None] | None


class Option(NamedTuple):
    help: str
    metavar: str | None = None
    flag: Any = str  # its type on the command line
    default: Any = None


class Knowledge(TypedDict, total=False):
    """What is known of the labels."""

    taxonomy: Annotated[
        "Taxonomy | str | PathLike | None",
        Option("A tree of the classes. Without one, nested folders are the tree.", "FILE", Path),
    ]
    unlabelled: Annotated[
        "Pictures | DataFrame | None",
        Option("Images without labels, or a table of them.", "FOLDER", list[Path]),
    ]
    frequencies: Annotated[
        Mapping[str, float] | File,
        Option("How often each class occurs: shares, percentages or counts.", "FILE", Path),
    ]
    descriptions: Annotated[
        Mapping[str, str] | File,
        Option("A text for each class: a table, or a folder of text files.", "FILE", Path),
    ]
    classes: Annotated[Iterable[str] | File, Option("The classes, a name a line.", "FILE", Path)]
    all_leaves: Annotated[
        bool | None,
        Option("Make every leaf of the taxonomy a class. By default, if that adds few.", flag=bool),
    ]


class _Encoding(TypedDict, total=False):
    encoding: Annotated[str | None, Option("The text files' encoding, such as cp1252.", "NAME")]


class ImageReading(_Encoding, total=False):
    """How images and labels are read. What is not given is inferred."""

    multi_label: Annotated[
        bool, Option("An image may have several labels, or none.", flag=bool, default=False)
    ]
    path_column: Annotated[
        str | None, Option("The column that names the images, by name or number.", "COLUMN")
    ]
    label_column: Annotated[str | None, Option("The column of labels, or none.", "COLUMN")]
    split_column: Annotated[str | None, Option("The column of train, val and test, or none.", "COLUMN")]
    group_column: Annotated[str | None, Option("The column that groups similar images, or none.", "COLUMN")]
    image_folder: Annotated[File, Option("Where a table's paths start.", "FOLDER", Path)]
    answers: Annotated[
        File, Option("The labelling page's table to put on top of the labels, or none.", "FILE.csv", Path)
    ]
    layout: Annotated[
        str | None,
        Option("What each level of folders is, from split, group, class and any: split/class.", "LEVELS"),
    ]
    treat: Annotated[
        Mapping[str, str] | None,
        Option("Read a name as train, val, test, unlabelled, ignore or class.", "NAME=ROLE", list[str]),
    ]
    bit_depth: Annotated[int | None, Option("How many bits the images of more than eight use.", "BITS", int)]
    channels: Annotated[
        str | Sequence[int] | None,
        Option("The channels or pages of TIFFs that become red, green and blue: 4,3,2.", "NUMBERS"),
    ]
    skip_damaged: Annotated[bool, Option("Leave out missing and damaged images.", flag=bool, default=False)]


class TaxonomyReading(_Encoding, total=False):
    """How a taxonomy file is read."""

    taxonomy_format: Annotated[
        str | None,
        Option(
            "The taxonomy's form: nested, records, table, edges, paths, outline, newick, obo, skos, "
            "relations or stored.",
            "NAME",
        ),
    ]
    taxonomy_direction: Annotated[
        str | None, Option("Which comes first in the taxonomy: parent-child or child-parent.", "ORDER")
    ]
    taxonomy_columns: Annotated[
        str | Sequence[str] | None,
        Option(
            "The taxonomy's ranks from the top, as in order,family,name; or id=1,name=2,parent=3.", "COLUMNS"
        ),
    ]
    taxonomy_names: Annotated[File, Option("The taxonomy's ids and their names.", "FILE", Path)]
    taxonomy_aliases: Annotated[File, Option("The taxonomy's nodes and their other names.", "FILE", Path)]


class Reading(ImageReading, TaxonomyReading, total=False):
    """How all of the inputs are read."""

    allow_contradictions: Annotated[
        bool, Option("Accept a taxonomy that contradicts itself.", flag=bool, default=False)
    ]
    frequency_column: Annotated[str | None, Option("The column of frequencies.", "COLUMN")]
    frequency_unit: Annotated[
        str | None, Option("The frequencies' unit: fractions, percentages or counts.", "UNIT")
    ]
    description_column: Annotated[
        str | None, Option("The column of descriptions, or a part of their files' names.", "COLUMN")
    ]


class EmbeddingKeywords(TypedDict, total=False):
    """How images become features."""

    encoders: Annotated[
        Sequence[str | PathLike] | File,
        Option(
            "A model of timm, transformers or open_clip, or its folder. By default, SigLIP and DINOv2.",
            "NAME",
            list[str],
        ),
    ]
    device: Annotated[str, Option("Where to embed: auto, cpu, cuda or mps.", "NAME", default="auto")]
    precision: Annotated[
        str,
        Option(
            "int8, bfloat16 or float32. With auto, int8 on a CPU and bfloat16 on a GPU.",
            "NAME",
            default="auto",
        ),
    ]


class AdviceKeywords(Knowledge, EmbeddingKeywords, Reading, total=False):
    use_names: Annotated[bool, Option("Read the class names as English text.", flag=bool, default=True)]
    seed: Annotated[
        int, Option("The seed of the random choices, such as the held-out labels.", "N", int, default=0)
    ]


class FitKeywords(AdviceKeywords, total=False):
    max_error: Annotated[
        float | None,
        Option(
            "Back off to groups or to unknown, so that about this per cent of the other answers is false.",
            "PERCENT",
            float,
        ),
    ]
    warp: Annotated[
        str,
        Option(
            "none, symmetric or hinged. With auto, held-out labels choose between the first two; compare "
            "tries and reports all three.",
            "NAME",
            default="auto",
        ),
    ]
    small: Annotated[
        bool, Option("Ship only the smallest encoder, taught by all of them.", flag=bool, default=False)
    ]
    tune: Annotated[
        bool,
        Option(
            "Spend some minutes training the small encoder on the labels, for accuracy.",
            flag=bool,
            default=False,
        ),
    ]
    normal: Annotated[
        str | None,
        Option(
            "The class without faults. A photo with a place unlike all of its photos is abnormal.", "CLASS"
        ),
    ]
    catch: Annotated[
        Mapping[str, float] | None,
        Option(
            "Answer a class, a group or abnormal readily enough to catch this per cent of its photos.",
            "NAME=PERCENT",
            list[str],
        ),
    ]


def options_of(keywords: type) -> dict[str, Option]:
    """The option behind each key of one of the dictionaries above."""
    return {name: get_args(hint)[1] for name, hint in keywords.__annotations__.items()}


def pick(kind: type[T], given: Mapping[str, Any]) -> T:
    """Build a dataclass, or one of the dictionaries above, from those of `given` that it has."""
    names = [each.name for each in fields(kind)] if is_dataclass(kind) else kind.__annotations__
    return kind(**{name: given[name] for name in names if name in given})


def takes(keywords: type) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Spell out a function's `**options` in its signature and its docstring, and refuse any others."""
    added, lines = [], []
    for name, hint in keywords.__annotations__.items():
        kind, option = get_args(hint)
        kind = getattr(kind, "__forward_arg__", kind)
        added.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=kind)
        )
        lines.append(f"{name}: {option.help}")

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        own = inspect.signature(function)
        signature = own.replace(parameters=[*list(own.parameters.values())[:-1], *added])

        @wraps(function)
        def checked(*arguments: P.args, **given: P.kwargs) -> T:
            for name in (name for name in given if name not in signature.parameters):
                hint = suggestion(name, signature.parameters)
                raise LabelwarpError(f"{function.__name__} has no option {name!r}.{hint} Leave it out.")
            return function(*arguments, **given)

        described = textwrap.indent("\n".join(lines), "    ")
        checked.__doc__ = (inspect.getdoc(function) or "").replace(
            "\n\nReturns:", f"\n{described}\n\nReturns:"
        )
        checked.__signature__ = signature  # type: ignore[attr-defined]
        return checked

    return decorate
