"""Tables with a face in each row: the columns that manifests and submissions share."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from faceland_bench.errors import BenchError
from faceland_bench.formats.submission import ID_NAMES
from faceland_bench.formats.tables import Table, point_columns
from faceland_bench.metrics.arrays import Floats, Ints, Mask

BOX_COLUMNS = ("box_left", "box_top", "box_right", "box_bottom")
FACE_COLUMNS = ("face_left", "face_top", "face_right", "face_bottom")
PROBE_NAMES = ("probe", "probe_id", "probes", "probe_ids")


def id_place(table: Table) -> int:
    """The id column: the best-named one, or else an unnamed first column."""
    name = next((name for name in (*PROBE_NAMES, *ID_NAMES) if name in table.names), None)
    if name is None and table.names[0]:
        raise BenchError(f"{table.path}: the header has no 'id' column.")
    return table.place(name) if name else 0


def has_points(names: list[str]) -> bool:
    return any(re.fullmatch(r"x_?[01]", name) for name in names)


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
    lines: Ints


def _box_columns(table: Table, names: tuple[str, ...]) -> list[int]:
    places = [table.place(name) for name in names if name in table.names]
    if len(places) not in (0, 4):
        raise BenchError(f"{table.path}: a box needs all of {', '.join(names)}.")
    return places


def _visibility_columns(table: Table, points: list[int]) -> list[int]:
    """The `v` beside each `x`, if every point has one."""
    names = ["v" + table.names[place][1:] for place in points[::2]]
    return list(map(table.place, names)) if set(names) <= set(table.names) else []


def read_faces(table: Table, wanted: tuple[str, ...] | None = None) -> FaceTable:
    """Read the numbers, and the `wanted` text columns that are present, or else all of them."""
    points = point_columns(table)
    flags = _visibility_columns(table, points)
    boxes, face_boxes = _box_columns(table, BOX_COLUMNS), _box_columns(table, FACE_COLUMNS)
    taken = {*points, *flags, *boxes, *face_boxes}
    others = [name for place, name in enumerate(table.names) if name and place not in taken]
    text = {name: table.place(name) for name in others if wanted is None or name in wanted}
    groups = [boxes, face_boxes, *([place] for place in flags)]
    cells = table.read({"id": id_place(table)} | text, *groups, points=points)
    ends = np.cumsum([len(points), len(boxes), len(face_boxes)])
    coordinates, crops, faces, visibility = np.split(cells.numbers, ends, axis=1)
    shapes, hidden = coordinates.reshape(len(coordinates), len(points) // 2, 2), None
    if np.isin(visibility[~np.isnan(visibility)], (0, 1, 2)).all() and flags:
        shapes[visibility == 0], hidden = np.nan, visibility == 1
    elif flags and wanted is None:  # in a prediction they may be confidences, but not in labels
        raise BenchError(
            f"{table.path}: v0, v1, … must be 0 (unlabelled), 1 (hidden) or 2 (visible)."
        )
    return FaceTable(
        cells.text,
        shapes if points else None,
        hidden,
        crops if boxes else None,
        faces if face_boxes else None,
        cells.lines,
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
