"""The floor: what the box alone gives away."""

from pathlib import Path

import numpy as np

from faceland_bench.binary_files import load_npy
from faceland_bench.metrics.arrays import Floats
from faceland_bench.running import Entrant, Faces, TrainingData


class MeanShape(Entrant):
    """The mean training shape, placed in the box. It reads no pixels."""

    task = "landmarks"
    floor = True

    def fit(self, training: TrainingData) -> None:
        self.shape = training.faces.mean_shape()

    def predict(self, faces: Faces) -> Floats:
        return faces.placed(self.shape)

    def save(self, folder: Path) -> None:
        np.save(folder / "shape.npy", self.shape)

    def load(self, folder: Path) -> None:
        self.shape = load_npy(folder / "shape.npy")
