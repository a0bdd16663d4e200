"""Faces in the JSON of labelling programs and detectors."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from faceland_bench.errors import BenchError
from faceland_bench.formats.face_list import CORNER, FaceList, Shape
from faceland_bench.formats.submission import POINT_NAMES

_LISTS_OF_FACES = ("instance_info", "faces", "detections")
SCORES = ("score", "confidence", "bbox_score", "det_score")
_UPLOAD_PREFIX = re.compile(r"^.*\?d=|^/data/upload/\d+/[0-9a-f]{8}-")


@contextmanager
def understood_as(kind: str) -> Iterator[None]:
    try:
        yield
    except BenchError:
        raise
    except (
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        OverflowError,
        RecursionError,
    ) as error:
        raise BenchError(f"is not {kind} ({error!r:.100}).") from error


def _lower(record: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in record.items()}


def _point(given: Any) -> Any:
    return (_lower(given)["x"], _lower(given)["y"]) if isinstance(given, dict) else given


def _points(given: Any) -> Any:
    """A list or a dict by name, whose points may be objects with `x`, `y` and a name."""
    if isinstance(given, dict):
        if given.keys() >= {"x", "y"}:
            return list(zip(given["x"], given["y"], strict=True))
        return {name: _point(point) for name, point in given.items() if point is not None}
    if not (given and isinstance(given[0], dict)):
        return given
    key = next(
        (key for key in ("name", "type", "label", "id", "index") if key in _lower(given[0])), None
    )
    if key is None:
        return list(map(_point, given))
    named = {str(_lower(point)[key]): _point(point) for point in given}
    return named if len(named) == len(given) else list(map(_point, given))


def _is_face(item: Any) -> bool:
    return isinstance(item, dict) and any(key in item for key in POINT_NAMES)


def add_detected(faces: FaceList, image: str, content: Any) -> None:
    """One image's points, or its faces as objects that hold points."""
    if isinstance(content, dict) and not _is_face(content):
        content = next((content[key] for key in _LISTS_OF_FACES if key in content), content)
    if isinstance(content, dict) and content and all(map(_is_face, content.values())):
        content = list(content.values())
    with understood_as("a list of points, or of faces with points"):
        is_list = isinstance(content, list) and content and _is_face(content[0])
        for face in content if is_list else [content]:
            if _is_face(face):
                points = next(face[key] for key in POINT_NAMES if key in face)
                score = next((face[key] for key in SCORES if key in face), None)
                faces.add(image, _points(points), score=score)
            else:
                faces.add(image, _points(face) or None)


def add_labelme(faces: FaceList, image: str, content: Any) -> None:
    shapes: list[Shape] = []
    boxes: list[Sequence[float]] = []
    with understood_as("a LabelMe file"):
        for shape in content["shapes"]:
            kind, points = shape.get("shape_type"), shape["points"]
            if kind == "rectangle":
                x, y = zip(*points, strict=True)
                boxes.append((min(x), min(y), max(x), max(y)))
            elif kind in ("point", "points", "line", "linestrip"):
                shapes.append(Shape(shape["label"], points, shape.get("group_id")))
        faces.add_drawn(image, shapes, boxes, CORNER)


def _label_studio_regions(task: dict[str, Any], image: str) -> list[Any]:
    done = [a for a in task.get("annotations", ()) if not a.get("was_cancelled")]
    if len(done := done or task.get("predictions", [])) > 1:
        raise BenchError(f"{image} has {len(done)} annotations. Export one for each image.")
    return [r for r in done[0]["result"] if "original_width" in r] if done else []


def add_label_studio(faces: FaceList, task: Any) -> None:
    """Its coordinates are in percent of the image's size."""
    shapes: list[Shape] = []
    boxes: list[Sequence[float]] = []
    with understood_as("a Label Studio export"):
        data = task["data"]
        address = data.get("image") or data.get("img") or next(iter(data.values()))
        image = unquote(_UPLOAD_PREFIX.sub("", address))
        for region in _label_studio_regions(task, image):
            value = region["value"]
            across, down = region["original_width"] / 100, region["original_height"] / 100
            if "keypointlabels" in value:
                point = value["x"] * across, value["y"] * down
                shapes.append(Shape(value["keypointlabels"][0], [point], region.get("parentID")))
            elif "height" in value:
                left, top = value["x"] * across, value["y"] * down
                boxes.append(
                    (left, top, left + value["width"] * across, top + value["height"] * down)
                )
        faces.add_drawn(image, shapes, boxes, CORNER)


def add_via(faces: FaceList, entry: Any) -> None:
    """One image of the VGG Image Annotator. A point's name is its first attribute."""
    shapes: list[Shape] = []
    with understood_as("a VIA export"):
        regions = entry["regions"]
        for region in regions.values() if isinstance(regions, dict) else regions:
            form, label = (
                region["shape_attributes"],
                next(iter(region["region_attributes"].values()), ""),
            )
            if form["name"] == "point":
                shapes.append(Shape(str(label), [(form["cx"], form["cy"])]))
        faces.add_drawn(entry["filename"], shapes, [], 0)
