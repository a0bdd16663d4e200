"""The true boxes of some frames, from a manifest's columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.detection_lists import AREA, CROWD, IGNORE, ORDER
from faceland_bench.metrics.arrays import Floats, Ints, Mask, complete
from faceland_bench.metrics.box_matching import NONE, TrueBoxes, box_areas
from faceland_bench.protocol.subset import Subset
from faceland_bench.tasks.detection.frames import frames_of

_YES, _NO = ["1", "1.0", "true", "yes"], ["", "0", "0.0", "false", "no"]
_OTHER_NAMES = {CROWD: "iscrowd", IGNORE: "difficult"}
FLAG_COLUMNS = (*_OTHER_NAMES, *_OTHER_NAMES.values())


def flags(manifest: Manifest, name: str) -> Mask:
    names = [n for n in (name, _OTHER_NAMES[name]) if n in manifest.table.columns]
    if not names:
        return np.zeros(len(manifest), bool)
    column = manifest.column(names[0]).str.to_lowercase()
    if len(odd := column.filter(~column.is_in(_YES + _NO))):
        raise BenchError(f"expected 0 or 1 in the column '{names[0]}', found '{odd[0][:40]}'.")
    return column.is_in(_YES).to_numpy()


def _numbers(manifest: Manifest, name: str) -> Floats:
    """NaN where the manifest gives none."""
    if name not in manifest.table.columns:
        return np.full(len(manifest), np.nan)
    column = manifest.column(name)
    numbers = column.cast(pl.Float64, strict=False)
    if len(odd := column.filter(numbers.is_null() & (column != ""))):
        raise BenchError(f"expected a number in the column '{name}', found '{odd[0][:40]}'.")
    return numbers.to_numpy()


def face_boxes(manifest: Manifest) -> Floats:
    """NaN for a row that stands for a frame without faces."""
    boxes = manifest.face_boxes
    if boxes is None:
        raise BenchError(
            "the truth has no boxes (face_left, face_top, face_right and face_bottom)."
        )
    has_box = complete(boxes)
    if (inverted := (boxes[:, 2] < boxes[:, 0]) | (boxes[:, 3] < boxes[:, 1])).any():
        raise BenchError(
            f"the true box of {some(manifest.ids.filter(inverted))} ends before it starts. Give "
            "its corners, not its width and height."
        )
    if manifest.points is not None and (bare := ~has_box & (manifest.labelled_counts > 0)).any():
        raise BenchError(f"{some(manifest.ids.filter(bare))} has true points but no box.")
    return boxes


@dataclass(frozen=True)
class Labels:
    """A subset's frames, numbered in the order in which equal scores are ranked."""

    frames: Ints
    """Each one's row among `frames_of` the manifest."""
    numbers: Ints
    """The reverse, with NONE for a frame outside the subset."""
    truth: TrueBoxes
    """Faces that share a frame with the subset, but are not part of it, are ignored."""
    rows: Ints
    """The manifest's row of each true box."""


def _frame_numbers(subset: Subset) -> tuple[Ints, Ints]:
    of_manifest = frames_of(subset.manifest)
    frames = np.flatnonzero(of_manifest.holding(subset.rows))
    frames = frames[np.argsort(_numbers(of_manifest.manifest, ORDER)[frames], kind="stable")]
    numbers = np.full(len(of_manifest.manifest), NONE)
    numbers[frames] = np.arange(len(frames))
    return frames, numbers


def labels_of(subset: Subset) -> Labels:
    manifest, boxes = subset.manifest, face_boxes(subset.manifest)
    frames, numbers = _frame_numbers(subset)
    frame_of_row = numbers[frames_of(manifest).of_face]
    rows = np.flatnonzero((frame_of_row != NONE) & complete(boxes))
    # Ids sort `#10` before `#2`, and the faces must keep the order of their file.
    rows = rows[np.lexsort((manifest.ids.str.len_bytes().to_numpy()[rows], frame_of_row[rows]))]
    crowd, areas = flags(manifest, CROWD)[rows], _numbers(manifest, AREA)[rows]
    ignored = crowd | flags(manifest, IGNORE)[rows] | ~np.isin(rows, subset.rows, kind="table")
    areas = np.where(np.isnan(areas), box_areas(boxes[rows]), areas)
    truth = TrueBoxes(frame_of_row[rows], boxes[rows], crowd, ignored, areas)
    return Labels(frames, numbers, truth, rows)
