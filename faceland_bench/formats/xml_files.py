"""dlib's imglab XML, and "CVAT for images"."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.formats.face_list import CORNER, FaceList, Shape

MAX_BYTES = 1 << 29
MAX_DEPTH = 16


def _add_dlib(faces: FaceList, image: Element) -> None:
    boxes = [box for box in image.iter("box") if box.get("ignore") != "1"]
    for box in boxes:
        parts = [part.attrib for part in box.iter("part")]
        points = {part["name"]: (float(part["x"]), float(part["y"])) for part in parts}
        if len(points) < len(parts):
            raise ValueError("a box has two parts of one name")
        faces.add(image.attrib["file"], points or None)
    if not boxes:
        faces.add(image.attrib["file"], None)


def _cvat_shape(element: Element, group: object) -> Shape:
    points = [tuple(map(float, pair.split(","))) for pair in element.attrib["points"].split(";")]
    return Shape(element.attrib["label"], points, group, element.get("occluded") == "1")


def _add_cvat(faces: FaceList, image: Element) -> None:
    shapes: list[Shape] = []
    boxes: list[Sequence[float]] = []
    for element in image:
        if element.tag == "box":
            boxes.append([float(element.attrib[side]) for side in ("xtl", "ytl", "xbr", "ybr")])
        elif element.tag in ("points", "polyline"):
            shapes.append(_cvat_shape(element, element.get("group_id")))
        elif element.tag == "skeleton":
            inside = (point for point in element.iter("points") if point.get("outside") != "1")
            shapes += [_cvat_shape(point, element) for point in inside]
    faces.add_drawn(image.attrib["name"], shapes, boxes, CORNER)


def add_faces(faces: FaceList, path: Path) -> None:
    files.check_size(path, path.stat().st_size, MAX_BYTES)
    files.note_input(path)
    depth, before = 0, len(faces.images)
    try:
        with path.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                depth += 1 if event == "start" else -1
                if depth > MAX_DEPTH:
                    raise ValueError(f"it is nested over {MAX_DEPTH} deep")
                if event == "end" and element.tag == "image":
                    (_add_dlib if "file" in element.attrib else _add_cvat)(faces, element)
                    element.clear()
        if len(faces.images) == before:
            raise ValueError("it has no image elements")
    except DefusedXmlException as error:
        raise BenchError("declares XML entities, which are not expanded. Remove them.") from error
    except BenchError:
        raise
    except (SyntaxError, ValueError, LookupError) as error:
        raise BenchError(f"is not dlib XML, nor CVAT's XML for images ({error}).") from error
