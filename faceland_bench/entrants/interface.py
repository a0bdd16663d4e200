"""What a method implements to be trained and scored by `fbench run`."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from numpy.typing import ArrayLike

from faceland_bench.entrants.training_data import TrainingData
from faceland_bench.errors import BenchError
from faceland_bench.formats.submission import Task
from faceland_bench.imaging.faces import Faces


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Subclass this with typed defaults; `--set KEY=VALUE` changes them."""


def rank() -> int:
    """This process's number under torchrun. Only process 0 writes files."""
    return int(os.environ.get("RANK", "0")) if "WORLD_SIZE" in os.environ else 0


class Monitor:
    """Hears how a run is going. This one says nothing."""

    def say(self, message: str) -> None:
        pass

    def step(self, done: int, total: int, loss: float | None = None) -> None:
        pass


@dataclass
class Context:
    seed: int = 0
    device: str = "cpu"
    checkpoint: Path | None = None
    """A file that survives a kill and belongs to exactly this training."""
    monitor: Monitor = field(default_factory=Monitor)
    losses: list[dict[str, float]] = field(default_factory=list)
    """Rows with a `step` and a `loss`, which become loss.csv and loss.png."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the result."""
    seen: list[str] = field(default_factory=list, repr=False)
    """Marks of what the model is trained on, to store in weights that may leave its folder."""


class Entrant:
    """Subclasses set `task` and implement `fit` and `predict`; the rest is optional."""

    task: ClassVar[Task]
    defaults: ClassVar[Settings] = Settings()
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """Changes to `defaults`, for any of `paper`, `cpu` and `smoke`."""
    distributed: ClassVar[bool] = False
    """Whether `fit` spreads over the processes of torchrun."""
    floor: ClassVar[bool] = False
    """Whether boards show this as a floor that any real method should beat."""

    def __init__(self, settings: Any, context: Context) -> None:
        self.settings, self.context = settings, context

    @classmethod
    def choose_device(cls, requested: str) -> str:
        return "cpu" if requested == "auto" else requested

    @classmethod
    def implied(cls, changes: dict[str, Any]) -> dict[str, Any]:
        """Settings that follow from the user's changes, and so replace the preset's."""
        return {}

    @property
    def uses_auxiliary(self) -> bool:
        return False

    @property
    def training_data(self) -> list[str]:
        """What it learns from: "protocol" for the fold's own data, and any outside sources."""
        return ["protocol"]

    @property
    def inputs(self) -> list[str]:
        """Files besides the dataset whose content decides the model."""
        return []

    def stored_marks(self, path: str) -> list[str]:
        """The `context.seen` that was stored in one of its input files, if any."""
        return []

    def fit(self, training: TrainingData) -> None:
        raise NotImplementedError

    def estimate(self, training: TrainingData) -> float:
        """Roughly how many seconds `fit` would take, where that is worth saying."""
        return 0.0

    def predict(self, faces: Faces) -> ArrayLike:
        """(N, L, 2) points in image pixels, or (N, D) embeddings. NaN marks a failure.

        Points may have a third value: the expected error in pixels.
        """
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        """Write the model. Without this and `load`, only its predictions are kept."""

    def load(self, folder: Path) -> None:
        raise BenchError(f"{type(self).__name__} does not save its models.")

    def export(self, path: Path, int8: "Faces | None" = None) -> None:
        """Write ONNX, quantised on these faces if any are given."""
        raise BenchError(f"{type(self).__name__} is not a network, so it has no ONNX form.")
