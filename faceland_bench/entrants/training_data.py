"""What an entrant is given to learn from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from faceland_bench.imaging.faces import Faces
from faceland_bench.metrics.arrays import Floats
from faceland_bench.schemes import Scheme


@dataclass(frozen=True, eq=False)
class LabelledFaces(Faces):
    """Training images. Their boxes are exact: draw `jitter` afresh for each use."""

    subjects: NDArray[np.str_]
    ranges: NDArray[np.str_]
    cameras: NDArray[np.str_]
    frames: Floats
    """Frame numbers, for putting a recording in order."""
    points: Floats
    """Landmarks: (N, L, 2)."""
    normalisers: Floats
    jitter: Floats
    """Landmarks: how far, in pixels, each box's corners are moved at test time."""

    def mean_shape(self) -> Floats:
        """The mean of the points, in a box that runs from 0 to 1."""
        low, high = self.boxes[:, None, :2], self.boxes[:, None, 2:]
        return ((self.points - low) / (high - low)).mean(axis=0)


@dataclass(frozen=True, eq=False)
class TrainingData:
    faces: LabelledFaces
    auxiliary: LabelledFaces | None
    """Visible images for transfer, if the protocol has them and the entrant asks."""
    pairs: str
    """How the protocol pairs the two: "same-subject" or "random"."""
    scheme: Scheme
