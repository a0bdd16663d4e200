"""What the importers share."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError, warn
from faceland_bench.formats import point_files
from faceland_bench.formats.submission import stack
from faceland_bench.imaging.image_file import VIDEO_TYPES

IMAGE_TYPES = (".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".pgm", ".ppm", ".webp", ".npy")
"""In order of preference, where one image comes in several."""
NAME = r"(?:^|/)"


def images_in(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.lower().endswith(IMAGE_TYPES)]


def recordings_in(names: Iterable[str]) -> list[str]:
    """Images and videos."""
    return [name for name in names if name.lower().endswith((*IMAGE_TYPES, *VIDEO_TYPES))]


def found(pattern: str, names: Iterable[str]) -> Iterator[tuple[str, re.Match[str]]]:
    """The names in which the pattern occurs, in any letter case."""
    search = re.compile(pattern, re.IGNORECASE).search
    return ((name, match) for name in names if (match := search(name)))


def preferred(names: Iterable[str]) -> list[str]:
    """Image names from the least to the most preferred type, so that a dict keeps the best."""
    return sorted(names, key=lambda name: -IMAGE_TYPES.index(point_files.suffix(name)))


def expect(what: str, wanted: int, count: int) -> None:
    if count != wanted:
        warn(f"Expected {wanted:,} {what}, found {count:,}.")


def read_eyes(path: Path) -> NDArray[np.float64]:
    """The first two points of a text file, image-left first whichever order it has."""
    try:
        eyes = np.array(files.read_text(path, 1 << 16).split()[:4], np.float64).reshape(2, 2)
    except ValueError as error:
        raise BenchError(f"{path}: expected x y for each of two eyes.") from error
    return eyes[np.argsort(eyes[:, 0])]


def from_rows(
    source: Path, rows: list[dict[str, Any]], looked_for: str, points: Any = None
) -> Manifest:
    """A manifest from one dict an image. Without `points`, a dict may hold its own."""
    if not rows:
        raise BenchError(f"holds no {looked_for}. Is this the right folder?")
    shapes = [row.pop("points", None) for row in rows]
    if points is None and any(shape is not None for shape in shapes):
        points = stack([row["id"] for row in rows], shapes)
    columns = dict.fromkeys(key for row in rows for key in row)
    table = pl.DataFrame({key: [row.get(key, "") for row in rows] for key in columns})
    return Manifest.of(table, points, folder=source)
