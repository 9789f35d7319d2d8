from types import SimpleNamespace

import numpy as np
import pytest
import torch

from labelwarp import LabelwarpError
from labelwarp.model_file import runtime
from labelwarp.research.export import encoder
from labelwarp.research.fewshot.task import FewShotTask
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.settings import BackboneSettings


def require_resnet12(size, gallery):
    task = FewShotTask(None, SimpleNamespace(classes=range(100)), None, None)
    backbone = Backbone(BackboneSettings("resnet12"), size)
    rows = task.classifier_rows(SimpleNamespace(gallery=np.arange(gallery)), backbone.dim)
    encoder.require_one_file(backbone, rows)
    return backbone.dim


def test_the_papers_widest_network_fits_one_file_and_a_wider_one_needs_a_smaller_gallery():
    assert require_resnet12(84, 12_980) == 16_000
    assert require_resnet12(96, 5_000) == 23_040
    with pytest.raises(LabelwarpError, match=r"23,040 features.*split.prototype_images"):
        require_resnet12(96, 20_000)


def test_a_network_past_the_limit_is_refused_before_its_first_step(prepare, monkeypatch, tmp_path):
    run = prepare("proto", torch.device("cpu"))
    monkeypatch.setattr(encoder.limits, "ONNX_WEIGHTS", 1000)
    with pytest.raises(LabelwarpError, match="one ONNX file"):
        run.task.pretrain(run.split, tmp_path / "checkpoint")
    assert not list(tmp_path.iterdir())


def test_a_runtime_without_cuda_is_named_only_where_a_gpu_trains(monkeypatch, caplog):
    monkeypatch.setattr(runtime, "has_nvidia_driver", lambda: False)
    encoder.warn_of_a_runtime_without_cuda(torch.device("cpu"))
    assert not caplog.text
    encoder.warn_of_a_runtime_without_cuda(torch.device("cuda"))
    assert "timed on the CPU" in caplog.text
