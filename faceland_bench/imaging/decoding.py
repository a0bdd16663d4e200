"""Reading and writing images at their native depth."""

import io
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from faceland_bench import files
from faceland_bench.binary_files import load_npy
from faceland_bench.errors import BenchError, located
from faceland_bench.metrics.arrays import numeric

MAX_PIXELS = 100_000_000
_FILTERS = threading.Lock()  # two threads in catch_warnings can leave every warning silenced


def read_image(path: files.PathLike, colour: bool = False) -> NDArray[Any]:
    """(H, W) grey, or (H, W, 3) RGB, in the file's own type and range. EXIF turns are ignored."""
    with located(path):
        image = (
            _checked(load_npy(Path(path)))
            if str(path).lower().endswith(".npy")
            else _decoded(path, colour)
        )
    return _as_asked(image, colour)


def from_array(array: ArrayLike, colour: bool = False) -> NDArray[Any]:
    """An image that is in memory already, as `read_image` would give it."""
    return _as_asked(_checked(array), colour)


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


def _decoded(path: files.PathLike, colour: bool) -> NDArray[Any]:
    data = files.read_bytes(path)
    try:
        # Pillow reads the size from the header alone; OpenCV decodes more depths.
        quiet = warnings.catch_warnings(action="ignore")
        with _FILTERS, quiet, suppress(OSError, ValueError, SyntaxError):
            width, height = Image.open(io.BytesIO(data)).size
            if width * height > MAX_PIXELS:
                raise Image.DecompressionBombError
        image = _with_opencv(data, colour)
    except Image.DecompressionBombError as error:
        raise BenchError(f"has over {MAX_PIXELS:,} pixels, which is the limit.") from error
    except cv2.error:
        image = None
    if image is None:
        raise BenchError("is not a readable PNG, TIFF, JPEG or BMP image. Is it cut short?")
    return image


def _with_opencv(data: bytes, colour: bool) -> NDArray[Any] | None:
    buffer = np.frombuffer(data, np.uint8)
    if not data.startswith((b"II", b"MM")):
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        return cv2.imdecode(buffer, flags | cv2.IMREAD_COLOR_RGB if colour else flags)
    # OpenCV cannot change the channels of a TIFF of floats or of 32-bit integers as it decodes.
    image = cv2.imdecode(buffer, cv2.IMREAD_UNCHANGED)
    if image is None or image.ndim == 2:
        return image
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
