"""YOLO's detection, pose and face labels: a file for each image, and a line for each face.

A line has the class, the box's centre and size, any points, and perhaps a confidence. All are
fractions of the image's size. Ultralytics converts them to and from pixels with no offset.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from faceland_bench import files, schemes
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.options import ReadOptions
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


class _Sizes:
    """Finds each label file's image, to learn its size."""

    def __init__(self, folder: Path, options: ReadOptions) -> None:
        self._given, self._images_in = options.size, cache(self._list_images)
        self._roots = [folder, *([Path(options.true_labels)] if options.true_labels else [])]

    @staticmethod
    def _list_images(folder: str) -> dict[str, str]:
        names = os.listdir(folder) if os.path.isdir(folder) else []
        images = (name for name in names if name.lower().endswith(_IMAGE_TYPES))
        return {stem(name): os.path.join(folder, name) for name in images}

    def _folders(self, name: str) -> Iterator[str]:
        for root in self._roots:
            own = (root / name).parent.absolute()
            yield from (str(own), "images".join(str(own).rsplit("labels", 1)))
            yield from (str(own.with_name("images")), str(own.parent)) if own.name else ()

    def of(self, name: str) -> tuple[int, int]:
        if self._given:
            return self._given
        from faceland_bench.imaging.headers import header

        for folder in self._folders(name):
            if image := self._images_in(folder).get(Path(name).stem):
                if (about := header(image)).orientation != 1:
                    raise BenchError(
                        f"{image} has an orientation tag, which YOLO applies and fbench does not. "
                        "Save the images upright."
                    )
                return about.width, about.height
        raise BenchError(
            "holds YOLO's fractions of the image's size, but the image is neither beside it nor in "
            "a folder images/ beside labels/. Pass --image-size, such as 640x512."
        )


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
    sizes, images, scales, empty = _Sizes(folder, options), [], [], []
    lines: list[list[bytes]] = []
    for name in names:
        with located(folder / name):
            own = [
                line.split()
                for line in files.read_bytes(folder / name).splitlines()
                if line.strip()
            ]
            if len({len(line) for line in [*own, *lines[:1]]}) > 1:
                raise BenchError("its lines are not as long as the other YOLO lines.")
            if own:
                scales += [sizes.of(name)] * len(own)
            else:
                empty.append(stem(name))
        lines += own
        images += [stem(name)] * len(own)
    try:
        values = np.array([list(map(float, line)) for line in lines])
    except ValueError as error:
        raise BenchError(f"a YOLO line holds something other than numbers ({error}).") from error
    if len(np.unique(values[:, 0])) > 1:
        raise BenchError("has YOLO lines of several classes. Keep only the faces'.")
    count, step = _layout(values[:, 5:], options.scheme)
    values = np.vstack([values, np.full((len(empty), values.shape[1]), np.nan)])
    scale = np.array(scales + [(1, 1)] * len(empty))
    points = values[:, 5 : 5 + count * step].reshape(len(values), count, step)
    points[(points[..., :2] == -1).all(axis=2)] = np.nan
    points[..., :2] *= scale[:, None]
    return replace(
        numbered_faces(images + empty, points),
        boxes=corners(values[:, 1:5], scale),
        scores=values[:, -1] if values.shape[1] > 5 + count * step else None,
    )
