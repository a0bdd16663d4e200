"""What an entrant is handed. At test time: shuffled images and boxes, with no ids or paths."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from faceland_bench import threads
from faceland_bench.imaging import geometry
from faceland_bench.imaging.alignment import alignment_maps
from faceland_bench.imaging.crops import Pixels, standardised, warp
from faceland_bench.metrics.arrays import Floats, Ints

Reader = Callable[[int, bool], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Faces:
    read: Reader = field(repr=False)
    boxes: Floats
    """(N, 4): left, top, right, bottom. NaN stands for the whole image."""
    in_gallery: NDArray[np.bool_]
    """Recognition: which images are of the gallery's domain."""
    anchors: Floats | None
    """Recognition: (N, 5 or 2, 2) points to align by, or None for aligned images."""

    def __len__(self) -> int:
        return len(self.boxes)

    def image(self, index: int, colour: bool = False) -> NDArray[Any]:
        """The whole image at its native depth."""
        return self.read(index, colour)

    def take(self, rows: Ints) -> Self:
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        read = self.read
        return replace(self, read=lambda index, colour: read(rows[index], colour), **arrays)

    def batches(self, size: int) -> list[Self]:
        return [
            self.take(np.arange(i, min(i + size, len(self)))) for i in range(0, len(self), size)
        ]

    def crops(
        self,
        size: int,
        maps: Floats | None = None,
        prepare: Callable[[Pixels, NDArray[Any]], NDArray[Any]] | None = None,
        dtype: DTypeLike = np.float32,
        colour: bool = False,
    ) -> tuple[NDArray[Any], Floats]:
        """(N, size, size) crops of the boxes, or through `maps`, with their maps to the images.

        Each is standardised, unless `prepare(crop, image)` is given.
        """
        used = geometry.box_maps(self.boxes, size) if maps is None else maps.copy()
        crops = np.empty((len(self), size, size, *[3] * colour), dtype)

        def fill(index: int) -> None:
            image = self.read(index, colour)
            if not np.isfinite(used[index]).all():
                used[index] = geometry.box_maps(geometry.frame(image), size)
            crop = warp(image, used[index], size)
            crops[index] = prepare(crop, image) if prepare else standardised(crop)

        list(threads.mapped(fill, range(len(self))))
        return crops, used

    def squared(self) -> Self:
        """The same faces, with each box's shorter side grown to the longer."""
        centre = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2
        half = (self.boxes[:, 2:] - centre).max(axis=1, keepdims=True)
        return replace(self, boxes=np.hstack([centre - half, centre + half]))

    def placed(self, shape: Floats) -> Floats:
        """A shape, given in a box that runs from 0 to 1, put into each face's box."""
        low, high = self.boxes[:, None, :2], self.boxes[:, None, 2:]
        return low + shape * (high - low)

    def aligned(self, template: str, size: int) -> Floats | None:
        """Maps for `crops` that align by the anchors, if there are any."""
        return None if self.anchors is None else alignment_maps(self.anchors, template, size)
