"""What a method implements to be trained and scored by `fbench run`."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from numpy.typing import ArrayLike

from faceland_bench.entrants.training_data import TrainingData
from faceland_bench.errors import BenchError
from faceland_bench.imaging.faces import Faces


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An entrant's settings. Subclass this with typed defaults; `--set KEY=VALUE` changes them.

    Examples
    --------
    >>> class MySettings(Settings, frozen=True, kw_only=True):
    ...     steps: int = 100
    >>> MySettings(steps=5)
    MySettings(steps=5)
    """


def rank() -> int:
    """This process's number under torchrun. Only process 0 writes files."""
    return int(os.environ.get("RANK", "0")) if "WORLD_SIZE" in os.environ else 0


class Monitor:
    """Receives a run's messages and progress. This base class shows nothing."""

    def say(self, message: str) -> None:
        pass

    def step(self, done: int, total: int, loss: float | None = None) -> None:
        pass


@dataclass
class Context:
    """What an entrant is told about its run, and where it leaves its notes.

    Attributes
    ----------
    seed : int
        For everything random.
    device : str
        What `Entrant.choose_device` returned.
    checkpoint : Path or None
        A file that survives a kill and belongs to exactly this training.
    monitor : Monitor
        Takes messages with `say(message)`, and progress with `step(done, total, loss)`.
    losses : list of dict
        Append rows with a `step` and a `loss`, which become `loss.csv` and `loss.png`.
    notes : list of str
        Append sentences for the result.
    seen : list of str
        Marks of the training subjects and images, to store in weights that may leave the model's
        folder. See `Entrant.stored_marks`.

    Examples
    --------
    >>> Context(seed=3).seed
    3
    """

    seed: int = 0
    device: str = "cpu"
    checkpoint: Path | None = None
    monitor: Monitor = field(default_factory=Monitor)
    losses: list[dict[str, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seen: list[str] = field(default_factory=list, repr=False)


class Entrant:
    """A method that `fbench run` can train and score.

    A subclass sets `task` and implements `fit` and `predict`. The rest is optional.

    Parameters
    ----------
    settings : Settings
        Its `defaults`, changed by the preset and by the user. Kept as `self.settings`.
    context : Context
        Kept as `self.context`.

    Examples
    --------
    >>> class MeanFace(Entrant):
    ...     task = "landmarks"
    ...
    ...     def fit(self, training):
    ...         self.shape = training.faces.mean_shape()
    ...
    ...     def predict(self, faces):
    ...         return faces.placed(self.shape)
    >>> from faceland_bench.schemes import FIVE
    >>> fold, entrant = fb.load("demo-landmarks").fold(1), MeanFace(Settings(), Context())
    >>> entrant.fit(TrainingData(fold.train.faces, None, "random", FIVE))
    >>> entrant.predict(fold.val.faces).shape[1:]
    (5, 2)
    """

    task: ClassVar[str]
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
        """The device to use when the user asks for this one, which may be "auto"."""
        return "cpu" if requested == "auto" else requested

    @classmethod
    def implied(cls, changes: dict[str, Any]) -> dict[str, Any]:
        """Settings that follow from the user's changes, and so replace the preset's."""
        return {}

    @property
    def uses_auxiliary(self) -> bool:
        """Whether `fit` wants the protocol's visible images, as `training.auxiliary`."""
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
        """Learn from one fold's training data."""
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
        """Read what `save` wrote."""
        raise BenchError(f"{type(self).__name__} does not save its models.")

    def export(self, path: Path, int8: Faces | None = None) -> None:
        """Write ONNX, quantised on these faces if any are given."""
        raise BenchError(f"{type(self).__name__} is not a network, so it has no ONNX form.")
