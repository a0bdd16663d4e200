"""The first stage: boxes that may hold a face, at every size."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from faceland_baselines.detection import inputs
from faceland_baselines.detection.runtime import Network, probability
from faceland_bench.imaging.crops import Pixels
from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.box_matching import box_areas, intersections

_STEP = 3
_SMALL_FRAME = 320 * 256
"""Frames of up to this many pixels are searched at twice their size."""
_VOTING = 0.25
"""A box has a say in a proposal if its probability is this share of the best one's."""
_MOST_PROPOSALS = 1000


class Proposal(NamedTuple):
    probability: float
    box: Floats


def share_inside(box: Floats, others: Floats) -> Floats:
    """For each of the others, how much of the smaller of the two boxes lies in the larger."""
    smaller = np.minimum(box_areas(box[None]), box_areas(others))
    return intersections(box, others) / np.maximum(smaller, 1e-9)


def pyramid(image: Pixels) -> Iterator[tuple[Pixels, float]]:
    """Copies, with their scales, that between them show every face at a size the finder knows."""
    level, scale = image, 1.0
    if image.size <= _SMALL_FRAME:
        level, scale = np.asarray(cv2.resize(image, None, fx=2, fy=2)), 2.0
    yield level, scale
    while min(level.shape) >= inputs.LARGEST_FACE * 0.8:
        height, width = (side // _STEP for side in level.shape)
        whole_blocks = level[: height * _STEP, : width * _STEP]
        level = np.asarray(cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA))
        scale /= _STEP
        yield level, scale


def _search(finder: Network, level: Pixels, scale: float, least: float) -> tuple[Floats, Floats]:
    """The probability and the box of each likely place, in the pixels of the image itself."""
    height, width = (side + -side % inputs.MULTIPLE for side in level.shape)
    (output,) = finder(inputs.padded(inputs.local_contrast(level), height, width)[None])
    rows, columns = np.nonzero(output[0] >= math.log(least / (1 - least)))
    scores = probability(output[0, rows, columns].astype(float))
    centres = (
        np.stack([columns, rows], axis=1) + 0.5 + output[1:3, rows, columns].T
    ) * inputs.STRIDE
    halves = np.exp(output[3:5, rows, columns].T.clip(-2, 4)) * inputs.STRIDE / 2
    return scores, (np.hstack([centres - halves, centres + halves]) + 0.5) / scale - 0.5


def propose(finder: Network, image: Pixels, least: float) -> list[Proposal]:
    """Those with a probability of at least `least`, best first. Each is a mean of like boxes."""
    found = [_search(finder, *level, least * _VOTING) for level in pyramid(image)]
    scores, boxes = (np.concatenate(column) for column in zip(*found, strict=True))
    proposals: list[Proposal] = []
    while scores.max(initial=-1) >= least and len(proposals) < _MOST_PROPOSALS:
        best, areas = scores.argmax(), box_areas(boxes)
        same = (share_inside(boxes[best], boxes) > 0.5) & (np.abs(np.log(areas / areas[best])) < 1)
        votes = same & (scores >= scores[best] * _VOTING)
        mean = np.average(boxes[votes], axis=0, weights=scores[votes] ** 2)
        proposals.append(Proposal(float(scores[best]), mean))
        scores, boxes = scores[~same], boxes[~same]
    return proposals
