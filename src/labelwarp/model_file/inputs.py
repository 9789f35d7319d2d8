"""The images to classify, from files, folders, tables and DataFrames."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelwarp.cells import unguarded
from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Source
from labelwarp.readers.find import Pictures, find_sources, is_image_name
from labelwarp.readers.notes import Notes, log_notes
from labelwarp.readers.options import INFERRED, NO_COLUMN, ReadOptions

if TYPE_CHECKING:
    from pandas import DataFrame


def images_in(given: Pictures | DataFrame, options: ReadOptions = INFERRED) -> list[Source]:
    """List the images in the order given. A DataFrame gives exactly one for each row.

    The readers of tables are imported only for a table, since plain prediction starts sooner without them.
    """
    options = replace(options, label_column=NO_COLUMN, split_column=NO_COLUMN, group_column=NO_COLUMN)
    if hasattr(given, "columns"):
        return [*_in_frame(given, options)]
    sources = find_sources(given)
    # Among photos, as from `photos/*`, a text file is a stray and no table.
    return _in_file(sources[0], options) if len(sources) == 1 else sources


def _in_file(source: Source, options: ReadOptions) -> list[Source]:
    if not isinstance(source, Path) or is_image_name(source.name):
        return [source]
    from labelwarp.readers.label_formats import SUFFIXES
    from labelwarp.readers.label_table import read_label_file

    if source.suffix.lower() not in SUFFIXES:
        return [source]
    return [entry.image for entry in read_label_file(source, options, [])]


def _in_frame(frame: Any, options: ReadOptions) -> list[Path]:
    """Find the files as `fit` does, but merge no rows and leave none out."""
    from labelwarp.readers.in_memory import frame_rows
    from labelwarp.readers.label_columns import LabelTable
    from labelwarp.readers.locating import Locator, file_name
    from labelwarp.readers.roles import Entry

    if not len(frame):
        return []
    locator = Locator(Path(options.image_folder or ""), fixed=options.image_folder is not None)
    _, *rows = table = frame_rows(frame)
    column = LabelTable(table, options, locator).columns().path
    names = [Entry(file_name(unguarded(row[column]))) for row in rows if row[column]]
    if gaps := len(frame) - len(names):
        raise LabelwarpError(
            f"The column {table[0][column]!r} names no image in {gaps:,} of {len(frame):,} rows. Drop those."
        )
    notes: Notes = []
    files = locator.locate(names, rows, "The DataFrame", notes)
    log_notes(notes)
    return files
