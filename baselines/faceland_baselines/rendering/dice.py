"""The random draws that the renderer makes, from one seed."""

import math
import random

import cv2
import numpy as np

from faceland_baselines.rendering.arrays import Pixels


class Dice(random.Random):
    """Python's generator, which is the quicker for single numbers, with NumPy's as `arrays`."""

    def __init__(self, seed: int | str) -> None:
        super().__init__(seed)
        self.arrays = np.random.default_rng(self.getrandbits(64))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def sign(self) -> int:
        return self.choice((-1, 1))

    def blotches(self, size: int, across: float, down: float | None = None) -> Pixels:
        """Smooth noise of about unit spread, with so many blotches across and down the picture."""
        shape = [min(size, max(2, round(count))) for count in (down or across, across)]
        coarse = self.arrays.standard_normal(shape, np.float32)
        return np.asarray(cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC), "f")

    def clouds(self, size: int, coarsest: float, roughness: float = 0.6) -> Pixels:
        """Blotches of every size below the coarsest, each octave weaker by `roughness`."""
        octaves = range(max(1, math.ceil(math.log2(size / 1.5 / coarsest))))
        layers = [self.blotches(size, coarsest * 2**i) * roughness**i for i in octaves]
        return np.sum(layers, axis=0) / math.hypot(*(roughness**i for i in octaves))
