"""`fbench predict` and `fbench model export`: a trained model on new images."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files, schemes
from faceland_bench.datasets import drawing, images, store
from faceland_bench.datasets.ids import IdIndex
from faceland_bench.datasets.importers.common import images_in, stem
from faceland_bench.datasets.manifest import BOX_COLUMNS, Manifest, with_numbers
from faceland_bench.errors import BenchError, located, some, warn
from faceland_bench.formats.array_files import write_npz
from faceland_bench.formats.csv_files import id_place
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Declared, Rows, Submission, numbered_faces
from faceland_bench.formats.tables import open_table, write_csv
from faceland_bench.metrics.arrays import Floats, Ints, complete, numeric
from faceland_bench.protocol import selection
from faceland_bench.protocol.boxes import around, have_area
from faceland_bench.running import feeding, models
from faceland_bench.running.anchors import own_points
from faceland_bench.running.entrant import Entrant
from faceland_bench.running.faces import Faces

# Where the five points usually lie in a face detector's box, as shares of its size.
_EYE_DISTANCE, _CENTRE = 0.42, (0.5, 0.56)
_REFITS = 2


def _inputs(source: files.PathLike) -> Manifest:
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
    rows = IdIndex(manifest).rows(cells.text["id"])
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


@dataclass
class _Input:
    manifest: Manifest
    rows: Ints
    paths: list[Path]

    def faces(self, boxes: Floats, anchors: Floats | None = None, gallery: Any = False) -> Faces:
        def read(index: int, colour: bool) -> NDArray[Any]:
            return images.read_image(self.paths[index], colour)

        return Faces(read, boxes, np.broadcast_to(gallery, len(boxes)), anchors)


def _landmark_boxes(source: _Input, crop: models.Crop | None) -> Floats:
    """The manifest's boxes; else the model's rule on its points; else whole images."""
    manifest = source.manifest
    boxes = np.full((len(manifest), 4), np.nan) if manifest.boxes is None else manifest.boxes.copy()
    if manifest.boxes is None and manifest.points is not None and crop and crop.margin is not None:
        warn("The manifest has no boxes, so they are drawn round its own points.")
        count, scheme = manifest.points.shape[1], schemes.named(crop.scheme)
        points = (
            manifest.points
            if count == scheme.count
            else schemes.resolve(count).convert(manifest.points, scheme)
        )
        boxes = around(points, crop.margin)
    for row in np.flatnonzero(~complete(boxes)):
        boxes[row] = images.frame(images.read_image(source.paths[row]))
    if (flat := ~have_area(boxes)).any():
        raise BenchError(f"the box of {some(manifest.ids.filter(flat))} has no area.")
    return boxes


def _from_detections(
    entrant: Entrant, crop: models.Crop | None, source: _Input, detected: Floats
) -> NDArray[Any]:
    """Predict, then draw the model's own box round the points and predict again."""
    boxes = fitted(detected, crop) if crop else detected
    output = numeric(entrant.predict(source.faces(boxes)), "the model's output")
    for _ in range(_REFITS if crop and crop.margin is not None else 0):
        assert crop is not None and crop.margin is not None
        redrawn = around(output[..., :2], crop.margin)
        boxes = np.where(have_area(redrawn)[:, None], redrawn, boxes)
        output = numeric(entrant.predict(source.faces(boxes)), "the model's output")
    return output


def _recognition_faces(
    source: _Input, card: models.Card, boxes: Floats | None
) -> tuple[Faces, Ints]:
    manifest, anchors = source.manifest, None
    if card.alignment != "none" and manifest.points is not None:
        anchors = own_points(manifest)[source.rows, : 5 if card.alignment == "five" else 2]
    elif card.alignment != "none":
        warn("The model was trained on aligned faces; with no points, these are taken as aligned.")
    gallery = np.ones(len(manifest), bool)
    if card.gallery and card.gallery.keys() <= set(manifest.table.columns):
        gallery = selection.matching(manifest, card.gallery)
    elif card.gallery:
        warn(f"With no {some(card.gallery)} column, every image counts as of the gallery's domain.")
    given = boxes if boxes is not None else manifest.boxes
    faces = source.faces(
        np.full((len(manifest), 4), np.nan) if given is None else given,
        anchors,
        gallery[source.rows],
    )
    usable = feeding.alignable(anchors, len(faces))
    if usable.size == 0:
        raise BenchError("no image has the points that this model aligns by.")
    return faces.take(usable), usable


def predict(
    model: files.PathLike,
    source: files.PathLike,
    output: files.PathLike | None = None,
    *,
    boxes: files.PathLike | None = None,
    overlay: files.PathLike | None = None,
    device: str = "auto",
    entrant: str | None = None,
) -> Rows:
    """Points or embeddings with their ids. Several faces of an image become `id#1`, `id#2`, …

    Points are saved as `.json`, or as `.csv` with any expected errors; embeddings as `.npz`.
    """
    loaded, card = models.load(model, device, entrant)
    landmarks, kind = loaded.task == "landmarks", Path(output or "").suffix.lower()
    allowed = (".json", ".csv") if landmarks else (".npz", ".json")
    if output is not None and kind not in allowed:
        raise BenchError(f"{output}: name the output {' or '.join(allowed)}.")
    if overlay is not None and not landmarks:
        raise BenchError("--overlay is for landmark models.")
    manifest = _inputs(source)
    rows, detected = (
        (np.arange(len(manifest)), None) if boxes is None else _detections(boxes, manifest)
    )
    given = _Input(manifest, rows, manifest.paths(rows))
    if not landmarks:
        faces, usable = _recognition_faces(given, card, detected)
        found = numeric(loaded.predict(faces), "the model's output")
        values: NDArray[Any] = np.full((len(rows), found.shape[1]), np.nan, np.float32)
        values[usable] = found
    elif detected is None:
        values = numeric(
            loaded.predict(given.faces(_landmark_boxes(given, card.crop))), "the model's output"
        ).round(4)
    else:
        values = _from_detections(loaded, card.crop, given, detected).round(4)
    result = numbered_faces(manifest.ids.gather(rows).to_list(), values)
    if output is not None:
        _write(Path(output), result, card)
    if overlay is not None:
        drawing.write_overlays(
            Path(overlay), given.paths, manifest.ids.gather(rows).to_list(), values
        )
    return result


def _write(path: Path, rows: Rows, card: models.Card) -> None:
    scheme = card.crop.scheme if card.crop else None
    sources = [card.trained_on if source == "protocol" else source for source in card.training_data]
    about = Declared(card.entrant, sources, card.fold, scheme=scheme)
    if path.suffix.lower() == ".csv":
        table = with_numbers(rows.ids.to_frame(), rows.values[..., :2], None)
        errors = rows.values[..., 2].T if rows.values.shape[2] == 3 else ()
        write_csv(path, table.with_columns(pl.Series(f"error{i}", e) for i, e in enumerate(errors)))
    else:
        write = write_json if path.suffix.lower() == ".json" else write_npz
        write(path, Submission({None: rows.as_shapes() if rows.values.ndim == 3 else rows}, about))


def export_model(
    model: files.PathLike,
    output: files.PathLike,
    *,
    int8: files.PathLike | None = None,
    entrant: str | None = None,
) -> Path:
    """Write ONNX. `int8` names images like the model's own; up to 128 calibrate it."""
    loaded, card = models.load(model, "cpu", entrant)
    faces = None
    if int8 is not None:
        manifest = _inputs(int8)
        rows = np.arange(len(manifest))
        given = _Input(manifest, rows, manifest.paths(rows))
        if loaded.task == "landmarks":
            faces = given.faces(_landmark_boxes(given, card.crop))
        else:
            faces = _recognition_faces(given, card, None)[0]
        faces = faces.take(np.arange(0, len(faces), -(-len(faces) // 128)))
    loaded.export(Path(output), faces)
    return Path(output)
