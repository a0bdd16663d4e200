"""`fbench predict` and `fbench model export`: a trained model on new images."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files, seeding
from faceland_bench.datasets import drawing
from faceland_bench.datasets.manifest import with_numbers
from faceland_bench.errors import BenchError
from faceland_bench.formats.array_files import write_npz
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Declared, Rows, Submission, numbered_faces
from faceland_bench.formats.tables import write_csv
from faceland_bench.metrics.arrays import numeric
from faceland_bench.protocol.boxes import around, have_area
from faceland_bench.running import models
from faceland_bench.running.entrant import Entrant
from faceland_bench.running.faces import Faces
from faceland_bench.running.new_images import NewImages

_REFITS = 2


def _output(entrant: Entrant, faces: Faces) -> NDArray[Any]:
    return numeric(entrant.predict(faces), "the model's output")


def _points(entrant: Entrant, crop: models.Crop | None, given: NewImages) -> NDArray[Any]:
    """A detector's box is only a start: the model's own is drawn round the points, in turn."""
    boxes = given.landmark_boxes(crop)
    output = _output(entrant, given.faces(boxes))
    if given.detected is not None and crop and crop.margin is not None:
        for _ in range(_REFITS):
            redrawn = around(output[..., :2], crop.margin)
            boxes = np.where(have_area(redrawn)[:, None], redrawn, boxes)
            output = _output(entrant, given.faces(boxes))
    return output.round(4)


def _embeddings(entrant: Entrant, card: models.Card, given: NewImages) -> NDArray[Any]:
    faces, usable = given.aligned(card)
    found = _output(entrant, faces)
    values = np.full((len(given.ids), found.shape[1]), np.nan, np.float32)
    values[usable] = found
    return values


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
    given = NewImages(source, boxes)
    values = _points(loaded, card.crop, given) if landmarks else _embeddings(loaded, card, given)
    result = numbered_faces(given.ids, values)
    if output is not None:
        _write(Path(output), result, card)
    if overlay is not None:
        drawing.write_overlays(Path(overlay), given.paths, given.ids, values)
    return result


def _write(path: Path, rows: Rows, card: models.Card) -> None:
    scheme = card.crop.scheme if card.crop else None
    about = Declared(card.entrant, card.sources, card.fold, scheme=scheme)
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
        given, landmarks = NewImages(int8), loaded.task == "landmarks"
        faces = (
            given.faces(given.landmark_boxes(card.crop)) if landmarks else given.aligned(card)[0]
        )
        faces = faces.take(seeding.evenly(len(faces), 128))
    loaded.export(Path(output), faces)
    return Path(output)
