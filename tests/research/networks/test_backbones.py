import copy
from unittest.mock import Mock

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file
from torch import nn
from transformers import Dinov2Config, Dinov2Model

from labelwarp import LabelwarpError
from labelwarp.research.export.encoder import check_parity, export_encoder
from labelwarp.research.networks.backbone import NETWORKS, Backbone
from labelwarp.research.networks.pretrained import _adopt_names
from labelwarp.research.settings import BackboneSettings

IMAGES = np.random.default_rng(0).integers(0, 256, (37, 32, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def dinov2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dinov2")
    torch.manual_seed(0)
    Dinov2Model(
        Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=70)
    ).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def timm_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timm")
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return str(folder)


@pytest.mark.parametrize(
    ("name", "size", "dim"), [("conv4", 32, 256), ("conv4", 84, 1600), ("resnet12", 32, 2560)]
)
def test_feature_widths_are_the_papers(name, size, dim):
    assert Backbone(BackboneSettings(name), size).dim == dim


@pytest.mark.parametrize("mirror", [True, False])
def test_a_mirroring_backbone_cannot_tell_left_from_right_once_trained(mirror):
    backbone, images = Backbone(BackboneSettings(mirror=mirror), 32), torch.tensor(IMAGES)
    assert torch.allclose(backbone.eval()(images), backbone(images.flip(2)), atol=1e-5) == mirror
    assert (
        check_parity(export_encoder(backbone, nn.Identity(), IMAGES), backbone, nn.Identity(), IMAGES) < 1e-4
    )
    assert not torch.allclose(backbone.train()(images), backbone(images.flip(2)), atol=1e-2)


@pytest.mark.parametrize("size", [32, 21])
def test_conv4_trains_and_answers_as_its_usual_layout(size):
    torch.manual_seed(0)
    network = Backbone(BackboneSettings("conv4", last_relu=True), size).network.double().train()
    nn.init.normal_(network[1].weight)  # a negative scale turns the maximum into a minimum
    nn.init.normal_(network[1].bias)
    blocks = [(network[first], network[first + 1], nn.ReLU(), nn.MaxPool2d(2)) for first in range(0, 16, 4)]
    usual = copy.deepcopy(nn.Sequential(*(layer for block in blocks for layer in block), nn.Flatten()))
    pixels = (torch.randn(4, 3, size, size).double() + 1).requires_grad_()

    def step(model):
        features = model(pixels)
        gradients = torch.autograd.grad(features.square().sum(), [pixels, *model.parameters()])
        return features, gradients, list(model.buffers()), model.eval()(pixels)

    torch.testing.assert_close(step(network), step(usual))


@pytest.mark.parametrize("name", [*NETWORKS, "dinov2", "timm_model"])
def test_every_backbone_trains_and_exports(name, request):
    settings = (
        BackboneSettings(name)
        if name in NETWORKS
        else BackboneSettings(request.getfixturevalue(name), input_size=42)
    )
    backbone = Backbone(settings, 32).train()
    backbone(torch.tensor(IMAGES[:4]))[:, 0].sum().backward()
    first = next(module for module in backbone.modules() if isinstance(module, nn.Conv2d | nn.Linear))
    assert first.weight.grad.abs().sum() > 0
    model = export_encoder(backbone.eval(), nn.Identity(), IMAGES)
    assert check_parity(model, backbone, nn.Identity(), IMAGES) < 1e-4


def test_resized_position_embeddings_give_the_librarys_features(dinov2):
    pixels = torch.randn(2, 3, 42, 42)
    ours = Backbone(BackboneSettings(dinov2, input_size=42), 42).network
    torch.testing.assert_close(ours(pixels), Dinov2Model.from_pretrained(dinov2)(pixels).pooler_output)


def test_a_transformer_of_timm_is_built_for_the_input_size(tmp_path):
    timm.models._hub.save_for_hf(timm.create_model("test_vit"), tmp_path, safe_serialization=True)
    assert Backbone(BackboneSettings(str(tmp_path)), 32)(torch.tensor(IMAGES)).shape == (37, 64)


def test_bad_backbones_are_named(dinov2):
    with pytest.raises(LabelwarpError, match="Did you mean 'conv4'"):
        Backbone(BackboneSettings("conv5"), 32)
    with pytest.raises(LabelwarpError, match="'no_such_network' is neither a folder nor a model of timm"):
        Backbone(BackboneSettings("timm/no_such_network"), 32)
    with pytest.raises(LabelwarpError, match="multiple of 14, such as 28"):
        Backbone(BackboneSettings(dinov2), 32)


@pytest.mark.parametrize("swiglu", [False, True])
def test_dinov2_weights_load_under_the_names_of_either_release_of_transformers(tmp_path, swiglu):
    """`save_pretrained` writes the hub's names, which are also those of the early releases."""
    config = Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=28, use_swiglu_ffn=swiglu
    )
    for name in ("stored", "other"):
        Dinov2Model(config).save_pretrained(tmp_path / name)
    stored, other = (Backbone(BackboneSettings(str(tmp_path / name)), 28) for name in ("stored", "other"))
    early = {
        f"network.model.{key}": value
        for key, value in load_file(tmp_path / "stored/model.safetensors").items()
    }
    assert any(".attention.attention.query." in key for key in early)
    other.load_state_dict(early | {"mean": stored.mean, "std": stored.std})
    torch.testing.assert_close(other.state_dict(), stored.state_dict(), rtol=0, atol=0)

    later = stored.network.state_dict(prefix="network.")
    _adopt_names(Mock(state_dict=lambda prefix: early), later, "network.")
    torch.testing.assert_close(dict(later), early, rtol=0, atol=0)
