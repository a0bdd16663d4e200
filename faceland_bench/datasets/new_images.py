"""Images outside any protocol, for a trained model to predict on."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from faceland_bench import files
from faceland_bench.datasets import store
from faceland_bench.datasets.frames import with_frames, with_palette
from faceland_bench.datasets.ids import IdIndex
from faceland_bench.datasets.importers.common import recordings_in
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats.face_tables import BOX_COLUMNS, FACE_COLUMNS, id_place
from faceland_bench.formats.headers import open_table
from faceland_bench.formats.point_files import stem
from faceland_bench.formats.point_names import natural
from faceland_bench.imaging import decoding, palettes
from faceland_bench.imaging.drawing import OVERLAY
from faceland_bench.imaging.faces import Faces, ImageSource
from faceland_bench.imaging.geometry import have_area
from faceland_bench.metrics.arrays import Floats, Ints, complete, numeric

Images = files.PathLike | NDArray[Any] | Sequence[NDArray[Any]] | Mapping[str, NDArray[Any]]


def _manifest(source: files.PathLike) -> Manifest:
    """A manifest, an image, a video, or a folder of images and videos."""
    path = Path(source)
    if path.is_dir() and not (path / "manifest.csv").is_file():
        folder, names = (
            path,
            [n for n in recordings_in(files.walk(path)) if not n.endswith(OVERLAY)],
        )
    elif recordings_in([path.name]):
        folder, names = path.parent, [path.name]
    else:
        return store.named_or_at(source)
    with located(source):
        table = pl.DataFrame({"id": [stem(name) for name in names], "path": names})
        return Manifest.of(with_frames(table, folder), folder=folder)


def _named_arrays(source: Images) -> dict[str, NDArray[Any]]:
    """Arrays without names are numbered from 0."""
    if isinstance(source, Mapping):
        return {str(name): image for name, image in source.items()}
    if not hasattr(source, "__len__"):
        raise BenchError(f"expected a path or images as arrays, found {type(source).__name__}.")
    is_one = isinstance(source, np.ndarray) and source.shape[2:] in ((), (1,), (3,))
    every: Any = [source] if is_one else source
    return {str(number): image for number, image in enumerate(every)}


def _detections(path: files.PathLike, manifest: Manifest) -> tuple[Ints, Floats]:
    def columns(names: list[str]) -> tuple[str, ...]:
        return next((box for box in (FACE_COLUMNS, BOX_COLUMNS) if set(box) <= set(names)), ())

    table = open_table(path, lambda names: bool(columns(names)), f"id, {', '.join(BOX_COLUMNS)}")
    image = table.place("image") if "image" in table.names else id_place(table)
    cells = table.read({"id": image}, [table.place(name) for name in columns(table.names)])
    rows = IdIndex(manifest.table).rows(cells.text["id"])
    if (rows < 0).any():
        raise BenchError(
            f"{path}: {some(cells.text['id'].filter(rows < 0))} name no one input image."
        )
    found = ~np.isnan(cells.numbers).all(axis=1)
    if (flat := found & ~have_area(cells.numbers)).any():
        raise BenchError(
            f"{path}, line {cells.lines[flat][0]}: the box has no area. Give corners, not sizes."
        )
    if not found.any():
        raise BenchError(f"{path}: holds no box.")
    return rows[found], cells.numbers[found]


class NewImages:
    """One face an image, or with `boxes` each face that a detector found."""

    def __init__(
        self,
        source: Images,
        boxes: files.PathLike | ArrayLike | None = None,
        palette: files.PathLike | None = None,
    ) -> None:
        self.sources: Sequence[ImageSource]
        if isinstance(source, str | os.PathLike):
            self.manifest = _manifest(source)
            if palette is not None:
                self.manifest = with_palette(self.manifest, palette)
            ids = self.manifest.ids.to_list()
            self.rows: Ints = np.array(sorted(range(len(ids)), key=lambda row: natural(ids[row])))
            self.sources = self.manifest.image_files
        else:
            arrays = _named_arrays(source)
            self.manifest = Manifest.of({"id": list(arrays)})
            self.rows = IdIndex(self.manifest.table).rows(pl.Series(list(arrays)))
            self.sources = [arrays[name] for name in self.manifest.ids]
            if palette is not None:
                name = palettes.checked(palette)
                self.sources = [
                    decoding.from_array(arrays[own], False, name) for own in self.manifest.ids
                ]
        self.detected: Floats | None = None
        if isinstance(boxes, str | os.PathLike):
            self.rows, self.detected = _detections(boxes, self.manifest)
        elif boxes is not None:
            self._take_boxes(numeric(boxes, "boxes").astype(np.float64))
        elif self.manifest.boxes is None and self.manifest.face_boxes is not None:
            self.detected = self.manifest.face_boxes[self.rows]
        self.ids: list[str] = self.manifest.ids.gather(self.rows).to_list()

    def _take_boxes(self, boxes: Floats) -> None:
        """Any number of boxes in one image, or else one for each image."""
        if boxes.size == 0:
            raise BenchError("there are no boxes, and so no faces to predict for.")
        if len(self.rows) == 1:
            self.rows = np.zeros(len(np.atleast_2d(boxes)), np.intp)
        self.detected = np.atleast_2d(boxes)
        if self.detected.shape != (len(self.rows), 4) or not have_area(self.detected).all():
            raise BenchError(
                f"expected boxes of {(len(self.rows), 4)}: left, top, right and bottom, with "
                "an area."
            )

    def faces(self) -> Faces:
        """In the detector's boxes, or else the manifest's, or else whole."""
        boxes = self.detected
        if boxes is None and self.manifest.boxes is not None:
            boxes = self.manifest.boxes[self.rows]
        if boxes is not None and (flat := complete(boxes) & ~have_area(boxes)).any():
            raise BenchError(f"the box of {some(np.array(self.ids)[flat])} has no area.")
        return Faces.of(self.sources, boxes, self.manifest.image_numbers[self.rows])
