"""JSON and YAML as dictionaries, lists, text and None. `no`, `007` and `1.10` stay the text that they are."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import Any

import yaml

from labelwarp.errors import LabelwarpError, require_at_most
from labelwarp.readers import limits
from labelwarp.readers.words import clean
from labelwarp.taxonomy.limits import DEPTH, require_shallow

_NESTING = 2 * DEPTH + 4  # a level can take a list and a mapping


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
            require_shallow(_NESTING)
    return _parse_yaml(text)


def scalar(value: Any) -> str:
    """A value that has to be one name."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str) or not clean(value):
        raise LabelwarpError(f"A name is expected in place of {value!r:.60}. Quote it if it is one.")
    return clean(value.encode(errors="replace").decode())  # JSON can spell half a character


def as_list(value: Any) -> list[Any]:
    """A value that may be one item or several."""
    return value if isinstance(value, list) else [value]


def _parse_json(text: str) -> Any:
    """One value, or the list of the values of JSON lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_mapping, parse_int=str, parse_float=str, parse_constant=str)
    values, end, more = [], 0, re.compile(r"\S")
    while start := more.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        values.append(value)
    return _bounded(values, most=len(text))


def _parse_yaml(text: str) -> Any:
    try:
        # libyaml builds by recursion, and a deep enough file would crash the process.
        events = yaml.parse(text, _TextLoader)
        steps = (
            isinstance(e, yaml.CollectionStartEvent) - isinstance(e, yaml.CollectionEndEvent) for e in events
        )
        if any(depth > _NESTING for depth in accumulate(steps)):
            require_shallow(_NESTING)
        documents = [document for document in yaml.load_all(text, _TextLoader) if document is not None]
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", error)
        if "depth" in str(problem):  # the library's own limit can be met first, as it reads ahead
            require_shallow(_NESTING)
        raise LabelwarpError(
            f"This is not valid YAML{where}: {problem}. Indent with spaces, end a name that has children "
            "with a colon, and quote names that hold punctuation."
        ) from None
    return _bounded(documents, limits.DOCUMENT_VALUES)


def _bounded(documents: list[Any], most: int) -> Any:
    """The one document, or the list of several, unless it is too deep or its aliases make it vast."""
    level, size = documents, 0
    for _ in range(_NESTING + 1):
        inside = (
            outer.values() if isinstance(outer, dict) else outer
            for outer in level
            if isinstance(outer, dict | list)
        )
        level = list(islice((value for values in inside for value in values), most + 1))
        _require_few_values(size := size + len(level), most)
    if level:
        require_shallow(_NESTING)
    return documents[0] if len(documents) == 1 else documents


def _require_few_values(count: int, most: int) -> None:
    require_at_most(count, most, "values once its YAML aliases are expanded", "Write each branch once.")


def _mapping(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key keeps all its values, as a list, where parsers would keep only the last."""
    values: dict[str, list[Any]] = {}
    for key, value in pairs:
        values.setdefault(key, []).append(value)
    return {key: found[0] if len(found) == 1 else found for key, found in values.items()}


class _TextLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Every scalar is text, except a mapping's empty value."""

    def construct_text(self, node: yaml.ScalarNode) -> str | None:
        text = yaml.BaseLoader.construct_scalar(self, node)
        if not node.style and " " in text and node.end_mark.line > node.start_mark.line:
            raise LabelwarpError(
                f"From line {node.start_mark.line + 1}, YAML joins several lines into {text!r:.60}. "
                "Start each name with '- ' or end it with a colon, or give the taxonomy the format outline."
            )
        return None if not node.style and text in ("", "~") else text

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        def value(inner: yaml.Node) -> Any:
            return None if inner.tag.endswith(":null") else self.construct_object(inner)

        self.flatten_mapping(node)
        return _mapping((scalar(self.construct_object(key)), value(inner)) for key, inner in node.value)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        _require_few_values(len(node.value), limits.DOCUMENT_VALUES)

    def construct_any(self, node: yaml.Node) -> Iterator[Any] | str | None:
        if isinstance(node, yaml.ScalarNode):
            return self.construct_text(node)
        if isinstance(node, yaml.MappingNode):
            return self.construct_yaml_map(node)
        return self.construct_yaml_seq(node)

    yaml_constructors = {None: construct_any}  # noqa: RUF012
