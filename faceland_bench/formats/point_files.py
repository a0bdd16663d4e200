"""Files that hold one face's points, or one embedding. Points come out as 0-based (x, y)."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.formats.json_text import decode
from faceland_bench.formats.submission import stack

MAX_BYTES = 1 << 22


def _numbers(text: bytes, count: int | None = None) -> list[float]:
    try:
        numbers = list(map(float, text.split()))
    except ValueError as error:
        raise BenchError(f"expected lines of 'x y' with a decimal point ({error}).") from error
    if len(numbers) % 2 or (count is not None and len(numbers) != 2 * count):
        raise BenchError(f"expected {count or 'whole'} 'x y' pairs, found {len(numbers)} numbers.")
    return numbers


def pts(data: bytes) -> list[float]:
    """iBUG's format, flat and as written: `read_many` takes off the origin."""
    head, _, rest = data.partition(b"{")
    body, closed, _ = rest.partition(b"}")
    count = head.lower().partition(b"n_points")[2].replace(b":", b" ").split()[:1]
    if not (closed and count and count[0].isdigit() and len(count[0]) < 9):
        raise BenchError("expected UTF-8 text with 'n_points: N', then the points between { and }.")
    return _numbers(body, int(count[0]))


def pairs(data: bytes) -> list[float]:
    """Bare `x y` or `x,y` lines."""
    lines = data.strip().splitlines()
    widths = {len(line.replace(b",", b" ").split()) for line in lines} - {0}
    if widths == {3} and len(lines) > 3:
        raise BenchError(
            "has three numbers a line. Say which they are: --columns x,y,z or point,x,y."
        )
    if len(lines) > 1 and widths != {2}:
        raise BenchError("expected one 'x y' pair a line, with a decimal point.")
    return _numbers(data.replace(b",", b" "))


def tem(data: bytes) -> list[float]:
    """WebMorph's template: a count, that many points, then lines that are not points."""
    count, *lines = data.strip().splitlines() or [b""]
    if not (count.strip().isdigit() and len(count) < 9):
        raise BenchError("expected the number of points on the first line.")
    return _numbers(b" ".join(lines[: int(count)]), int(count))


def ljson(data: bytes) -> NDArray[np.float64]:
    """menpo's LJSON 1 to 3, which is (y, x). Of several shapes, the longest is taken."""
    content = decode(data)
    try:
        groups = content.get("groups")
        if isinstance(groups, list):
            points = [point["point"] for group in groups for point in group["landmarks"]]
        else:
            shapes = [body["landmarks"]["points"] for body in (groups or {"": content}).values()]
            points = max(shapes, key=len)
            if sum(len(shape) == len(points) for shape in shapes) > 1:
                raise BenchError(f"has several shapes of {len(points)} points; keep one.")
        return np.array(points, np.float64).reshape(len(points), 2)[:, ::-1]
    except BenchError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise BenchError(f"is not LJSON of version 1, 2 or 3 ({error!r}).") from error


def feat(data: bytes) -> NDArray[np.float32]:
    """LightCNN's raw 32-bit floats."""
    if not data or len(data) % 4:
        raise BenchError(f"expected raw 32-bit floats, found {len(data)} bytes.")
    return np.frombuffer(data, "<f4")


PARSERS: dict[str, Callable[[bytes], Any]] = {
    ".ljson": ljson,
    ".pts": pts,
    ".feat": feat,
    ".tem": tem,
    ".5pt": pairs,
    ".3pts": pairs,
    ".dat": pairs,
    ".txt": pairs,
    ".csv": pairs,
}


def suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def read_many(folder: files.PathLike, names: Sequence[str], pts_origin: int = 1) -> NDArray[Any]:
    """One array from files of one format."""
    kind, prefix = suffix(names[0]), os.path.join(folder, "")
    parse = PARSERS[kind]
    items = []
    for name in names:
        data = files.read_bytes(prefix + name, MAX_BYTES)
        try:
            items.append(parse(data if kind == ".feat" else files.as_utf8(data, prefix + name)))
        except BenchError as error:
            raise BenchError(f"{prefix}{name}: {error}") from error
    values = stack(names, items)
    return values - pts_origin if kind == ".pts" else values


def stem(name: str) -> str:
    """The path without its last extension."""
    return name[: name.rfind(".")]
