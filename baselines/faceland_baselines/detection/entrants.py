"""The bundled model as entrants. They need torch only to be fine-tuned."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from faceland_baselines.detection import reading
from faceland_baselines.detection.model import Model, as_pixels
from faceland_baselines.detection.runtime import (
    BUNDLED,
    NETWORKS,
    SOURCES,
    Weights,
    read_weights,
    write_weights,
)
from faceland_baselines.limits import Positive
from faceland_bench import files, schemes, threads
from faceland_bench.errors import BenchError, needs_extra
from faceland_bench.imaging import geometry
from faceland_bench.metrics.arrays import Floats
from faceland_bench.running import Detector, Entrant, Face, Faces, Settings, TrainingData

if TYPE_CHECKING:
    from faceland_baselines.detection.fine_tuning import FineTuning

_SCHEME_FILE = "scheme.txt"


class Tuning(Settings, frozen=True, kw_only=True):
    steps: Annotated[int, Meta(ge=0)] = 0
    """Of fine-tuning on the protocol's labels. With none, the bundled weights are used."""
    batch: Annotated[int, Meta(ge=2)] = 32
    rate: Positive = 3e-4


def _model_in(folder: Path) -> Model:
    return Model({name: read_weights(name, folder) for name in NETWORKS})


@cache
def _bundled() -> Model:
    return _model_in(BUNDLED)


class _Thermal(Entrant):
    defaults = Tuning()
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "bundled": {},
        "fine-tune": {"steps": 400},
        "smoke": {"steps": 2, "batch": 4},
    }
    _own: Model | None = None

    @property
    def model(self) -> Model:
        return self._own or _bundled()

    @property
    def training_data(self) -> list[str]:
        return [*SOURCES, "protocol"] if self.settings.steps else SOURCES

    @property
    def inputs(self) -> list[str]:
        return [str(BUNDLED / f"{name}.{kind}") for name in NETWORKS for kind in ("npz", "onnx")]

    def _fine_tuning(self, training: TrainingData, has_face_boxes: bool) -> FineTuning:
        with needs_extra("baselines"):
            from faceland_baselines.detection.fine_tuning import FineTuning

        own = self.settings
        tuning = FineTuning(
            _bundled(), training, has_face_boxes, own.steps, own.batch, own.rate, self.context
        )
        if not tuning.is_face.any():
            raise BenchError("the training frames hold no labelled face to fine-tune on.")
        return tuning

    def _take(self, tuned: Mapping[str, Weights]) -> None:
        self._own = Model({**_bundled().weights, **tuned})

    def save(self, folder: Path) -> None:
        for name, weights in self.model.weights.items():
            write_weights(name, weights, folder)

    def load(self, folder: Path) -> None:
        self._own = _model_in(folder)

    def export(self, path: Path, int8: Faces | None = None) -> None:
        raise BenchError("this model is two networks, and runs without torch as it is.")


class ThermalDetector(_Thermal, Detector):
    """The bundled thermal model, on whole frames: boxes and 68 points."""

    point_count, is_thread_safe = 68, True

    def fit(self, training: TrainingData) -> None:
        if self.settings.steps:
            tuning = self._fine_tuning(training, has_face_boxes=True)
            self._take({"finder": tuning.finder(), "landmarker": tuning.landmarker()})

    def detect(self, image: NDArray[Any], min_score: float) -> list[Face]:
        return self.model.detect(image, min_score)

    def face_probability(self, image: NDArray[Any], region: Floats) -> float:
        """Other pictures may show a face darker than its surroundings, so both are tried."""
        pixels = as_pixels(image)
        warm = self.model.locate(pixels, region).probability
        return warm if warm > 0.5 else max(warm, self.model.locate(-pixels, region).probability)


class ThermalLandmarks(_Thermal):
    """The bundled thermal model, on the face in each box."""

    task = "landmarks"
    scheme = reading.SCHEME

    def fit(self, training: TrainingData) -> None:
        self.scheme = training.scheme
        reading.in_scheme(np.zeros((68, 2)), self.scheme)  # which refuses one that it cannot give
        if self.settings.steps:
            self._take({"landmarker": self._fine_tuning(training, False).landmarker()})

    def predict(self, faces: Faces) -> Floats:
        model = self.model

        def points(index: int) -> Floats:
            image, box = as_pixels(faces.read.decode(index, False)), faces.boxes[index]
            first = model.locate(image, box if np.isfinite(box).all() else geometry.frame(image))
            found = reading.confirmed(model.landmarker, image, first)
            return reading.in_scheme(np.c_[found.points, found.error], self.scheme)

        return np.array(list(threads.mapped(points, range(len(faces)))))

    def save(self, folder: Path) -> None:
        super().save(folder)
        files.write(folder / _SCHEME_FILE, self.scheme.name)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.scheme = schemes.named(files.read_text(folder / _SCHEME_FILE, 100).strip())
