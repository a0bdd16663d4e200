"""Images outside any protocol, boxed or aligned as a trained model expects."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files, schemes
from faceland_bench.datasets import store
from faceland_bench.datasets.ids import IdIndex
from faceland_bench.datasets.importers.common import images_in, stem
from faceland_bench.datasets.manifest import BOX_COLUMNS, Manifest
from faceland_bench.entrants import models
from faceland_bench.errors import BenchError, located, some, warn
from faceland_bench.formats.csv_files import id_place
from faceland_bench.formats.tables import open_table
from faceland_bench.imaging import decoding, geometry
from faceland_bench.imaging.faces import Faces
from faceland_bench.imaging.geometry import around, have_area
from faceland_bench.metrics.arrays import Floats, Ints, complete
from faceland_bench.protocol import selection
from faceland_bench.runs import labelled_faces
from faceland_bench.runs.alignment_points import own_points

# Where the five points usually lie in a face detector's box, as shares of its size.
_EYE_DISTANCE, _CENTRE = 0.42, (0.5, 0.56)


def _manifest(source: files.PathLike) -> Manifest:
    """A manifest, one image, or a folder of images."""
    path = Path(source)
    if path.is_dir() and not (path / "manifest.csv").is_file():
        folder, names = path, images_in(files.walk(path))
    elif images_in([path.name]):
        folder, names = path.parent, [path.name]
    else:
        return store.named_or_at(source)
    with located(source):
        table = pl.DataFrame({"id": [stem(name) for name in names], "path": names})
        return Manifest.of(table, folder=folder)


def _detections(path: files.PathLike, manifest: Manifest) -> tuple[Ints, Floats]:
    table = open_table(path, set(BOX_COLUMNS).issubset, f"id, {', '.join(BOX_COLUMNS)}")
    cells = table.read({"id": id_place(table)}, [table.place(name) for name in BOX_COLUMNS])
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


def fitted(detected: Floats, crop: models.Crop) -> Floats:
    """The boxes that put the model's mean face where a detector's box has its face."""
    scheme = schemes.named(crop.scheme)
    if not scheme.five:
        return detected
    five = scheme.to_five(np.array(crop.shape)) * (crop.aspect, 1)
    size = detected[:, 2:] - detected[:, :2]
    height = _EYE_DISTANCE * size[:, :1] / np.linalg.norm(five[1] - five[0])
    corner = detected[:, :2] + size * _CENTRE - five.mean(axis=0) * height
    return np.hstack([corner, corner + height * (crop.aspect, 1)])


class NewImages:
    """One face an image, or with `boxes` each face that a detector found."""

    def __init__(self, source: files.PathLike, boxes: files.PathLike | None = None) -> None:
        self.manifest = _manifest(source)
        self.rows: Ints = np.arange(len(self.manifest))
        self.detected: Floats | None = None
        if boxes is not None:
            self.rows, self.detected = _detections(boxes, self.manifest)
        self.ids: list[str] = self.manifest.ids.gather(self.rows).to_list()
        self.paths = self.manifest.paths(self.rows)

    def faces(self, boxes: Floats, anchors: Floats | None = None, gallery: Any = False) -> Faces:
        def read(index: int, colour: bool) -> NDArray[Any]:
            return decoding.read_image(self.paths[index], colour)

        return Faces(read, boxes, np.broadcast_to(gallery, len(boxes)), anchors)

    def _given_boxes(self) -> Floats:
        given = self.manifest.boxes if self.detected is None else self.detected
        return np.full((len(self.rows), 4), np.nan) if given is None else given.copy()

    def landmark_boxes(self, crop: models.Crop | None) -> Floats:
        """The detector's or the manifest's; else the model's rule on points; else whole images."""
        manifest, boxes = self.manifest, self._given_boxes()
        if self.detected is not None:
            return fitted(boxes, crop) if crop else boxes
        if (
            manifest.boxes is None
            and manifest.points is not None
            and crop
            and crop.margin is not None
        ):
            warn("The manifest has no boxes, so they are drawn round its own points.")
            boxes = around(schemes.named(crop.scheme).adopt(manifest.points), crop.margin)
        for row in np.flatnonzero(~complete(boxes)):
            boxes[row] = geometry.frame(decoding.read_image(self.paths[row]))
        if (flat := ~have_area(boxes)).any():
            raise BenchError(f"the box of {some(manifest.ids.filter(flat))} has no area.")
        return boxes

    def aligned(self, card: models.ModelCard) -> tuple[Faces, Ints]:
        """For recognition: the faces that can be aligned, and their places."""
        manifest, anchors = self.manifest, None
        if card.alignment != "none" and manifest.points is not None:
            anchors = own_points(manifest)[self.rows, : 5 if card.alignment == "five" else 2]
        elif card.alignment != "none":
            warn("The model was trained on aligned faces; with no points, these count as aligned.")
        gallery = np.ones(len(manifest), bool)
        if card.gallery and card.gallery.keys() <= set(manifest.table.columns):
            gallery = selection.matching(manifest, card.gallery)
        elif card.gallery:
            warn(f"With no {some(card.gallery)} column, every image is of the gallery's domain.")
        usable = labelled_faces.alignable(anchors, len(self.rows))
        if usable.size == 0:
            raise BenchError("no image has the points that this model aligns by.")
        return self.faces(self._given_boxes(), anchors, gallery[self.rows]).take(usable), usable
