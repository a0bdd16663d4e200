"""The two stages together."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_baselines.detection import finding, reading
from faceland_baselines.detection.runtime import NETWORKS, Network, Weights
from faceland_bench.imaging import geometry
from faceland_bench.imaging.crops import Pixels, warp
from faceland_bench.metrics.arrays import Floats
from faceland_bench.running import Face

_SAME_FACE = 0.6
"""Two boxes are of one face if this share of the smaller lies in the larger."""
_DETAILED = 40
"""The height in pixels from which a face shows its features."""
_LEAST_SCORE, _LEAST_CONTRAST, _SURE = 0.01, 0.04, 0.9
_SEARCHED = 96
"""The size at which a region is searched for its face."""


def as_pixels(image: NDArray[Any]) -> Pixels:
    """Single precision, which would otherwise lose a narrow band of very large values."""
    return np.asarray(image - image.min() if image.itemsize > 2 else image, np.float32)


class Model:
    def __init__(self, weights: Mapping[str, Weights]) -> None:
        self.weights = weights
        self.finder, self.landmarker = (Network(name, weights[name]) for name in NETWORKS)

    def detect(self, image: NDArray[Any], min_score: float) -> list[Face]:
        pixels, candidates = as_pixels(image), []
        sample = np.sort(pixels[::8, ::8], axis=None)
        usual_range = float(sample[-1 - len(sample) // 20] - sample[len(sample) // 20])
        for proposal in finding.propose(self.finder, pixels, max(min_score, _LEAST_SCORE)):
            if not _stands_out(proposal.box, pixels, usual_range):
                continue
            first = reading.read(self.landmarker, pixels, proposal.box)
            if _score(proposal, math.sqrt(first.probability)) >= min_score:  # if the second is sure
                found = reading.confirmed(self.landmarker, pixels, first)
                candidates.append(_face(_score(proposal, found.probability), found, pixels.shape))
        faces, taken = [], np.empty((0, 4))
        for face in sorted(candidates, key=lambda face: -face.score):
            box = np.array(face.box)
            is_new = not (finding.share_inside(box, taken) > _SAME_FACE).any()
            if face.score >= min_score and is_new and (box[2:] > box[:2]).all():
                faces.append(face)
                taken = np.vstack([taken, box])
        return faces

    def locate(self, image: Pixels, region: Floats) -> reading.Reading:
        """The face that fills much of a region, be that a tight box or a loose crop."""
        found = reading.read(self.landmarker, image, region)
        if found.probability > _SURE and _fits(found.box, region):
            return found
        centre, half = (region[:2] + region[2:]) / 2, max(region[2:] - region[:2]) * 0.7
        to_image = geometry.box_maps(np.r_[centre - half, centre + half], _SEARCHED)
        proposals = finding.propose(self.finder, warp(image, to_image, _SEARCHED), 0.05)
        boxes = [geometry.transform(to_image, p.box.reshape(2, 2)).ravel() for p in proposals]
        large = [box for box in boxes if _fits(box, region, 0.2)][:3]
        readings = [reading.read(self.landmarker, image, box) for box in (*large, found.box)]
        return max(readings, key=lambda found: found.probability)


def _stands_out(box: Floats, image: Pixels, usual_range: float) -> bool:
    """The networks see only local contrast, so an enlarged frame's noise can look like faces."""
    margin = (box[2:] - box[:2]) * 0.3
    left, top, right, bottom = np.r_[box[:2] - margin, box[2:] + margin + 1].clip(0).astype(int)
    around = image[top:bottom, left:right]
    return around.size > 0 and bool(around.std() > _LEAST_CONTRAST * usual_range)


def _score(proposal: finding.Proposal, probability: float) -> float:
    """The product of the two stages' probabilities.

    The landmarker sees little beyond the head, so its word counts less for a face without detail.
    """
    detail = min(1, (proposal.box[3] - proposal.box[1]) / _DETAILED)
    return float(proposal.probability * probability**detail)


def _fits(box: Floats, region: Floats, least_share: float = 0.75) -> bool:
    """Whether a face's box lies mostly in the region, and is at least this share of it across."""
    is_large = max(box[2:] - box[:2]) >= least_share * min(region[2:] - region[:2])
    return bool(is_large and finding.share_inside(box, region[None])[0] > _SAME_FACE)


def _face(score: float, found: reading.Reading, shape: tuple[int, ...]) -> Face:
    left, top, right, bottom = (found.box + 0.5).clip(0, np.tile(shape[::-1], 2)).tolist()
    yaw, pitch = np.degrees(found.angles).tolist()
    return Face((left, top, right, bottom), score, found.points, found.error, yaw, pitch)
