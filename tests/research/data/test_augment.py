import numpy as np
import torch
from torchvision.transforms.v2 import functional as reference

from labelwarp.research.data.augment import augment, crop_and_flip, jitter_colours
from labelwarp.research.settings import AugmentSettings, WarpSettings
from labelwarp.research.training.objective import choose_anchors

IMAGES = torch.randint(0, 256, (3, 8, 10, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def test_crop_and_flip_match_torchvision():
    corners, flips = torch.tensor([[0, 4], [2, 2], [3, 1]]), torch.tensor([False, True, True])
    found = crop_and_flip(IMAGES, 2, corners, flips)
    for image, result, (top, left), flip in zip(IMAGES, found, corners.tolist(), flips, strict=True):
        expected = reference.crop(reference.pad(image.permute(2, 0, 1), [2]), top, left, 8, 10)
        assert torch.equal(result.permute(2, 0, 1), reference.hflip(expected) if flip else expected)


def test_jitter_matches_torchvision():
    factors = torch.tensor([[0.6, 1.4, 0.7], [1.4, 0.6, 1.3], [1.0, 1.0, 1.0]])
    found = jitter_colours(IMAGES, factors)
    for image, result, (brightness, contrast, saturation) in zip(
        IMAGES, found, factors.tolist(), strict=True
    ):
        expected = reference.adjust_brightness(image.permute(2, 0, 1) / 255, brightness)
        expected = reference.adjust_saturation(reference.adjust_contrast(expected, contrast), saturation)
        torch.testing.assert_close(result.permute(2, 0, 1) / 255, expected, atol=2e-4, rtol=0)


def test_switched_off_it_changes_nothing():
    assert torch.equal(augment(IMAGES, AugmentSettings(0, False, 0.0), np.random.default_rng(0)), IMAGES)


def test_anchors_are_the_training_images_nearest_their_class_centre(make_images):
    images = make_images([12, 12, 12])
    rows = choose_anchors(images, np.arange(24), WarpSettings(anchors_per_class=3), seed=0)
    pixels = images.images[:24].reshape(2, 12, -1).astype(float)
    distances = np.linalg.norm(pixels - pixels.mean(axis=1, keepdims=True), axis=2)
    assert rows.tolist() == (distances.argsort(axis=1)[:, :3] + np.array([[0], [12]])).ravel().tolist()
