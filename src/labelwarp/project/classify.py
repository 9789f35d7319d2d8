"""The task `classify`: the main job's steps, as the stages make them.

Features lie in the user's cache, so each stage embeds again at no cost. A fit is stored once, and loaded.
"""

import hashlib
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from labelwarp.encoders.digests import content_digests
from labelwarp.errors import LabelwarpError
from labelwarp.files import write_bytes, write_json
from labelwarp.fit_options import FitOptions
from labelwarp.project.arguments import choices_of, knowledge_of, reading_of
from labelwarp.project.inputs import is_empty
from labelwarp.project.layout import CLASSIFIER, CURVES, ENCODER, MODELS, SPLIT
from labelwarp.project.task import PipelineTask
from labelwarp.readers.dataset import Dataset, read_dataset
from labelwarp.readers.notes import log_notes
from labelwarp.research.evaluation.fitted import evaluate_fit
from labelwarp.research.results import Result, RunEvaluation
from labelwarp.research.settings import Settings
from labelwarp.steps.embedding import Embedded, check_dataset, embed_dataset
from labelwarp.steps.preparing import completed, prepare
from labelwarp.taxonomy import Taxonomy
from labelwarp.validation.assessment import Assessment, assess
from labelwarp.validation.selection import Fitted, fit_head
from labelwarp.validation.stored import Recipe, load_arrays, load_fitted, save_arrays, save_fitted

if TYPE_CHECKING:
    from labelwarp.research.report.text import Section

_BASELINE, _CONTROL, _FINETUNED = (
    MODELS / f"{name}.safetensors" for name in ("baseline", "control", "finetuned")
)


def read(settings: Settings) -> Dataset:
    if is_empty(Path(settings.data.path)):
        raise LabelwarpError(
            f"classify needs your images, and {settings.data.path} is empty. Set data.path in params.yaml."
        )
    reading, normal = reading_of(settings), settings.classify.normal
    return read_dataset(Path(settings.data.path), **knowledge_of(settings), options=reading, normal=normal)


def _recipe(embedded: Embedded) -> Recipe:
    return Recipe([encoder.revision for encoder in embedded.encoders], embedded.scales)


class ClassifyTask(PipelineTask):
    trains_a_network = False

    @cached_property
    def dataset(self) -> Dataset:
        return read(self.settings)

    @cached_property
    def options(self) -> FitOptions:
        return FitOptions(**choices_of(self.settings))

    def download(self) -> dict[str, Any]:
        """Read the images. The fingerprint covers all that a fit reads, and no path."""
        dataset = self.dataset
        log_notes(list(dataset.notes))
        columns = (
            dataset.labels,
            dataset.parts,
            dataset.groups,
            dataset.picked,
            *[dataset.outside] * any(dataset.outside),
            dataset.white,
            dataset.channels,
        )
        known = (dataset.classes.taxonomy.to_dict(), dataset.descriptions, dataset.frequencies)
        hashed = hashlib.sha256(json.dumps([columns, known], default=np.ndarray.tolist).encode())
        hashed.update(b"".join(content_digests(dataset.images)))
        return {
            "fingerprint": hashed.hexdigest(),
            "images": len(dataset.images),
            "complete": True,
            "classes": dataset.classes.names,
        }

    def taxonomy(self) -> Taxonomy:
        return self.dataset.classes.taxonomy

    def split(self) -> None:
        """Store the user's own parts. Cross-validation divides the rest, by groups that features show."""
        tested = np.array([part == "test" for part in self.dataset.parts])
        labelled = np.array([label is not None for label in self.dataset.labels])
        masks = {"labelled": labelled & ~tested, "unlabelled": ~labelled & ~tested, "test": tested}
        save_arrays(SPLIT, {name: np.flatnonzero(mask) for name, mask in masks.items()}, {})

    def pretrain(self) -> None:
        """Fill the feature cache, and record what was embedded, and by what."""
        embedded = self._embed(self.options.precision)
        digests = np.frombuffer(b"".join(embedded.digests), np.uint8).reshape(len(embedded.digests), -1)
        encoders = [{"name": encoder.name, "revision": encoder.revision} for encoder in embedded.encoders]
        description = {"encoders": encoders, "precision": embedded.passes.compute.of_images}
        save_arrays(_BASELINE, {"digests": digests, "scales": embedded.scales}, description)
        write_json(CURVES / "baseline.json", [])
        self.workspace.record_time()

    def finetune_control(self) -> None:
        """Fit without the warp."""
        embedded = self._embed(load_arrays(_BASELINE)[1]["precision"])
        self._save(_CONTROL, fit_head(embedded.data, "none", seed=self.options.seed, compare=False), embedded)

    def finetune(self) -> None:
        """Fit as `labelwarp fit` does."""
        embedded = self._embed(load_arrays(_BASELINE)[1]["precision"])
        write_json(CURVES / "delta.json", [])
        self._save(_FINETUNED, self._fit(embedded), embedded)

    def evaluate(self) -> RunEvaluation:
        embedded, fitted, assessment = self._stored_fit()
        return evaluate_fit(fitted, assessment, embedded.test_labels)

    def report(self, result: Result) -> tuple[list["Section"], str]:
        from labelwarp.report.findings import Findings
        from labelwarp.report.page import render_page
        from labelwarp.report.summary import summary_lines
        from labelwarp.research.report.kinds import FittedRun

        findings = Findings(*self._stored_fit())
        return FittedRun(result).sections(summary_lines(findings)), render_page(findings)

    def export(self) -> None:
        from labelwarp.encoders.graph import encoder_graph
        from labelwarp.model_file.checksum import sealed
        from labelwarp.steps.export import export_classifier

        embedded, fitted, assessment = self._stored_fit()
        export_classifier(embedded, fitted, assessment, file_precision=self.options.compute.of_file).save(
            CLASSIFIER
        )
        encoders = encoder_graph(embedded.encoders, embedded.preprocessing, self.options.compute.of_file)
        write_bytes(ENCODER, sealed(encoders))

    def benchmark(self, device: str) -> dict[str, Any]:
        from labelwarp.research.export.speed import time_models

        return time_models(CLASSIFIER, ENCODER, device)  # the warp is part of the head

    def _embed(self, precision: str) -> Embedded:
        check_dataset(self.dataset, self.options)
        chosen = replace(self.options, precision=precision)
        return prepare(embed_dataset(self.dataset, chosen, self.settings.data.skip_damaged), chosen)

    def _fit(self, embedded: Embedded) -> Fitted:
        return fit_head(embedded.data, self.options.warp, seed=self.options.seed)

    def _save(self, path: Path, fitted: Fitted, embedded: Embedded) -> None:
        precisions = {"features": embedded.passes.compute.of_images}
        save_fitted(path, fitted, embedded.data, _recipe(embedded), precisions=precisions)
        held_out, folds = fitted.out_of_fold, fitted.folds
        scores = (
            [100 * float(folds.weights @ held_out.right)] if held_out and folds and folds.informative else []
        )
        write_json(
            CURVES / f"{path.stem}.json", [{"step": 0, "validation": round(score, 2)} for score in scores]
        )
        self.workspace.record_time()

    def _stored_fit(self) -> tuple[Embedded, Fitted, Assessment]:
        """Load the fit. A file of format version 1 holds too little, so its fit is made again."""
        stored = load_arrays(_FINETUNED)[1]
        embedded = self._embed(stored["precisions"]["features"])
        is_whole = "fitted" in stored
        fitted = (
            load_fitted(_FINETUNED, embedded.data, _recipe(embedded)) if is_whole else self._fit(embedded)
        )
        fitted, options = completed(fitted, embedded), self.options
        return (
            embedded,
            fitted,
            assess(fitted, embedded.test_labels, options.max_error, embedded.drift, options.catch),
        )
