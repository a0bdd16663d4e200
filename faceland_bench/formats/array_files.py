"""Submissions as named arrays: `.npz`, `.mat`, `.pt`, Parquet, and `.npy` with a list of ids."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.binary_files import (
    load_mat,
    load_npy,
    load_npz,
    load_tensors,
    parsing,
)
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.submission import (
    ID_NAMES,
    POINT_NAMES,
    VECTOR_NAMES,
    Declared,
    Parts,
    Predictions,
    Submission,
    by_fold,
    declared,
    fold_number,
    stack,
    text_ids,
)
from faceland_bench.metrics.arrays import numeric, plain


def read_npz(path: Path) -> Submission:
    with parsing(".npz"):
        return from_arrays(load_npz(path))


def read_mat(path: Path) -> Submission:
    with parsing("MATLAB"):
        return from_arrays(load_mat(path))


def read_tensors(path: Path) -> Submission:
    """A dict of ids and tensors, or from each id to its tensor."""
    content = load_tensors(path)
    if not isinstance(content, Mapping):
        raise BenchError("has no ids. Save a dict such as {'ids': names, 'points': tensor}.")
    with parsing("PyTorch"):
        if any(re.sub(r"^probe_|_\d+$", "", str(key)) in ID_NAMES for key in content):
            return from_arrays(content)
        ids = text_ids(list(content))
        values = stack(ids.to_list(), [plain(item) for item in content.values()])
        return Submission({None: Predictions(ids, values)})


def read_lists(table: pl.DataFrame) -> Submission:
    """A data frame with a list of numbers in each row."""
    arrays: dict[str, Any] = {}
    for column in table:
        if not column.dtype.is_nested():
            arrays[column.name] = column.to_numpy()
        elif (
            isinstance(column.dtype, pl.List)
            and column.dtype.inner.is_numeric()
            and (column.list.len().n_unique() == 1 and not column.has_nulls())
        ):
            arrays[column.name] = column.list.to_array(len(column[0])).to_numpy()
        else:
            arrays[column.name] = stack(
                [f"row {n + 1}" for n in range(len(table))], column.to_list()
            )
    return from_arrays(
        {k: v for k, v in arrays.items() if v.ndim > 1 or k.lower() in (*ID_NAMES, "fold")}
    )


def read_npy(path: Path, ids: Path | None) -> Submission:
    beside = [path.with_name(n) for n in (f"{path.stem}_ids.txt", f"{path.stem}.txt", "ids.txt")]
    ids = ids or next((name for name in beside if name.is_file()), None)
    if ids is None:
        raise BenchError(
            "has no ids, and rows are never paired by position. Pass a text file with one id a "
            f"line as --ids, or save it as {beside[0].name}."
        )
    values = load_npy(path)
    if ids.suffix.lower() == ".npy":
        return from_arrays({"ids": load_npy(ids), "values": values})
    lines = [line.strip() for line in files.read_text(ids).splitlines() if line.strip()]
    if lines and lines[0].lower() in ID_NAMES and len(lines) - 1 in values.shape[:1]:
        del lines[0]
    return from_arrays({"ids": lines, "values": values})


def from_arrays(arrays: Mapping[str, Any]) -> Submission:
    """`ids` and values, or `scores`, `probe_ids` and `gallery_ids`; `_1`, `_2`, … mark folds."""
    about, folds = {}, dict[int | None, dict[str, Any]]()
    for key, array in arrays.items():
        if key in Declared.__struct_fields__ and (key != "name" or np.ndim(array) == 0):
            about[key] = np.asarray(array).tolist()
        elif numbered := re.fullmatch(r"(.+)_(\d+)", key):
            folds.setdefault(fold_number(numbered[2]), {})[numbered[1].lower()] = array
        else:
            folds.setdefault(None, {})[key.lower()] = array
    shared = folds.pop(None, {})
    parts: Parts = {fold: _rows(shared | own) for fold, own in folds.items()}
    if not parts:
        column = shared.pop("fold", shared.pop("folds", None))
        rows = _rows(shared)
        numbers = None if column is None else np.resize(plain(column), len(rows.ids))
        if column is not None and np.size(column) not in (1, len(rows.ids)):
            raise BenchError(f"has {np.size(column):,} fold numbers for {len(rows.ids):,} ids.")
        parts = by_fold(rows, None if numbers is None else text_ids(numbers))
    return Submission(parts, declared(about))


def _rows(arrays: dict[str, Any]) -> Predictions:
    if {"probe_ids", "gallery_ids"} <= arrays.keys():
        ids, gallery = text_ids(arrays.pop("probe_ids")), text_ids(arrays.pop("gallery_ids"))
        values = _values(arrays, ("scores", "distances"), len(ids))
        if values.shape != (len(ids), len(gallery)):
            raise BenchError(
                f"expected {len(ids):,} probes × {len(gallery):,} gallery images, "
                f"found scores of {values.shape}."
            )
        return Predictions(ids, -values.astype(float) if "distances" in arrays else values, gallery)
    key = next((name for name in ID_NAMES if name in arrays), None)
    if key is None:
        raise BenchError(f"expected an array named 'ids', found {some(arrays, 8) or 'none'}.")
    ids = text_ids(arrays.pop(key))
    return Predictions(ids, _values(arrays, (*POINT_NAMES, *VECTOR_NAMES), len(ids)))


def _values(arrays: dict[str, Any], names: tuple[str, ...], count: int) -> NDArray[Any]:
    keys = [name for name in names if name in arrays] or list(arrays)
    if len(keys) != 1:
        raise BenchError(
            "expected one array named 'points', 'embeddings' or 'scores' beside the ids, "
            f"found {some(keys, 8) or 'none'}."
        )
    if keys == ["scores"] and "scores" not in names:
        raise BenchError("has 'scores', so it needs both 'probe_ids' and 'gallery_ids'.")
    values = numeric(arrays[keys[0]], f"'{keys[0]}'")
    by_column = values.ndim == 2 and len(values) != count and values.shape[1] == count
    if values.ndim == 3 and len(values) != count == values.shape[2]:  # MATLAB code puts faces last
        return np.moveaxis(values, 2, 0)
    if count == 1 and len(values) != 1 and not by_column:
        return values[None]
    return values.T if by_column else values


def write_npz(path: files.PathLike, submission: Submission) -> None:
    arrays = msgspec.to_builtins(submission.declared)
    for fold, rows in submission.parts.items():
        mark = "" if fold is None else f"_{fold}"
        arrays[f"ids{mark}"] = np.array(rows.ids.to_list(), dtype=str)
        arrays[f"embeddings{mark}"] = rows.values
    with files.atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)
