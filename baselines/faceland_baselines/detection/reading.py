"""The second stage: whether a box holds a face, and where its points are."""

import math
from dataclasses import dataclass

import numpy as np

from faceland_baselines.detection import inputs
from faceland_baselines.detection.runtime import Network, probability
from faceland_bench import schemes
from faceland_bench.imaging import geometry
from faceland_bench.imaging.crops import Pixels, warp
from faceland_bench.metrics.arrays import Floats

SCHEME = schemes.named("68")
MIRROR = [*(SCHEME.mirror or []), 68, 69]
_CLOSER = 0.9
"""The second look is at this share of the first one's field."""
_EYE_WIDENING = 1.15
_SFTL54 = [*range(48), 48, 51, 54, 57, 62, 66]


def with_wider_eyes(points: Floats) -> Floats:
    """Each eye stretched from its inner corner, since the rendered eyes are only 26 mm wide.

    Without this, their centres lie inside those that two sets of real labels give.
    """
    widened = points.copy()
    for eye, inner_corner in ((slice(36, 42), 39), (slice(42, 48), 42)):
        widened[eye] += (points[eye] - points[inner_corner]) * (_EYE_WIDENING - 1)
    return widened


def in_scheme(points: Floats, scheme: schemes.Scheme) -> Floats:
    """From iBUG's (…, 68, values) to another scheme, by picking and averaging points."""
    return points[..., _SFTL54, :] if scheme.name == "54" else SCHEME.convert(points, scheme)


@dataclass(frozen=True)
class Reading:
    """What the landmarker makes of one box. Whole numbers are the centres of the image's pixels."""

    probability: float
    box: Floats
    points: Floats
    error: Floats
    angles: Floats
    """The yaw and the pitch, in radians."""


def read(landmarker: Network, image: Pixels, box: Floats, mirrored: bool = False) -> Reading:
    to_image = inputs.crop_map(box)
    scale = to_image[0, 0]
    if mirrored:
        to_image = geometry.mirrored(to_image, inputs.CROP)
    outputs = landmarker(inputs.two_exposures(warp(image, to_image, inputs.CROP)))
    places, (logit, yaw, pitch) = (output.astype(np.float64) for output in outputs)
    if mirrored:
        places, yaw = places[MIRROR], -yaw
    points = with_wider_eyes(geometry.transform(to_image, places[:, :2]))
    corners, error = np.sort(points[68:], axis=0).ravel(), np.exp(places[:68, 2]) * scale
    return Reading(float(probability(logit)), corners, points[:68], error, np.array([yaw, pitch]))


def confirmed(landmarker: Network, image: Pixels, first: Reading) -> Reading:
    """The mean of a reading and of a second one, mirrored and centred on the face."""
    centre = np.tile(first.box.reshape(2, 2).mean(axis=0), 2)
    second = read(landmarker, image, centre + (first.box - centre) * _CLOSER, mirrored=True)
    return Reading(
        math.sqrt(first.probability * second.probability),
        (first.box + second.box) / 2,
        (first.points + second.points) / 2,
        (first.error + second.error) / 2,
        (first.angles + second.angles) / 2,
    )
