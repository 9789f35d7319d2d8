"""A run as one record: its settings, data, hardware, time and arms."""

from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from labelwarp.files import read_json
from labelwarp.project.compose import dotted
from labelwarp.project.workspace import COMPARISON, CURVES, MANIFEST, TIMINGS
from labelwarp.research.report.text import Curves, Result
from labelwarp.research.settings import Settings

FORMAT_VERSION = 1
_TIMED = (
    "download",
    "split",
    "pretrain-baseline",
    "finetune-control",
    "insert-warp-and-finetune",
    "evaluate",
)
_PATHS = ("data.path", "taxonomy.path", "taxonomy.names", "taxonomy.aliases")
_SOMETIMES_PATHS = ("backbone.name", "constraint.frequencies")


def paths_among(settings: Mapping[str, Any]) -> dict[str, str]:
    """Those of the dotted settings that name a file or a folder."""
    texts = {key: value for key, value in settings.items() if value and isinstance(value, str)}
    return {
        key: text
        for key, text in texts.items()
        if key in _PATHS or (key in _SOMETIMES_PATHS and Path(text).exists())
    }


def portable(path: str) -> str:
    """A path outside the project means nothing to a reader, so only its last name is kept."""
    outside = Path(path).is_absolute() or ".." in Path(path).parts
    return f"/path/to/{Path(path).name}" if outside else path


def kept_step(curve: list[dict[str, float]]) -> int:
    """The step whose weights training kept: the last with the best validation score."""
    return int(max(reversed(curve), key=lambda point: point["validation"])["step"])


def read_curves() -> Curves:
    return {
        name: read_json(CURVES / f"{name}.json") for name in ("baseline", "control", "finetuned", "delta")
    }


def gather_run(settings: Settings, curves: Curves) -> Result:
    timings = {stage: read_json(TIMINGS / f"{stage}.json") for stage in _TIMED}
    training = timings["pretrain-baseline"]
    resolved = asdict(settings)
    for key, path in paths_among(dict(dotted(resolved))).items():
        section, name = key.split(".")
        resolved[section][name] = portable(path)
    return {
        "format_version": FORMAT_VERSION,
        "settings": resolved,
        "data": {key: value for key, value in read_json(MANIFEST).items() if key != "classes"},
        "hardware": training["processor"]
        + ("" if training["device"] == "cpu" else f", {training['device']}"),
        "versions": {name: version(name) for name in ("torch", "numpy", "onnx")},
        "minutes": round(sum(timing["seconds"] for timing in timings.values()) / 60, 1),
        "stage_seconds": {stage: timing["seconds"] for stage, timing in timings.items()},
        "kept_steps": {name: kept_step(curves[name]) for name in ("baseline", "control", "finetuned")},
        "delta_sweep": curves["delta"],
        **read_json(COMPARISON),
    }
