"""What a model gets rises with the temperature, and has every frame as it is stored."""

import io
import struct
from pathlib import Path

import cv2
import matplotlib.cbook
import numpy as np
import pytest
import tifffile
from helpers import write
from lab import LAB, read_rows
from PIL import Image
from pytest import approx
from scipy.stats import spearmanr
from sklearn.datasets import load_sample_images

import faceland_bench as fb
from faceland_bench import BenchError
from faceland_bench.imaging import false_colour, palettes
from faceland_bench.imaging.decoding import read_image, write_image
from faceland_bench.imaging.image_file import ImageFile

ROWS, COLUMNS = np.mgrid[:96, :128]
WARMTH = np.exp(-(((COLUMNS - 44) / 50) ** 2) - ((ROWS - 40) / 40) ** 2)
LEVELS = np.round(255 * WARMTH).astype(np.uint8)
UNKNOWN = np.uint8(255 * matplotlib.colormaps["cool"](np.arange(256))[:, :3])


def agreement(image):
    return spearmanr(image.ravel(), WARMTH.ravel())[0]


def encoded(image, kind, **options):
    Image.fromarray(image).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("name", palettes.RECOGNISED)
def test_a_palette_is_recognised_after_jpeg_and_under_an_overlay(name):
    picture = palettes.colours(name)[LEVELS]
    assert agreement(read_image(write("a.png", encoded(picture, "PNG")))) > 0.995
    picture[40, 34:54] = picture[30:50, 44] = (0, 255, 0)
    assert agreement(read_image(write("a.jpg", encoded(picture, "JPEG", quality=80)))) > 0.97


@pytest.mark.parametrize("name", ["jet", "inferno", "turbo", "hot", "viridis", "coolwarm", "bwr"])
def test_matplotlibs_own_palettes(name):
    picture = matplotlib.colormaps[name](LEVELS, bytes=True)
    assert agreement(read_image(write("a.png", encoded(picture, "PNG")))) > 0.995


def test_marks_on_a_grey_picture_take_the_levels_round_them():
    picture = np.dstack([LEVELS] * 3)
    picture[LEVELS > 252], picture[LEVELS < 3] = (255, 0, 0), (0, 0, 255)
    assert abs(read_image(write("a.png", encoded(picture, "PNG"))) - 1.0 * LEVELS).max() < 8


def test_an_unknown_palette_is_refused_until_it_is_given():
    path = str(write("a.png", encoded(UNKNOWN[LEVELS], "PNG")))
    with pytest.raises(BenchError, match="fits no known palette"):
        read_image(path)
    np.savetxt("cool.txt", UNKNOWN[::15], "%d")
    write_image("bar.png", UNKNOWN[::-1, None].repeat(9, axis=1))
    for palette in ("cool.txt", "bar.png"):
        assert agreement(read_image(ImageFile(path, None, palette))) > 0.999
    with pytest.raises(BenchError, match="not in the palette that was named"):
        read_image(ImageFile(path, None, "hot"))


def test_a_named_palette_reaches_the_model():
    for name in ("a_1", "b_1", "c_1", "d_1", "a_2", "b_2", "c_2", "d_2"):
        write_image(f"set/{name}.png", 255 - np.roll(LEVELS, ord(name[0]) - 97))
    fb.import_dataset("folder", "set", "lab", pattern="{subject}_{frame}", palette="black-hot")
    item = fb.load("lab/protocol.toml", size=None, standardise=False).fold(1).test[0]
    assert agreement(item["image"]) > 0.9


def test_photographs_are_read_as_grey():
    portrait = Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg"))
    sepia = np.uint8(LEVELS[..., None] * (1, 0.8, 0.5))
    for photo in (*load_sample_images().images, np.asarray(portrait), sepia):
        path = str(write("a.jpg", encoded(photo, "JPEG")))
        assert np.array_equal(read_image(path), cv2.imread(path, cv2.IMREAD_GRAYSCALE))


def test_real_portraits_are_no_false_colour(real):
    for path in sorted((real / "london/neutral_front").glob("*.jpg"))[::5]:
        photo = np.asarray(Image.open(path))
        assert (
            false_colour.recognise(photo) is false_colour.recognise(photo[450:999, 450:900]) is None
        )


@pytest.mark.parametrize("as_png", [False, True])
def test_a_flir_jpeg_gives_celsius(as_png):
    """A black body at no distance: counts = R1 / (R2 (exp(B / T) - F)) - O."""
    celsius = 22 + 14 * WARMTH
    counts = np.round(17000 / (0.015 * (np.exp(1430 / (celsius + 273.15)) - 1)) + 7000).astype(
        "<u2"
    )
    start = struct.pack("<3H", 2, 128, 96)
    data = start.ljust(32, b"\0") + (
        encoded(counts.byteswap(), "PNG") if as_png else counts.tobytes()
    )
    camera = bytearray(start.ljust(1024, b"\0"))
    struct.pack_into("<6f4xf", camera, 32, 1, 0, 293, 293, 293, 1, 0.5)
    struct.pack_into("<3f", camera, 88, 17000, 1430, 1)
    struct.pack_into("<if", camera, 776, -7000, 0.015)
    fff = struct.pack(">4s16s3I", b"FFF", b"", 100, 64, 2).ljust(64, b"\0")
    fff += struct.pack(">H10x2I12xH10x2I12x", 1, 128, len(data), 32, 128 + len(data), 1024)
    fff += data + camera
    parts = [b"FLIR\0\1%c\1" % n + part for n, part in enumerate((fff[:999], fff[999:]))]
    segments = b"".join(b"\xff\xe1" + (len(part) + 2).to_bytes(2) + part for part in parts)
    preview = encoded(np.zeros((9, 9), np.uint8), "JPEG")
    assert read_image(write("a.jpg", preview[:2] + segments + preview[2:])) == approx(
        celsius, abs=0.01
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_tags_turn_nothing(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    for image in (LEVELS, LEVELS * np.uint16(99), LEVELS / np.float32(7)):
        assert np.array_equal(read_image(write("a.tif", encoded(image, "TIFF", exif=tags))), image)
    assert np.array_equal(read_image(write("a.png", encoded(LEVELS, "PNG", exif=tags))), LEVELS)
    assert read_image(write("a.jpg", encoded(LEVELS, "JPEG", exif=tags))).shape == LEVELS.shape
    more = {
        "save_all": True,
        "append_images": [Image.fromarray(255 - LEVELS)],
        "tiffinfo": {274: orientation},
    }
    stack = str(write("b.tif", encoded(LEVELS, "TIFF", **more)))
    for page in (0, 0, 1, 1, 0):
        assert np.array_equal(read_image(ImageFile(stack, page)), 255 - LEVELS if page else LEVELS)


def frames(count, start=0):
    return [np.roll(LEVELS, start + number, axis=1) for number in range(count)]


def write_video(path, images, codec="FFV1"):
    Path(path).parent.mkdir(exist_ok=True)
    video = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*codec), 9, LEVELS.shape[::-1])
    for image in images:
        video.write(np.dstack([image] * 3))
    video.release()
    return path


def test_stacks_and_videos_import_with_every_frame():
    first, *rest = map(Image.fromarray, frames(12))
    Path("set").mkdir()
    first.save("set/a.tif", save_all=True, append_images=rest, compression="tiff_lzw")
    np.save("set/b.npy", frames(12, 20))
    write_video("set/c.avi", frames(12, 40))
    write_image("set/d.png", LEVELS[::-1])
    manifest = fb.import_dataset("folder", "set", "lab", pattern="{subject}").manifest
    rows = read_rows("lab/manifest.csv")
    assert [row["frame"] for row in rows] == [*map(str, range(12))] * 3 + [""]
    wanted = [*frames(12), *frames(12, 20), *frames(12, 40), LEVELS[::-1]]
    for file, image in zip(manifest.image_files, wanted, strict=True):
        assert np.allclose(read_image(file), image, atol=1e-3), file
    for name in ("a.tif", "b.npy", "c.avi"):
        with pytest.raises(BenchError, match="video or a stack"):
            read_image(f"set/{name}")


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "MJPG"), ("a.mp4", "mp4v")])
def test_a_video_gives_the_same_frames_in_any_order(name, codec):
    write_video(name, frames(150), codec)
    in_order = [read_image(ImageFile(name, number)) for number in range(150)]
    for number in np.random.default_rng(0).permutation(150)[:40].tolist():
        assert np.array_equal(read_image(ImageFile(name, number)), in_order[number])
    with pytest.raises(BenchError, match="has no frame 150"):
        read_image(ImageFile(name, 150))


def test_a_16_bit_video_keeps_its_depth():
    counts = [image * np.uint16(200) for image in frames(3)]
    depth = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
    video = cv2.VideoWriter(
        "a.mkv", cv2.CAP_FFMPEG, cv2.VideoWriter_fourcc(*"FFV1"), 9, (128, 96), depth
    )
    for image in counts:
        video.write(image)
    video.release()
    assert np.array_equal(read_image(ImageFile("a.mkv", 2)), counts[2])


def test_predict_takes_a_video_and_keeps_natural_order(lab):
    fb.run("mean-shape", LAB, "runs", fold=1)
    write_video("new/clip2.avi", frames(2))
    write_image("new/clip10.png", LEVELS)
    found = fb.predict("runs/lab/mean-shape/fold-1", "new", overlay="drawn")
    assert found.ids.to_list() == ["clip2/000000", "clip2/000001", "clip10"]


def test_other_ways_to_store_the_same_warmth():
    counts = LEVELS * np.uint16(200)
    tifffile.imwrite("white.tif", ~counts, photometric="miniswhite")
    np.save("jet.npy", matplotlib.colormaps["jet"](LEVELS)[..., :3])
    assert (
        np.array_equal(read_image("white.tif"), counts) and agreement(read_image("jet.npy")) > 0.99
    )
    Path("set").mkdir()
    tifffile.imwrite(
        "set/a.tif", np.array(frames(5)), imagej=True, truncate=True, metadata={"axes": "TYX"}
    )
    files = fb.import_dataset("folder", "set", "lab", pattern="{subject}").manifest.image_files
    assert np.array_equal(list(map(read_image, files)), frames(5))
    np.save("set/b.npy", np.dstack(frames(10)))
    with pytest.raises(BenchError, match="frames, height, width"):
        fb.import_dataset("folder", "set", "other", pattern="{subject}")
