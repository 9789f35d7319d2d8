"""Images from microscopes, satellites and calibrated cameras."""

import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

import labelwarp
from labelwarp.images import load_images

BANDS = np.random.default_rng(0).integers(0, 256, (5, 16, 16), np.uint8)


def rgb(*bands):
    return np.dstack([BANDS[band] if band is not None else 0 * BANDS[0] for band in bands])


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (BANDS[:3], {"imagej": True, "metadata": {"axes": "CYX"}}, (0, 1, 2)),
        (BANDS[:2].astype(np.uint16) << 4, {"ome": True, "compression": "lzw"}, (0, 1, None)),
        (BANDS[:4].reshape(2, 2, 16, 16), {"imagej": True, "metadata": {"axes": "ZCYX"}}, (0, 1, None)),
        (BANDS[:4].reshape(2, 2, 16, 16), {"ome": True, "metadata": {"axes": "CZYX"}}, (0, 2, None)),
        (BANDS, {"imagej": True, "metadata": {"axes": "TYX"}}, (0, 0, 0)),
        (BANDS[:3], {"photometric": "minisblack", "metadata": None}, (0, 1, 2)),
        (BANDS[:3], {"photometric": "minisblack", "planarconfig": "separate"}, (0, 1, 2)),
        (rgb(0, 1, None)[..., :2], {"photometric": "minisblack", "planarconfig": "contig"}, (0, 1, None)),
        (BANDS[:3].astype(np.uint16) << 8, {"photometric": "rgb", "planarconfig": "separate"}, (0, 1, 2)),
        (rgb(0, 1, 2) / np.float32(255), {"photometric": "rgb"}, (0, 1, 2)),
        (BANDS[0] / 255, {}, (0, 0, 0)),
    ],
)
def test_a_tiffs_channels_become_its_colours(tmp_path, values, options, expected):
    tifffile.imwrite(file := tmp_path / "cell.tif", values, **options)
    np.testing.assert_array_equal(load_images([file], 16)[0], rgb(*expected))


def test_a_stored_model_keeps_taking_the_first_page(tmp_path):
    tifffile.imwrite(file := tmp_path / "cell.tif", BANDS, photometric="minisblack")
    np.testing.assert_array_equal(load_images([file], 16, version=2)[0], rgb(0, 0, 0))


def test_of_many_channels_three_are_chosen_and_the_model_remembers_them(tmp_path, draw, tiny_encoder):
    for kind in "ab":
        (tmp_path / kind).mkdir()
        for number, pixels in enumerate(draw(kind, 3)):
            bands = np.dstack([np.zeros_like(pixels), pixels[..., ::-1]])
            tifffile.imwrite(
                tmp_path / kind / f"{number}.tif", bands, photometric="minisblack", planarconfig="contig"
            )
    options = {"encoders": tiny_encoder, "use_names": False}
    for channels, message in (
        (None, "6 channels.*--channels"),
        ("7", "no channel 7"),
        ("1,x", "one to three"),
    ):
        with pytest.raises(labelwarp.LabelwarpError, match=message):
            labelwarp.fit(tmp_path, channels=channels, **options)
    labelwarp.fit(tmp_path, channels=[6, 5, 4], **options).save(tmp_path / "m.onnx")
    from_file, from_pixels = labelwarp.Classifier.load(tmp_path / "m.onnx").predict(
        [tmp_path / "b/0.tif", draw("b", 3)[0]]
    )
    assert from_file.top == from_pixels.top and from_file.label == "b"


def test_a_hot_pixel_does_not_darken_the_set():
    sound = BANDS[0].astype(np.uint16) << 2
    hot = sound.copy()
    hot[3, 3] = 65535
    np.testing.assert_array_equal(load_images([sound, hot], 16)[0], rgb(0, 0, 0))
    assert np.argwhere(load_images([hot], 16)[0, ..., 0] != BANDS[0]).tolist() == [[3, 3]]


def test_a_deep_photos_answer_does_not_depend_on_its_neighbours(draw, tiny_encoder):
    model = labelwarp.fit([*draw("a"), *draw("b")], ["a", "b"], encoders=tiny_encoder, use_names=False)
    ten_bits, sixteen = (draw("b")[0].astype(np.uint16) << shift for shift in (2, 8))
    assert model.predict([ten_bits, sixteen])[0].top == model.predict([ten_bits])[0].top


def prophoto_profile():
    """LittleCMS's own sRGB profile, with ProPhoto's primaries (ISO 22028-2) written over its colorants."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, primary in zip((b"rXYZ", b"gXYZ", b"bXYZ"), PROPHOTO.T, strict=True):
        start = int.from_bytes(profile[profile.index(tag) + 4 :][:4]) + 8
        profile[start : start + 12] = struct.pack(">3i", *np.rint(primary * 65536).astype(int))
    return bytes(profile).replace("sRGB".encode("utf-16-be"), "wide".encode("utf-16-be"))


# From linear RGB to XYZ under D50.
PROPHOTO = np.array([[0.7977, 0.1352, 0.0313], [0.2880, 0.7119, 0.0001], [0, 0, 0.8249]])
SRGB = np.array([[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]])


def test_a_wide_gamut_is_converted_for_new_models_only(tmp_path):
    colour = np.array([200, 70, 40])
    linear = np.linalg.solve(PROPHOTO, SRGB @ ((colour / 255 + 0.055) / 1.055) ** 2.4)
    stored = tuple(np.rint(255 * (1.055 * linear ** (1 / 2.4) - 0.055)).astype(int))
    Image.new("RGB", (8, 8), stored).save(file := tmp_path / "a.png", icc_profile=prophoto_profile())
    assert np.abs(colour - stored).max() > 25
    np.testing.assert_allclose(load_images([file], 8)[0, 0, 0], colour, atol=3)
    assert tuple(load_images([file], 8, version=2)[0, 0, 0]) == stored
