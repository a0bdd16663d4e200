"""The mean of a frame's values in small regions of a face, placed by its 68 points.

Left and right are the image's. Lengths are in centimetres on a face of the usual size.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.entrants.detector import Face
from faceland_bench.metrics.arrays import Floats

_EYE_DISTANCE, _BRIDGE_TO_CHIN = 6.4, 11.7
_LEAST_RADIUS = 1.5
"""In pixels. A smaller region would mostly measure what lies around it."""


@dataclass(frozen=True)
class Region:
    """One or two discs, each about the mean of some points."""

    discs: tuple[tuple[int, ...], ...]
    radius: float
    yaws: tuple[float, float]
    """In degrees: it faces the camera, and the nose does not hide it, between these."""
    pitches: tuple[float, float] = (-45, 45)
    right: float = 0
    up: float = 0


REGIONS = {
    "nose_tip": Region(((30,),), 0.6, (-50, 50)),
    "nostrils": Region(((32,), (34,)), 0.45, (-35, 35), (-45, 20), up=0.2),
    "left_eye_corner": Region(((39,),), 0.45, (-20, 50), (-35, 30), right=0.25),
    "right_eye_corner": Region(((42,),), 0.45, (-50, 20), (-35, 30), right=-0.25),
    "forehead": Region(((21, 22),), 1.2, (-50, 50), (-35, 45), up=2),
    "left_cheek": Region(((2, 31, 41, 48),), 1.1, (-25, 75)),
    "right_cheek": Region(((14, 35, 46, 54),), 1.1, (-75, 25)),
}


def _disc_mean(image: NDArray[Any], centre: Floats, radius: float) -> float:
    """Pixels on the rim count in part. NaN for a disc that is not all in the frame."""
    if (centre - radius < -0.5).any() or (
        centre + radius > np.subtract(image.shape[::-1], 0.5)
    ).any():
        return np.nan
    left, top = np.round(centre - radius).astype(int).clip(0)
    right, bottom = np.round(centre + radius).astype(int) + 1
    window = image[top:bottom, left:right]
    rows, columns = np.indices(window.shape)
    distances = np.hypot(columns + left - centre[0], rows + top - centre[1])
    return float(np.average(window, weights=(radius + 0.5 - distances).clip(0, 1)))


def region_means(image: NDArray[Any], face: Face) -> dict[str, float]:
    """NaN where a region is turned away, too small, out of the frame or too uncertain."""
    points, means = np.asarray(face.points), dict.fromkeys(REGIONS, np.nan)
    across, upwards = (
        points[42:48].mean(axis=0) - points[36:42].mean(axis=0),
        points[27] - points[8],
    )
    scale = max(np.hypot(*across) / _EYE_DISTANCE, np.hypot(*upwards) / _BRIDGE_TO_CHIN)
    for name, region in REGIONS.items():
        radius, used = region.radius * scale, np.ravel(region.discs)
        is_facing = (
            region.yaws[0] <= (face.yaw or 0) <= region.yaws[1]
            and region.pitches[0] <= (face.pitch or 0) <= region.pitches[1]
        )
        is_placed = face.error is None or face.error[used].mean() <= radius
        if is_facing and is_placed and radius >= _LEAST_RADIUS:
            shift = region.right * across / _EYE_DISTANCE + region.up * upwards / _BRIDGE_TO_CHIN
            centres = points[np.array(region.discs)].mean(axis=1) + shift
            means[name] = float(np.mean([_disc_mean(image, centre, radius) for centre in centres]))
    return means
