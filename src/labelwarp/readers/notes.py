"""What a reader inferred, a line each. Readers append to a list that their caller gives them."""

import logging

from labelwarp.errors import printable

Notes = list[str]


class Caution(str):
    """A note on something that may be a mistake."""


class UnknownLabels(Caution):
    """A caution that a model lacks some of the labels."""


class LeftOut(Caution):
    """A note that names images or labels that are not used. The labelling page shows it too."""


class NoLabelColumn(str):
    """The reason why a table gave no labels."""


def log_notes(notes: Notes) -> None:
    """For the callers that return no notes."""
    for note in notes:
        logging.getLogger(__name__).log(
            logging.WARNING if isinstance(note, Caution) else logging.INFO, printable(note)
        )
