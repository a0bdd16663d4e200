"""Submissions as tables: points, embeddings or a score matrix, one image a row."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from faceland_bench.errors import BenchError, some, warn
from faceland_bench.formats.face_layouts import read_face_table
from faceland_bench.formats.face_tables import PROBE_NAMES, corner_columns, id_place
from faceland_bench.formats.headers import TableFile, is_number
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.submission import (
    ID_NAMES,
    Declared,
    Predictions,
    Submission,
    by_fold,
    declared,
    face_ids,
    no_faces,
    text_ids,
)
from faceland_bench.formats.tables import Table
from faceland_bench.formats.template_lists import MEDIA_NAMES, TEMPLATE_NAMES
from faceland_bench.metrics.arrays import Floats

_DECLARED = ("scheme", "training_data", "trained_on_fold")
_SCORES = ("score", "confidence", "conf", "det_score")
_CLASSES = (
    "class", "class_id", "class_name", "cls", "category", "category_id", "category_name", "label",
    "name",
)  # fmt: skip
_ABOUT_A_FACE = ("fold", "image", "success", "seen", *_SCORES, *_CLASSES)
_GROUPS = ("group", "split", "set", "subset")


def _read(table: Table, ids: int, numbers: list[int]) -> tuple[Predictions, pl.Series | None]:
    text = {"id": ids} | ({"fold": table.place("fold")} if "fold" in table.names else {})
    cells = table.read(text, numbers)
    return Predictions(cells.text["id"], cells.numbers), cells.text.get_column("fold", default=None)


def _detector_scores(column: pl.Series | None) -> Floats | None:
    if column is None:
        return None
    scores = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if (bad := column.filter(scores.is_null() & (column != ""))).len():
        raise BenchError(f"expected a number in column 'score', found '{bad[0][:40]}'.")
    return scores.to_numpy()


def _declarations(text: pl.DataFrame) -> tuple[Declared, pl.Series | None]:
    """What the columns of `with_declarations` say, and each row's fold if there are several."""
    about: dict[str, Any] = {}
    folds = text.get_column("fold", default=None)
    for name in (name for name in _DECLARED if name in text.columns):
        values = [value for value in text[name].unique() if value]
        if len(values) == 1:
            about[name] = values[0].split("; ") if name == "training_data" else values[0]
        elif values and name == "trained_on_fold" and (folds is None or folds.equals(text[name])):
            folds = text[name]  # several folds' files, joined into one
        elif values:
            raise BenchError(f"the column '{name}' must hold one value, found {some(values)}.")
    return declared(about), folds


def refuse_several_classes(text: pl.DataFrame) -> None:
    for name in (name for name in _CLASSES if name in text.columns):
        kinds = text[name].filter(text[name] != "").str.to_lowercase().unique().sort()
        if len(kinds) > 1 and (name != "name" or "face" in kinds):
            raise BenchError(
                f"has boxes of the classes {some(kinds, 5)}. Keep only the faces', or if all are "
                f"faces, rename the column '{name}'."
            )


def _lists_boxes(names: list[str]) -> bool:
    return bool(corner_columns(names))


def read_points(path: Path, options: ReadOptions) -> Submission:
    """Faces with points, boxes or both."""
    faces = read_face_table(path, options, (*_ABOUT_A_FACE, *_DECLARED, *_GROUPS), _lists_boxes)
    if faces.points is None:
        boxes = faces.boxes if faces.face_boxes is None else faces.face_boxes
        if boxes is None:
            raise BenchError("has no points and no boxes.")
        faces = replace(faces, points=np.empty((len(boxes), 0, 2)), face_boxes=boxes)
    assert faces.points is not None
    if faces.text.is_empty():
        return Submission({None: no_faces()})
    text = faces.text
    about, folds = _declarations(text)
    if "success" in text.columns:  # OpenFace writes zeros for a frame where it found no face
        faces.points[text["success"].str.to_lowercase().is_in(["0", "false"]).to_numpy()] = np.nan
    for name in (name for name in _GROUPS if name in text.columns and text[name].n_unique() > 1):
        warn(
            f"{path}: its column '{name}' is not used. Figures are grouped by the truth's columns."
        )
    if faces.points.size == 0:
        refuse_several_classes(text)
    images = text.get_column("image", default=None)
    score = next((text[name] for name in _SCORES if name in text.columns), None)
    rows = Predictions(
        face_ids(text["id"])
        if folds is None and images is not None and images.equals(text["id"])
        else text["id"],
        faces.points,
        images=images,
        boxes=faces.face_boxes,
        scores=_detector_scores(score),
        hidden=faces.hidden,
        point_names=faces.point_names,
    )
    parts = by_fold(rows, folds)
    if "seen" in text.columns:
        for fold, marks in by_fold(Predictions(text["seen"], np.zeros(len(text))), folds).items():
            parts[fold] = replace(parts[fold], seen=" ".join(marks.ids).split())
    return Submission(parts, about)


def with_declarations(table: pl.DataFrame, about: Declared, id_marks: list[str]) -> pl.DataFrame:
    """Add what a JSON submission declares, as columns.

    The mark of a row's own id stays in that row, so that it outlasts a filtering of the rows. The
    other marks are dealt out over the rows, and repeated if there are more rows than marks.
    """
    count, sources, seen = len(table), about.training_data, set(about.seen)
    others = sorted(seen.difference(id_marks))
    marks = []
    for row, own in enumerate(id_marks if seen else []):
        dealt = others[row % len(others) :: count] if others else []
        marks.append(" ".join([own, *dealt] if own in seen else dealt))
    return table.with_columns(
        scheme=pl.lit(about.scheme),
        training_data=pl.lit(
            ("; ".join(sources) or "none") if isinstance(sources, list) else sources
        ),
        trained_on_fold=pl.lit(about.trained_on_fold),
        seen=pl.Series(marks) if marks else pl.lit(None),
    )


def _counts_up(names: list[str]) -> bool:
    """Whether the names are e0, e1, e2, … or the like, in any order."""
    parts = [found for name in names if (found := re.fullmatch(r"(\D*)(\d{1,6})", name))]
    numbers = sorted(int(part[2]) for part in parts)
    runs = (list(range(first, first + len(names))) for first in (0, 1))
    return len({part[1] for part in parts}) == 1 and numbers in runs


def _is_header(table: Table) -> bool:
    names = table.names
    named = {*ID_NAMES, *PROBE_NAMES} & set(names)
    return len(names) > 2 and bool(named or (names[0] == "" and all(names[1:3])))


def _is_data(table: Table) -> bool:
    cells = table.header
    return len(cells) > 2 and all(cells[:3]) and all(map(is_number, cells[1:]))


def _read_bare_vectors(table: Table, options: ReadOptions) -> Predictions:
    """An id and the features. Whole numbers at an end of fractions may be a label, or a feature."""
    count = len(table.header) - 1
    rows, _ = _read(table.from_this_line(["id", *[""] * count]), 0, list(range(1, count + 1)))
    sample = np.nan_to_num(rows.values[:: max(1, len(rows.ids) // 1000)])
    is_whole = (sample % 1 == 0).all(axis=0)
    is_label = is_whole & (np.abs(sample).max(axis=0) > 0)
    if len(sample) > 2 and is_whole.mean() < 0.5 and (is_label[0] or is_label[-1]):
        spec = f"id,_,e*{count - 1}" if is_label[0] else f"id,e*{count - 1},_"
        raise BenchError(
            "has no header, and a column of whole numbers beside the features. If that is a label, "
            f"pass {options.columns_flag} '{spec}'; if it is a feature, 'id,e*{count}'."
        )
    return rows


def read_vectors(path: Path, options: ReadOptions) -> Submission:
    """Embeddings if the columns are numbered, and else a matrix with gallery ids."""
    file = TableFile(path)
    if options.columns:
        table = file.described(options)
    elif not (found := file.find(lambda table: _is_header(table) or _is_data(table))):
        raise file.refusal(
            "a header line with 'id' and the features, or 'probe' and the gallery's ids",
            f"A list without one can be described with {options.columns_flag}, as 'id,_,e*512'.",
        )
    elif _is_header(found):
        table = found
    else:
        return Submission({None: _read_bare_vectors(found, options)})
    ids = id_place(table)
    labels = {"", "fold", "subject", "modality", "label", "class", "identity", *_GROUPS, *ID_NAMES}
    labels.update(TEMPLATE_NAMES, MEDIA_NAMES)
    numbers = [i for i, name in enumerate(table.names) if i != ids and name not in labels]
    rows, folds = _read(table, ids, numbers)
    gallery = text_ids([table.header[place] for place in numbers])
    if (
        table.names[ids] in PROBE_NAMES
        or not _counts_up([table.names[place] for place in numbers])
        or set(gallery) == set(rows.ids)
    ):
        rows = replace(rows, gallery_ids=gallery)
    return Submission(by_fold(rows, folds))
