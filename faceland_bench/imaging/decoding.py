"""Reading and writing images at their native depth."""

import os
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_bench import files
from faceland_bench.binary_files import load_npy
from faceland_bench.errors import BenchError, located
from faceland_bench.imaging import false_colour, flir, headers, palettes, recordings
from faceland_bench.imaging.image_file import ImageFile
from faceland_bench.metrics.arrays import numeric

_MANY_FRAMES = (
    "is a video or a stack of frames, where one image was expected. Import it with fbench data "
    "import folder, which gives each frame a row."
)


def read_image(source: files.PathLike | ImageFile, colour: bool = False) -> NDArray[Any]:
    """(H, W) grey, or (H, W, 3) RGB, in the file's own type and range.

    False colour gives its levels, and a FLIR JPEG its temperatures. The pixels are as they are
    stored, whatever an orientation tag says.
    """
    file = source if isinstance(source, ImageFile) else ImageFile(os.fspath(source))
    with located(file.path):
        if file.frame is not None:
            image = recordings.read_frame(file.path, file.frame)
        elif file.path.lower().endswith(".npy"):
            image = load_npy(Path(file.path))
        elif file.path.lower().endswith(recordings.VIDEO_TYPES):
            raise BenchError(_MANY_FRAMES)
        else:
            return _as_asked(_decoded(file, colour), colour)
        if recordings.is_stack(image):
            raise BenchError(_MANY_FRAMES)
        return from_array(image, colour, file.palette)


def from_array(array: ArrayLike, colour: bool = False, palette: str = "") -> NDArray[Any]:
    """An image that is in memory already, as `read_image` would give it."""
    image = _checked(array)
    levels = _levels(image, palette)
    return _as_asked(image if levels is None else levels, colour)


def _levels(image: NDArray[Any], palette: str) -> NDArray[Any] | None:
    """None unless the picture is in false colour, or in a palette that the user named."""
    if palette == palettes.NONE:
        return None
    if image.ndim == 2 and palette == "black-hot":
        return -image if image.dtype.kind == "f" else ~image
    if image.ndim == 2:
        return None
    if image.dtype.kind == "f" and 0 <= image.min() <= image.max() <= 255:
        image = np.round(image * 255 if image.max() <= 1 else image).astype(np.uint8)
    if image.dtype != np.uint8:
        return None
    return false_colour.to_levels(image, palette)


def _as_asked(image: NDArray[Any], colour: bool) -> NDArray[Any]:
    if image.dtype.kind == "f" and not (finite := np.isfinite(image)).all():
        if not finite.any():
            raise BenchError("an image has no finite pixel.")
        image = np.where(finite, image, np.median(image[finite]))
    if colour:
        return image if image.ndim == 3 else np.repeat(image[..., None], 3, axis=2)
    return image if image.ndim == 2 else cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)


def _checked(array: ArrayLike) -> NDArray[Any]:
    image = numeric(array, "an image").squeeze()
    if image.size == 0 or not (image.ndim == 2 or image.shape[2:] == (3,)):
        raise BenchError(f"expected an image of (height, width), found {image.shape}.")
    return image


def _decoded(file: ImageFile, colour: bool) -> NDArray[Any]:
    data = files.read_bytes(file.path)
    if data.startswith(b"\xff\xd8") and (celsius := flir.temperatures(data)) is not None:
        return celsius
    about = headers.header(data)
    if about.has_more_pages:
        raise BenchError(_MANY_FRAMES)

    def pixels(in_colour: bool) -> NDArray[Any]:
        try:
            image = _with_opencv(data, in_colour)
        except cv2.error:
            image = None
        if image is None:
            raise BenchError("is not a readable PNG, TIFF, JPEG or BMP image. Is it cut short?")
        if about.is_white_at_zero and image.dtype == np.uint16:  # OpenCV inverts only 8 bits
            image = ~image
        is_turned = about.orientation != 1 and data.startswith((b"II", b"MM"))
        return headers.as_stored(image, about.orientation) if is_turned else image

    may_be_false_colour = not about.is_grey and file.palette != palettes.NONE
    image = pixels(may_be_false_colour or (colour and not about.is_grey))
    if (levels := _levels(image, file.palette)) is not None:
        return levels
    return pixels(False) if image.ndim == 3 and not colour else image


def _with_opencv(data: bytes, colour: bool) -> NDArray[Any] | None:
    buffer = np.frombuffer(data, np.uint8)
    if not data.startswith((b"II", b"MM")):
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        return cv2.imdecode(buffer, flags | cv2.IMREAD_COLOR_RGB if colour else flags)
    # OpenCV cannot change the channels of a TIFF of floats or of 32-bit integers as it decodes.
    image = cv2.imdecode(buffer, cv2.IMREAD_UNCHANGED)
    if image is None or image.ndim == 2:
        return image
    if image.dtype != np.uint8 and re.search(rb'\{"shape": \[[34], \d+, \d+\]', data[:4096]):
        raise BenchError(
            "has planes that may be colours or frames. Save frames with tifffile's "
            "photometric='minisblack', and colours as the last axis."
        )
    if image.shape[2] < 3:  # grey with an alpha channel
        return image[..., 0]
    if not colour and image.dtype in (np.uint8, np.uint16):
        return cv2.cvtColor(image[..., :3], cv2.COLOR_BGR2GRAY)
    return image[..., 2::-1]


def encoded(path: files.PathLike, image: NDArray[Any]) -> bytes:
    """Grey or RGB pixels in the format that the extension names."""
    try:
        _, data = cv2.imencode(Path(path).suffix, image if image.ndim == 2 else image[..., ::-1])
    except cv2.error as error:
        raise BenchError(f"{path}: name the picture .png or .jpg.") from error
    return data.tobytes()


def write_image(path: files.PathLike, image: NDArray[Any]) -> None:
    files.write(path, encoded(path, image))
