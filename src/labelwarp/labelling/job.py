"""What `labelwarp label` was given, and how that is read again as the answers come in."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from labelwarp.advice.api import with_every_leaf
from labelwarp.advice.tables import label_rows
from labelwarp.errors import LabelwarpError, listed
from labelwarp.fit_options import FitOptions
from labelwarp.labelling.sheet import Sheet
from labelwarp.main_job import run
from labelwarp.model_file.saving import require_place, require_writable
from labelwarp.readers.dataset import Dataset, read_dataset
from labelwarp.readers.notes import Doubt, log_notes
from labelwarp.readers.options import ReadOptions
from labelwarp.report.findings import Findings

_OF_THE_SOURCE: dict[str, Any] = dict.fromkeys(
    ("path_column", "label_column", "split_column", "group_column", "image_folder", "layout")
)


@dataclass(frozen=True)
class Job:
    images: Path
    table: Path
    model: Path
    known: Mapping[str, Any]
    reading: ReadOptions
    options: FitOptions

    @classmethod
    def of(
        cls,
        images: Path,
        table: Path | None,
        model: Path,
        known: Mapping[str, Any],
        reading: ReadOptions,
        options: FitOptions,
    ) -> Self:
        if not images.exists():
            raise LabelwarpError(f"{images} does not exist. Give a folder of photos, or a table of them.")
        table = table or (images if images.is_dir() else images.parent) / "labels.csv"
        if table.suffix.lower() != ".csv" or table.is_dir():
            raise LabelwarpError(
                f"The answers go into a CSV file, which {table} is not. Give --labels FILE.csv."
            )
        require_writable(table)
        require_place(model, with_report=True)
        return cls(images, table, model, with_every_leaf(known), reading, options)

    @contextmanager
    def sheet(self) -> Iterator[Sheet]:
        """With a row for every photo. The first time, it takes over the labels that the photos came with."""
        self.table.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.table.with_name(f".{self.table.name}.lock")).acquire(timeout=1)
        except Timeout:
            raise LabelwarpError(
                f"Another labelwarp label has {self.table} open. Use its page, or stop it."
            ) from None
        with held:
            yield self._opened()

    def read(self) -> Dataset:
        """A photo of no class keeps its row, since that answer may be undone."""
        return read_dataset(
            self.table, **self._known_of_table, options=self._reading_of_table, keep_outsiders=True
        )

    def export(self) -> Findings:
        """Exactly as `labelwarp fit` on the table."""
        require_place(self.model, with_report=True)
        classifier, findings = run(
            self.table, None, self._known_of_table, self._reading_of_table, self.options
        )
        classifier.save(self.model)
        return findings

    def _opened(self) -> Sheet:
        is_new, sheet = not self.table.exists(), Sheet(self.table, self.reading.encoding)
        source = read_dataset(self.images, **self.known, options=self.reading)
        rows = label_rows(source, self.table.parent)
        sheet.add_photos(rows)
        if sheet.trouble:
            raise LabelwarpError(sheet.trouble)
        notes = [*(source.notes if is_new else self.read().notes), *sheet.notices]
        held = ((row, sheet.table.get(sheet.table.photo_key(row["path"]), "label")) for row in rows)
        if changed := [row["path"] for row, label in held if row["label"] not in ("", label)]:
            notes.append(Doubt(f"{self.table} has its own labels for {listed(changed, 3)}."))
        log_notes(notes)
        return sheet

    @property
    def _known_of_table(self) -> dict[str, Any]:
        return {**self.known, "unlabelled": None}

    @property
    def _reading_of_table(self) -> ReadOptions:
        return replace(self.reading, **_OF_THE_SOURCE)
