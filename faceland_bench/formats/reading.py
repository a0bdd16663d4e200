"""From a path, a `{fold}` pattern or in-memory data to a Submission."""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from faceland_bench import files
from faceland_bench.binary_files import size_limit
from faceland_bench.errors import BenchError, located, warn
from faceland_bench.formats import array_files, containers, csv_files, folders, json_files
from faceland_bench.formats.detection_lists import as_detections, read_lists
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.submission import (
    Declared,
    Parts,
    Predictions,
    ReadLists,
    Submission,
    declared,
    fold_number,
    no_faces,
    stack,
    text_ids,
)
from faceland_bench.metrics.arrays import plain

_ARRAYS = {
    ".npz": array_files.read_npz,
    ".mat": array_files.read_mat,
    ".pt": array_files.read_tensors,
    ".pth": array_files.read_tensors,
}


@dataclass(frozen=True)
class Layout:
    """What one row of a task's predictions holds."""

    read_table: folders.ReadTable
    shaped: Callable[[Predictions], Predictions]
    """Checks the values, and brings them into the task's shape."""
    read_lists: ReadLists | None = None
    """For a task in which an id has any number of predictions."""
    may_be_empty: bool = False
    """Whether an empty file or folder is a result, as it is of a detector that found nothing."""


def _as_landmarks(rows: Predictions) -> Predictions:
    if rows.values.size == 0 and rows.has_boxes and rows.scores is not None:
        raise BenchError(
            "has no points, but boxes. A detection protocol or --task detection scores those."
        )
    return rows.as_shapes()


POINTS = Layout(csv_files.read_points, _as_landmarks)
POINTS_OR_BOXES = Layout(csv_files.read_points, Predictions.as_shapes, may_be_empty=True)
DETECTIONS = Layout(csv_files.read_points, as_detections, read_lists, may_be_empty=True)
TRUE_BOXES = Layout(csv_files.read_points, Predictions.as_labels, read_lists)
LABELS = Layout(csv_files.read_points, Predictions.as_labels)
VECTORS = Layout(csv_files.read_vectors, Predictions.as_vectors)


def read_submission(source: Any, layout: Layout, options: ReadOptions | None = None) -> Submission:
    """Read a path, a `{fold}` pattern or data in memory, in any supported format."""
    options, is_path = options or ReadOptions(), isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else getattr(source, "source", "the submission")
    with located(name):
        if not is_path:
            found = source if isinstance(source, Submission) else _from_memory(source, layout)
        elif "{fold}" in name:
            found = _read_each_fold(name, layout, options)
        else:
            found = _read_path(Path(name), layout, options)
        if not found.parts:
            raise BenchError("holds no predictions.")
        parts = {
            fold: replace(
                _in_pixels(layout.shaped(rows), options), seen=rows.seen or found.declared.seen
            )
            for fold, rows in found.parts.items()
        }
    return Submission(parts, found.declared, name, found.sha256 or _digest(parts))


def _in_pixels(rows: Predictions, options: ReadOptions) -> Predictions:
    """With an image size, points or boxes that all lie within about 0 to 1 are shares of it."""
    if options.size is None:
        return rows
    if rows.values.ndim == 3 and not (np.abs(rows.values) > 1.5).any():
        rows = replace(rows, values=rows.values * options.size)
    if rows.boxes is not None and not (np.abs(rows.boxes) > 1.5).any():
        rows = replace(rows, boxes=rows.boxes * np.tile(options.size, 2))
    return rows


def _is_empty(path: Path) -> bool:
    if path.is_dir():
        return not any(path.iterdir())
    return path.stat().st_size < 16 and files.read_bytes(path).strip() in (b"", b"{}")


def _read_path(path: Path, layout: Layout, options: ReadOptions) -> Submission:
    if not path.exists():
        raise BenchError("there is no such file.")
    with ThreadPoolExecutor(1) as beside, containers.unpacked(path) as inner:
        is_hashed = path.is_file() and path.stat().st_size <= size_limit(path)
        digest = beside.submit(files.sha256, path) if is_hashed else None
        if layout.may_be_empty and _is_empty(inner):
            warn(f"{path} is empty, so it counts as finding no face.")
            found = Submission({None: no_faces()})
        elif inner.is_dir():
            names = folders.best_format(files.walk(inner))
            found = Submission({None: folders.read_files(inner, names, options, layout.read_table)})
        else:
            found = _read_file(inner, layout, options)
    return replace(found, sha256=digest.result()) if digest else found


def _read_file(path: Path, layout: Layout, options: ReadOptions) -> Submission:
    files.check_size(path, path.stat().st_size, size_limit(path))
    files.note_input(path)
    kind = path.suffix.lower()
    if containers.is_flat_table(path):
        return layout.read_table(path, options)
    if options.columns:
        raise BenchError(f"{options.columns_flag} describes a table, and this is a {kind} file.")
    if kind == ".parquet":
        return array_files.read_lists(containers.read_parquet(path))
    if kind == ".json":
        return json_files.read_json(path, options, layout.read_lists)
    if kind in (".jsonl", ".ndjson"):
        return json_files.read_json_lines(path, options)
    if kind == ".npy":
        return array_files.read_npy(path, None if options.ids is None else Path(options.ids))
    if kind in _ARRAYS:
        return _ARRAYS[kind](path)
    if kind in folders.KINDS:
        rows = folders.read_files(path.parent, [path.name], options, layout.read_table)
        return Submission({None: rows})
    raise BenchError(
        f"'{kind}' is not a format read here. Use .csv, .txt, .xlsx, .parquet, .json, .jsonl, "
        ".npz, .npy, .mat, .pt, .xml, a folder of files, or a .zip or .gz of one."
    )


def _read_each_fold(pattern: str, layout: Layout, options: ReadOptions) -> Submission:
    pieces = os.path.normpath(pattern).split("{fold}")
    numbered = re.compile(r"(\d+)".join(map(re.escape, pieces)))
    found: dict[int, Submission] = {}
    for name in sorted(glob.glob("[0-9]*".join(map(glob.escape, pieces)))):
        if (match := numbered.fullmatch(name)) and len(set(match.groups())) == 1:
            fold = fold_number(match[1])
            own_ids = options.ids and os.fspath(options.ids).replace("{fold}", match[1])
            if fold in found:
                raise BenchError(f"matches two files for fold {fold}.")
            found[fold] = entry = read_submission(name, layout, replace(options, ids=own_ids))
            has_marks = all(rows.seen for rows in entry.parts.values())  # they are checked later
            if entry.declared.trained_on_fold not in (None, fold) and not has_marks:
                raise BenchError(f"{name} says it was trained on another fold than {fold}.")
            if not entry.parts.keys() & {None, fold}:
                raise BenchError(f"{name} holds other folds than {fold}.")
    if not found:
        raise BenchError("matches no file; {fold} stands for 1, 2, 3, …")
    abouts = [entry.declared for entry in found.values()]
    if any(
        (a.scheme, a.training_data) != (abouts[0].scheme, abouts[0].training_data) for a in abouts
    ):
        raise BenchError("the files declare different schemes or training data.")
    about = Declared(abouts[0].name, abouts[0].training_data, None, abouts[0].url, abouts[0].scheme)
    parts: Parts = {n: found[n].parts.get(n) or found[n].parts[None] for n in sorted(found)}
    digests = "".join(found[fold].sha256 for fold in sorted(found))
    return Submission(parts, about, sha256=hashlib.sha256(digests.encode()).hexdigest())


def _from_memory(data: Any, layout: Layout) -> Submission:
    if isinstance(data, Predictions):
        return Submission({None: data})
    if isinstance(data, tuple) and len(data) == 2:
        if layout.read_lists:
            return Submission({None: layout.read_lists(text_ids(data[0]), data[1])})
        return array_files.from_arrays({"ids": data[0], "values": data[1]})
    if not isinstance(data, Mapping):
        raise BenchError(
            "expected a path, a mapping from id to values, or (ids, values); rows are never "
            f"paired by position. Found {type(data).__name__}."
        )
    if any(re.fullmatch(r"(probe_)?ids(_\d+)?", str(key)) for key in data):
        return array_files.from_arrays(data)
    body = json_files.body_key(data)
    if body is None:
        ids = text_ids(list(data))
        if layout.read_lists:
            return Submission({None: layout.read_lists(ids, list(data.values()))})
        items = [plain(item) if hasattr(item, "detach") else item for item in data.values()]
        return Submission({None: Predictions(ids, stack(ids.to_list(), items))})
    about = declared({key: data[key] for key in Declared.__struct_fields__ if key in data})
    if body != "folds":
        return Submission(_from_memory(data[body], layout).parts, about)
    folds = {fold_number(n): _from_memory(rows, layout) for n, rows in data["folds"].items()}
    return Submission({fold: found.parts[None] for fold, found in folds.items()}, about)


def _digest(parts: Parts) -> str:
    """A hash of the content, for submissions that are not one file."""
    digest = hashlib.sha256()
    for fold, rows in parts.items():
        digest.update(f"{fold}\n{rows.ids.str.join(chr(10)).item()}".encode())
        boxes = (rows.boxes, rows.scores) if rows.values.size == 0 else ()
        for array in (array for array in (rows.values, *boxes) if array is not None):
            digest.update(np.ascontiguousarray(array).reshape(-1).data)
    return digest.hexdigest()
