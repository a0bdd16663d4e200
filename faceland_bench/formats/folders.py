"""Folders with a file for each image. A file's id is its path without the last extension."""

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.binary_files import load_mat, load_npy, load_tensors
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats import column_lists, json_faces, point_files, yolo
from faceland_bench.formats.containers import table_text
from faceland_bench.formats.face_list import FaceList
from faceland_bench.formats.headers import TableFile
from faceland_bench.formats.json_text import decode
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.point_files import stem, suffix
from faceland_bench.formats.submission import (
    ID_NAMES,
    POINT_NAMES,
    VECTOR_NAMES,
    Predictions,
    Submission,
    text_ids,
)
from faceland_bench.metrics.arrays import numeric

ReadTable = Callable[[Path, ReadOptions], Submission]

BESIDE_IMAGES = (".ljson", ".pts", ".feat", ".tem", ".5pt", ".3pts", ".json", ".dat", ".txt")
KINDS = (*BESIDE_IMAGES, ".xml", ".mat", ".npy", ".csv", ".pt")
"""In order of preference, for folders that hold the same faces in two formats."""
_NO_IMAGES = re.compile(r"(classes|licen[cs]e|readme(\..+)?)\.txt")
_MATLAB_POINTS = ("pt3d_68", "pts_2d", "pt2d")
"""Those of AFLW2000-3D and 300W-LP, which count pixels from 1."""


def best_format(names: Sequence[str], allowed: Sequence[str] = KINDS) -> list[str]:
    """The files of the preferred format, provided that no face comes only in a rival format."""
    kinds: dict[str, list[str]] = {kind: [] for kind in allowed}
    for name in names:
        if not _NO_IMAGES.fullmatch(name.rpartition("/")[2].lower()):
            kinds.get(suffix(name), []).append(name)
    if kinds[".ljson"] and kinds[".pts"]:
        stems = {name[:-6] for name in kinds[".ljson"]}
        if extra := [name for name in kinds[".pts"] if name[:-4] not in stems]:
            raise BenchError(f"mixes .ljson and .pts files ({some(extra)}); keep to one format.")
    most = max(map(len, kinds.values()))  # a stray list or log does not outrank the faces
    return next(found for found in kinds.values() if len(found) > 2 or len(found) == most)


def _add_json(faces: FaceList, path: Path, image: str) -> None:
    data = files.as_utf8(files.read_bytes(path, 16 * point_files.MAX_BYTES), path)
    content = decode(data)
    keys = content.keys() if isinstance(content, dict) else ()
    if "shapes" in keys:
        json_faces.add_labelme(faces, image, content)
    elif "version" in keys and (content.get("groups") or "labels" in keys):
        faces.add(image, point_files.ljson(data))
    elif "instance_info" in keys:  # mmpose's demo
        folder, slash, name = image.rpartition("/")
        json_faces.add_detected(faces, folder + slash + name.removeprefix("results_"), content)
    else:
        json_faces.add_detected(faces, image, content)


def _array(path: Path, pts_origin: int) -> NDArray[Any]:
    if path.suffix.lower() != ".mat":
        content = load_npy(path) if path.suffix.lower() == ".npy" else load_tensors(path)
        return numeric(content, "its content").squeeze()
    arrays = load_mat(path)
    keys = [key for key in (*_MATLAB_POINTS, *POINT_NAMES, *VECTOR_NAMES) if key in arrays]
    if not keys and len(arrays) != 1:
        raise BenchError(
            f"expected an array named 'points' or 'embedding', found {some(arrays, 8)}."
        )
    key = (keys or list(arrays))[0]
    values = numeric(arrays[key], f"'{key}'").astype(np.float64)
    return values - pts_origin if key in _MATLAB_POINTS else values


def _header_and_rows(path: Path, options: ReadOptions) -> tuple[bytes, list[bytes]]:
    lines = [line for line in table_text(path).splitlines() if line.strip(b" \t,;")]
    return (b"", lines) if options.columns or not lines else (lines[0], lines[1:])


def _read_tables(
    folder: Path, names: Sequence[str], options: ReadOptions, read_table: ReadTable
) -> Predictions:
    """The files are joined into one table, with a column for the image unless they have one."""
    first = TableFile(folder / names[0]).find(lambda table: len(table.header) > 1)
    if first is None:
        raise BenchError(f"{folder / names[0]}: is no table.")
    columns = column_lists.expanded(options.columns) if options.columns else first.names
    separator, has_ids = (
        first.separator.encode(),
        not set(columns).isdisjoint(set(ID_NAMES) - {"name"}),
    )
    header = _header_and_rows(folder / names[0], options)[0]
    lines, sources = (
        [header if has_ids or not header else b"image" + separator + header],
        [names[0]],
    )
    for name in names:
        own_header, rows = _header_and_rows(folder / name, options)
        if rows and own_header != header:
            raise BenchError(f"{folder / name}: has another header than {names[0]}.")
        start = b"" if has_ids else b'"%b"%b' % (stem(name).replace('"', '""').encode(), separator)
        lines += [start + row for row in rows]
        sources += [name] * len(rows)
    if options.columns and not has_ids:
        options = replace(options, columns=f"image,{options.columns}")
    with tempfile.TemporaryDirectory() as scratch:
        files.write(joined := Path(scratch, "joined.csv"), b"\n".join(lines))
        try:
            parts = read_table(joined, options).parts
        except BenchError as error:
            line = re.search(r", line (\d+)", message := str(error))
            source = folder / sources[int(line[1]) - 1 if line else 0]
            raise BenchError(
                message.replace(f"{joined}{line[0] if line else ''}", str(source))
            ) from error
    if None not in parts:
        raise BenchError(
            "its files have a column of folds. Give a folder for each, as 'fold{fold}'."
        )
    return parts[None]


def _first_text(folder: Path, names: Sequence[str]) -> bytes:
    heads = (files.read_bytes(folder / name, head=4096).strip() for name in names)
    return next(filter(None, heads), b"")


def read_files(
    folder: Path, names: Sequence[str], options: ReadOptions, read_table: ReadTable
) -> Predictions:
    """`names` are files of one format."""
    if not names:
        raise BenchError(f"holds no files of a known kind ({', '.join(KINDS)}).")
    kind, faces = suffix(names[0]), FaceList()
    first = _first_text(folder, names) if kind in (".txt", ".csv") else b""
    if kind == ".txt" and yolo.is_yolo(first) and not options.columns:
        return yolo.read_yolo(folder, names, options)
    is_bare = (
        not first.lstrip(b'\xef\xbb\xbf\xff\xfe,;\t "')[:1].isalpha() or first[:3].lower() == b"nan"
    )
    if kind in (".txt", ".csv") and (options.columns or not is_bare):
        return _read_tables(folder, names, options, read_table)
    if kind in point_files.PARSERS:
        values = point_files.read_many(folder, names, options.pts_origin)
        return Predictions(text_ids(list(map(stem, names))), values)
    for name in names:
        with located(folder / name):
            if kind == ".xml":
                from faceland_bench.formats import xml_files

                xml_files.add_faces(faces, folder / name, stem(name), options.pts_origin)
            elif kind == ".json":
                _add_json(faces, folder / name, stem(name))
            else:
                faces.add(stem(name), _array(folder / name, options.pts_origin))
    return faces.predictions(options.scheme)
