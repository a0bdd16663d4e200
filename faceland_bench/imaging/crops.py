"""Cutting a crop from an image, and scaling its values."""

import math
import tempfile
from typing import Any

import cv2
import numpy as np
from numpy.typing import DTypeLike, NDArray

from faceland_bench import files
from faceland_bench.imaging.geometry import transform
from faceland_bench.metrics.arrays import Floats

Pixels = NDArray[np.float32]
MOST_IN_MEMORY = 1 << 30


def warp(image: NDArray[Any], to_image: Floats, size: int) -> Pixels:
    """A size × size crop. Edges are repeated outwards, and shrinking averages first."""
    corners = transform(to_image, np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (size + 1.0) - 1)
    extent = np.array(image.shape[1::-1])
    low = np.clip(np.floor(corners.min(axis=0)) - 1, 0, extent - 1).astype(int)
    high = np.clip(np.ceil(corners.max(axis=0)) + 2, low + 1, extent).astype(int)
    part: NDArray[Any] = image[low[1] : high[1], low[0] : high[0]].astype(np.float32)
    to_part = to_image.astype(np.float64)
    to_part[:, 2] -= low
    if (step := np.linalg.norm(to_image[:, :2], axis=0).min()) > 1.5:
        small = np.maximum(np.round((high - low) / step), 1).astype(int)
        part = cv2.resize(part, tuple(small), interpolation=cv2.INTER_AREA)
        to_part[:, 2] += 0.5
        to_part *= (small / (high - low))[:, None]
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


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Room for crops: in memory, or when that would be large, in a file that vanishes with them."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= MOST_IN_MEMORY:
        return np.empty(shape, dtype)
    folder = files.home() / ".crops"  # the system's own temporary folder is often in memory
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        return np.memmap(file, dtype, "w+", shape=shape)
