"""Store this release's files, in a new folder: `pytest tests/compatibility/record.py`."""

import lzma
import shutil
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
from PIL import Image

import labelwarp
from labelwarp import Classifier, Taxonomy
from labelwarp.files import write_json
from labelwarp.labelling.store import LiveStore
from labelwarp.model_file.checksum import sealed
from labelwarp.model_file.graph import attach
from labelwarp.readers.answers.journal import Cells, Point
from labelwarp.readers.options import INFERRED
from labelwarp.readers.roles import Entry
from labelwarp.research.export.encoder import export_encoder
from labelwarp.research.training.loop import train
from labelwarp.research.training.weights import Weights

TAXONOMY = Taxonomy(
    [*((f"class{label:02}", f"pair{label // 2}") for label in range(4)), ("class01", "pet")],
    exclusions=[("pet", "pair1")],
)


def repetitive(weights):
    """Large tensors repeat their first 251 numbers, so that the files compress to a few kilobytes."""
    tensors = {
        name: tensor.flatten()[torch.arange(tensor.numel()) % 251].view(tensor.shape)
        for name, tensor in weights.tensors.items()
    }
    return Weights(tensors, weights.description)


def record_weights(task, split, file, checkpoint):
    """Store a network with its warp, and give its parts for export."""
    baseline = repetitive(task.pretrain(split, checkpoint).weights)
    weights = task.finetune(split, baseline, TAXONOMY, checkpoint).weights
    weights.save(file)
    return task.deployable(split, weights, TAXONOMY)


def record_answers(folder):
    """A table, and a journal that is one answer ahead of it. The photos are not kept."""
    photos = [folder / f"{name}.png" for name in "abc"]
    for shade, photo in enumerate(photos):
        Image.new("L", (8, 8), shade).save(photo)
    store = LiveStore(folder / "labels.csv", folder, INFERRED)
    store.record_source()
    store.take_photos({store.key_of(photo): Entry(photo) for photo in photos})
    store.answer("first", {store.key("a.png"): Cells("pair0/new", "model", "new class")})
    store.change({store.key("b.png"): Cells("class02", "random")}, "second")
    store.journal.add(point=Point(2, 10.0, 50.0))
    for photo in photos:
        photo.unlink()


def further_fits(encoder, write_patterns, tagged_photos, folder):
    """The models with further outputs: one that finds faults, and one that gives several labels."""
    write_patterns(folder / "tiles", {"good": range(10), "dent": range(10, 18), "stain": range(20, 28)})
    tags = tagged_photos(folder / "tagged", 60)
    options = {"encoders": encoder, "precision": "float32"}
    return {
        "faults": labelwarp.fit(folder / "tiles", normal="good", **options),
        "tags": labelwarp.fit(sorted((folder / "tagged").iterdir()), tags, multi_label=True, **options),
    }


def test_record(
    tasks,
    pixels,
    regression,
    fitted,
    outputs_of,
    table_of,
    fine_dinov2,
    write_patterns,
    tagged_photos,
    root,
    tmp_path,
):
    folder = Path(__file__).parent / "stored" / version("labelwarp")
    assert not folder.exists(), "A release's files are written once."
    draft, expected = tmp_path / "draft", {}
    for kind, task in tasks.items():
        split = task.split(TAXONOMY)
        split.save(draft / f"{kind}-split.safetensors")
        file = draft / f"{kind}-weights.safetensors"
        backbone, warp, examples, head = record_weights(task, split, file, tmp_path / "none")
        graph = attach(export_encoder(backbone, warp, examples), head)
        classifier = Classifier(sealed(graph), kind, "cpu")
        classifier.save(draft / f"{kind}-classifier.onnx")
        expected[kind] = {
            "features": warp(backbone(pixels))[:, :8].tolist(),
            "probabilities": classifier.probabilities(pixels.numpy()).tolist(),
            "rows": {name: int(rows.sum()) for name, rows in vars(split).items()},
        }

    shutil.copy(fitted, draft / "fit-classifier.onnx")
    expected["fit"] = outputs_of(fitted, tmp_path / "photos")
    expected["further"] = {}
    for kind, model in further_fits(fine_dinov2, write_patterns, tagged_photos, tmp_path).items():
        model.save(file := tmp_path / f"{kind}-classifier.onnx")
        expected["further"][kind] = table_of(shutil.copy(file, draft)).to_dict("list")

    task = tasks["fewshot"]
    warp = replace(task.settings.warp, scaling="released", form="symmetric", delta=0.01)
    task, split = replace(task, settings=replace(task.settings, warp=warp)), task.split(TAXONOMY)
    backbone, warp, *_ = record_weights(
        task, split, draft / "released-weights.safetensors", tmp_path / "none"
    )
    expected["released"] = warp(backbone(pixels))[:, :8].tolist()

    with pytest.raises(KeyboardInterrupt):
        train(regression(stop_at=2), regression.schedule, seed=(0,), checkpoint=tmp_path / "cut", title="")
    shutil.copy(tmp_path / "cut", draft / "checkpoint.safetensors")
    expected["curve"] = train(
        regression(), regression.schedule, seed=(0,), checkpoint=tmp_path / "cut", title=""
    ).curve
    record_answers(draft)
    write_json(draft / "taxonomy.json", TAXONOMY.to_dict())
    shutil.copy(root / "reports/results/mini_imagenet-released_layer.json", draft / "result.json")
    write_json(draft / "expected.json", expected)

    for file in [*draft.glob("*-weights.safetensors"), *draft.glob("*.onnx")]:
        file.with_name(f"{file.name}.xz").write_bytes(lzma.compress(file.read_bytes()))
        file.unlink()
    shutil.copytree(draft, folder)
