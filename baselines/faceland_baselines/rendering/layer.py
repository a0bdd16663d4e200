"""A picture with transparency, and smooth-edged drawing."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_baselines.rendering.arrays import Pixels

Colour = int | tuple[int, ...]
_SUBPIXEL_BITS = 3


@dataclass
class Layer:
    heat: Pixels
    """The temperature times the cover, so that layers can be blurred and resampled."""
    cover: Pixels

    def paint_over(self, temperature: Pixels | float, cover: Pixels) -> None:
        self.heat = self.heat + (temperature - self.heat) * cover
        self.cover = self.cover + (1 - self.cover) * cover

    def paint_under(self, temperature: Pixels | float, cover: Pixels) -> None:
        showing = (1 - self.cover) * cover
        self.heat, self.cover = self.heat + temperature * showing, self.cover + showing

    def lay_on(self, picture: Pixels) -> None:
        picture *= 1 - self.cover
        picture += self.heat


def _fixed(points: ArrayLike) -> list[NDArray[np.int32]]:
    return [(np.asarray(points) * (1 << _SUBPIXEL_BITS)).astype(np.int32)]


def fill(canvas: NDArray[Any], outline: ArrayLike, colour: Colour) -> None:
    cv2.fillPoly(canvas, _fixed(outline), colour, cv2.LINE_AA, _SUBPIXEL_BITS)


def stroke(canvas: NDArray[Any], path: ArrayLike, width: float, colour: Colour) -> None:
    thickness = max(1, round(width - 1))  # smoothing adds about a pixel
    cv2.polylines(canvas, _fixed(path), False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def blurred(picture: NDArray[Any], sigma: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), sigma), np.float32)
