"""Boxes, and the maps between crops and images.

A box is (left, top, right, bottom). A map is a 2×3 matrix from crop pixels to image pixels, with
integers at pixel centres.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.metrics.arrays import Floats


def around(points: Floats, margin: float) -> Floats:
    """The points' bounds, with `margin` of the width and height added on each side."""
    low, high = np.fmin.reduce(points, axis=-2), np.fmax.reduce(points, axis=-2)
    return np.concatenate([low - margin * (high - low), high + margin * (high - low)], axis=-1)


def have_area(boxes: Floats) -> NDArray[np.bool_]:
    return (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])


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
    """Move points by affine maps, such as from crops into their images.

    Parameters
    ----------
    maps : array of shape (..., 2, 3)
        One map, or one for each face.
    points : array of shape (..., points, 2)
        The (x, y) of each point.

    Returns
    -------
    array of shape (..., points, 2)
        The moved points.

    Examples
    --------
    >>> transform(np.array([[2, 0, 10], [0, 2, 20]]), np.array([[1, 1]])).tolist()
    [[12, 22]]
    """
    return points @ np.swapaxes(maps[..., :2], -1, -2) + maps[..., None, :, 2]


def inverse(maps: Floats) -> Floats:
    """The affine maps that undo these, such as from images into their crops.

    Parameters
    ----------
    maps : array of shape (..., 2, 3)
        One map, or one for each face.

    Returns
    -------
    array of shape (..., 2, 3)
        The inverse maps.

    Examples
    --------
    >>> inverse(np.array([[2, 0, 10], [0, 2, 20]])).tolist()
    [[0.5, 0.0, -5.0], [0.0, 0.5, -10.0]]
    """
    linear = np.linalg.inv(maps[..., :2])
    return np.concatenate([linear, -linear @ maps[..., 2:]], axis=-1)
