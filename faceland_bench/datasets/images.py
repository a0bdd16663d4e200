"""Images at their native depth, and crops of them.

Maps are 2×3 matrices from crop pixels to image pixels, with integers at pixel centres.
"""

import io
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from faceland_bench import files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.array_files import load_npy
from faceland_bench.metrics.arrays import Floats, numeric

Pixels = NDArray[np.float32]
MAX_PIXELS = 100_000_000
_FILTERS = threading.Lock()  # two threads in catch_warnings can leave every warning silenced


def read_image(path: files.PathLike, colour: bool = False) -> NDArray[Any]:
    """(H, W) grey, or (H, W, 3) RGB, in the file's own type and range. EXIF turns are ignored."""
    with located(path):
        image = (
            _from_npy(Path(path)) if str(path).lower().endswith(".npy") else _decoded(path, colour)
        )
    if image.dtype.kind == "f" and not (finite := np.isfinite(image)).all():
        image = np.where(finite, image, np.median(image[finite]) if finite.any() else 0)
    if colour:
        return image if image.ndim == 3 else np.repeat(image[..., None], 3, axis=2)
    return image if image.ndim == 2 else cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)


def _from_npy(path: Path) -> NDArray[Any]:
    image = numeric(load_npy(path), "an image").squeeze()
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


def frame(image: NDArray[Any]) -> Floats:
    """The box of a whole image."""
    return np.array([0, 0, image.shape[1], image.shape[0]]) - 0.5


def box_maps(boxes: Floats, size: int) -> Floats:
    """The maps of size × size crops of boxes: (…, 4) -> (…, 2, 3)."""
    scale = (boxes[..., 2:] - boxes[..., :2]) / size
    maps = np.zeros((*boxes.shape[:-1], 2, 3))
    maps[..., 0, 0], maps[..., 1, 1] = scale[..., 0], scale[..., 1]
    maps[..., 2] = boxes[..., :2] + scale / 2
    return maps


def mirrored(to_image: Floats, size: int) -> Floats:
    return to_image @ np.array([[-1, 0, size - 1], [0, 1, 0], [0, 0, 1]])


def transform(maps: Floats, points: Floats) -> Floats:
    """Apply (…, 2, 3) maps to (…, L, 2) points."""
    return points @ np.swapaxes(maps[..., :2], -1, -2) + maps[..., None, :, 2]


def inverse(maps: Floats) -> Floats:
    linear = np.linalg.inv(maps[..., :2])
    return np.concatenate([linear, -linear @ maps[..., 2:]], axis=-1)


def warp(image: NDArray[Any], to_image: Floats, size: int) -> Pixels:
    """A size × size crop. Edges are repeated outwards, and shrinking averages first."""
    corners = transform(to_image, np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (size + 1.0) - 1)
    extent = np.array(image.shape[1::-1])
    low = np.clip(np.floor(corners.min(axis=0)) - 1, 0, extent - 1).astype(int)
    high = np.clip(np.ceil(corners.max(axis=0)) + 2, low + 1, extent).astype(int)
    part: NDArray[Any] = image[low[1] : high[1], low[0] : high[0]].astype(np.float32)
    to_part = to_image - np.c_[np.zeros((2, 2)), low]
    if (step := np.linalg.norm(to_image[:, :2], axis=0).min()) > 1.5:
        small = np.maximum(np.round((high - low) / step), 1).astype(int)
        part = cv2.resize(part, tuple(small), interpolation=cv2.INTER_AREA)
        to_part = (to_part + np.c_[np.zeros((2, 2)), [0.5, 0.5]]) * (small / (high - low))[:, None]
        to_part[:, 2] -= 0.5
    return resampled(part, to_part, size)


def resampled(image: Pixels, to_image: NDArray[Any], size: int | None = None) -> Pixels:
    """Bilinear sampling alone, by default at the image's own width."""
    shape, flags = (size or image.shape[1],) * 2, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, to_image, shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(crop, np.float32)


def standardised(crop: Pixels) -> Pixels:
    """(x - mean) / std. A flat crop becomes zeros."""
    centred = crop - np.float32(crop.mean(dtype=np.float64))
    spread = centred.std()
    return centred / spread if spread > 3e-7 * np.abs(crop).max() else np.zeros_like(crop)


def stretched(image: NDArray[Any]) -> NDArray[np.uint8]:
    """The image's own range spread over 0 to 255, for display."""
    low, high = float(image.min()), float(image.max())
    return np.round((image - low) * (255 / (high - low or 1))).astype(np.uint8)
