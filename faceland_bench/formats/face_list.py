"""Collecting faces one by one, for the formats that list them so."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from faceland_bench.errors import BenchError, some
from faceland_bench.formats.point_names import point_order
from faceland_bench.formats.submission import Predictions, numbered_faces, stack

_ABSENT = (np.nan, np.nan)
MAX_POINT_NAMES = 10_000
CORNER = 0.5
"""Where the first pixel's centre is, in programs that measure from the image's corner."""


@dataclass(frozen=True)
class Shape:
    """One or more points that someone drew in a labelling program."""

    label: str
    points: Sequence[Any]
    group: object = None
    is_hidden: bool = False


@dataclass
class FaceList:
    images: list[str] = field(default_factory=list)
    _points: list[Any] = field(default_factory=list)
    _boxes: dict[int, Sequence[float]] = field(default_factory=dict)
    _scores: dict[int, float] = field(default_factory=dict)
    _hidden: dict[int, Collection[Any]] = field(default_factory=dict)
    attributes: dict[int, dict[str, str]] = field(default_factory=dict)
    """By a face's place: what else its file says of it, as a manifest's columns."""
    classes: set[str] = field(default_factory=set)
    """What the boxes are said to be of, where a format says so."""

    def add(
        self,
        image: str,
        points: Any,
        box: Sequence[float] | None = None,
        score: float | None = None,
        hidden: Collection[str] | Collection[int] = (),
    ) -> None:
        """`points` are a list, a dict by name, or None. `hidden` are their numbers or names."""
        place = len(self.images)
        self.images.append(image)
        self._points.append(points)
        if box is not None:
            self._boxes[place] = box
        if score is not None:
            self._scores[place] = score
        if hidden:
            self._hidden[place] = hidden

    def add_drawn(
        self, image: str, shapes: list[Shape], boxes: list[Sequence[float]], origin: float
    ) -> None:
        """An image's faces: a group each, or a shape each, or what lies within each box."""
        faces = _grouped(image, shapes, boxes)
        for own in faces:
            named = {
                name.strip().lower(): (point[0] - origin, point[1] - origin, shape.is_hidden)
                for shape, names in zip(own, _names(own), strict=True)
                for name, point in zip(names, shape.points, strict=True)
            }
            box = boxes[0] if len(boxes) == len(faces) == 1 else None
            hidden = [name for name, point in named.items() if point[2]]
            self.add(image, {name: point[:2] for name, point in named.items()}, box, None, hidden)
        if not faces:
            self.add(image, None)

    def _names(self) -> list[str]:
        layouts = dict.fromkeys(tuple(face) for face in self._points if isinstance(face, dict))
        names = list(dict.fromkeys(name for layout in layouts for name in layout))
        if len(names) > MAX_POINT_NAMES:
            raise BenchError(f"has over {MAX_POINT_NAMES:,} names of points, which is the limit.")
        if names and not all(isinstance(face, dict) or face is None for face in self._points):
            raise BenchError("some faces have named points and others a plain list.")
        return names

    def predictions(self, scheme: str | None = None, are_ordered: bool = False) -> Predictions:
        """`are_ordered` says whether the order in which names first appear means anything."""
        if len(self.classes) > 1:
            raise BenchError(f"has boxes of {some(sorted(self.classes), 5)}. Keep only the faces'.")
        names, items, count = self._names(), self._points, len(self.images)
        if names:
            items = [
                [face.get(name, _ABSENT) for name in names] if face else None for face in items
            ]
        values = stack(self.images, items)
        rows = numbered_faces(self.images, values if values.ndim > 1 else values.reshape(0, 0))
        if self._boxes:
            boxes = stack(self.images, list(map(self._boxes.get, range(count))))
            rows = replace(rows, boxes=boxes)
        if self._scores:
            scores = stack(self.images, [[self._scores.get(place)] for place in range(count)])
            rows = replace(rows, scores=scores[:, 0] if scores.size else None)
        if self.attributes:
            said = [self.attributes.get(place, {}) for place in range(count)]
            rows = replace(
                rows, attributes=pl.DataFrame(said, infer_schema_length=None).fill_null("")
            )
        if self._hidden and values.size:
            keys, hidden = names or range(values.shape[1]), np.zeros(values.shape[:2], bool)
            for place, own in self._hidden.items():
                hidden[place] = [key in own for key in keys]
            rows = replace(rows, hidden=hidden)
        if not (names and values.size):
            return rows
        if values.ndim != 3 or values.shape[2] not in (2, 3):
            raise BenchError(f"expected x and y for each of {some(names, 3)}.")
        order, unknown = point_order(names, values, scheme, are_ordered)
        return replace(rows.reordered(order), point_names=unknown)


def _names(shapes: list[Shape]) -> list[list[str]]:
    """Points under one label are numbered in the order in which they were drawn."""
    if len({shape.label for shape in shapes}) == 1 < sum(len(shape.points) for shape in shapes):
        numbers = itertools.count()
        return [[str(next(numbers)) for _ in shape.points] for shape in shapes]
    return [
        [f"{s.label} {n}" for n in range(len(s.points))] if len(s.points) != 1 else [s.label]
        for s in shapes
    ]


def _is_one_face(shapes: list[Shape]) -> bool:
    labels = {shape.label for shape in shapes}
    return len(labels) == len(shapes) or (len(labels) == 1 and len(shapes[0].points) == 1)


def _grouped(image: str, shapes: list[Shape], boxes: list[Sequence[float]]) -> list[list[Shape]]:
    def box_of(shape: Shape) -> tuple[int, ...]:
        x, y = shape.points[0][:2]
        return tuple(n for n, b in enumerate(boxes) if b[0] <= x <= b[2] and b[1] <= y <= b[3])

    groups = defaultdict(list)
    for shape in shapes:
        by_box = shape.group is None and len(boxes) > 1
        groups[box_of(shape) if by_box else shape.group].append(shape)
    faces: list[list[Shape]] = []
    for key, own in groups.items():
        if len({shape.label for shape in own}) == 1 and len(own[0].points) > 1:
            faces += [[shape] for shape in own]
        elif _is_one_face(own) and not (isinstance(key, tuple) and len(key) != 1):
            faces.append(own)
        else:
            raise BenchError(
                f"{image} has several faces, and nothing tells whose each point is. Group each "
                "face's points, or draw a box round them that holds no others."
            )
    return faces
