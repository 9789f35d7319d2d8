"""The papers' tasks, which train a network. PyTorch is imported only by the stages that need it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelwarp.errors import LabelwarpError
from labelwarp.files import read_json, write_bytes, write_json
from labelwarp.project.arguments import class_taxonomy
from labelwarp.project.inputs import is_empty, locate
from labelwarp.project.layout import CLASSIFIER, CURVES, ENCODER, EXHIBITS, MANIFEST, MODELS, SPLIT, TAXONOMY
from labelwarp.project.results import read_curves
from labelwarp.project.task import PipelineTask
from labelwarp.readers.frequencies import read_frequencies
from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.results import Result, RunEvaluation
from labelwarp.research.settings import FREQUENCIES, Settings
from labelwarp.research.training.launch import leads_machine
from labelwarp.taxonomy import Taxonomy

if TYPE_CHECKING:
    from labelwarp.research.data.image_set import StoredRows
    from labelwarp.research.report.text import Section
    from labelwarp.research.task import Task, Trained
    from labelwarp.research.training.weights import Weights


class PaperTask(PipelineTask):
    trains_a_network = True

    def configure(self, settings: Settings, paths: Mapping[str, str]) -> None:
        if FREQUENCIES in paths:
            settings.constraint.frequencies = read_frequencies(locate(paths[FREQUENCIES]))

    def download(self) -> dict[str, Any]:
        return {
            "fingerprint": self.images.fingerprint,
            "images": len(self.images.labels),
            "size": self.images.images.shape[1],
            "complete": self.images.complete,
            "skipped": self.images.skipped,
            "classes": self.images.classes,
        }

    def taxonomy(self) -> Taxonomy:
        return class_taxonomy(read_json(MANIFEST)["classes"], self.settings.taxonomy)

    def split(self) -> None:
        self.problem.split(stored_taxonomy()).save(SPLIT)

    def pretrain(self) -> None:
        self.save("baseline", self.problem.pretrain(self._rows, self.workspace.checkpoint))

    def finetune_control(self) -> None:
        self.save("control", self._finetuned(None))

    def finetune(self) -> None:
        from labelwarp.research.task import Trained
        from labelwarp.research.training.loop import History

        if self.settings.warp.enabled or self.settings.constraint.enabled:
            trained = self._finetuned(stored_taxonomy())
        else:
            trained = Trained(stored_weights("control"), History(read_json(CURVES / "control.json"), 0.0))
        if leads_machine():
            write_json(CURVES / "delta.json", trained.delta_sweep)
        self.save("finetuned", trained)

    def evaluate(self) -> RunEvaluation:
        control, tuned = stored_weights("control"), stored_weights("finetuned")
        both_phases = self.settings.pretrain.steps and self.settings.finetune.steps
        pretrained = stored_weights("baseline") if both_phases else None
        return self.problem.evaluate(self._rows, control, tuned, stored_taxonomy(), pretrained)

    def report(self, result: Result) -> tuple[list["Section"], str]:
        from labelwarp.research.report.contents import report_sections
        from labelwarp.research.report.rendering import render_webpage

        sections = report_sections(result, read_curves(), read_json(EXHIBITS), stored_taxonomy())
        return sections, render_webpage(sections)

    def export(self) -> None:
        from labelwarp.research.export.encoder import checked_files

        parts = self.problem.deployable(self._rows, stored_weights("finetuned"), stored_taxonomy())
        for path, content in zip((ENCODER, CLASSIFIER), checked_files(*parts), strict=True):
            write_bytes(path, content)

    def benchmark(self, device: str) -> dict[str, Any]:
        import onnx

        from labelwarp.research.export.speed import time_encoder

        return time_encoder(onnx.load(ENCODER), device)

    @cached_property
    def images(self) -> ImageSet:
        from labelwarp.research.data.sources import load_image_set

        data, path = self.settings.data, Path(self.settings.data.path)
        return load_image_set(
            self.settings.dataset,
            cache=self.workspace.cache,
            local=None if is_empty(path) else path,
            size=data.image_size,
            skip_damaged=data.skip_damaged,
        )

    @cached_property
    def problem(self) -> "Task[Any, Any, Any]":
        """The learning problem that `task` names, on the images and the device of this run."""
        from labelwarp.research.tasks import TASKS
        from labelwarp.research.training.devices import dedicate_process, describe_device, select_device

        device = select_device(self.settings.device)
        dedicate_process(device)
        self.workspace.device = describe_device(device)
        if self.images.fingerprint != read_json(MANIFEST)["fingerprint"]:
            raise LabelwarpError(
                "The images have changed. Run `dvc repro --force download`, then `dvc repro`."
            )
        return TASKS[self.settings.task](self.settings, self.images, device, self.workspace.cache)

    def save(self, name: str, trained: "Trained") -> None:
        if leads_machine():
            trained.weights.save(MODELS / f"{name}.safetensors")
            write_json(CURVES / f"{name}.json", trained.history.curve)
            self.workspace.record_time(
                trained.history.resumed_seconds, checkpoint=self.workspace.checkpoint.name
            )

    @property
    def _rows(self) -> "StoredRows":
        return self.problem.split_type.load(SPLIT)

    def _finetuned(self, taxonomy: Taxonomy | None) -> "Trained":
        return self.problem.finetune(
            self._rows, stored_weights("baseline"), taxonomy, self.workspace.checkpoint
        )


def stored_taxonomy() -> Taxonomy:
    return Taxonomy.from_dict(read_json(TAXONOMY))


def stored_weights(name: str) -> "Weights":
    from labelwarp.research.training.weights import Weights

    return Weights.load(MODELS / f"{name}.safetensors")
