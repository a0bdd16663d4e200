"""Images outside any protocol, for a trained model to predict on."""

import os
import re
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
from faceland_bench.formats.containers import ARCHIVES, TABLES
from faceland_bench.formats.face_tables import BOX_COLUMNS, corner_columns, id_place, text_columns
from faceland_bench.formats.headers import TableFile, open_table
from faceland_bench.formats.point_files import stem
from faceland_bench.formats.point_names import natural
from faceland_bench.imaging import decoding, palettes
from faceland_bench.imaging.drawing import OVERLAYS
from faceland_bench.imaging.faces import Faces, ImageSource
from faceland_bench.imaging.geometry import have_area
from faceland_bench.metrics.arrays import Floats, Ints, complete, numeric

Images = files.PathLike | NDArray[Any] | Sequence[NDArray[Any]] | Mapping[str, NDArray[Any]]
_TEXTS = {"id": pl.String, "path": pl.String}


def _is_a_list_of_files(source: files.PathLike) -> bool:
    """Whether it is an image, a video or a folder of those, and not a manifest."""
    path = Path(source)
    if path.is_dir():
        return not (path / "manifest.csv").is_file()
    return bool(recordings_in([path.name]))


def _manifest_of_files(path: Path) -> Manifest:
    folder, names = path.parent, [path.name]
    if path.is_dir():
        folder = path
        names = [name for name in recordings_in(files.walk(path)) if not name.endswith(OVERLAYS)]
    with located(path):
        table = pl.DataFrame({"id": [stem(name) for name in names], "path": names}, _TEXTS)
        if len(twins := table.filter(pl.col("id").is_duplicated())):
            raise BenchError(
                f"{some(twins['path'])} would have one id. Rename or move one of them."
            )
        return Manifest.of(with_frames(table, folder), folder=folder)


def _named_manifest(source: files.PathLike) -> Manifest:
    """A table without paths, such as one of temperatures, was not meant as a manifest."""
    is_table = Path(source).suffix.lower() in (*TABLES, *ARCHIVES)
    if os.path.isfile(source) and not (
        is_table and TableFile(source).find(lambda t: "path" in t.names)
    ):
        raise BenchError(
            f"{source}: is neither a manifest with a column 'path', nor an image or video of a "
            "kind that is read here. Save its frames as TIFF, PNG or .npy."
        )
    return store.named_or_at(source)


def _named_arrays(source: Images) -> dict[str, NDArray[Any]]:
    """Arrays without names are numbered from 0."""
    if isinstance(source, Mapping):
        return {str(name): image for name, image in source.items()}
    if not hasattr(source, "__len__"):
        raise BenchError(f"expected a path or images as arrays, found {type(source).__name__}.")
    is_one = isinstance(source, np.ndarray) and source.shape[2:] in ((), (1,), (3,))
    every: Any = [source] if is_one else source
    return {str(number): image for number, image in enumerate(every)}


def _detections(path: files.PathLike, manifest: Manifest) -> tuple[Ints, Floats, pl.DataFrame]:
    """Each box's row of the manifest, its corners, and its other columns."""
    table = open_table(
        path, lambda names: bool(corner_columns(names)), f"id, {', '.join(BOX_COLUMNS)}"
    )
    image = table.place("image") if "image" in table.names else id_place(table)
    corners = [table.place(name) for name in corner_columns(table.names)]
    others = {
        "input_id" if name == "id" else table.header[place]: place
        for name, place in text_columns(table, {image, *corners}, None).items()
        if not re.fullmatch(r"(error|v)\d+|seen", name)  # these were about other points
    }
    cells = table.read({"id": image} | others, corners, may_be_empty=True)
    rows = IdIndex(manifest.table).rows(cells.text["id"])
    if (rows < 0).any():
        raise BenchError(
            f"{path}: {some(cells.text['id'].filter(rows < 0))} name no one input image."
        )
    found = np.asarray(~np.isnan(cells.numbers).all(axis=1))
    if (flat := found & ~have_area(cells.numbers)).any():
        raise BenchError(
            f"{path}, line {cells.lines[flat][0]}: the box has no area. Give corners, not sizes."
        )
    if not found.any():
        raise BenchError(f"{path}: holds no box.")
    return rows[found], cells.numbers[found], cells.text.filter(found).drop("id")


class NewImages:
    """One face an image, or with `boxes` each face that a detector found."""

    def __init__(
        self,
        source: Images,
        boxes: files.PathLike | ArrayLike | None = None,
        palette: files.PathLike | None = None,
    ) -> None:
        self.sources: Sequence[ImageSource]
        self.are_from_a_manifest = False
        """Whether the faces are those that a manifest lists."""
        self.attributes: pl.DataFrame | None = None
        """The other columns of a file of boxes."""
        if isinstance(source, str | os.PathLike):
            if _is_a_list_of_files(source):
                self.manifest = _manifest_of_files(Path(source))
            else:
                self.manifest, self.are_from_a_manifest = _named_manifest(source), boxes is None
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
            self.rows, self.detected, others = _detections(boxes, self.manifest)
            self.attributes = others if others.width else None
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
