"""Folds as indexable datasets for a user's own training loop. No torch is needed."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from faceland_bench.errors import BenchError
from faceland_bench.files import PathLike
from faceland_bench.formats.reading import read_submission
from faceland_bench.imaging import decoding, geometry
from faceland_bench.imaging.crops import standardised, warp
from faceland_bench.metrics.arrays import Floats, Ints, numeric
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.result import Result
from faceland_bench.scoring.scorer import Options, Scorer


@dataclass(frozen=True)
class View:
    size: int | None = 112
    mirror: bool = False
    standardise: bool = True


class Samples:
    """Items are dicts that a DataLoader can collate.

    `image` is float32 (1, size, size) and `to_image` the 2×3 map from its pixels to the source
    image. `points` are in the crop's pixels. `label` numbers this set's subjects from 0.
    Training items draw jitter and mirroring from `random`, which DataLoader seeds per worker.
    """

    def __init__(self, fold: "Fold", role: str, subset: Subset) -> None:
        self._fold, self._role, self._subset = fold, role, subset
        self.ids: list[str] = subset.ids.to_list()
        self.subjects: list[str] = subset.subjects.to_list()
        self.labels: Ints = np.unique(subset.subject_codes, return_inverse=True)[1]
        self._landmarks = subset.protocol.task == "landmarks"
        # Forked workers must not touch polars, so all that items need is worked out here.
        self._training = role not in ("val", "test")
        self._paths: list[Path] | BenchError
        try:
            self._paths = subset.manifest.paths(subset.rows)
        except BenchError as error:
            self._paths = error
        if self._landmarks:
            self._boxes = subset.exact_boxes if self._training else subset.boxes
            self._jitter = subset.jitter * self._training
            if fold.view.mirror and subset.scheme.mirror is None:
                raise BenchError(f"the mirror order of scheme {subset.scheme.name} is not known.")

    def __len__(self) -> int:
        return len(self.ids)

    def _box(self, index: int, image: Any) -> Floats:
        if self._landmarks:
            shift = np.array([random.uniform(-1, 1) for _ in range(4)]) if self._training else 0
            return self._boxes[index] + shift * self._jitter[index]
        boxes = self._subset.manifest.boxes
        box = None if boxes is None else boxes[self._subset.rows[index]]
        return box if box is not None and np.isfinite(box).all() else geometry.frame(image)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if isinstance(self._paths, BenchError):
            raise self._paths
        view, source = self._fold.view, decoding.read_image(self._paths[index])
        if view.size is None:
            crop, to_image = source.astype(np.float32), np.eye(2, 3)
        else:
            to_image = geometry.box_maps(self._box(index, source), view.size)
            crop = warp(source, to_image, view.size)
        flipped = self._training and view.mirror and random.random() < 0.5
        if flipped:
            crop, to_image = crop[:, ::-1].copy(), geometry.mirrored(to_image, crop.shape[1])
        item = {
            "index": index % len(self),
            "id": self.ids[index],
            "subject": self.subjects[index],
            "label": int(self.labels[index]),
            "image": (standardised(crop) if view.standardise else crop)[None],
            "to_image": to_image,
            "mirrored": flipped,
        }
        if not self._landmarks:
            return item | {"gallery": bool(self._subset.in_gallery[index])}
        points = geometry.transform(geometry.inverse(to_image), self._subset.points[index])
        order = self._subset.scheme.mirror if flipped else slice(None)
        return item | {"points": points[order].astype(np.float32)}

    def to_image(self, points: Any) -> Floats:
        """Map one prediction an item from crop pixels to source-image pixels."""
        size, values = self._fold.view.size, numeric(points, "points").astype(np.float64)
        if self._training or not self._landmarks or values.shape[::2] != (len(self), 2):
            raise BenchError(f"expected ({len(self)}, points, 2) for a landmark val or test set.")
        return (
            values
            if size is None
            else geometry.transform(geometry.box_maps(self._boxes, size), values)
        )

    def score(self, predictions: Any) -> Result:
        """Score points in source-image pixels, or embeddings: one an item in order, or by id."""
        if self._training:
            raise BenchError("score on fold.val or fold.test, not on training images.")
        given = predictions if isinstance(predictions, Mapping) else (self.ids, predictions)
        submission = read_submission(given, self._subset.protocol.task)
        fold, tested = self._fold, self._role == "test"
        options = Options(intervals=tested)
        return Scorer(submission, fold.benchmark, [fold.number], options, not tested).result()


@dataclass(frozen=True)
class Fold:
    benchmark: Benchmark
    number: int
    view: View

    @cached_property
    def train(self) -> Samples:
        """The training subjects that are not set aside for validation."""
        return Samples(self, "train", self.benchmark.train(self.number, ("train",)))

    @cached_property
    def val(self) -> Samples:
        return Samples(self, "val", self.benchmark.val(self.number))

    @cached_property
    def trainval(self) -> Samples:
        """All the training subjects, for the final model."""
        return Samples(self, "trainval", self.benchmark.train(self.number))

    @cached_property
    def auxiliary(self) -> Samples | None:
        """The visible source for transfer, without the validation subjects."""
        subset = self.benchmark.auxiliary(self.number, ("train",))
        return None if subset is None else Samples(self, "auxiliary", subset)

    @cached_property
    def test(self) -> Samples:
        return Samples(self, "test", self.benchmark.test(self.number))


@dataclass(frozen=True)
class Folds:
    benchmark: Benchmark
    view: View

    @property
    def folds(self) -> list[int]:
        return self.benchmark.folds

    def fold(self, number: int, **view: Any) -> Fold:
        """`size`, `mirror` and `standardise` override what `load` was given."""
        return Fold(self.benchmark, self.benchmark.chosen(number)[0], replace(self.view, **view))


def load(
    protocol: PathLike | Protocol,
    data: PathLike | None = None,
    splits: PathLike | None = None,
    *,
    size: int | None = 112,
    mirror: bool = False,
    standardise: bool = True,
) -> Folds:
    """A protocol's folds. `size=None` gives whole images; `mirror` flips half of training items."""
    return Folds(Benchmark(protocol, data, splits), View(size, mirror, standardise))
