"""A run as one record: its settings, data, hardware, time and arms."""

from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from labelwarp.files import read_json
from labelwarp.project.compose import relocated
from labelwarp.project.layout import COMPARISON, CURVES, MANIFEST
from labelwarp.research.results import Comparison, Curve, Curves, Result
from labelwarp.research.settings import Settings

FORMAT_VERSION = 1


def portable(path: str) -> str:
    """Shorten a path outside the project to its last name, since the rest means nothing to a reader."""
    outside = Path(path).is_absolute() or ".." in Path(path).parts
    return f"/path/to/{Path(path).name}" if outside else path


def kept_step(curve: Curve, keep: str = "best") -> int:
    """The step whose weights training kept: the last, or the last with the best validation score."""
    candidates = curve if keep == "best" else curve[-1:]
    return int(max(reversed(candidates), key=lambda point: point["validation"])["step"]) if curve else 0


def read_curves() -> Curves:
    return {
        name: read_json(CURVES / f"{name}.json") for name in ("baseline", "control", "finetuned", "delta")
    }


def gather_run(settings: Settings, timings: Mapping[str, Any]) -> Result:
    """Collect the stages' outputs into one result. `timings` are those of the stages up to `evaluate`."""
    curves, comparison = read_curves(), cast(Comparison, read_json(COMPARISON))
    schedules = {"baseline": settings.pretrain, "control": settings.finetune, "finetuned": settings.finetune}
    training = timings["pretrain-baseline"]
    return {
        "format_version": FORMAT_VERSION,
        "settings": asdict(relocated(settings, portable)),
        "data": {key: value for key, value in read_json(MANIFEST).items() if key != "classes"},
        "hardware": training["processor"]
        + ("" if training["device"] == "cpu" else f", {training['device']}"),
        "versions": {name: version(name) for name in ("torch", "numpy", "onnx")},
        "minutes": round(sum(timing["seconds"] for timing in timings.values()) / 60, 1),
        "stage_seconds": {stage: timing["seconds"] for stage, timing in timings.items()},
        "kept_steps": {name: kept_step(curves[name], schedule.keep) for name, schedule in schedules.items()},
        "delta_sweep": curves["delta"],
        "curves": {name: curves[name] for name in schedules},
        **comparison,
    }
