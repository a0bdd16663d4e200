"""COCO keypoints: annotation files, and results lists as mmpose writes them."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from faceland_bench.errors import BenchError
from faceland_bench.formats.json_text import decode
from faceland_bench.formats.submission import Predictions, numbered_faces, stack


class _Image(msgspec.Struct):
    id: int | str
    file_name: str


class _Face(msgspec.Struct):
    image_id: int | str
    keypoints: list[float | list[float | None] | None] | None
    bbox: tuple[float, float, float, float] | None = None
    score: float | None = None


class _Images(msgspec.Struct):
    images: list[_Image]


class _Annotations(_Images):
    annotations: list[_Face]


def read_annotations(data: bytes) -> Predictions:
    """Visibility 0 is unlabelled and 1 hidden, unless the file has no 2, as mmpose's have not."""
    content = decode(data, _Annotations)
    rows = _rows(content.annotations, {image.id: image.file_name for image in content.images})
    if not (rows.values.size and rows.values.shape[-1] == 3):
        return rows
    flags = rows.values[..., 2].copy()
    rows.values[flags == 0] = np.nan
    return replace(rows, hidden=flags == 1) if (flags == 2).any() else rows


def read_results(data: bytes, annotations: bytes | None) -> Predictions:
    faces = decode(data, list[_Face])
    if annotations:
        return _rows(faces, {i.id: i.file_name for i in decode(annotations, _Images).images})
    if any(isinstance(face.image_id, int) for face in faces):
        raise BenchError(
            "is a COCO results list, which numbers its images but does not name them. "
            "Pass the COCO annotation file with --ids."
        )
    return _rows(faces, {face.image_id: str(face.image_id) for face in faces})


def _rows(faces: list[_Face], names: Mapping[int | str, str]) -> Predictions:
    if absent := [face.image_id for face in faces if face.image_id not in names]:
        raise BenchError(f"image_id {absent[0]} is not in the annotation file's images.")
    images = [names[face.image_id] for face in faces]
    values = stack(images, [face.keypoints for face in faces])
    if values.ndim == 1:
        values = values.reshape(0, 0)
    if values.ndim == 2:
        if values.shape[1] % 3:
            raise BenchError(f"COCO keypoints come in triples, but a face has {values.shape[1]}.")
        values = values.reshape(len(values), values.shape[1] // 3, 3)
    corners = np.array([face.bbox or (np.nan,) * 4 for face in faces]).reshape(-1, 4)
    corners[:, 2:] += corners[:, :2]
    scores = np.array([face.score for face in faces], np.float64)
    return replace(
        numbered_faces(images, values),
        boxes=corners if np.isfinite(corners).any() else None,
        scores=scores if np.isfinite(scores).any() else None,
    )
