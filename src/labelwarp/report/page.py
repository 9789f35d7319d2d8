"""The report beside the model: one page that needs no network."""

import base64
import io
from dataclasses import replace
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from PIL import Image

from labelwarp.errors import printable
from labelwarp.images.decode import Damaged, decode_each, name_of
from labelwarp.images.overlay import with_evidence
from labelwarp.model_file.saving import MODEL_NAME, REPORT_MARK
from labelwarp.report import sentences, verdict
from labelwarp.report.findings import Findings
from labelwarp.rows import rows_by_class, spread
from labelwarp.steps.normality import evidence_map
from labelwarp.validation.groups import Pairs

_THUMBNAIL, _WIDEST_MATRIX, _GALLERY = 144, 15, 12
_MOST_CLASSES, _MOST_CONFUSIONS, _MOST_PAIRS, _MOST_PHOTOS = 6, 6, 6, 3


class Photo(NamedTuple):
    source: str  # a data address
    file: str
    caption: str


def render_page(findings: Findings) -> str:
    template = files("labelwarp.report").joinpath("page.html.jinja").read_text(encoding="utf-8")
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            value if isinstance(value, Markup) or not isinstance(value, str) else printable(value)
        ),
    )
    album, duplicates = _Album(findings), findings.assessment.duplicates
    return environment.from_string(template).render(
        mark=Markup(REPORT_MARK),
        version=version("labelwarp"),
        drift=round(100 * findings.embedded.drift),
        say=sentences,
        verdict=verdict,
        model_name=Markup(MODEL_NAME),
        matrix=findings.confusion()
        if len(findings.names) <= _WIDEST_MATRIX and not findings.multi_label
        else None,
        findings=findings,
        assessment=findings.assessment,
        weakest=[(each, album.mistakes(each.number)) for each in findings.weakest()[:_MOST_CLASSES]],
        confusions=album.confusions(),
        strangers=album.strangers(),
        maps=album.maps(),
        across_classes=album.pairs(duplicates.across_classes),
        across_splits=album.pairs(duplicates.across_splits),
    )


class _Album:
    def __init__(self, findings: Findings) -> None:
        self._findings, self._embedded, self._names = findings, findings.embedded, findings.names
        outcomes = findings.assessment.outcomes
        self._confusions = {} if outcomes is None else outcomes.confusions()

    def mistakes(self, label: int) -> list[Photo]:
        if outcomes := self._findings.assessment.label_outcomes:
            truth, chosen = outcomes.tags[:, label], outcomes.chosen[:, label]
            missed, false = outcomes.rows[(truth == 1) & ~chosen], outcomes.rows[(truth == 0) & chosen][:1]
            photos = [self._photo(row, "missed") for row in missed[: _MOST_PHOTOS - len(false)]]
            return photos + [self._photo(row, "wrongly given") for row in false]
        found = [
            (row, taken)
            for (truth, taken), rows in self._confusions.items()
            if truth == label
            for row in rows
        ]
        return [self._photo(row, f"taken for {self._names[taken]}") for row, taken in found[:_MOST_PHOTOS]]

    def confusions(self) -> list[tuple[str, str, int, list[Photo]]]:
        """The commonest confusions, each with a photo of the other class beside the mistaken ones."""
        found = []
        for (truth, taken), rows in list(self._confusions.items())[:_MOST_CONFUSIONS]:
            photos = [self._photo(row, self._names[truth]) for row in rows[: _MOST_PHOTOS - 1]]
            example = np.flatnonzero(self._embedded.data.labels == taken)[:1]
            photos += [self._photo(row, f"compare: {self._names[taken]}") for row in example]
            found.append((self._names[truth], self._names[taken], len(rows), photos))
        return found

    def strangers(self) -> list[Photo]:
        return [self._photo(row, "") for row in spread(self._findings.strangers, _GALLERY)]

    def maps(self) -> list[Photo]:
        """Photos with the evidence over them: test photos if there are any, of each class in turn."""
        embedded, normality = self._embedded, self._embedded.normality
        labels = embedded.test_labels if (embedded.test_labels >= 0).any() else embedded.data.labels
        by_class = rows_by_class(labels, np.flatnonzero((labels >= 0) & (labels < len(self._names))))
        if normality and len(by_class) > 1:
            by_class.pop(normality.normal, None)
        rows = [row for each in by_class.values() for row in spread(each, -(-_GALLERY // len(by_class)))]
        maps = ((row, evidence_map(embedded, row)) for row in rows[:_GALLERY])
        captions = embedded.dataset.labels
        return [
            self._photo(row, (captions[row] or "").rpartition("/")[2], found)
            for row, found in maps
            if found is not None
        ]

    def pairs(self, pairs: Pairs) -> list[list[Photo]]:
        closest = np.argsort(pairs.distances)[:_MOST_PAIRS]
        return [
            [self._photo(row, self._role(row)) for row in (pairs.first[at], pairs.second[at])]
            for at in closest
        ]

    def _role(self, row: int) -> str:
        dataset = self._embedded.dataset
        label = (dataset.labels[row] or "no label").rpartition("/")[2]
        return f"{label} (test)" if dataset.parts[row] == "test" else label

    def _photo(self, row: int, caption: str, evidence: np.ndarray | None = None) -> Photo:
        image = self._embedded.dataset.images[row]
        (pixels,) = decode_each([image], replace(self._embedded.preprocessing, size=_THUMBNAIL))
        jpeg = io.BytesIO()
        if not isinstance(pixels, Damaged):  # it may have been moved since it was embedded
            picture = Image.fromarray(pixels)
            (picture if evidence is None else with_evidence(picture, evidence)).save(jpeg, "JPEG", quality=80)
        address = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
        return Photo(address, "/".join(name_of(image, int(row)).parts[-2:]), caption)
