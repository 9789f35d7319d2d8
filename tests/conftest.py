import os
import string
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from labelwarp.heads.data import TrainingData
from labelwarp.rows import unit
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import choose_classes


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    """No test, nor any process that it starts, reads or fills the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABELWARP_CACHE", str(folder := tmp_path_factory.mktemp("feature-cache")))
        yield folder


@pytest.fixture(autouse=True)
def seeded_torch():
    """What a test draws does not depend on the tests that ran before it."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LABELWARP_CACHE", str(folder := tmp_path_factory.mktemp("empty-cache")))
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A folder with a random SigLIP for 32 px, and a tokenizer of letters. Its 64 features tell colour
    patterns apart, since its one patch is a random projection of the whole image. Its texts mean nothing."""
    import torch
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    letters = {letter: number for number, letter in enumerate("_?" + string.ascii_lowercase + string.digits)}
    tower = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {"vocab_size": len(letters), "max_position_embeddings": 48}
    text |= {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": None}
    config = SiglipConfig(
        text_config=tower | text, vision_config=tower | {"image_size": 32, "patch_size": 32}
    )
    folder = tmp_path_factory.mktemp("encoders") / "tiny-siglip"
    with torch.random.fork_rng(devices=[]):
        model = SiglipModel(config)
    for name, weights in model.named_parameters():  # each release of transformers draws them in another way
        drawn = np.random.default_rng(list(name.encode())).normal(size=weights.shape)
        if weights.ndim > 1:
            weights.data = torch.tensor(drawn / weights[0].numel() ** 0.5, dtype=torch.float32)
        else:
            weights.data.fill_("norm" in name and name.endswith("weight"))
    model.save_pretrained(folder)
    tokenizer = Tokenizer(models.BPE(letters, [], unk_token="?"))
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="_", model_input_names=["input_ids"]
    ).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"size": {"height": 32, "width": 32}, "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}'
    )
    return folder


@pytest.fixture(scope="session")
def tiny_dinov2(tmp_path_factory):
    """Every weight is drawn, so that a mix-up of two norms or scales shows."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "mlp_ratio": 2}
    model = transformers.Dinov2Model(transformers.Dinov2Config(**sizes, image_size=32, patch_size=16))
    for weights in model.parameters():
        noise = torch.randn_like(weights)
        weights.data = noise / weights[0].numel() ** 0.5 if weights.ndim > 1 else weights + 0.2 * noise
    model.save_pretrained(folder := tmp_path_factory.mktemp("encoders") / "tiny-dinov2")
    return folder


@pytest.fixture(scope="session")
def fine_dinov2(tmp_path_factory):
    """It has 64 patches, and its class token sees only their mean."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "mlp_ratio": 2}
    model = transformers.Dinov2Model(transformers.Dinov2Config(**sizes, image_size=32, patch_size=4))
    model.save_pretrained(folder := tmp_path_factory.mktemp("encoders") / "fine-dinov2")
    return folder


@pytest.fixture(scope="session")
def draw():
    """uint8 (count, 32, 32, 3): a name's colour pattern under noise. `cat/lion` resembles `cat/lynx`."""

    def images(name, count=1, seed=0, noise=25):
        def normal(text, *shape):
            return np.random.default_rng(list(os.fsencode(text))).normal(size=(*shape, 4, 4, 3))

        cells = 35 * normal(f"family {name.split('/')[0]}") + 25 * normal(name)
        cells = 128 + cells + noise * normal(f"{seed} {name}", count)
        return cells.repeat(8, 1).repeat(8, 2).clip(0, 255).astype(np.uint8)

    return images


@pytest.fixture(scope="session")
def write_photos(draw):
    """Write a folder for each of {name: count}, and give the files."""

    def write(folder, counts, seed=0, noise=25):
        files = []
        for name, count in counts.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            for number, pixels in enumerate(draw(name, count, seed, noise)):
                files.append(folder / name / f"{seed}-{number:03}.png")
                Image.fromarray(pixels).save(files[-1])
        return files

    return write


@pytest.fixture(scope="session")
def tagged_photos():
    """Write photos with a colour in some of their quarters, and give each one's colours."""
    colours = {
        "red": (0, (70, -50, -50)),
        "yellow": (0, (60, 60, -70)),
        "blue": (1, (-50, -50, 70)),
        "green": (2, (-50, 70, -50)),
    }

    def write(folder, count):
        rng, sets = np.random.default_rng(0), []
        folder.mkdir(parents=True)
        for number in range(count):
            names = [
                rng.choice(["red", "yellow", ""]),
                *(name * (rng.random() < 0.4) for name in ("blue", "green")),
            ]
            sets.append([str(name) for name in names if name])
            cells = rng.normal(128, 20, (4, 3))
            for quarter, colour in map(colours.get, sets[-1]):
                cells[quarter] += colour
            pixels = cells.reshape(2, 2, 3).repeat(16, 0).repeat(16, 1) + rng.normal(0, 25, (32, 32, 3))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number:03}.png")
        return sets

    return write


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets and taxonomies; tests that need it skip without it."""
    location = os.environ.get("LABELWARP_TEST_DATA")
    if not location:
        pytest.skip("LABELWARP_TEST_DATA is not set")
    return Path(location)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def example(root):
    """The first Python block after a heading of a page."""
    return lambda page, heading: (
        (root / page)
        .read_text(encoding="utf-8")
        .split(f"{heading}\n")[1]
        .split("```python\n")[1]
        .split("```")[0]
    )


@pytest.fixture(scope="session")
def settings_with():
    """Settings composed as from a params.yaml that holds these dotted keys."""
    from labelwarp.project.compose import compose_settings

    return compose_settings


@pytest.fixture(scope="session")
def make_images():
    """An image set in which each class is a colour pattern under noise. Pairs of classes look alike."""
    from labelwarp.research.data.image_set import ImageSet

    def make(counts, parts=None, size=16):
        rng = np.random.default_rng(0)
        labels = np.repeat(np.arange(len(counts)), counts)
        families = rng.normal(0, 30, (len(counts), 4, 4, 3))[np.arange(len(counts)) // 2]
        patterns = (families + rng.normal(0, 12, families.shape)).repeat(size // 4, 1).repeat(size // 4, 2)
        pixels = 128 + patterns[labels] + rng.normal(0, 60, (len(labels), size, size, 3))
        parts = np.zeros(len(labels)) if parts is None else np.asarray(parts)
        parts = (parts[labels] if len(parts) == len(counts) else parts).astype(np.int8)
        classes = tuple(f"class{label:02}" for label in range(len(counts)))
        return ImageSet(pixels.clip(0, 255).astype(np.uint8), labels, classes, parts, f"{counts} {size}")

    return make


class World:
    """Features whose classes resemble their relatives and their names, under noise with loud directions."""

    width, families, siblings = 96, 6, 4

    def __init__(self):
        rng = np.random.default_rng(0)
        self.count = self.families * self.siblings
        self.names = [f"class{label:02}" for label in range(self.count)]
        self.taxonomy = Taxonomy(
            [(name, f"family{label // self.siblings}") for label, name in enumerate(self.names)]
        )
        self.classes = choose_classes(self.names, self.taxonomy)
        families = rng.normal(size=(self.families, self.width)).repeat(self.siblings, axis=0)
        self.means = families + 0.7 * rng.normal(size=families.shape)
        self.text = 0.3 * unit(self.means + 1.6 * rng.normal(size=families.shape)).astype(np.float32)
        self._loud, self._common = rng.normal(size=(4, self.width)), 2 * rng.normal(size=self.width)
        self.test_truth = np.arange(self.count).repeat(40)
        self.test = self.draw(self.test_truth, seed=99)

    def draw(self, truth, seed):
        rng = np.random.default_rng(seed)
        noise = (
            1.7 * rng.normal(size=(len(truth), self.width))
            + 1.2 * rng.normal(size=(len(truth), 4)) @ self._loud
        )
        return unit(self._common + self.means[truth] + noise).astype(np.float32)

    def data(self, shots, pool=(), coarse=(), named=False, seed=0):
        """`pool` and `coarse` are the true classes of further images."""
        truth = np.arange(self.count).repeat(shots)
        labels = [self.names[label] for label in truth] + [None] * len(pool)
        labels += [f"family{label // self.siblings}" for label in coarse]
        features = self.draw(np.concatenate([truth, pool, coarse]).astype(int), seed)
        return replace(
            TrainingData.of(features, labels, self.classes), texts={"name": self.text} if named else {}
        )

    def accuracy(self, head, shares=None):
        right = head.logits(self.test).argmax(axis=1) == self.test_truth
        return 100 * np.average(right, weights=None if shares is None else shares[self.test_truth])


@pytest.fixture(scope="session")
def world():
    return World()
