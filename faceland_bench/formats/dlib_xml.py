"""dlib's imglab XML. Parts are ordered by their names, which must be numbers."""

from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.formats.submission import Submission, numbered_faces, stack

MAX_BYTES = 1 << 29
MAX_DEPTH = 16


def _points(box: Element) -> list[tuple[float, float]]:
    parts = sorted((int(p.attrib["name"]), p.attrib["x"], p.attrib["y"]) for p in box.iter("part"))
    if parts and [part[0] for part in parts] != list(range(parts[0][0], parts[-1][0] + 1)[:9999]):
        raise ValueError("its parts are not numbered consecutively")
    return [(float(x), float(y)) for _, x, y in parts]


def read_dlib(path: Path) -> Submission:
    files.check_size(path, path.stat().st_size, MAX_BYTES)
    images, shapes, depth = [], [], 0
    try:
        with path.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                depth += 1 if event == "start" else -1
                if depth > MAX_DEPTH:
                    raise ValueError(f"it is nested over {MAX_DEPTH} deep")
                if event == "end" and element.tag == "image":
                    faces = [
                        _points(box) for box in element.iter("box") if box.get("ignore") != "1"
                    ]
                    images += [element.attrib["file"]] * max(1, len(faces))
                    shapes += faces or [[]]
                    element.clear()
    except DefusedXmlException as error:
        raise BenchError("declares XML entities, which are not expanded. Remove them.") from error
    except (SyntaxError, ValueError, LookupError) as error:
        raise BenchError(
            f"is not dlib XML with image, box and numbered part elements ({error})."
        ) from error
    return Submission({None: numbered_faces(images, stack(images, shapes))})
