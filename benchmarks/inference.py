"""The exported encoder against itself without the warp and against PyTorch; and the cost of episodes."""

import numpy as np
import torch
from onnxruntime import InferenceSession

from benchmarks.features import CurrentRun, current_run
from benchmarks.harness import Comparison, Row, compare
from labelwarp.model_file.runtime import open_session, provider_of
from labelwarp.research.export.encoder import export_encoder, without_warp
from labelwarp.research.export.speed import runner
from labelwarp.research.fewshot.accuracy import scored_episodes
from labelwarp.research.fewshot.heads import HEADS
from labelwarp.research.training.embedding import embed


@torch.no_grad()
def run(device: torch.device) -> list[Comparison]:
    current = current_run(device)
    return [*_encoder(current), _episodes(current)]


def _encoder(current: CurrentRun) -> list[Comparison]:
    # `steps` is a floor, so this takes the fewest that hold the error.
    warp = {"enabled": True, "delta": 20.0, "anchors_per_class": 8, "steps": 1, "compile": False}
    task, objective = current.changed(warp=warp).task, current.objective()
    task.add_methods(objective, current.taxonomy)
    model = objective.model
    assert model.warping is not None
    layer, device = model.warping.layer, task.device
    images = task.images.images[current.split.validation[:64]]
    encoder = export_encoder(model.cpu().backbone, model.frozen_warp(), images)
    warped, plain = (
        open_session(graph.SerializeToString(), device.type, spin=False)
        for graph in (encoder, without_warp(encoder))
    )

    eager = torch.nn.Sequential(model.to(device).backbone, model.frozen_warp())
    batch = torch.tensor(images, device=device)
    setting = f"{len(layer.anchors)} anchors, {layer.steps} steps"
    layer.steps = 50
    exact = model.frozen_warp()(model.backbone(batch)).cpu().numpy()

    def error(found: np.ndarray) -> float:
        return float((np.linalg.norm(found - exact, axis=1) / np.linalg.norm(exact, axis=1)).max())

    onnx_error, provider = error(_features(warped, images)), provider_of(warped)
    large = compare(
        {"with": runner(warped, images), "without": runner(plain, images)}, device=device, repeats=101
    )
    single = compare(
        {"onnx": runner(warped, images[:1]), "eager": lambda: eager(batch[:1])}, device=device, repeats=501
    )
    cost = large["with"].median_ms / large["without"].median_ms
    speedup = single["eager"].median_ms / single["onnx"].median_ms
    return [
        Comparison(
            f"ONNX Runtime encoder, batch 64, {setting}",
            [
                Row("with the warp", large["with"], onnx_error, provider),
                Row("without", large["without"], None, provider),
            ],
            cost,
            "≤ 1.3× without the warp",
            cost <= 1.3,
        ),
        Comparison(
            f"ONNX Runtime encoder, batch 1, {setting}",
            [
                Row("ONNX Runtime", single["onnx"], onnx_error, provider),
                Row("eager PyTorch", single["eager"], error(eager(batch).cpu().numpy())),
            ],
            speedup,
            "≥ 2.5× faster than eager PyTorch",
            speedup >= 2.5,
        ),
    ]


def _features(session: InferenceSession, images: np.ndarray) -> np.ndarray:
    return np.asarray(session.run(["features"], {"images": images})[0])


def _episodes(current: CurrentRun) -> Comparison:
    task = current.changed(evaluate={"part": "test", "episodes": 2000, "shots": [1, 5]}).task
    backbone, store = current.model().backbone, task.store

    def features() -> torch.Tensor:
        return embed(backbone, store, current.split.test)

    def evaluate() -> None:
        scored_episodes(task.images, current.split, task.settings).accuracies(features(), HEADS["proto"])

    contenders = {"sampling, embedding and scoring": evaluate, "embedding alone": features}
    timings = compare(contenders, device=task.device, repeats=5, warmup=1)
    whole, embedding = (timing.median_ms for timing in timings.values())
    return Comparison(
        f"2,000 episodes each at 1 and 5 shots, on {len(current.split.test):,} images",
        [Row(name, timing) for name, timing in timings.items()],
        whole / embedding,
        "≤ 1.3× embedding the images once",
        whole / embedding <= 1.3,
    )
