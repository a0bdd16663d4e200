"""dlib's imglab XML, "CVAT for images", and Pascal VOC."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.formats.detection_lists import HEIGHT, IGNORE, WIDTH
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


def _add_voc(faces: FaceList, annotation: Element, image: str, origin: int) -> None:
    """VOC names a box's first and last pixel, counting from 1."""
    things = [(t.findtext("name", "").strip().lower(), t) for t in annotation.findall("object")]
    size = {
        WIDTH: annotation.findtext("size/width", "").strip(),
        HEIGHT: annotation.findtext("size/height", "").strip(),
    }
    for name, thing in things:
        sides = ("xmin", "ymin", "xmax", "ymax")
        left, top, right, bottom = (float(thing.findtext(f"bndbox/{side}", "")) for side in sides)
        score = thing.findtext("score") or thing.findtext("confidence")
        faces.attributes[len(faces.images)] = size | {
            IGNORE: thing.findtext("difficult", "").strip()
        }
        faces.classes.add(name)
        box = (left - origin, top - origin, right, bottom)
        faces.add(image, None, box, float(score) if score else None)
    if not things:
        faces.attributes[len(faces.images)] = size
        faces.add(image, None)


def add_faces(faces: FaceList, path: Path, image: str, origin: int) -> None:
    """`image` and `origin` are for VOC, which has a file for each image."""
    files.check_size(path, path.stat().st_size, MAX_BYTES)
    files.note_input(path)
    depth, before = 0, len(faces.images)
    try:
        with path.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                depth += 1 if event == "start" else -1
                if depth > MAX_DEPTH:
                    raise ValueError(f"it is nested over {MAX_DEPTH} deep")
                if event == "end" and element.tag == "image" and element.attrib:
                    (_add_dlib if "file" in element.attrib else _add_cvat)(faces, element)
                    element.clear()
                elif event == "end" and depth == 0 and element.tag == "annotation":
                    _add_voc(faces, element, image, origin)
        if len(faces.images) == before:
            raise ValueError("it has no image elements")
    except DefusedXmlException as error:
        raise BenchError("declares XML entities, which are not expanded. Remove them.") from error
    except BenchError:
        raise
    except (SyntaxError, ValueError, LookupError) as error:
        raise BenchError(
            f"is not dlib XML, Pascal VOC or CVAT's XML for images ({error})."
        ) from error
