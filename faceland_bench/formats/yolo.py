"""YOLO's detection, pose and face labels: a file for each image, and a line for each face.

A line has the class, the box's centre and size, any points, and perhaps a confidence. All are
fractions of the image's size. Ultralytics converts them to and from pixels with no offset.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import files, schemes
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.detection_lists import HEIGHT, WIDTH
from faceland_bench.formats.options import ReadOptions, Size
from faceland_bench.formats.point_files import stem
from faceland_bench.formats.submission import Predictions, numbered_faces
from faceland_bench.metrics.arrays import Floats

_FRACTION = rb"[ \t]+(0(\.\d*)?|1(\.0*)?|\.\d+|\d(\.\d+)?e-\d+)"
_LINE = re.compile(rb"\s*\d{1,3}(\.0)?(%b){4}(?!\S)" % _FRACTION)
_IMAGE_TYPES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


def is_yolo(data: bytes) -> bool:
    return bool(_LINE.match(data))


def corners(fractions: Floats, sizes: Floats) -> Floats:
    """Boxes in pixels, from their centres and sizes as fractions of the images' (width, height)."""
    centres, halves = fractions[:, :2] * sizes, fractions[:, 2:] * sizes / 2
    return np.hstack([centres - halves, centres + halves])


def size_of(image: str) -> Size:
    from faceland_bench.imaging.headers import header

    if (about := header(image)).orientation != 1:
        raise BenchError(
            f"{image} has an orientation tag, which YOLO applies and fbench does not. Save the "
            "images upright."
        )
    if about.width == 0:
        raise BenchError(f"the size of {image} cannot be read. Pass --image-size, such as 640x512.")
    return about.width, about.height


class _Images:
    """Finds the images that a folder's label files belong to."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._images_in = folder.absolute(), cache(self._list_images)

    @staticmethod
    def _list_images(folder: Path) -> dict[str, str]:
        names = os.listdir(folder) if os.path.isdir(folder) else []
        images = (name for name in names if name.lower().endswith(_IMAGE_TYPES))
        return {stem(name): os.path.join(folder, name) for name in images}

    def _as_ultralytics_finds(self, inner: str) -> dict[str, str]:
        """Beside the labels, or under `images` in place of `labels`."""
        own = self._folder / inner
        return self._images_in(own) or self._images_in(
            Path("images".join(str(own).rsplit("labels", 1)))
        )

    def path(self, name: str) -> str:
        """Empty if there is none. Saved predictions have their images one folder up."""
        inner, _, own = name.rpartition("/")
        if found := self._as_ultralytics_finds(inner).get(own):
            return found
        above = (self._folder / inner).parent
        return self._images_in(above / "images").get(own) or self._images_in(above).get(own, "")

    def unlabelled(self, names: list[str]) -> list[str]:
        """To YOLO, an image without a label file shows no object."""
        folders = {name.rpartition("/")[0] for name in names}
        found = {f"{f}/{own}".lstrip("/") for f in folders for own in self._as_ultralytics_finds(f)}
        return sorted(found - set(names))


def _sizes(names: list[str], images: _Images, options: ReadOptions) -> list[Size]:
    if options.size:
        return [options.size] * len(names)
    sizes = options.true_sizes(names) if options.true_sizes else [None] * len(names)
    if lost := [n for n, size in zip(names, sizes, strict=True) if not (size or images.path(n))]:
        raise BenchError(
            f"{lost[0]}.txt holds YOLO's fractions of the image's size, but the image is neither "
            "beside it nor in a folder images/ beside labels/. If all images have one size, pass "
            "--image-size, such as 640x512."
        )
    return [size or size_of(images.path(name)) for name, size in zip(names, sizes, strict=True)]


def _layout(values: Floats, scheme: str | None) -> tuple[int, int]:
    """The number of points, and of values for each."""
    if (width := values.shape[1]) < 2:
        return 0, 2
    fits = [(width // step, step) for step in (2, 3) if width % step < 2 and width >= 2 * step]
    known = {scheme.count for scheme in schemes.SCHEMES.values()}
    if scheme:
        fits = [fit for fit in fits if fit[0] == schemes.named(scheme).count] or fits
    flagged = [
        (n, 3) for n, step in fits if step == 3 and np.isin(values[:, 2::3], (0, 1, 2)).all()
    ]
    if len(fits := flagged or [fit for fit in fits if fit[0] in known] or fits) != 1:
        raise BenchError(
            f"has {width} numbers after each YOLO box, which give no one count of points. "
            "If there are points, say how many with --scheme."
        )
    return fits[0]


def read_yolo(folder: Path, names: Sequence[str], options: ReadOptions) -> Predictions:
    counts: dict[str, int] = {}
    lines: list[list[bytes]] = []
    for name in names:
        with located(folder / name):
            own = list(filter(None, map(bytes.split, files.read_bytes(folder / name).splitlines())))
            if len({len(line) for line in [*own, *lines[:1]]}) > 1:
                raise BenchError("its lines are not as long as the other YOLO lines.")
        lines += own
        counts[stem(name)] = len(own)
    try:
        values = np.array([list(map(float, line)) for line in lines])
    except ValueError as error:
        raise BenchError(f"a YOLO line holds something other than numbers ({error}).") from error
    if len(np.unique(values[:, 0])) > 1:
        raise BenchError("has YOLO lines of several classes. Keep only the faces'.")
    count, step = _layout(values[:, 5:], options.scheme)
    images, filled = _Images(folder), [name for name, lines in counts.items() if lines]
    empty = [name for name, lines in counts.items() if not lines]
    if values.shape[1] == 5:
        empty += images.unlabelled(list(counts))
    frames = pl.DataFrame(_sizes(filled, images, options), [WIDTH, HEIGHT], orient="row")
    frames = frames.vstack(frames.clear(len(empty))).with_columns(
        id=pl.Series(filled + empty), path=pl.Series(list(map(images.path, filled + empty)))
    )
    rows = frames[np.repeat(np.arange(len(frames)), [counts.get(n) or 1 for n in frames["id"]])]
    values = np.vstack([values, np.full((len(empty), values.shape[1]), np.nan)])
    scale = rows.select(WIDTH, HEIGHT).cast(pl.Float64).to_numpy()
    points = values[:, 5 : 5 + count * step].reshape(len(values), count, step)
    points[(points[..., :2] == -1).all(axis=2)] = np.nan
    points[..., :2] *= scale[:, None]
    return replace(
        numbered_faces(rows["id"], points),
        boxes=corners(values[:, 1:5], scale),
        scores=values[:, -1] if values.shape[1] > 5 + count * step else None,
        attributes=rows.drop("id").cast(pl.String).fill_null(""),
    )
