"""Tables with a face in each row: the columns that manifests and submissions share."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from faceland_bench.errors import BenchError, located
from faceland_bench.formats.point_columns import point_columns
from faceland_bench.formats.point_names import PointNames, point_order
from faceland_bench.formats.submission import ID_NAMES
from faceland_bench.formats.tables import Table
from faceland_bench.metrics.arrays import Floats, Ints, Mask

BOX_COLUMNS = ("box_left", "box_top", "box_right", "box_bottom")
FACE_COLUMNS = ("face_left", "face_top", "face_right", "face_bottom")
_FACE_CORNERS = (
    FACE_COLUMNS,
    ("xmin", "ymin", "xmax", "ymax"),
    ("x_min", "y_min", "x_max", "y_max"),
    ("left", "top", "right", "bottom"),
)
PROBE_NAMES = ("probe", "probe_id", "probes", "probe_ids")
_FURTHER_VALUE = re.compile(r"[xyz]_?\d+|.*_(z|likelihood)|eye_lmk_.*")


def id_place(table: Table) -> int:
    """The id column: the best-named one, or else an unnamed first column."""
    if not has_id(table):
        raise BenchError(f"{table.path}: the header has no 'id' column.")
    return table.first_of((*PROBE_NAMES, *ID_NAMES)) or 0


def has_id(table: Table) -> bool:
    return table.names[0] == "" or not set(table.names).isdisjoint((*PROBE_NAMES, *ID_NAMES))


@dataclass(frozen=True)
class FaceTable:
    text: pl.DataFrame
    """The column `id`, and the other text columns that were asked for."""
    points: Floats | None
    """(faces, points, 2), with NaN for an unlabelled point."""
    hidden: Mask | None
    boxes: Floats | None
    """The regions to crop."""
    face_boxes: Floats | None
    point_names: PointNames | None = None


def _box_columns(table: Table, names: tuple[str, ...]) -> list[int]:
    places = [table.place(name) for name in names if name in table.names]
    if len(places) not in (0, 4):
        raise BenchError(f"{table.path}: a box needs all of {', '.join(names)}.")
    return places


def face_columns(names: list[str]) -> tuple[str, ...]:
    """The names under which a header has the corners of the faces' own boxes, if it has them."""
    return next((corners for corners in _FACE_CORNERS if set(corners) <= set(names)), ())


def corner_columns(names: list[str]) -> tuple[str, ...]:
    """Those of the faces' own boxes, or else those of the regions to crop, or else none."""
    return face_columns(names) or (BOX_COLUMNS if set(BOX_COLUMNS) <= set(names) else ())


def text_columns(table: Table, taken: set[int], wanted: tuple[str, ...] | None) -> dict[str, int]:
    """The `wanted` columns that are present, or else all that hold no coordinate."""
    return {
        name: table.place(name)
        for place, name in enumerate(table.names)
        if name and place not in taken and not _FURTHER_VALUE.fullmatch(name)
        if wanted is None or name in wanted
    }


def with_visibility(points: Floats, flags: Floats, are_labels: bool) -> Mask | None:
    """Make the unlabelled points NaN, and give the hidden ones.

    In predictions, values other than COCO's are confidences, which change nothing.
    """
    if flags.size and np.isin(flags[~np.isnan(flags)], (0, 1, 2)).all():
        points[flags == 0] = np.nan
        return flags == 1 if (flags == 2).any() else None
    if flags.size and are_labels:
        raise BenchError("v0, v1, … must be 0 (unlabelled), 1 (hidden) or 2 (visible).")
    return None


def read_faces(table: Table, wanted: tuple[str, ...] | None, scheme: str | None) -> FaceTable:
    """`wanted` is None for labels, whose every column is kept."""
    points = point_columns(table)
    boxes = _box_columns(table, BOX_COLUMNS)
    face_boxes = _box_columns(table, face_columns(table.names) or FACE_COLUMNS)
    taken = {*points.places, *points.visibility, *boxes, *face_boxes}
    text = {"id": id_place(table)} | text_columns(table, taken, wanted)
    may_be_empty = bool(face_boxes) and wanted is not None  # a detector may well find nothing
    groups = [boxes, face_boxes, *([place] for place in points.visibility)]
    cells = table.read(text, *groups, points=points.places, may_be_empty=may_be_empty)
    ends = np.cumsum([len(points.places), len(boxes), len(face_boxes)])
    coordinates, crops, faces, flags = np.split(cells.numbers, ends, axis=1)
    shapes = coordinates.reshape(len(coordinates), len(points.names), 2)
    with located(table.path):
        hidden = with_visibility(shapes, flags, wanted is None)
        order, names = point_order(points.names, shapes, scheme) if points.names else ([], None)
    if order != sorted(order):
        shapes, hidden = shapes[:, order], None if hidden is None else hidden[:, order]
    return FaceTable(
        cells.text,
        shapes if points.names else None,
        hidden,
        crops if boxes else None,
        faces if face_boxes else None,
        names,
    )


def with_numbers(
    table: pl.DataFrame,
    points: Floats | None,
    boxes: Floats | None,
    face_boxes: Floats | None = None,
    hidden: Mask | None = None,
) -> pl.DataFrame:
    """The table with its number columns added, in the form that is written to disk."""
    columns: dict[str, Floats | Ints] = {}
    if points is not None:
        names = [f"{axis}{index}" for index in range(points.shape[1]) for axis in "xy"]
        columns |= zip(names, points.reshape(len(table), len(names)).T, strict=True)
        if hidden is not None:
            flags = np.where(np.isnan(points[..., 0]), 0, 2 - hidden)
            columns |= {f"v{index}": column for index, column in enumerate(flags.T)}
    for box_names, values in ((BOX_COLUMNS, boxes), (FACE_COLUMNS, face_boxes)):
        if values is not None:
            columns |= zip(box_names, values.T, strict=True)
    table = table.with_columns(pl.col(pl.String).replace("", None))
    return table.hstack([pl.Series(name, v, nan_to_null=True) for name, v in columns.items()])
