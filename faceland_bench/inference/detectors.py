"""Loading a detector: the bundled one by its registered name, or one from a model's folder."""

from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np

from faceland_bench import files, threads
from faceland_bench.entrants import models, registry
from faceland_bench.entrants.detector import Detector
from faceland_bench.entrants.interface import Context
from faceland_bench.errors import BenchError
from faceland_bench.formats.submission import Declared
from faceland_bench.imaging import geometry
from faceland_bench.imaging.faces import Faces
from faceland_bench.metrics.arrays import Ints, Mask

BUNDLED = "thermal-detector"
_SURELY_NO_FACE = 0.05


@dataclass(frozen=True)
class Loaded:
    detector: Detector
    declared: Declared
    """What its output says of it."""


@cache
def _bundled() -> Loaded:
    """Straight from its entry point, since only a run needs the hash of its code."""
    kind = entry_points(group=registry.GROUP)[BUNDLED].load()
    detector = kind(kind.defaults, Context())
    assert isinstance(detector, Detector)
    return Loaded(detector, Declared(BUNDLED, detector.training_data))


@lru_cache(maxsize=2)
def _from_folder(folder: Path, written: bytes, trusted: str | None) -> Loaded:
    """`written` is the model's card, so that a model that was trained again is loaded again."""
    detector, card = models.load(folder, "auto", trusted)
    if not isinstance(detector, Detector):
        raise BenchError(f"{folder}: is a model for {detector.task}. Apply it with: fbench predict")
    return Loaded(detector, Declared(card.entrant, card.sources, card.fold, seen=card.seen))


def load(model: files.PathLike | None, trusted: str | None = None) -> Loaded:
    if model is None:
        return _bundled()
    card = Path(model, models.CARD).absolute()
    return _from_folder(card.parent, card.read_bytes() if card.is_file() else b"", trusted)


def _have_a_bright_middle(faces: Faces) -> Mask:
    crops = faces.crops(8)[0]
    middle, corners = crops[:, 3:5, 3:5].min(axis=(1, 2)), crops[:, ::7, ::7].max(axis=(1, 2))
    return np.asarray(middle > corners + 0.7)


def faceless(faces: Faces, may_be_synthetic: bool = False) -> Mask:
    """The boxes or whole crops in which the bundled model is sure that there is no face.

    It takes the demo's drawn ovals for lamps, so for a model of those any bright oval passes.
    """
    detector, probabilities = _bundled().detector, np.empty(len(faces))

    def judge(indices: Ints) -> None:
        image = faces.read.decode(indices[0], False)
        for index, box in zip(indices, faces.boxes[indices], strict=True):
            region = box if np.isfinite(box).all() else geometry.frame(image)
            probabilities[index] = detector.face_probability(image, region)

    list(threads.mapped(judge, faces.by_image()))
    is_empty = probabilities < _SURELY_NO_FACE
    if may_be_synthetic and is_empty.any():
        is_empty[is_empty] = ~_have_a_bright_middle(faces.take(np.flatnonzero(is_empty)))
    return is_empty
