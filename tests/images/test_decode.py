import json
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from labelwarp.errors import LabelwarpError
from labelwarp.images import PREPROCESSING, load_images

NOISE = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
GREY = NOISE[..., 0]


def save(path, image, **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return path


def load_image(path, size):
    return load_images([path], size)[0]


def as_rgb(grey):
    return np.stack([grey] * 3, axis=-1)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "CMYK"])
def test_every_colour_mode_gives_the_same_picture(tmp_path, mode):
    path = save(tmp_path / ("a.tif" if mode == "CMYK" else "a.png"), Image.fromarray(GREY).convert(mode))
    with Image.open(path) as stored:
        assert stored.mode == mode
    loaded = load_image(path, 12)
    assert loaded.dtype == np.uint8
    np.testing.assert_array_equal(loaded, as_rgb(GREY))


@pytest.mark.parametrize("suffix", ["png", "bmp", "tiff", "ppm", "webp"])
def test_an_image_of_the_right_size_is_untouched(tmp_path, suffix):
    np.testing.assert_array_equal(load_image(save(tmp_path / f"a.{suffix}", NOISE, lossless=True), 12), NOISE)


def test_a_cmyk_jpeg_keeps_its_colour(tmp_path):
    path = save(tmp_path / "a.jpg", Image.new("RGB", (8, 8), (200, 40, 10)).convert("CMYK"), quality=95)
    np.testing.assert_allclose(load_image(path, 8)[4, 4], (200, 40, 10), atol=2)


@pytest.mark.parametrize(
    ("mode", "colour", "options", "expected"),
    [
        ("RGBA", (9, 9, 9, 0), {}, (255, 255, 255)),
        ("RGBA", (0, 0, 255, 51), {}, (204, 204, 255)),
        ("LA", (9, 0), {}, (255, 255, 255)),
        ("P", 0, {"transparency": 0}, (255, 255, 255)),
        ("RGB", (1, 2, 3), {"transparency": (1, 2, 3)}, (255, 255, 255)),
        ("I;16", 700, {"transparency": 700}, (255, 255, 255)),
        ("I;16", 700, {"transparency": 701}, (175, 175, 175)),
    ],
)
def test_transparent_pixels_lie_on_white(tmp_path, mode, colour, options, expected):
    path = save(tmp_path / "a.png", Image.new(mode, (4, 4), colour), **options)
    assert (load_image(path, 4) == expected).all()


# How a camera stores an upright picture under each orientation, by the EXIF standard.
STORED = {
    1: lambda picture: picture,
    2: np.fliplr,
    3: lambda picture: np.rot90(picture, 2),
    4: np.flipud,
    5: lambda picture: picture.swapaxes(0, 1),
    6: np.rot90,
    7: lambda picture: np.rot90(picture, 2).swapaxes(0, 1),
    8: lambda picture: np.rot90(picture, -1),
}


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize("value", STORED)
def test_exif_orientation_is_applied_once(tmp_path, value, suffix):
    turned = save(tmp_path / f"turned.{suffix}", STORED[value](NOISE[:8]), exif=orientation(value))
    np.testing.assert_array_equal(load_image(turned, 8), NOISE[:8, 2:10])


def test_a_camera_jpeg_equals_its_rotated_twin(tmp_path):
    camera = save(tmp_path / "camera.jpg", NOISE[:8], exif=orientation(6))
    with Image.open(camera) as stored:
        twin = save(tmp_path / "twin.png", np.rot90(np.asarray(stored), -1))
    np.testing.assert_array_equal(load_image(camera, 5), load_image(twin, 5))


def test_unreadable_exif_does_not_spoil_the_image(tmp_path):
    path = save(tmp_path / "a.png", NOISE, exif=b"Exif\0\0nonsense")
    np.testing.assert_array_equal(load_image(path, 12), NOISE)


@pytest.mark.parametrize(
    ("suffix", "dtype"), [("png", "<u2"), ("tif", "<u2"), ("tif", ">u2"), ("pgm", "<i4")]
)
def test_a_sixteen_bit_ramp_is_scaled(tmp_path, suffix, dtype):
    ramp = np.arange(256).reshape(16, 16)
    path = save(tmp_path / f"ramp.{suffix}", (ramp * 257).astype(dtype))
    np.testing.assert_array_equal(load_image(path, 16), as_rgb(ramp))


def test_floats_are_scaled_from_the_unit_range_or_refused(tmp_path):
    unit = save(tmp_path / "unit.tif", (GREY / 255).astype(np.float32))
    np.testing.assert_array_equal(load_image(unit, 12), as_rgb(GREY))
    with pytest.raises(LabelwarpError, match=r"wide\.tif.*neither from 0 to 1"):
        load_image(save(tmp_path / "wide.tif", (GREY / 2).astype(np.float32)), 12)


def test_the_shorter_side_is_resized_and_the_centre_kept(tmp_path):
    wide = np.zeros((40, 120, 3), np.uint8)
    wide[:20, 30:90, 0] = wide[20:, 30:90, 2] = 200
    loaded = load_image(save(tmp_path / "a.png", wide), 10)
    assert (loaded[:3] == (200, 0, 0)).all()
    assert (loaded[7:] == (0, 0, 200)).all()


def test_many_images_keep_their_order(tmp_path):
    paths = [save(tmp_path / f"{shade}.png", Image.new("L", (3, 2), shade)) for shade in range(255, 0, -1)]
    assert load_images(paths, 2)[:, 0, 0, 0].tolist() == list(range(255, 0, -1))
    assert load_images([], 2).shape == (0, 2, 2, 3)


def test_damaged_images_are_all_listed_at_once(tmp_path):
    good = save(tmp_path / "good.jpg", np.tile(NOISE, (8, 8, 1)))
    contents = {
        "half.jpg": good.read_bytes()[: good.stat().st_size // 2],
        "empty.png": b"",
        "page.jpg": b"<html>Not found</html>",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(LabelwarpError, match="4 images") as error:
        load_images([good, *(tmp_path / name for name in [*contents, "gone.png"])], 8)
    for line in [
        "half.jpg: image file is truncated",
        "empty.png: the file is empty",
        "page.jpg: not an",
        "gone",
    ]:
        assert line in str(error.value)
    assert "good.jpg" not in str(error.value)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    path = save(tmp_path / "huge.png", NOISE)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(LabelwarpError, match=r"huge\.png.*150,000,000 pixels"):
        load_image(path, 8)


def test_an_impossible_size_is_not_blamed_on_the_file(tmp_path):
    with pytest.raises(LabelwarpError, match="image size is 0"):
        load_image(save(tmp_path / "a.png", NOISE), 0)


def test_the_recipe_survives_json():
    assert json.loads(json.dumps(PREPROCESSING)) == PREPROCESSING


def test_reading_data_needs_no_torch():
    code = "import sys, labelwarp.images, labelwarp.research.data.sources; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "LA"])
def test_the_documented_recipe_gives_the_same_pixels(tmp_path, mode):
    page = (Path(__file__).parents[2] / "docs/inputs.md").read_text(encoding="utf-8")
    documented = {}
    exec(re.search(r"```python\n(from PIL.*?)```", page, re.DOTALL)[1], documented)
    picture = Image.fromarray(np.dstack([NOISE, GREY.T])[:7]).convert(mode)
    path = save(tmp_path / "a.png", picture, exif=orientation(6))
    np.testing.assert_array_equal(
        load_images([path], 5, whole_frame=True)[0], documented["load_image"](path, 5)
    )
