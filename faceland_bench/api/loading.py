"""Folds as indexable datasets for a user's own training loop. No torch is needed."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from faceland_bench import tasks
from faceland_bench.errors import BenchError
from faceland_bench.files import PathLike
from faceland_bench.formats.reading import read_submission
from faceland_bench.imaging import geometry
from faceland_bench.imaging.crops import standardised
from faceland_bench.imaging.faces import Faces, cut
from faceland_bench.metrics.arrays import Floats, Ints, numeric
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import Result


@dataclass(frozen=True)
class View:
    size: int | None
    mirror: bool
    standardise: bool


class FaceDataset:
    """One part of a fold. Its items are dicts that a DataLoader can collate.

    Training items draw their jitter and mirroring from `random`, which a DataLoader seeds in each
    worker. Test and validation items always have the same box.

    Attributes
    ----------
    ids, subjects : list of str
        Of each item.
    labels : array of int
        Each item's subject, numbered from 0 within this part.
    faces : LabelledFaces
        The same faces as an entrant would be given them. A challenge's test faces have no labels,
        and neither have their items.

    Examples
    --------
    >>> item = load("demo-landmarks", size=32).fold(1).val[0]
    >>> item["image"].shape, item["points"].shape, item["visibility"].tolist()
    ((1, 32, 32), (5, 2), [2, 2, 2, 2, 2])
    """

    def __init__(self, fold: Fold, role: str, subset: Subset) -> None:
        # Forked workers must not touch polars, so all that items need is worked out here.
        self._fold, self._role, self._task = fold, role, tasks.get(subset.protocol.task)
        self._io, self._is_training = self._task.model_io(), role not in ("val", "test")
        items = self._task.items(subset)
        self.ids: list[str] = items.ids.to_list()
        self.subjects: list[str] = items.subjects.to_list()
        self.labels: Ints = np.unique(items.subject_codes, return_inverse=True)[1]
        self._labelled = None
        if not subset.protocol.test.withheld:
            self._labelled = self._io.labelled_faces(subset, fold.number)
        self._faces_of_items = self._io.faces_of_items(subset)
        self._jitter = None
        if self._labelled is not None and self._is_training and items is subset:
            self._shown: Faces = self._labelled
            self._jitter = self._labelled.jitter
        else:
            self._shown = self._io.unlabelled_faces(items, fold.number)
        self.faces = self._shown if self._labelled is None else self._labelled
        self._boxes = self._shown.boxes
        self._mirror_order = subset.scheme.mirror
        has_points = self._labelled is not None and self._labelled.points.size
        if fold.view.mirror and has_points and self._mirror_order is None:
            raise BenchError(f"the mirror order of scheme {subset.scheme.name} is not known.")

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> dict[str, Any]:
        view, image, box = self._fold.view, self._shown.image(index), self._boxes[index]
        if view.size is None:
            crop, to_image = image.astype(np.float32), np.eye(2, 3)
        else:
            if self._jitter is not None:
                box = box + self._jitter[index] * np.array([random.uniform(-1, 1) for _ in box])
            to_image = geometry.box_maps(box, view.size)
            crop, to_image = cut(image, to_image, view.size, lambda crop, image: crop)
        is_mirrored = self._is_training and view.mirror and random.random() < 0.5
        if is_mirrored:
            crop, to_image = crop[:, ::-1].copy(), geometry.mirrored(to_image, crop.shape[1])
        order = self._mirror_order if is_mirrored else None
        item = {
            "index": index % len(self),
            "id": self.ids[index],
            "image": (standardised(crop) if view.standardise else crop)[None],
            "to_image": to_image,
            "mirrored": is_mirrored,
        } | self._io.item_inputs(self._shown, index)
        if self._labelled is None:
            return item
        item |= {"subject": self.subjects[index], "label": int(self.labels[index])}
        return item | self._io.item_labels(
            self._labelled, self._faces_of_items[index], to_image, order
        )

    def to_image(self, points: ArrayLike) -> Floats:
        """Map one (points, 2) prediction for each item from crop pixels to image pixels."""
        size, values = self._fold.view.size, numeric(points, "points").astype(np.float64)
        is_landmarks = self._io.is_in_protocol_scheme and np.isfinite(self._boxes).all()
        if self._is_training or not is_landmarks or values.shape[::2] != (len(self), 2):
            raise BenchError(f"expected ({len(self)}, points, 2) for a landmark val or test set.")
        return (
            values
            if size is None
            else geometry.transform(geometry.box_maps(self._boxes, size), values)
        )

    def score(self, predictions: ArrayLike | Mapping[str, ArrayLike]) -> Result:
        """Score points, embeddings or lists of detections: one for each item in order, or by id.

        Points and boxes are in image pixels.
        """
        if self._is_training:
            raise BenchError("score on fold.val or fold.test, not on training images.")
        given = predictions if isinstance(predictions, Mapping) else (self.ids, predictions)
        is_test = self._role == "test"
        options = ScoreOptions(fold=self._fold.number, validation=not is_test, intervals=is_test)
        submission = read_submission(given, self._task.layout)
        return self._task.evaluation(submission, self._fold.benchmark, options).result()


@dataclass(frozen=True)
class Fold:
    """One fold's parts, which share no subject.

    Attributes
    ----------
    number : int
        The fold's number, from 1.

    Examples
    --------
    >>> fold = load("demo-landmarks").fold(1)
    >>> len(fold.train), len(fold.val), len(fold.trainval), len(fold.test)
    (288, 72, 360, 180)
    """

    benchmark: Benchmark
    number: int
    view: View

    @cached_property
    def train(self) -> FaceDataset:
        """The training subjects that are not set aside for validation."""
        return FaceDataset(self, "train", self.benchmark.train(self.number, ("train",)))

    @cached_property
    def val(self) -> FaceDataset:
        """The validation subjects."""
        return FaceDataset(self, "val", self.benchmark.val(self.number))

    @cached_property
    def trainval(self) -> FaceDataset:
        """All the training subjects, for the final model."""
        return FaceDataset(self, "trainval", self.benchmark.train(self.number))

    @cached_property
    def auxiliary(self) -> FaceDataset | None:
        """The visible source for transfer, without the validation subjects."""
        subset = self.benchmark.auxiliary(self.number, ("train",))
        return None if subset is None else FaceDataset(self, "auxiliary", subset)

    @cached_property
    def test(self) -> FaceDataset:
        """The test subjects."""
        return FaceDataset(self, "test", self.benchmark.test(self.number))


@dataclass(frozen=True)
class Folds:
    """A protocol's folds, as `load` gives them.

    Attributes
    ----------
    folds : list of int
        Their numbers.

    Examples
    --------
    >>> load("demo-landmarks").fold(2, size=16).test[0]["image"].shape
    (1, 16, 16)
    """

    benchmark: Benchmark
    view: View

    @property
    def folds(self) -> list[int]:
        return self.benchmark.folds

    def fold(
        self,
        number: int,
        *,
        size: int | None | EllipsisType = ...,
        mirror: bool | None = None,
        standardise: bool | None = None,
    ) -> Fold:
        """One fold. The keywords replace those that `load` was given."""
        view = View(
            self.view.size if size is ... else size,
            self.view.mirror if mirror is None else mirror,
            self.view.standardise if standardise is None else standardise,
        )
        return Fold(self.benchmark, self.benchmark.chosen(number)[0], view)


def load(
    protocol: PathLike | Protocol,
    data: PathLike | None = None,
    splits: PathLike | None = None,
    *,
    size: int | None | EllipsisType = ...,
    mirror: bool = False,
    standardise: bool = True,
) -> Folds:
    """A protocol's folds, for your own training loop.

    Parameters
    ----------
    protocol : str or path
        A bundled protocol's name, or a `.toml` file.
    data : path, optional
        A folder with `manifest.csv`, in place of the imported dataset.
    splits : path, optional
        Your own folds, as rows of `fold,role,subject`.
    size : int or None
        The side of each crop in pixels. None gives whole images. By default 112, and for detection
        whole frames.
    mirror : bool
        Flip half of the training items, and reorder their points.
    standardise : bool
        Give each crop a mean of 0 and a standard deviation of 1.

    Returns
    -------
    Folds
        Call `fold(number)` on it.

    Examples
    --------
    >>> load("demo-landmarks").folds
    [1, 2, 3]
    """
    benchmark = tasks.open_benchmark(protocol, data, splits)
    if size is ...:
        size = tasks.get(benchmark.protocol.task).model_io().item_size
    return Folds(benchmark, View(size, mirror, standardise))
