"""What an entrant is given to learn from."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from faceland_bench.datasets.unlabelled import completed
from faceland_bench.imaging.faces import Faces
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.schemes import Scheme


@dataclass(frozen=True, eq=False)
class LabelledFaces(Faces):
    """Training faces. Their boxes are exact, so draw the `jitter` afresh for each use.

    Attributes
    ----------
    subjects, ranges, cameras : array of str
        The manifest's columns; empty texts where it has none.
    frames : array of shape (faces,)
        Frame numbers, for putting a recording in order.
    points : array of shape (faces, points, 2)
        Landmarks: the labels in image pixels, with NaN for an unlabelled point.
    normalisers : array of shape (faces,)
        Landmarks: the length that each face's error is divided by; an estimate where it
        needs an unlabelled point.
    jitter : array of shape (faces,)
        Landmarks: how far, in pixels, each box's edges are moved at test time.
    hidden : array of shape (faces, points)
        Landmarks: which points are labelled although they cannot be seen.
    labels : dict of array of str
        A task from another package: its `label_columns`, by name.
    ignored : array of shape (faces,) or None
        Detection: the crowds and faces that need not be found. There, `boxes` are the faces' own,
        a row of NaN is a frame without faces, and `by_image` gives each frame's rows.

    Examples
    --------
    >>> import faceland_bench as fb
    >>> faces = fb.load("demo-landmarks").fold(1).train.faces
    >>> faces.points.shape, faces.mean_shape().shape
    ((288, 5, 2), (5, 2))
    """

    subjects: NDArray[np.str_]
    ranges: NDArray[np.str_]
    cameras: NDArray[np.str_]
    frames: Floats
    points: Floats
    normalisers: Floats
    jitter: Floats
    hidden: Mask
    labels: dict[str, NDArray[np.str_]] = field(default_factory=dict)
    ignored: Mask | None = None

    def take(self, rows: Ints) -> Self:
        """The faces with these numbers."""
        return replace(super().take(rows), labels={k: v[rows] for k, v in self.labels.items()})

    @property
    def labelled(self) -> Mask:
        """Which points have a label. A loss should count no others."""
        return np.isfinite(self.points[..., 0])

    def completed_points(self) -> Floats:
        """The points, with an estimate of each unlabelled one from the mean shape."""
        points = completed(self.points, self.points)
        return np.where(np.isnan(points), self.placed(self.mean_shape()), points)

    def mean_shape(self) -> Floats:
        """The mean of the labelled points, in a box that runs from 0 to 1."""
        low, high = self.boxes[:, None, :2], self.boxes[:, None, 2:]
        return np.asarray(np.nanmean((self.points - low) / (high - low), axis=0))


@dataclass(frozen=True, eq=False)
class TrainingData:
    """All that `Entrant.fit` is given.

    Attributes
    ----------
    faces : LabelledFaces
        The fold's training faces.
    auxiliary : LabelledFaces or None
        Visible faces for transfer, if the protocol has them and the entrant's `uses_auxiliary` is
        true.
    pairs : str
        How the protocol pairs the two: "same-subject" or "random".
    scheme : Scheme
        The order of the points, with their `count` and their `mirror` order.

    Examples
    --------
    >>> import faceland_bench as fb
    >>> from faceland_bench.schemes import FIVE
    >>> faces = fb.load("demo-landmarks").fold(1).train.faces
    >>> TrainingData(faces, None, "random", FIVE).scheme.mirror
    [1, 0, 2, 4, 3]
    """

    faces: LabelledFaces
    auxiliary: LabelledFaces | None
    pairs: str
    scheme: Scheme
