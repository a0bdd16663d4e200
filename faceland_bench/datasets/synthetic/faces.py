"""Drawing one synthetic person in three spectra.

A person is a face geometry and a smooth skin pattern. Each spectrum shows that pattern in
its own way and adds a pattern of its own, so matching across spectra has to be learnt.
Only `RandomState` is used, whose streams NumPy keeps fixed.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from faceland_bench.imaging.crops import Pixels
from faceland_bench.imaging.geometry import inverse, transform
from faceland_bench.metrics.arrays import Floats

CANVAS = 128
FRAME = (160, 144)
EYE_DISTANCES = {"2.5": 44.0, "5": 32.0, "7.5": 22.0}
_SHAPE = np.array([[44, 50], [84, 50], [64, 76], [49, 92], [79, 92]], float)
_Y, _X = np.mgrid[:CANVAS, :CANVAS].astype(np.float32)
_REVERSED = np.tanh((_Y - 56) / 4)  # near infrared reverses the pattern on the forehead


@dataclass(frozen=True)
class Look:
    """How a spectrum shows skin, background, eyes, nose, mouth and the two skin patterns."""

    skin: float
    background: float
    eye: float
    nose: float
    mouth: float
    shared: float
    own: float
    noise: float


LOOKS = {
    "visible": Look(0.62, 0.30, -0.45, -0.25, -0.30, 0.085, 0.02, 0.015),
    "nir": Look(0.58, 0.12, 0.25, -0.15, -0.12, 0.075, 0.03, 0.025),
    "thermal": Look(0.66, 0.15, 0.17, -0.28, 0.13, 0.045, 0.04, 0.03),
}


def _pattern(random: np.random.RandomState, cells: int, size: tuple[int, int]) -> Pixels:
    coarse = random.randn(cells, cells).astype(np.float32)
    return np.asarray(cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC), np.float32)


def _blob(centre: Floats, width: float, height: float, power: int = 1) -> Pixels:
    spread = ((_X - np.float32(centre[0])) / width) ** 2 + (
        (_Y - np.float32(centre[1])) / height
    ) ** 2
    return np.exp(-np.minimum(spread**power, 50), dtype=np.float32)


class Person:
    def __init__(self, seed: int) -> None:
        random = self._random = np.random.RandomState(seed)
        eyes, nose, mouth, lips = random.randn(4) * (1.5, 2.2, 2.2, 1.8)
        offsets = [[-eyes, 0], [eyes, 0], [0, nose], [-lips, mouth], [lips, mouth]]
        self._shape = _SHAPE + np.array(offsets) + random.randn(5, 2) * 0.7
        width, height = random.uniform(0.9, 1.1, 2) * (42, 54)
        self._head = _blob(np.array([64.0, 64.0]), width, height, power=6)
        self._shared = _pattern(random, 9, (CANVAS, CANVAS))
        self._own = {name: _pattern(random, 12, (CANVAS, CANVAS)) for name in LOOKS}

    def photograph(self, modality: str, distance: str) -> tuple[Pixels, Floats]:
        """One image with values from 0 to 1, and its five points."""
        random, look = self._random, LOOKS[modality]
        smile, drop, turn = random.randn(3) * (1.8, 1.2, 1.6)
        shape = self._shape + np.array([[0, 0], [0, 0], [turn, 0], [-smile, drop], [smile, drop]])
        shared = self._shared * (_REVERSED if modality == "nir" else 1)
        skin = look.skin + look.shared * shared + look.own * self._own[modality]
        skin = skin + look.eye * (_blob(shape[0], 6, 3.5) + _blob(shape[1], 6, 3.5))
        skin += look.nose * _blob(shape[2], 6, 3)
        skin += look.mouth * _blob(shape[3:].mean(0), (shape[4, 0] - shape[3, 0]) / 2, 3, power=3)

        angle = random.randn() * 0.09
        scale = EYE_DISTANCES[distance] / 40 * random.uniform(0.92, 1.08)
        linear = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        centre = np.array(FRAME) / 2 + random.uniform(-1, 1, 2) * (16, 8)
        to_frame = np.c_[linear, centre - linear @ (64, 68)]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        face, head = (
            cv2.warpAffine(layer.astype(np.float32), inverse(to_frame), FRAME, flags=flags)
            for layer in (skin, self._head)
        )
        scene = look.background + 0.05 * _pattern(random, 6, FRAME)
        image = (head * face + (1 - head) * scene) * (1 + 0.06 * _pattern(random, 3, FRAME))
        image += look.noise * random.randn(*image.shape)
        return np.clip(image, 0, 1).astype(np.float32), np.round(transform(to_frame, shape), 2)

    def annotate(self, points: Floats, annotators: int) -> Floats:
        """What several imperfect annotators would mark."""
        spread = 0.025 * np.linalg.norm(points[0] - points[1])
        return np.round(points + spread * self._random.randn(annotators, *points.shape), 2)
