"""Submissions as tables: points, embeddings or a score matrix, one image a row."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from faceland_bench.errors import BenchError, some
from faceland_bench.formats.submission import (
    ID_NAMES,
    Declared,
    Predictions,
    Submission,
    by_fold,
    declared,
    text_ids,
)
from faceland_bench.formats.tables import Table, open_table, point_columns

_PROBE_NAMES = ("probe", "probe_id", "probes", "probe_ids")
_ABOUT_THE_MODEL = ("scheme", "training_data", "trained_on_fold", "seen")
_NUMBER = re.compile(r"[_+]?(\d+[.,]?\d*|[.,]\d+)(e[_+]?\d+)?|nan|_?inf")  # "-" has become "_"


def id_place(table: Table) -> int:
    """The id column: the best-named one, or else an unnamed first column."""
    name = next((name for name in (*_PROBE_NAMES, *ID_NAMES) if name in table.names), None)
    if name is None and table.names[0]:
        raise BenchError(f"{table.path}: the header has no 'id' column.")
    return table.place(name) if name else 0


def has_points(names: list[str]) -> bool:
    return any(re.fullmatch(r"x_?[01]", name) for name in names)


def _read(table: Table, ids: int, numbers: list[int]) -> tuple[Predictions, pl.Series | None]:
    text = {"id": ids} | ({"fold": table.place("fold")} if "fold" in table.names else {})
    cells = table.read(text, numbers)
    return Predictions(cells.text["id"], cells.numbers), cells.text.get_column("fold", default=None)


def read_points(path: Path) -> Submission:
    """The columns that `with_declarations` adds say what the model was trained on."""
    table = open_table(path, has_points, "id,x0,y0,x1,y1,…")
    names = [name for name in ("fold", *_ABOUT_THE_MODEL) if name in table.names]
    text = {"id": id_place(table)} | {name: table.place(name) for name in names}
    cells = table.read(text, point_columns(table))
    about: dict[str, Any] = {}
    folds = cells.text.get_column("fold", default=None)
    for name in set(names) - {"fold", "seen"}:
        values = [value for value in cells.text[name].unique() if value]
        if len(values) == 1:
            about[name] = values[0].split("; ") if name == "training_data" else values[0]
        elif (
            values
            and name == "trained_on_fold"
            and (folds is None or folds.equals(cells.text[name]))
        ):
            folds = cells.text[name]  # several folds' files, joined into one
        elif values:
            raise BenchError(f"the column '{name}' must hold one value, found {some(values)}.")
    parts = by_fold(Predictions(cells.text["id"], cells.numbers), folds)
    if "seen" in names:
        for fold, marks in by_fold(Predictions(cells.text["seen"], cells.lines), folds).items():
            parts[fold] = replace(parts[fold], seen=" ".join(marks.ids).split())
    return Submission(parts, declared(about))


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
    named = {*ID_NAMES, *_PROBE_NAMES} & set(names)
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
        table.names[ids] in _PROBE_NAMES
        or not _counts_up([table.names[place] for place in numbers])
        or set(gallery) == set(rows.ids)
    ):
        rows = replace(rows, gallery_ids=gallery)
    return Submission(by_fold(rows, folds))
