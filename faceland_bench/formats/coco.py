"""COCO keypoints: annotation files, and results lists as mmpose writes them."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from faceland_bench.errors import BenchError
from faceland_bench.formats.json_text import decode
from faceland_bench.formats.point_names import point_order
from faceland_bench.formats.submission import Predictions, numbered_faces, stack


class _Image(msgspec.Struct):
    id: int | str
    file_name: str


_Keypoints = list[float | list[float | None] | None] | None
_Box = tuple[float, float, float, float] | None


class _Face(msgspec.Struct):
    image_id: int | str
    keypoints: _Keypoints = None
    bbox: _Box = None
    score: float | None = None
    face_kpts: _Keypoints = None
    """In COCO-WholeBody, where `keypoints` and `bbox` are the body's."""
    face_box: _Box = None
    face_valid: bool = True


class _Category(msgspec.Struct):
    keypoints: list[str | int] | None = None


class _Images(msgspec.Struct, kw_only=True):
    images: list[_Image]
    categories: list[_Category] = []


class _Annotations(_Images, kw_only=True):
    annotations: list[_Face]


def _by_name(rows: Predictions, about: _Images, scheme: str | None) -> Predictions:
    """In the order that the category's names of the points stand for."""
    layouts = {tuple(map(str, c.keypoints)) for c in about.categories if c.keypoints}
    fitting = [names for names in layouts if (len(names),) == rows.values.shape[1:2]]
    if len(fitting) > 1:
        raise BenchError("has several categories with different points. Keep the faces'.")
    if not fitting:
        return rows
    order, unknown = point_order(fitting[0], rows.values, scheme)
    return replace(rows.reordered(order), point_names=unknown)


def read_annotations(data: bytes, scheme: str | None) -> Predictions:
    """Visibility 0 is unlabelled and 1 hidden, unless the file has no 2, as mmpose's have not."""
    content = decode(data, _Annotations)
    rows = _rows(content.annotations, {image.id: image.file_name for image in content.images})
    if rows.values.size and rows.values.shape[-1] == 3:
        flags = rows.values[..., 2].copy()
        rows.values[flags == 0] = np.nan
        rows = replace(rows, hidden=flags == 1) if (flags == 2).any() else rows
    return _by_name(rows, content, scheme)


def read_results(data: bytes, annotations: bytes | None, scheme: str | None) -> Predictions:
    faces = decode(data, list[_Face])
    if annotations and b'"file_name"' in annotations:
        about = decode(annotations, _Images)
        return _by_name(_rows(faces, {i.id: i.file_name for i in about.images}), about, scheme)
    if any(isinstance(face.image_id, int) for face in faces):
        raise BenchError(
            "is a COCO results list, which numbers its images but does not name them. "
            "Pass the COCO annotation file with --ids."
        )
    return _rows(faces, {face.image_id: str(face.image_id) for face in faces})


def _rows(faces: list[_Face], names: Mapping[int | str, str]) -> Predictions:
    if absent := [face.image_id for face in faces if face.image_id not in names]:
        raise BenchError(f"image_id {absent[0]} is not in the annotation file's images.")
    if any(face.face_kpts for face in faces):
        faces = [
            _Face(
                face.image_id,
                face.face_kpts if face.face_valid else None,
                face.face_box,
                face.score,
            )
            for face in faces
        ]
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
