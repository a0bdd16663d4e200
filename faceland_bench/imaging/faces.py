"""Faces and their pixels: the one path from an image to a crop, for entrants and users' loops."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from faceland_bench import files, threads
from faceland_bench.errors import BenchError
from faceland_bench.imaging import decoding, geometry
from faceland_bench.imaging.alignment import alignment_maps
from faceland_bench.imaging.crops import Pixels, allocate, standardised, warp
from faceland_bench.imaging.image_file import ImageFile
from faceland_bench.metrics.arrays import Floats, Ints, Mask, complete, grouped

ImageSource = files.PathLike | ImageFile | NDArray[Any]
Prepare = Callable[[Pixels, NDArray[Any]], NDArray[Any]]


class Reader:
    """Gives each face's image. `numbers` say which of the `sources` each face is in."""

    def __init__(self, sources: Sequence[ImageSource], numbers: Ints) -> None:
        self._sources, self._numbers = sources, numbers
        self._last: tuple[tuple[int, bool], NDArray[Any]] | None = None

    def take(self, rows: Ints) -> Reader:
        return Reader(self._sources, self._numbers[rows])

    def by_image(self) -> list[Ints]:
        """The faces, grouped by the image that they are in."""
        return grouped(self._numbers)

    def __call__(self, index: int, colour: bool) -> NDArray[Any]:
        """The last image is kept, so that its faces can be asked for in turn."""
        key, last = (int(self._numbers[index]), colour), self._last
        if last is None or last[0] != key:
            last = self._last = key, self.decode(index, colour)
        return last[1].copy()

    def decode(self, index: int, colour: bool) -> NDArray[Any]:
        source = self._sources[self._numbers[index]]
        if not isinstance(source, str | os.PathLike | ImageFile):
            return decoding.from_array(source, colour)
        if not (source.path if isinstance(source, ImageFile) else source):
            raise BenchError(
                "an image has no path in the manifest. Scoring needs none, but this does: import "
                "a copy that holds the images."
            )
        return decoding.read_image(source, colour)


@dataclass(frozen=True, eq=False)
class Faces:
    """Faces to predict for. They carry no ids, paths or labels.

    Attributes
    ----------
    boxes : array of shape (faces, 4)
        The region to crop: left, top, right and bottom. NaN stands for the whole image.
    in_gallery : array of shape (faces,)
        Recognition: which images are of the gallery's domain.
    anchors : array of shape (faces, 5 or 2, 2) or None
        Recognition: the points to align by, or None for images that are aligned already.

    Examples
    --------
    >>> frame = np.arange(600.0).reshape(20, 30)
    >>> faces = Faces.of([frame], boxes=[[0, 0, 10, 10], [15, 5, 25, 15]], images=[0, 0])
    >>> crops, to_image = faces.crops(8)
    >>> crops.shape, to_image.shape
    ((2, 8, 8), (2, 2, 3))
    """

    read: Reader = field(repr=False)
    boxes: Floats
    in_gallery: Mask
    anchors: Floats | None

    @staticmethod
    def of(
        sources: Sequence[ImageSource],
        boxes: ArrayLike | None = None,
        images: ArrayLike | None = None,
    ) -> Faces:
        """Faces in paths or arrays. `images` says which source each box is in, if not one each."""
        if isinstance(sources, str | os.PathLike) or getattr(sources, "ndim", 0) == 2:
            raise BenchError("expected a list of paths or arrays. Put one image in a list.")
        numbers = np.arange(len(sources)) if images is None else np.asarray(images, np.intp)
        regions = np.full((len(numbers), 4), np.nan) if boxes is None else np.array(boxes, float)
        if regions.shape != (len(numbers), 4):
            raise BenchError(f"expected boxes of {(len(numbers), 4)}, found {regions.shape}.")
        if ((numbers < 0) | (numbers >= len(sources))).any():
            raise BenchError(f"images must be numbers from 0 to {len(sources) - 1}.")
        if (flat := complete(regions) & ~geometry.have_area(regions)).any():
            raise BenchError(f"box {flat.argmax()} has no area. Give left, top, right and bottom.")
        return Faces(Reader(sources, numbers), regions, np.zeros(len(numbers), bool), None)

    def __len__(self) -> int:
        return len(self.boxes)

    def image(self, index: int, colour: bool = False) -> NDArray[Any]:
        """A face's whole image, at its native depth."""
        return self.read(index, colour)

    def by_image(self) -> list[Ints]:
        """The faces' numbers, grouped by the image that they are in."""
        return self.read.by_image()

    def take(self, rows: Ints) -> Self:
        """The faces with these numbers."""
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, read=self.read.take(rows), **arrays)

    def batches(self, size: int) -> list[Self]:
        """Consecutive parts of at most `size` faces."""
        starts = range(0, len(self), size)
        return [self.take(np.arange(start, min(start + size, len(self)))) for start in starts]

    def crops(
        self,
        size: int,
        maps: Floats | None = None,
        prepare: Prepare | None = None,
        dtype: DTypeLike = np.float32,
        colour: bool = False,
    ) -> tuple[NDArray[Any], Floats]:
        """(faces, size, size) crops of the boxes, or through `maps`, with their maps to the images.

        Each is standardised, unless `prepare(crop, image)` is given. An image is decoded once for
        all its faces. Past 1 GiB, the crops are kept in a temporary file.
        """
        used = geometry.box_maps(self.boxes, size) if maps is None else maps.copy()
        crops = allocate((len(self), size, size, 3) if colour else (len(self), size, size), dtype)

        def fill(indices: Ints) -> None:
            image = self.read.decode(indices[0], colour)
            for index in indices:
                crops[index], used[index] = cut(image, used[index], size, prepare)

        list(threads.mapped(fill, self.by_image()))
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
        """Maps for `crops` that align the faces by their anchors, if there are any."""
        return None if self.anchors is None else alignment_maps(self.anchors, template, size)


def cut(
    image: NDArray[Any], to_image: Floats, size: int, prepare: Prepare | None
) -> tuple[NDArray[Any], Floats]:
    """One crop and its map. A map that is not finite stands for the whole image."""
    if not np.isfinite(to_image).all():
        to_image = geometry.box_maps(geometry.frame(image), size)
    crop = warp(image, to_image, size)
    return prepare(crop, image) if prepare else standardised(crop), to_image
