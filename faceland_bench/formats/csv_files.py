"""Submissions as tables: points, embeddings or a score matrix, one image a row."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from faceland_bench.errors import BenchError, some
from faceland_bench.formats.face_tables import PROBE_NAMES, has_points, id_place, read_faces
from faceland_bench.formats.submission import (
    ID_NAMES,
    Declared,
    Predictions,
    Submission,
    by_fold,
    declared,
    text_ids,
)
from faceland_bench.formats.tables import Table, open_table
from faceland_bench.metrics.arrays import Floats

_DECLARED = ("scheme", "training_data", "trained_on_fold")
_NUMBER = re.compile(r"[_+]?(\d+[.,]?\d*|[.,]\d+)(e[_+]?\d+)?|nan|_?inf")  # "-" has become "_"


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


def read_points(path: Path) -> Submission:
    table = open_table(path, has_points, "id,x0,y0,x1,y1,…")
    faces = read_faces(table, ("fold", "image", "score", "seen", *_DECLARED))
    assert faces.points is not None
    text = faces.text
    about, folds = _declarations(text)
    rows = Predictions(
        text["id"],
        faces.points,
        images=text.get_column("image", default=None),
        boxes=faces.face_boxes,
        scores=_detector_scores(text.get_column("score", default=None)),
        hidden=faces.hidden,
    )
    parts = by_fold(rows, folds)
    if "seen" in text.columns:
        for fold, marks in by_fold(Predictions(text["seen"], faces.lines), folds).items():
            parts[fold] = replace(parts[fold], seen=" ".join(marks.ids).split())
    return Submission(parts, about)


def with_declarations(table: pl.DataFrame, about: Declared) -> pl.DataFrame:
    """Add what a JSON submission declares, as columns. The marks are dealt out over the rows."""
    count, sources = len(table), about.training_data
    marks = [
        " ".join(about.seen[row % len(about.seen) :: count]) for row in range(count) if about.seen
    ]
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


def _is_header(names: list[str]) -> bool:
    named = {*ID_NAMES, *PROBE_NAMES} & set(names)
    return len(names) > 2 and bool(named or (names[0] == "" and all(names[1:3])))


def _is_data(names: list[str]) -> bool:
    return len(names) > 2 and not _is_header(names) and all(map(_NUMBER.fullmatch, names[1:]))


def read_vectors(path: Path) -> Submission:
    """Embeddings if the columns are numbered, and else a matrix with gallery ids."""
    expected = "'id' and the features, or 'probe' and the gallery's ids"
    table = open_table(path, _is_header, expected, _is_data)
    if not any(table.names):
        return Submission({None: _read(table, 0, list(range(1, len(table.names))))[0]})
    ids = id_place(table)
    labels = ("", "fold", "subject", "modality", *ID_NAMES)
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
