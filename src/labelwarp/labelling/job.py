"""What `labelwarp label` was given, and how that is read again as the answers come in."""

import hashlib
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from labelwarp.advice.api import with_every_leaf
from labelwarp.errors import LabelwarpError
from labelwarp.fit_options import FitOptions
from labelwarp.labelling.store import LiveStore
from labelwarp.main_job import run
from labelwarp.model_file.saving import require_place, require_writable
from labelwarp.readers.answers.contents import stamp_of
from labelwarp.readers.answers.journal import journal_path
from labelwarp.readers.answers.reading import DEFAULT_NAME, find_answer_tables, is_answer_table
from labelwarp.readers.answers.store import Source
from labelwarp.readers.answers.table import unfit_for_answers
from labelwarp.readers.dataset import Dataset, read_dataset, with_folders_apart
from labelwarp.readers.label_sets import LooseSeparator
from labelwarp.readers.listing import list_images, list_source, with_pool
from labelwarp.readers.notes import Notes, log_notes
from labelwarp.readers.options import NO_COLUMN, ReadOptions
from labelwarp.readers.roles import Entry
from labelwarp.report.findings import Findings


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
        default = (images if images.is_dir() else images.parent) / DEFAULT_NAME
        table = Path(table or reading.answers or find_answer_tables(images, reading).own or default)
        if table.suffix.lower() != ".csv" or table.is_dir():
            raise LabelwarpError(
                f"The answers go into a CSV file, which {table} is not. Give --labels FILE.csv."
            )
        require_writable(table)
        require_place(model, with_report=True)
        reading = replace(reading, answers=table, skip_damaged=True)  # a bad photo costs only itself
        return cls(images, table, model, with_every_leaf(known), reading, options)

    @property
    def id(self) -> str:
        """Tells this table from others, in hexadecimal digits."""
        return hashlib.blake2b(bytes(self.table.resolve()), digest_size=8).hexdigest()

    @property
    def lists_classes(self) -> bool:
        """Whether a file names the classes. Otherwise a class lasts only as long as it has a label."""
        return any(self.known.get(name) is not None for name in ("taxonomy", "classes"))

    @property
    def fit_command(self) -> str:
        """The start of a command that reads the answers."""
        words = ["labelwarp", "fit", str(self.images), "--answers", str(self.table)]
        with suppress(LabelwarpError):  # several tables hold answers
            found = find_answer_tables(self.images, replace(self.reading, answers=None)).own
            words = words[:3] if found and found.resolve() == self.table.resolve() else words
        return shlex.join(words + ["--multi-label"] * self.reading.multi_label)

    @contextmanager
    def store(self) -> Iterator[LiveStore]:
        """Open the table, with a row for every photo. Nothing is written until the inputs have been read."""
        self.table.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.table.with_name(f".{self.table.name}.lock")).acquire(timeout=1)
        except Timeout:
            raise LabelwarpError(
                f"Another labelwarp label has {self.table} open. Use its page, or stop it."
            ) from None
        with held:
            reading = with_folders_apart(
                self.reading, self.images, self.known.get("unlabelled"), self.known.get("descriptions")
            )
            is_first = not is_answer_table(self.table)
            for given in filter(Path.exists, {self.images, self.table} if is_first else ()):
                # What is ambiguous in the user's own files is refused, before the table is taken over.
                options = reading if given == self.images else reading.for_another_table()
                notes: Notes = []
                list_images(given, None, replace(options, answers=NO_COLUMN), notes)
                is_loose = any(isinstance(each, LooseSeparator) for each in notes)
                if is_loose and given.resolve() == self.table.resolve():
                    raise unfit_for_answers(self.table, "; between its labels")
            log_notes(list(self.read().notes))
            store = LiveStore(self.table, self.images, reading)
            if is_first and not store.table.is_new and not any(map(stamp_of, store.table)):
                raise unfit_for_answers(self.table, "paths that start at its folder")
            store.record_source()
            store.take_photos(self.photos(store))
            yield store

    def photos(self, store: LiveStore) -> Source:
        """List the source and the unlabelled photos anew."""
        source = {store.key_of(entry.image): entry for entry in list_source(store, [])}
        unlabelled = self.known.get("unlabelled")
        pool = with_pool([], unlabelled, self.reading, []) if unlabelled else []
        groups = {store.key_of(entry.image): entry.group for entry in pool}
        pooled = {key: Entry(Path(key), store.given(key), group=group) for key, group in groups.items()}
        return pooled | source

    def read(self) -> Dataset:
        """Read as `fit` does, but with any number of classes."""
        exists = self.table.exists() or journal_path(self.table).exists()
        reading = self.reading if exists else replace(self.reading, answers=None)
        return read_dataset(self.images, **self.known, options=reading, needs_classes=False)

    def export(self) -> Findings:
        """Write the model exactly as `labelwarp fit --skip-damaged` does."""
        require_place(self.model, with_report=True)
        classifier, findings = run(self.images, None, self.known, self.reading, self.options)
        classifier.save(self.model)
        return findings
