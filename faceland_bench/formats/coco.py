"""COCO's boxes and keypoints: annotation files, and results lists."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl

from faceland_bench.errors import BenchError, some
from faceland_bench.formats.detection_lists import AREA, CROWD, HEIGHT, ORDER, WIDTH
from faceland_bench.formats.json_text import decode
from faceland_bench.formats.point_names import point_order
from faceland_bench.formats.submission import Predictions, numbered_faces, stack, text_ids
from faceland_bench.metrics.arrays import Floats


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: float | str | None = None
    height: float | str | None = None


_Keypoints = list[float | list[float | None] | None] | None
_Box = tuple[float, float, float, float] | None
_NO_BOX = (np.nan,) * 4


class _Face(msgspec.Struct, gc=False):
    image_id: int | str
    keypoints: _Keypoints = None
    bbox: _Box = None
    score: float | None = None
    category_id: int | str | None = None
    face_kpts: _Keypoints = None
    """In COCO-WholeBody, where `keypoints` and `bbox` are the body's."""
    face_box: _Box = None
    face_valid: bool = True


class _Annotation(_Face, gc=False):
    iscrowd: bool | int | None = None
    area: float | None = None


class _Category(msgspec.Struct):
    id: int | str | None = None
    name: str | None = None
    keypoints: list[str | int] | None = None


class _Images(msgspec.Struct, kw_only=True):
    images: list[_Image]
    categories: list[_Category] = []


class _Annotations(_Images, kw_only=True):
    annotations: list[_Annotation]


def _column(faces: Sequence[_Face], name: str) -> list[Any]:
    return list(map(attrgetter(name), faces))


def _of_faces[Listed: _Face](listed: list[Listed], categories: list[_Category]) -> list[Listed]:
    """Where boxes are of several categories, those of the one that is named `face`."""
    used = set(_column(listed, "category_id"))
    named = [c.id for c in categories if (c.name or "").strip().lower() in ("face", "faces")]
    if len(used | {c.id for c in categories}) == 1 or any(_column(listed, "keypoints")):
        return listed
    if len(named) == 1 and (len(used) > 1 or used <= {c.id for c in categories}):
        if used and named[0] not in used:
            raise BenchError(
                f"has no box of the category {named[0]}, which is the faces', but only of "
                f"{some(used, 5)}."
            )
        return [face for face in listed if face.category_id == named[0]]
    if len(used) > 1:
        raise BenchError(
            f"has boxes of the categories {some(sorted(map(str, used)), 5)}, and no one category "
            "is named face. Keep only the faces."
        )
    return listed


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


def _attributes(faces: list[_Annotation], images: list[_Image]) -> pl.DataFrame:
    """pycocotools ranks equal scores in the order of the images' numbers, so that is kept."""
    ordered = sorted(images, key=lambda image: (isinstance(image.id, str), image.id))
    places = {image.id: place for place, image in enumerate(ordered)}
    order = pl.Series([places[face.image_id] for face in faces], dtype=pl.Int64)
    columns = {
        CROWD: pl.Series([int(bool(face.iscrowd)) for face in faces], dtype=pl.Int8),
        AREA: pl.Series([None if f.face_box else f.area for f in faces], dtype=pl.Float64),
        ORDER: order,
        WIDTH: pl.Series([str(image.width or "") for image in ordered]).gather(order),
        HEIGHT: pl.Series([str(image.height or "") for image in ordered]).gather(order),
    }
    return pl.DataFrame(columns).cast(pl.String).fill_null("")


def read_annotations(data: bytes, scheme: str | None) -> Predictions:
    """Visibility 0 is unlabelled and 1 hidden, unless the file has no 2, as mmpose's have not.

    An image without annotations has one blank row.
    """
    content = decode(data, _Annotations)
    faces = _of_faces(content.annotations, content.categories)
    filled = set(_column(faces, "image_id"))
    faces += [_Annotation(image.id) for image in content.images if image.id not in filled]
    rows = _rows(faces, content.images)
    if rows.boxes is not None:
        rows = replace(rows, attributes=_attributes(faces, content.images))
    if rows.values.size and rows.values.shape[-1] == 3:
        flags = rows.values[..., 2].copy()
        rows.values[flags == 0] = np.nan
        rows = replace(rows, hidden=flags == 1) if (flags == 2).any() else rows
    return _by_name(rows, content, scheme)


def read_results(data: bytes, annotations: bytes | None, scheme: str | None) -> Predictions:
    faces = decode(data, list[_Face])
    names, about = set(_column(faces, "image_id")), _Images(images=[])
    if annotations and b'"file_name"' in annotations:
        about = decode(annotations, _Images)
        # Ultralytics puts a file's stem in place of its number.
        are_stems = all(isinstance(name, str) for name in names)
        if not (are_stems and names.isdisjoint(image.id for image in about.images)):
            return _by_name(_rows(_of_faces(faces, about.categories), about.images), about, scheme)
    if any(isinstance(name, int) for name in names):
        raise BenchError(
            "is a COCO results list, which numbers its images but does not name them. "
            "Pass the COCO annotation file with --ids."
        )
    listed = [_Image(name, str(name)) for name in names]
    return _by_name(_rows(_of_faces(faces, about.categories), listed), about, scheme)


def _image_names(faces: Sequence[_Face], images: list[_Image]) -> pl.Series:
    places = {image.id: place for place, image in enumerate(images)}
    try:
        rows = np.fromiter(map(places.__getitem__, _column(faces, "image_id")), np.intp, len(faces))
    except KeyError as error:
        raise BenchError(
            f"image_id {error.args[0]} is not in the annotation file's images."
        ) from error
    return text_ids([image.file_name for image in images]).gather(rows)


def _points(faces: Sequence[_Face], images: pl.Series) -> Floats:
    keypoints = _column(faces, "keypoints")
    if not any(keypoints):
        return np.empty((len(faces), 0, 3))
    values = stack(images.to_list(), keypoints)
    if values.ndim != 2:
        return values
    if values.shape[1] % 3:
        raise BenchError(f"COCO keypoints come in triples, but a face has {values.shape[1]}.")
    return values.reshape(len(values), values.shape[1] // 3, 3)


def _rows(faces: Sequence[_Face], listed: list[_Image]) -> Predictions:
    if any(_column(faces, "face_kpts")):
        faces = [
            _Face(f.image_id, f.face_kpts, f.face_box, f.score)
            if f.face_valid
            else _Face(f.image_id)
            for f in faces
        ]
    images = _image_names(faces, listed)
    boxes = chain.from_iterable([face.bbox or _NO_BOX for face in faces])
    corners = np.fromiter(boxes, np.float64, 4 * len(faces)).reshape(-1, 4)
    corners[:, 2:] += corners[:, :2]
    scores = np.array(_column(faces, "score"), np.float64)
    return replace(
        numbered_faces(images, _points(faces, images)),
        boxes=corners if np.isfinite(corners).any() else None,
        scores=scores if np.isfinite(scores).any() else None,
    )
