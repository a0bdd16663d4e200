"""Who wears glasses? A dataset, a task and an entrant from outside faceland-bench.

The images are named like `anna_yes.png` and `anna_no.png`. A prediction is a vector of one value,
the chance of glasses.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from faceland_bench.datasets import Dataset, Imported, ImportOptions, Manifest
from faceland_bench.running import Entrant, Faces, TrainingData
from faceland_bench.tasks import MeanEvaluation, MetricInfo, MetricTable, Subset, Task

Floats = NDArray[np.float64]


def read(source: Path, options: ImportOptions) -> Imported:
    paths = sorted(source.glob("*_*.png"))
    table = {
        "id": [path.stem for path in paths],
        "path": [path.name for path in paths],
        "subject": [path.stem.split("_")[0] for path in paths],
        "glasses": [path.stem.split("_")[1] for path in paths],
    }
    return Imported(Manifest.of(table, folder=source))


DATASET = Dataset("Faces with and without glasses", "Take them yourself.", read)


def wears_glasses(subset: Subset) -> NDArray[np.bool_]:
    return (subset.column("glasses") == "yes").to_numpy()


class GlassesEvaluation(MeanEvaluation):
    task = "glasses"
    metrics = MetricTable(
        [MetricInfo("right", "Right", True, "The share of right answers.", is_mean=True)]
    )

    def labels(self, subset: Subset) -> Iterator[bytes]:
        yield wears_glasses(subset).tobytes()

    def sample_values(self, subset: Subset, predicted: Floats) -> dict[str, Floats]:
        chance = predicted[:, 0]  # NaN for a missing answer, which is wrong either way
        is_right = np.where(wears_glasses(subset), chance > 0.5, chance <= 0.5)
        return {"right": is_right.astype(np.float64)}


class GlassesTask(Task):
    evaluation = GlassesEvaluation
    label_columns = ("glasses",)


class ColdEyes(Entrant):
    """Glass blocks long-wave infrared, so the band of the eyes looks cold."""

    task = "glasses"

    @staticmethod
    def warmth(faces: Faces) -> Floats:
        crops, _ = faces.crops(16)
        return crops[:, 4:8].mean(axis=(1, 2))

    def fit(self, training: TrainingData) -> None:
        warmth, wears = self.warmth(training.faces), training.faces.labels["glasses"] == "yes"
        self.threshold = (warmth[wears].mean() + warmth[~wears].mean()) / 2

    def predict(self, faces: Faces) -> Floats:
        return (self.warmth(faces) < self.threshold).astype(np.float64)[:, None]
