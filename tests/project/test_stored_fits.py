"""What the stages store, and what they make of few labels or a test part, without DVC."""

import pytest
import torch

from labelwarp import LabelwarpError
from labelwarp.files import read_json
from labelwarp.project.layout import MARKDOWN, METRICS
from labelwarp.project.scaffold import create_project
from labelwarp.project.stage import TRAINING_STAGES, run_stage
from labelwarp.research.fewshot.objective import FewShotModel
from labelwarp.research.settings import BackboneSettings
from labelwarp.research.training.weights import Weights

STAGES = ("configure", "download", "taxonomy", "split", *TRAINING_STAGES, "evaluate", "gather", "report")


@pytest.mark.parametrize("tested", [0, 3])
def test_one_label_a_class_is_scored_only_on_a_test_part(
    tmp_path, monkeypatch, write_photos, tiny_encoder, tested
):
    names = ("cat/lion", "cat/lynx", "dog/wolf")
    write_photos(tmp_path / "photos/train", dict.fromkeys(names, 1))
    write_photos(tmp_path / "photos/test", dict.fromkeys(names[:tested], 3), seed=1)
    given = {"data.path": str(tmp_path / "photos"), "classify.encoders": [str(tiny_encoder)]}
    create_project(tmp_path / "project", given)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("DVC_ROOT", raising=False)
    for stage in STAGES:
        if stage == "evaluate":  # from here on, the stored fit serves
            monkeypatch.setattr("labelwarp.project.classify.fit_head", None)
        run_stage(stage)
    metrics = read_json(METRICS)
    assert metrics["estimate"]["low"] is None
    scores = (metrics["balanced_accuracy"]["test"], *metrics["hierarchy"].values())
    assert [score is not None for score in scores] == [bool(tested)] * 6
    assert "cannot tell" in MARKDOWN.read_text(encoding="utf-8")


def test_a_frozen_backbone_is_not_stored_and_a_changed_one_is_refused(tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=28)
    Dinov2Model(config).save_pretrained(tmp_path)
    model = FewShotModel(BackboneSettings(str(tmp_path), frozen=True), 28, 10.0)
    model.to_weights().save(file := tmp_path / "control.safetensors")
    weights, cpu, images = Weights.load(file), torch.device("cpu"), torch.randint(256, (2, 28, 28, 3))
    assert not [name for name in weights.tensors if "network" in name]
    assert torch.equal(FewShotModel.from_weights(weights, cpu).backbone(images), model.backbone(images))

    Dinov2Model(config).save_pretrained(tmp_path)
    with pytest.raises(LabelwarpError, match="not the one that these weights were trained on"):
        FewShotModel.from_weights(weights, cpu)
