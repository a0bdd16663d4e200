"""Detections as lists of numbers: left, top, right, bottom, the score, and then any points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench.errors import BenchError, located
from faceland_bench.formats.submission import Predictions, numbered_faces
from faceland_bench.metrics.arrays import Floats, numeric

CROWD, IGNORE, AREA, ORDER = "crowd", "ignore", "face_area", "image_order"
"""The manifest's columns that only the scoring of boxes reads."""
WIDTH, HEIGHT = "image_width", "image_height"


def _as_array(item: Any) -> Floats:
    """One image's detections as (detections, values), without any rows of padding."""
    if isinstance(item, list) and item and hasattr(item[0], "as_numbers"):
        item = [face.as_numbers() for face in item]
    array = np.atleast_2d(numeric([] if item is None else item, "its detections").astype(float))
    if array.ndim > 2:
        raise BenchError(f"expected a list of detections, found an array of {array.shape}.")
    return array[~np.isnan(array).all(axis=1)]


def joined_lists(names: pl.Series, items: Sequence[Any] | NDArray[Any]) -> tuple[Floats, list[int]]:
    """All the detections in one array, and how many of them each image has."""
    if len(items) != len(names):
        raise BenchError(f"found {len(items):,} lists of detections for {len(names):,} images.")
    arrays, width = [], 0
    for name, item in zip(names, items, strict=True):
        with located(name):
            arrays.append(array := _as_array(item))
            width = width or (array.shape[1] if len(array) else 0)
            if len(array) and (array.shape[1] != width or not _is_width(width)):
                raise BenchError(
                    "expected left, top, right, bottom, a score and any x, y pairs, as many for "
                    f"every detection. Found {array.shape[1]} numbers."
                )
    filled = [array for array in arrays if len(array)]
    return np.concatenate(filled or [np.empty((0, 5))]), list(map(len, arrays))


def _is_width(count: int) -> bool:
    return count == 4 or (count >= 5 and count % 2 == 1)


def read_lists(names: pl.Series, items: Sequence[Any] | NDArray[Any]) -> Predictions:
    """An image with nothing listed keeps a blank row. True boxes need no score."""
    values, counts = joined_lists(names, items)
    rows = np.maximum(counts, 1)
    table = np.full((rows.sum(), max(5, values.shape[1])), np.nan)
    table[np.repeat(np.array(counts) > 0, rows), : values.shape[1]] = values
    points = table[:, 5:].reshape(len(table), table.shape[1] // 2 - 2, 2)
    faces = numbered_faces(names.gather(np.repeat(np.arange(len(names)), rows)), points)
    return replace(faces, boxes=table[:, :4], scores=table[:, 4] if values.shape[1] > 4 else None)


def as_detections(rows: Predictions) -> Predictions:
    """The same rows, once each is known to be a whole detection or none at all."""
    rows = rows.as_shapes()
    if not rows.has_boxes:
        if rows.has_points:
            raise BenchError(
                "has no boxes. In a table, name their columns face_left, face_top, face_right and "
                "face_bottom."
            )
        blank = np.full((len(rows.ids), 5), np.nan)
        return replace(rows, boxes=blank[:, :4], scores=blank[:, 4])
    assert rows.boxes is not None
    if rows.scores is None:
        raise BenchError(
            "has boxes but no scores to rank them by. Is this the truth? If the detector gives no "
            "score, write 1 for every box."
        )
    is_whole = np.isfinite(rows.boxes @ np.ones(4) + rows.scores)
    if not is_whole.all():
        is_blank = np.isnan(rows.boxes).all(axis=1) & np.isnan(rows.values).all(axis=(1, 2))
        if (broken := rows.ids.filter(~is_whole & ~is_blank)).len():
            raise BenchError(
                f"{broken.len():,} detections lack a finite box or score (first: {broken[0]})."
            )
    return rows
