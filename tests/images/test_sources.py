"""The whole frame, deep images, large and unusual files, and images in memory."""

import struct
import warnings
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageFile, PngImagePlugin

from labelwarp.images import load_images
from labelwarp.images.decode import Preprocessing, decode_each, describe_preprocessing, find_white

NOISE = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
RAMP = np.arange(256).reshape(16, 16)


def decode(source, size=16, **settings):
    return next(decode_each([source], Preprocessing(size, **settings)))


def saved(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def test_a_tall_photo_keeps_its_ends_only_in_version_2(tmp_path):
    tall = np.zeros((96, 16, 3), np.uint8)
    tall[:16, :, 0] = tall[-16:, :, 2] = 255
    whole = decode(path := saved(tmp_path / "a.png", tall))
    assert (whole[0, 8].tolist(), whole[-1, 8].tolist()) == ([255, 0, 0], [0, 0, 255])
    assert not decode(path, version=1).any()
    np.testing.assert_array_equal(load_images([path], 16, whole_frame=True)[0], whole)


def test_only_a_large_jpeg_is_decoded_at_a_reduced_size(tmp_path):
    def plain(path):
        with Image.open(path) as image:
            return np.asarray(image.convert("RGB").resize((16, 16), Image.Resampling.BICUBIC), int)

    small, large = (saved(tmp_path / f"{n}.jpg", NOISE.repeat(n, 0).repeat(n, 1)) for n in (2, 21))
    np.testing.assert_array_equal(decode(small), plain(small))
    assert 0 < np.abs(decode(large) - plain(large)).mean() < 5
    np.testing.assert_array_equal(decode(large, version=1), plain(large))


@pytest.mark.parametrize(
    ("bits", "dtype"), [(8, "u2"), (10, "u2"), (14, ">u2"), (12, "i4"), (12, "f4"), (20, "i4")]
)
def test_fewer_bits_than_the_file_has(tmp_path, bits, dtype):
    path = saved(tmp_path / "a.tif", (RAMP << bits - 8).astype(dtype))
    assert find_white([path]) == 2**bits - 1
    np.testing.assert_array_equal(load_images([path], 16)[0, ..., 0], RAMP)


def test_one_scale_keeps_dark_images_darker_and_version_1_keeps_the_high_byte(tmp_path):
    dark, bright = (saved(tmp_path / f"{n}.png", np.full((4, 4), n, np.uint16)) for n in (512, 4000))
    assert load_images([dark, bright], 1)[:, 0, 0, 0].tolist() == [32, 250]
    assert decode(bright, 1, version=1)[0, 0, 0] == load_images([bright], 1, white=65535)[0, 0, 0, 0] == 15
    assert "above 1023" in decode(bright, white=1023).reason
    assert find_white([saved(tmp_path / "a.png", NOISE), NOISE, NOISE / 255, tmp_path / "gone.png"]) is None


def test_twelve_bit_colour(tmp_path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + row.tobytes() for row in (NOISE.astype(int) << 4).astype(">u2"))
    header = chunk(b"IHDR", struct.pack(">2I5B", 16, 16, 16, 2, 0, 0, 0))
    content = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    (path := tmp_path / "a.png").write_bytes(content)
    np.testing.assert_array_equal(load_images([path], 16)[0], NOISE)
    np.testing.assert_array_equal(decode(path, version=1), NOISE >> 4)


def test_white_is_zero(tmp_path):
    path = saved(tmp_path / "a.tif", (RAMP << 8).astype(np.uint16))
    black_is_zero = struct.pack("<HHIH", 262, 3, 1, 1)
    path.write_bytes(path.read_bytes().replace(black_is_zero, black_is_zero[:-2] + bytes(2)))
    np.testing.assert_array_equal(decode(path)[..., 0], 255 - RAMP)
    np.testing.assert_array_equal(decode(path, version=1)[..., 0], RAMP)


def test_heic_is_read_without_registering_it(tmp_path):
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), (200, 40, 10))).save(tmp_path / "a.heic")
    np.testing.assert_allclose(decode(tmp_path / "a.heic")[8, 8], (200, 40, 10), atol=4)
    assert "HEIF" not in Image.OPEN


def test_a_png_with_a_large_profile_and_comment(tmp_path):
    (comment := PngImagePlugin.PngInfo()).add_text("scanner", "x" * 2**21, zip=True)
    path = saved(tmp_path / "a.png", NOISE, icc_profile=bytes(2**21), pnginfo=comment)
    np.testing.assert_array_equal(decode(path), NOISE)
    assert (PngImagePlugin.MAX_TEXT_CHUNK, ImageFile.LOAD_TRUNCATED_IMAGES) == (2**20, False)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_a_photo_above_pillows_threshold_gives_no_warning(tmp_path, monkeypatch, suffix):
    path = saved(tmp_path / f"a.{suffix}", NOISE)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 200)  # as 100 megapixels are to its usual 89
    with warnings.catch_warnings(action="error"):
        assert isinstance(decode(path), np.ndarray)


def test_an_open_image_equals_its_file(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    path = saved(tmp_path / "a.jpg", NOISE[:9], exif=exif)
    with Image.open(path) as image:
        for pixels in decode_each([image] * 40, Preprocessing(16)):
            np.testing.assert_array_equal(pixels, decode(path))


@pytest.mark.parametrize(
    "array",
    [
        NOISE,
        NOISE / 255,
        NOISE.astype(int),
        NOISE.astype("u2") * 257,
        np.dstack([NOISE / 255, np.ones((16, 16))]),
    ],
)
def test_arrays(array):
    np.testing.assert_array_equal(decode(array), NOISE)
    np.testing.assert_array_equal(decode(array[..., 0])[..., 2], NOISE[..., 0])


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (NOISE.T, "channels go last"),
        (NOISE / 127 - 1, "from -1"),
        (NOISE / 2, "neither"),
        (NOISE.astype(str), "not numbers"),
    ],
)
def test_an_ambiguous_array_is_named_by_its_position(array, reason):
    _, damaged = decode_each([NOISE, array], Preprocessing(4))
    assert (str(damaged.path), reason in damaged.reason) == ("<image 1>", True)


def test_the_description_has_the_version_and_the_scale():
    described = describe_preprocessing(Preprocessing(8, white=4095))
    assert (described["version"], described["white"]) == (3, 4095)
    assert "whole frame" in described["resize"]
