"""A user's file as text, as a table or as a document. It is decoded and parsed at most once."""

import codecs
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError, about, require_at_most
from labelwarp.readers import limits
from labelwarp.readers.documents import looks_like_document, parse_document
from labelwarp.readers.notes import Caution, Notes
from labelwarp.readers.tables import Rows, split_rows
from labelwarp.readers.workbooks import read_sheets

_CONTROL = re.compile("[\x00-\x08\x0e-\x1f]")
_SAVE_AGAIN = "Save it as plain UTF-8 text, or a spreadsheet as .xlsx."


@dataclass
class File:
    path: Path
    encoding: str | None = None
    notes: Notes = field(default_factory=list)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def content(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                content = file.read(limits.TEXT_BYTES + 1)
        except OSError as error:
            raise LabelwarpError(f"Cannot read {self.path}: {error.strerror}. Check the path.") from None
        require_at_most(len(content), limits.TEXT_BYTES, f"bytes in {self.path}", "Give a smaller file.")
        return content

    @property
    def is_workbook(self) -> bool:
        return self.content.startswith(b"PK\x03\x04")

    @cached_property
    def text(self) -> str:
        """With `\\n` ending its lines."""
        text = re.sub("\r\n?", "\n", self.decoded[1].replace("\ufeff", "")).removesuffix("\x1a")
        if control := _CONTROL.search(text):
            line = text.count("\n", 0, control.start()) + 1
            raise LabelwarpError(
                f"{self.path} is not a text file: line {line} holds {control[0]!r}. {_SAVE_AGAIN}"
            )
        pasted_from_markdown = text.lstrip().startswith("```")
        return re.sub(r"(?m)^```\w* *$", "", text) if pasted_from_markdown else text

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The numbered lines that are neither blank nor `# comments`."""
        numbered = enumerate(self.text.split("\n"), 1)
        return [(n, line.rstrip()) for n, line in numbered if line.split(maxsplit=1)[:1] not in ([], ["#"])]

    @cached_property
    def sheets(self) -> list[Rows]:
        """The visible sheets of a workbook that have rows, or the one table of a text."""
        with about(self.path):
            return read_sheets(self.content) if self.is_workbook else [split_rows(self.text)]

    @cached_property
    def rows(self) -> Rows:
        """The first sheet with a table. A title above the header stays a row."""
        tables = [rows for rows in self.sheets if len(rows) > 1 and len(rows[0]) > 1]
        if len(tables) > 1:
            self.note("of its sheets, only the first with a table is read.", doubt=True)
        return (tables or self.sheets)[0]

    @cached_property
    def is_document(self) -> bool:
        if self.is_workbook or self.suffix in (".csv", ".tsv", ".obo", ".md"):
            return False
        return self.suffix in (".yaml", ".yml", ".json", ".jsonl") or looks_like_document(self.text)

    @cached_property
    def document(self) -> Any:
        with about(self.path):
            return parse_document(self.text, json_only=self.suffix in (".json", ".jsonl"))

    @property
    def mapping(self) -> dict[str, Any]:
        """The document if it is a mapping. Otherwise an empty one."""
        return self.document if self.is_document and isinstance(self.document, dict) else {}

    def note(self, text: str, *, doubt: bool = False) -> None:
        self.notes.append((Caution if doubt else str)(f"{self.path.name}: {text}"))

    @cached_property
    def decoded(self) -> tuple[str, str]:
        """The encoding, and the text with its own line endings."""
        import chardet

        content, era = self.content, chardet.EncodingEra.MODERN_WEB
        # --encoding is given for all files at once, and ours have the mark.
        given = None if content.startswith(codecs.BOM_UTF8) else self.encoding
        encoding = given or chardet.detect(content, encoding_era=era, max_bytes=len(content) + 1)["encoding"]
        if encoding is None:
            raise LabelwarpError(f"{self.path} is not a text file. {_SAVE_AGAIN}")
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise LabelwarpError(
                f"{self.path} cannot be read as {encoding}: {error}. Give its --encoding, such as cp1252."
            ) from None
        if not self.encoding and not encoding.lower().startswith("utf") and not text.isascii():
            sample = next(word for word in re.split(r"[\s,;|]", text, flags=re.ASCII) if not word.isascii())
            self.note(
                f"read as {encoding}, which gives {sample[:40]!r}. --encoding overrides that.", doubt=True
            )
        return encoding, text
