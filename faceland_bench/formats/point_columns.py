"""Which of a table's columns hold points: `x0`, `part_0_x`, `left_eye_x` and the like."""

import re
from collections import defaultdict
from dataclasses import dataclass

from faceland_bench.errors import BenchError, some
from faceland_bench.formats.tables import Table

_FORMS = (
    re.compile(r"(?P<prefix>(.+[_.])?)(?P<axis>[xy])(?P<number>[_.]?\d{1,5})"),
    re.compile(r"(?P<prefix>\D*)(?P<number>\d{1,5})[_.]?(?P<axis>[xy])"),
    re.compile(r"(?P<axis>[xy])[_.](?P<name>.+)"),
    re.compile(r"(?P<name>.+?)[_.]?(?P<axis>[xy])"),
)
_OTHER_SUBJECT = re.compile(r"(.*_)?(b?box|rect|crop|roi|gaze|pose|eye_lmk).*")
_PART_OF_A_BOX = re.compile(r"(face_?)?(c|cent(er|re)|min|max|)_?\d?")
_VISIBILITY = ("v", "vis", "visibility")


@dataclass(frozen=True)
class PointColumns:
    names: list[str]
    places: list[int]
    """Of each point's x and then its y."""
    visibility: list[int]
    """Empty unless every point has such a column."""


def _families(table: Table) -> dict[str, dict[str, dict[str, list[int]]]]:
    """The columns by the common start of their names, then by point, and then by axis."""
    families: dict[str, dict[str, dict[str, list[int]]]] = defaultdict(dict)
    has_lower_case = any(cell[:1] in ("x", "y") for cell in table.header)
    for place, name in enumerate(table.names):
        if "x" not in name and "y" not in name:
            continue
        if has_lower_case and re.fullmatch(r"[XY]_\d+", table.header[place]):
            continue  # OpenFace's points in millimetres
        if not (found := next(filter(None, (form.fullmatch(name) for form in _FORMS)), None)):
            continue
        parts = found.groupdict()
        if "name" in parts:
            family, point = "named", parts["name"]
        else:
            family = parts["prefix"]
            point = f"{family}{int(parts['number'].strip('_.'))}"
        is_box = family == "named" and _PART_OF_A_BOX.fullmatch(point)
        if not (is_box or _OTHER_SUBJECT.fullmatch(point)):
            families[family].setdefault(point, {"x": [], "y": []})[found["axis"]].append(place)
    return families


def _chosen(table: Table) -> dict[str, dict[str, list[int]]]:
    families = _families(table)
    families["named"] = {k: v for k, v in families["named"].items() if v["x"] and v["y"]}
    bare = families.pop("", {})
    others = [points for points in families.values() if points]
    if bare and not (set(bare) <= {"1", "2"} and sum(map(len, others)) > 2):  # those are a box
        return bare
    sizes = [len(points) for points in others if len(points) > 4]
    if len(sizes) == len(others) > 1 and len(set(sizes)) == 1:
        firsts = some(next(iter(points)) for points in others)
        raise BenchError(f"{table.path}: has several sets of points ({firsts}, …). Keep one.")
    points = {name: axes for family in others for name, axes in family.items()}
    return points if len(points) > 2 else {}


def has_points(table: Table) -> bool:
    return any(axes["x"] and axes["y"] for axes in _chosen(table).values())


def _visibility_column(table: Table, x: int, y: int) -> int | None:
    first, second = table.names[x], table.names[y]
    axis = next(place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return table.first_of(first[:axis] + word + first[axis + 1 :] for word in _VISIBILITY)


def point_columns(table: Table) -> PointColumns:
    """The points in the order of the file; `point_names.point_order` sorts them."""
    points = _chosen(table)
    wrong = [f"{a}{n}" for n, axes in points.items() for a in "xy" if len(axes[a]) != 1]
    if wrong:
        raise BenchError(f"{table.path}: the header must have {some(wrong, 4)} exactly once.")
    names = sorted(points, key=lambda name: points[name]["x"])
    pairs = [(points[name]["x"][0], points[name]["y"][0]) for name in names]
    flags = [place for x, y in pairs if (place := _visibility_column(table, x, y)) is not None]
    places = [place for pair in pairs for place in pair]
    return PointColumns(names, places, flags if len(flags) == len(names) else [])
