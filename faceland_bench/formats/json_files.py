"""Submissions in JSON: `preds.json`, a bare id map, a list of records, or JSON Lines."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from faceland_bench import files
from faceland_bench.errors import BenchError, located, some, warn
from faceland_bench.formats import coco, json_faces, point_files
from faceland_bench.formats.face_list import FaceList
from faceland_bench.formats.json_text import decode, members, to_array
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.submission import (
    ID_NAMES,
    POINT_NAMES,
    VECTOR_NAMES,
    Declared,
    Parts,
    Predictions,
    ReadLists,
    Submission,
    by_fold,
    declared,
    fold_number,
    numbered_faces,
    stack,
    text_ids,
)

_BODIES = ("folds", "predictions", "embeddings")


def read_bytes(path: Path) -> bytes:
    return files.as_utf8(files.read_bytes(path), path)


def _is_coco(keys: set[str]) -> bool:
    has_only_a_box = "bbox" in keys and keys.isdisjoint((*POINT_NAMES, *VECTOR_NAMES))
    return "image_id" in keys and (has_only_a_box or bool(keys & {"keypoints", "face_kpts"}))


def _read_list(data: bytes, options: ReadOptions) -> Parts:
    records = decode(data, list[Raw])
    keys = decode(records[0], dict[str, Raw]).keys() if records else None
    if keys is None or _is_coco(set(keys)):
        annotations = read_bytes(Path(options.ids)) if options.ids else None
        return {None: coco.read_results(data, annotations, options.scheme)}
    if "data" in keys and keys & {"annotations", "predictions"}:
        faces = FaceList()
        for record in records:
            json_faces.add_label_studio(faces, decode(record))
        return {None: faces.predictions(options.scheme)}
    return _records(records, options)


def _drawn(top: dict[str, Raw], path: Path) -> FaceList | None:
    """The faces in a file of LabelMe or VIA."""
    faces = FaceList()
    top = members(top["_via_img_metadata"]) if "_via_img_metadata" in top else top
    if {"shapes", "imagePath"} <= top.keys():
        json_faces.add_labelme(faces, path.stem, {"shapes": decode(top["shapes"])})
    elif top and re.match(rb'\s*\{\s*"file(name|ref)"', next(iter(top.values()))):
        for entry in top.values():
            json_faces.add_via(faces, decode(entry))
    return faces if faces.images else None


def read_json(path: Path, options: ReadOptions, lists: ReadLists | None = None) -> Submission:
    data = read_bytes(path)
    if re.match(rb"\s*\[", data):
        return Submission(_read_list(data, options))
    top = members(data)
    if {"format_version", "signature"} <= top.keys():
        raise BenchError("is a result. Give the predictions that it was scored from.")
    if {"images", "annotations"} <= top.keys():
        return Submission({None: coco.read_annotations(data, options.scheme)})
    if "version" in top and top.keys() & {"groups", "landmarks"}:
        return Submission(
            {None: Predictions(text_ids([path.stem]), np.array([point_files.ljson(data)]))}
        )
    if faces := _drawn(top, path):
        return Submission({None: faces.predictions(options.scheme)})
    body = body_key(top)
    if body is None:
        return Submission({None: _rows(top, options, lists)})
    about = declared(
        {key: decode(top[key]) for key in top.keys() & set(Declared.__struct_fields__)}
    )
    if body != "folds":
        return Submission({None: _rows(members(top[body]), options, lists)}, about)
    parts: Parts = {}
    for key, fold in members(top["folds"]).items():
        if fold_number(key) in parts:
            raise BenchError(f"fold {fold_number(key)} is given twice.")
        with located(f"fold {key}"):
            parts[fold_number(key)] = _rows(members(fold), options, lists)
    return Submission(parts, about)


def body_key(top: Iterable[Any]) -> str | None:
    """Which key holds the predictions, or None for a bare id map."""
    bodies = [key for key in _BODIES if key in top]
    if len(bodies) > 1:
        raise BenchError(f"has both '{bodies[0]}' and '{bodies[1]}'; give one of them.")
    if bodies and (other := [k for k in top if k not in (*bodies, *Declared.__struct_fields__)]):
        warn(f"The submission's keys {some(other, 5)} mean nothing here and are ignored.")
    return bodies[0] if bodies else None


def _hold_objects(values: list[Raw]) -> bool:
    first = next((value for value in values if re.search(rb"\d", value)), b"")
    return b"{" in bytes(first)


def _rows(items: dict[str, Raw], options: ReadOptions, lists: ReadLists | None) -> Predictions:
    if {"scores", "probe_ids", "gallery_ids"} <= items.keys():
        probes, gallery = (decode(items[k], list[str | int]) for k in ("probe_ids", "gallery_ids"))
        rows = decode(items["scores"], list[Raw])
        names = [f"row {number + 1}" for number in range(len(rows))]
        return Predictions(text_ids(probes), to_array(names, rows), text_ids(gallery))
    ids, values = list(items), list(items.values())
    if not _hold_objects(values):
        if lists:
            return lists(text_ids(ids), list(map(decode, values)))
        return Predictions(text_ids(ids), to_array(ids, values))
    faces = FaceList()
    for image, value in items.items():
        json_faces.add_detected(faces, image, decode(value))
    return faces.predictions(options.scheme, are_ordered=True)


def read_json_lines(path: Path, options: ReadOptions) -> Submission:
    lines = []
    for number, line in enumerate(read_bytes(path).splitlines(), 1):
        if line.strip():
            try:
                lines.append(decode(line, Raw))
            except BenchError as error:
                raise BenchError(f"line {number}: {error}") from error
    return Submission(_records(lines, options))


def _records(records: list[Raw], options: ReadOptions) -> Parts:
    if not records:
        raise BenchError("holds no predictions.")
    keys = decode(records[0], dict[str, Raw])
    id_key = next((key for key in ID_NAMES if key in keys and key != "ids"), None)
    value_key = next((key for key in (*POINT_NAMES, *VECTOR_NAMES, "faces") if key in keys), None)
    if id_key is None or value_key is None:
        raise BenchError(
            f"expected records with 'id' and 'points' or 'embedding', found {some(keys, 8)}."
        )
    fields: list[Any] = [("id", str | int), ("value", Raw), ("fold", str | int | None, None)]
    score_key = next((key for key in json_faces.SCORES if key in keys), "score")
    fields.append(("score", Raw, Raw(b"null")))
    record = msgspec.defstruct(
        "Record", fields, rename={"id": id_key, "value": value_key, "score": score_key}, gc=False
    )
    found = decode(b"[%b]" % b",".join(records), list[record])  # type: ignore[valid-type]
    ids = text_ids([item.id for item in found])
    folds = [item.fold for item in found]
    if _hold_objects(values := [item.value for item in found]):
        faces, folds_of_faces = FaceList(), list[Any]()
        for image, value, fold in zip(ids, values, folds, strict=True):
            json_faces.add_detected(faces, image, decode(value))
            folds_of_faces += [fold] * (len(faces.images) - len(folds_of_faces))
        rows, folds = faces.predictions(options.scheme, are_ordered=True), folds_of_faces
    else:
        rows = Predictions(ids, to_array(ids.to_list(), values))
        if score_key in keys and set(folds) == {None} and ids.is_duplicated().any():
            scores = stack(ids.to_list(), [[decode(item.score, float | None)] for item in found])
            rows = replace(
                numbered_faces(ids.to_list(), rows.values),
                scores=scores[:, 0] if scores.size else None,
            )
    return by_fold(rows, None if set(folds) == {None} else text_ids(folds))


def _by_id(rows: Predictions) -> dict[str, Any]:
    """A row with any NaN becomes null."""
    found = np.isfinite(rows.values.reshape(len(rows.ids), -1)).all(axis=1)
    items = zip(rows.ids, rows.values.tolist(), found, strict=True)
    return {name: values if detected else None for name, values, detected in items}


def write_json(
    path: files.PathLike,
    submission: Submission,
    body: Callable[[Predictions], dict[str, Any]] = _by_id,
) -> None:
    """Write `preds.json`, with what `body` makes of each fold's rows."""
    content = msgspec.to_builtins(submission.declared)
    if None in submission.parts:
        content["predictions"] = body(submission.parts[None])
    else:
        content["folds"] = {str(fold): body(rows) for fold, rows in submission.parts.items()}
    files.write(path, msgspec.json.encode(content) + b"\n")
