"""What a face detector implements, to be scored by `fbench run` and used by `fbench detect`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from faceland_bench import threads
from faceland_bench.entrants.interface import Entrant
from faceland_bench.entrants.training_data import TrainingData
from faceland_bench.imaging.faces import Faces
from faceland_bench.metrics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Face:
    """A face that was found in an image.

    Attributes
    ----------
    box : tuple of float
        Left, top, right and bottom, in pixels from the image's corner.
    score : float
        From 0 to 1. Higher means surer.
    points : array of shape (points, 2) or None
        Its landmarks, with whole numbers at the centres of pixels.
    error : array of shape (points,) or None
        Each point's expected error, in pixels.
    yaw, pitch : float or None
        In degrees. They are positive where the face turns to the image's right, and downwards.

    Examples
    --------
    >>> Face((10, 20, 50, 70), 0.9).as_numbers().tolist()
    [10.0, 20.0, 50.0, 70.0, 0.9]
    """

    box: tuple[float, float, float, float]
    score: float
    points: Floats | None = None
    error: Floats | None = None
    yaw: float | None = None
    pitch: float | None = None

    def as_numbers(self) -> Floats:
        """The box, the score and any points, as a submission lists them."""
        points = () if self.points is None else np.ravel(self.points)
        return np.concatenate([self.box, [self.score], points], dtype=np.float64)


class Detector(Entrant):
    """An entrant for detection protocols. A subclass implements `detect`, and `fit` if it learns.

    Attributes
    ----------
    point_count : int
        How many points each face has.
    is_thread_safe : bool
        Whether `detect` may work on several frames at once.

    Examples
    --------
    >>> class Hottest(Detector):
    ...     def detect(self, image, min_score):
    ...         row, column = np.unravel_index(image.argmax(), image.shape)
    ...         return [Face((column - 8, row - 10, column + 8, row + 10), 0.5)]
    >>> from faceland_bench.running import Context, Settings
    >>> len(Hottest(Settings(), Context()).predict(Faces.of([np.eye(40)]))[0])
    1
    """

    task = "detection"
    point_count: ClassVar[int] = 0
    is_thread_safe: ClassVar[bool] = False
    SCORED_FROM: ClassVar[float] = 0.01
    """AP rewards a long list, so protocols ask for doubtful faces too."""

    def fit(self, training: TrainingData) -> None:
        """Learn from one fold's frames. By default there is nothing to learn."""

    def detect(self, image: NDArray[Any], min_score: float) -> list[Face]:
        """The faces in a grey frame of any depth. Those below `min_score` may be left out."""
        raise NotImplementedError

    def face_probability(self, image: NDArray[Any], region: Floats) -> float:
        """How likely it is that a face fills much of a box. `predict` asks the bundled model."""
        raise NotImplementedError

    def predict(self, faces: Faces) -> list[Any]:
        """A list of faces for each whole frame."""

        def search(index: int) -> list[Face]:
            return self.detect(faces.read.decode(index, False), self.SCORED_FROM)

        return list((threads.mapped if self.is_thread_safe else map)(search, range(len(faces))))
