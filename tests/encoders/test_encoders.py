"""Features are held to those of plain transformers and timm."""

import json
import os
import shutil

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.numpy import load_file, save_file

from labelwarp import LabelwarpError, embed, fit
from labelwarp.encoders.catalogue import (
    DEFAULT_ENCODERS,
    find_encoder,
    find_encoders,
    image_weights,
    require_exportable,
)
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.features import embed_texts
from labelwarp.encoders.graph import encoder_graph
from labelwarp.images.decode import Preprocessing
from labelwarp.model_file.runtime import open_session
from labelwarp.readers import limits

TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = TOWER | {"image_size": 32, "patch_size": 8}
HALF = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
IMAGENET = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
CLIP = timm.data.OPENAI_CLIP_MEAN, timm.data.OPENAI_CLIP_STD


def pooled(model, pixels):
    return model(pixel_values=pixels).pooler_output


def both_towers(model, pixels):
    return model(pixel_values=pixels, input_ids=torch.ones(1, 2, dtype=torch.long)).image_embeds


def first_token(model, pixels):
    return model.vit(pixel_values=pixels).last_hidden_state[:, 0]


def unit(features):
    return torch.nn.functional.normalize(features.detach(), dim=1).numpy()


def normalised(images, mean, std):
    return torch.tensor((images / 255 - mean) / std, dtype=torch.float32).permute(0, 3, 1, 2)


def fetched(name):
    """Only a failed download skips a test, and in CI not even that skips the default encoders."""
    try:
        return find_encoder(name)
    except LabelwarpError as error:
        if (os.environ.get("CI") and name in DEFAULT_ENCODERS) or "Could not fetch" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("kind", "settings", "pixels", "reference"),
    [
        ("SiglipVisionModel", VISION, HALF, pooled),
        ("CLIPVisionModel", VISION, CLIP, pooled),
        ("CLIPModel", {"vision_config": VISION, "text_config": TOWER}, CLIP, both_towers),
        ("ViTForImageClassification", VISION, HALF, first_token),
        ("Dinov2Model", VISION, IMAGENET, pooled),
    ],
)
def test_a_model_saved_without_processor_or_tokenizer(draw, tmp_path, kind, settings, pixels, reference):
    network = getattr(transformers, kind)
    model = network(network.config_class(**settings)).eval()
    model.save_pretrained(tmp_path)
    found = embed(draw("a", 3), encoders=tmp_path, precision="float32")
    np.testing.assert_allclose(found, unit(reference(model, normalised(draw("a", 3), *pixels))), atol=1e-5)
    assert not find_encoder(str(tmp_path)).reads_text


STAGES = {"num_encoder_blocks": 1, "depths": [1], "hidden_sizes": [16], "patch_sizes": [7], "strides": [4]}


def mean_token(model, pixels):
    return model(pixel_values=pixels).last_hidden_state.mean(1)


def mean_of_map(model, pixels):
    return model(pixel_values=pixels).last_hidden_state.mean((2, 3))


def unmasked(model, pixels):
    model.config.mask_ratio = 0.0
    return model(pixel_values=pixels).last_hidden_state[:, 0]


@pytest.mark.parametrize(
    ("kind", "settings", "processor", "reference"),
    [
        ("IJepaModel", VISION, ("ViT", {}), mean_token),
        ("ViTMAEModel", VISION, ("ViT", {"do_normalize": False}), unmasked),
        ("SegformerModel", STAGES | {"num_attention_heads": [1]}, ("Segformer", {}), mean_of_map),
        ("PoolFormerModel", STAGES, ("ViT", {"do_rescale": False}), mean_of_map),
        (
            "MobileViTModel",
            {"hidden_sizes": [8, 8, 8], "initializer_range": 0.2},
            ("MobileViT", {"do_center_crop": False}),
            pooled,
        ),
    ],
)
def test_an_encoder_is_prepared_and_pooled_as_its_makers_do(
    draw, tmp_path, kind, settings, processor, reference
):
    network, images = getattr(transformers, kind), draw("a", 2)
    torch.manual_seed(0)
    (model := network(network.config_class(**settings)).eval()).save_pretrained(tmp_path)
    prepare = getattr(transformers, f"{processor[0]}ImageProcessor")
    prepare(size={"height": 32, "width": 32}, **processor[1]).save_pretrained(tmp_path)
    pixels = prepare.from_pretrained(tmp_path)(list(images), return_tensors="pt")["pixel_values"].float()
    found = embed(images, encoders=tmp_path, precision="float32")
    np.testing.assert_allclose(found, unit(reference(model, pixels)), atol=1e-4)


def test_a_processor_that_does_more_than_scale_is_refused(tiny_encoder, draw, monkeypatch, empty_cache):
    def blurred(image, **_):
        return {"pixel_values": torch.tensor(image / 2 + np.roll(image, 1, 0) / 2).permute(2, 0, 1)[None]}

    monkeypatch.setattr(transformers.AutoImageProcessor, "from_pretrained", lambda _: blurred)
    with pytest.raises(LabelwarpError, match="does more than scale"):
        embed(draw("a"), encoders=tiny_encoder, precision="float32")


def test_an_open_clip_folder_reads_images_and_names_and_is_exported(draw, tmp_path):
    import open_clip
    from safetensors.torch import save_model

    vision = {"image_size": 32, "patch_size": 16, "width": 64, "layers": 1}
    config = {"embed_dim": 16, "vision_cfg": vision, "text_cfg": {"width": 8, "heads": 1, "layers": 1}}
    torch.manual_seed(0)
    save_model(model := open_clip.CLIP(**config).eval(), str(tmp_path / "open_clip_model.safetensors"))
    stored = {"model_cfg": config, "preprocess_cfg": {"mean": HALF[0], "std": HALF[1]}}
    (tmp_path / "open_clip_config.json").write_text(json.dumps(stored))
    images, encoder = draw("a", 3), find_encoder(str(tmp_path))
    expected = unit(model.encode_image(normalised(images, *HALF)))
    np.testing.assert_allclose(embed(images, encoders=tmp_path, precision="float32"), expected, atol=1e-5)
    np.testing.assert_allclose(embed(images, encoders=tmp_path, precision="int8"), expected, atol=0.02)
    texts = embed_texts(["a moth", "a fern"], encoder, Compute("cpu", "float32"))
    np.testing.assert_allclose(
        texts, unit(model.encode_text(open_clip.tokenize(["a moth", "a fern"]))), atol=1e-5
    )


def test_encoders_that_cannot_do_all_say_why(tmp_path, caplog):
    (tmp_path / "config.json").write_text('{"model_type": "siglip2", "vision_config": {}}')
    with pytest.raises(LabelwarpError, match=r"NaFlex.*fixed size"):
        find_encoder(str(tmp_path))
    recipe = timm.get_pretrained_cfg("vit_base_patch16_siglip_224").to_dict()
    (tmp_path / "config.json").write_text(
        json.dumps({"architecture": recipe["architecture"], "pretrained_cfg": recipe})
    )
    assert not find_encoder(str(tmp_path)).reads_text
    assert "lacks its text tower" in caplog.text


def test_a_gated_model_and_a_pickled_one_get_their_own_advice(snapshot, monkeypatch):
    class Gated(huggingface_hub.errors.GatedRepoError):
        def __init__(self):
            pass

    def refuse(*_, **__):
        raise Gated

    (snapshot / "model.safetensors").unlink()
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: snapshot)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: ["pytorch_model.bin"])
    with pytest.raises(LabelwarpError, match=r"no safetensors weights.*give its folder\.$"):
        find_encoder("someone/tiny")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(LabelwarpError, match=r"Accept its terms.*HF_TOKEN"):
        find_encoder("someone/tiny")


def test_the_size_limit_counts_the_bytes_that_are_shipped(tiny_encoder, monkeypatch):
    encoders = find_encoders(tiny_encoder)
    monkeypatch.setattr(limits, "ONNX_WEIGHTS", image_weights(encoders[0]) // 2)
    require_exportable(encoders, "int8")
    with pytest.raises(LabelwarpError, match="weights for one float32 ONNX file"):
        require_exportable(encoders, "float32")


def test_a_timm_folder_and_a_smaller_encoder_share_one_graph(tiny_encoder, draw, tmp_path):
    model = timm.create_model("test_resnet", pretrained_cfg_overlay={"input_size": (3, 48, 48)}).eval()
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    images = np.random.default_rng(0).integers(0, 256, (3, 48, 48, 3), np.uint8) // 2 + 64
    encoders = find_encoders([tmp_path, tiny_encoder])
    found = embed(images, encoders=[tmp_path, tiny_encoder], precision="float32")

    pixels = normalised(images, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    expected = unit(model.forward_head(model.forward_features(pixels), pre_logits=True))
    np.testing.assert_allclose(found[:, :-64], expected, atol=1e-5)
    by_pillow = embed(images, encoders=tiny_encoder, precision="float32")
    assert (found[:, -64:] * by_pillow).sum(axis=1).min() > 0.99
    session = open_session(encoder_graph(encoders, Preprocessing(48), "float32").SerializeToString(), "cpu")
    for batch in (1, 3):
        np.testing.assert_allclose(session.run(None, {"images": images[:batch]})[0], found[:batch], atol=1e-4)


def with_nan(folder):
    weights = load_file(folder / "model.safetensors")
    weights["text_model.head.bias"] = np.full(64, np.nan, np.float32)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def without_padding(folder):
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"pad_token": None}))


def with_half_a_tokenizer(folder):
    (folder / "tokenizer.json").write_text("{")


@pytest.mark.parametrize("spoil", [with_nan, without_padding, with_half_a_tokenizer])
def test_a_broken_text_tower_is_refused_before_any_image(tiny_encoder, draw, empty_cache, tmp_path, spoil):
    spoil(folder := shutil.copytree(tiny_encoder, tmp_path / "broken"))
    with pytest.raises(LabelwarpError, match=r"encoder broken .*--ignore-names"):
        fit([*draw("a"), *draw("b")], ["a", "b"], encoders=folder)
    assert not list(empty_cache.rglob("*.safetensors"))


def test_ignored_names_need_no_text_tower(tiny_encoder, draw, tmp_path):
    with_nan(folder := shutil.copytree(tiny_encoder, tmp_path / "broken"))
    model = fit([*draw("a"), *draw("b")], ["a", "b"], encoders=folder, use_names=False)
    assert model.predict(draw("b", seed=1))[0].label == "b"


@pytest.mark.parametrize(
    ("name", "message"), [("no_such_net", "neither a folder nor a model of timm"), (".", "no image encoder")]
)
def test_what_is_no_encoder_is_refused(name, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LabelwarpError, match=message):
        find_encoder(name)


@pytest.fixture
def snapshot(tiny_encoder, tmp_path, monkeypatch):
    """The model `someone/tiny` as another program leaves it in the hub's cache, and no network."""
    repository = tmp_path / "models--someone--tiny"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(40 * "a")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return shutil.copytree(tiny_encoder, repository / "snapshots" / (40 * "a"))


def test_a_fetched_encoder_needs_no_hub_and_writes_nothing_in_its_cache(snapshot, tmp_path, monkeypatch):
    before = sorted(tmp_path.rglob("*"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    encoder = find_encoder("someone/tiny")
    assert (encoder.folder, encoder.revision, encoder.reads_text) == (snapshot, 40 * "a", True)
    assert sorted(tmp_path.rglob("*")) == before


def test_half_a_download_is_refused_offline(snapshot):
    (snapshot / "model.safetensors").unlink()
    with pytest.raises(LabelwarpError, match=r"Could not fetch the encoder 'someone/tiny'.*network"):
        find_encoder("someone/tiny")


def test_a_timm_model_is_one_encoder_under_both_its_names(draw):
    encoder, names = fetched("timm/resnet18.a1_in1k"), ["timm/resnet18.a1_in1k", "resnet18.a1_in1k"]
    assert find_encoders(names) == (encoder,)
    images = draw("a", 2).repeat(7, 1).repeat(7, 2)
    model = timm.create_model("resnet18", checkpoint_path=encoder.folder / "model.safetensors").eval()
    model.reset_classifier(0)
    found = embed(images, encoders=names, precision="float32")
    np.testing.assert_allclose(found, unit(model(normalised(images, *IMAGENET))), atol=1e-5)


@torch.no_grad()
def test_the_default_encoders_give_what_plain_transformers_gives():
    siglip, dinov2 = map(fetched, DEFAULT_ENCODERS)
    images = [Image.new("RGB", (300, 400), colour) for colour in ("red", "blue")]
    for image in images:
        image.paste("white", (20, 0, 120, 60))
    texts = ["a photo of a red wall.", "a photo of a blue wall."]
    found = embed(images, precision="float32")
    read = embed_texts([text.title() for text in texts], siglip, Compute(precision="float32"))

    squeezed = np.array([image.resize((224, 224), Image.Resampling.BICUBIC) for image in images])
    tokenizer = transformers.AutoTokenizer.from_pretrained(siglip.folder)
    tokens = tokenizer(texts, padding="max_length", return_tensors="pt")
    both = transformers.AutoModel.from_pretrained(siglip.folder)(
        pixel_values=normalised(squeezed, *HALF), **tokens
    )
    plain = pooled(transformers.AutoModel.from_pretrained(dinov2.folder), normalised(squeezed, *IMAGENET))
    np.testing.assert_allclose(found, np.hstack([both.image_embeds, unit(plain)]), atol=1e-4)
    np.testing.assert_allclose(read, both.text_embeds, atol=1e-4)
    assert (found[:, :768] @ read.T).argmax(axis=1).tolist() == [0, 1]
