"""JSON and YAML as dictionaries, lists, text and None. `no`, `007` and `1.10` stay the text that they are."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from labelwarp.errors import LabelwarpError
from labelwarp.readers.text import clean
from labelwarp.taxonomy import limits

_NULLS = ("", "~", "null", "Null", "NULL")
_NESTING = 2 * limits.DEPTH + 4  # a level can take a list and a mapping


def looks_like_document(text: str) -> bool:
    """JSON, or lines that are all YAML keys and list items, where an outline has bare names."""
    lines = [line for line in map(str.strip, text[:10_000].split("\n")[:50]) if line and line[0] != "#"]
    if re.match(r'\{|\[\s*["{\[]', "".join(lines)):
        return True
    keys = [bool(re.search(r":( |$)", line)) for line in lines]
    is_yaml = all(
        key or line.startswith("- ") or line == "---" for key, line in zip(keys, lines, strict=True)
    )
    return is_yaml and any(keys) and not any(">" in line or line.endswith(";") for line in lines)


def parse_document(text: str, *, json_only: bool) -> Any:
    if json_only or text.lstrip().startswith(("{", "[")):
        try:
            return _parse_json(text)
        except json.JSONDecodeError as error:
            if json_only:
                raise LabelwarpError(f"This is not valid JSON: {error}. Correct that place.") from None
        except RecursionError:
            limits.require_shallow(_NESTING)
    return _parse_yaml(text)


def scalar(value: Any) -> str:
    """A value that has to be one name."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str) or not clean(value):
        raise LabelwarpError(f"A name is expected in place of {value!r:.60}. Quote it if it is one.")
    return clean(value.encode(errors="replace").decode())  # JSON can spell half a character


def _parse_json(text: str) -> Any:
    """One value, or the list of the values of JSON lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_mapping, parse_int=str, parse_float=str, parse_constant=str)
    values, end, more = [], 0, re.compile(r"\S")
    while start := more.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        values.append(value)
    document = values[0] if len(values) == 1 else values
    level, depth = [document], 0
    while level := [inner for outer in level for inner in _contents(outer)]:
        if (depth := depth + 1) > _NESTING:
            limits.require_shallow(depth)
    return document


def _contents(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _mapping(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key keeps all its values, as a list, where parsers would keep only the last."""
    values: dict[str, list[Any]] = {}
    for key, value in pairs:
        values.setdefault(key, []).append(value)
    return {key: found[0] if len(found) == 1 else found for key, found in values.items()}


def _parse_yaml(text: str) -> Any:
    import yaml

    try:
        events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        documents = [document for document in _YamlBuilder(events).documents() if document is not None]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        if "nesting depth" in str(problem):  # libyaml's own limit can be met first, as it reads ahead
            limits.require_shallow(_NESTING)
        raise LabelwarpError(
            f"This is not valid YAML{where}: {problem}. Indent with spaces, end a name that has children "
            "with a colon, and quote names that hold punctuation."
        ) from None
    return documents[0] if len(documents) == 1 else documents


class _YamlBuilder:
    """Builds from the parser's events, so that depth and alias expansion are refused before they cost."""

    def __init__(self, events: Iterable[Any]) -> None:
        self._events = ((type(event).__name__.removesuffix("Event"), event) for event in events)
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its depth
        self._size = 0

    def documents(self) -> Iterator[Any]:
        for kind, _ in self._events:
            if kind == "DocumentStart":
                yield self._build(*next(self._events), depth=0, is_name=False)[0]

    def _build(self, kind: str, event: Any, depth: int, is_name: bool) -> tuple[Any, int]:
        """A value and how deep it is. A key or a list item `is_name`, even when it is spelt `null`."""
        before, height = self._size, 0
        value: Any
        if kind == "Alias":
            if event.anchor not in self._anchors:
                raise LabelwarpError(f"The YAML alias *{event.anchor} has no finished anchor before it.")
            value, size, height = self._anchors[event.anchor]
            self._grow(size, depth + height)
            return value, height
        self._grow(1, depth)
        if kind == "Scalar":
            empty = not event.style and event.value in (_NULLS[:2] if is_name else _NULLS)
            value = None if empty else event.value
            if not event.style and " " in event.value and event.end_mark.line > event.start_mark.line:
                raise LabelwarpError(
                    f"From line {event.start_mark.line + 1}, YAML joins several lines into {value!r:.60}. "
                    "Start each name with '- ' or end it with a colon, or give --format outline."
                )
        else:
            items: list[Any] = []
            while not (inner := next(self._events))[0].endswith("End"):
                is_value = kind == "MappingStart" and len(items) % 2 == 1
                item, below = self._build(*inner, depth + 1, is_name=not is_value)
                items.append(item)
                height = max(height, below + 1)
            value = items if kind == "SequenceStart" else _mapping(_merged(items[::2], items[1::2]))
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before, height
        return value, height

    def _grow(self, size: int, depth: int) -> None:
        self._size += size
        what = "values once its YAML aliases are expanded"
        limits.require_at_most(self._size, limits.DOCUMENT_VALUES, what, "Write each branch once.")
        if depth > _NESTING:
            limits.require_shallow(depth)


def _merged(keys: list[Any], values: list[Any]) -> Iterator[tuple[str, Any]]:
    for key, value in zip(keys, values, strict=True):
        if key != "<<":
            yield scalar(key), value
            continue
        for merged in value if isinstance(value, list) else [value]:
            if not isinstance(merged, dict):
                raise LabelwarpError("A YAML merge key, <<, takes a mapping. Remove it or give it one.")
            yield from merged.items()
