"""`fbench predict` and `fbench model export`: a trained model on new images."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files, seeding
from faceland_bench.datasets.manifest import with_numbers
from faceland_bench.entrants import models
from faceland_bench.entrants.interface import Entrant
from faceland_bench.errors import BenchError
from faceland_bench.formats.array_files import write_npz
from faceland_bench.formats.csv_files import with_declarations
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Declared, Predictions, Submission, numbered_faces
from faceland_bench.formats.tables import write_csv
from faceland_bench.imaging import drawing
from faceland_bench.imaging.faces import Faces
from faceland_bench.imaging.geometry import around, have_area
from faceland_bench.inference.new_images import NewImages
from faceland_bench.metrics.arrays import numeric
from faceland_bench.outputs import Guard
from faceland_bench.protocol import leaks

_REFITS = 2
_PREDICTIONS, _OVERLAYS = "predictions", "an overlay"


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


def _embeddings(entrant: Entrant, card: models.ModelCard, given: NewImages) -> NDArray[Any]:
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
    overwrite: bool = False,
) -> Predictions:
    """Points or embeddings with their ids. Several faces of an image become `id#1`, `id#2`, …

    Points are saved as `.json`, or as `.csv` with any expected errors; embeddings as `.npz`.
    """
    guard = _guard_for(model, overwrite)
    with guard.reading():
        loaded, card = models.load(model, device, entrant)
        given = NewImages(source, boxes)
    guard.inputs.update(given.paths)
    landmarks, kind = loaded.task == "landmarks", Path(output or "").suffix.lower()
    allowed = (".json", ".csv") if landmarks else (".npz", ".json")
    if output is not None and kind not in allowed:
        raise BenchError(f"{output}: name the output {' or '.join(allowed)}.")
    if overlay is not None and not landmarks:
        raise BenchError("--overlay is for landmark models.")
    if output is not None:
        guard.check([output], _PREDICTIONS)
    if overlay is not None:
        guard.check((Path(overlay, drawing.overlay_name(name)) for name in given.ids), _OVERLAYS)
    values = _points(loaded, card.crop, given) if landmarks else _embeddings(loaded, card, given)
    result = numbered_faces(given.ids, values)
    if card.seen:
        known = leaks.recognised(given.manifest, card.seen)[given.rows]
        result = replace(
            result, seen=sorted({*card.seen, *leaks.id_marks(result.ids.filter(known))})
        )
    if output is not None:
        with guard.file(output, _PREDICTIONS) as scratch:
            _write(scratch, kind, result, card)
    if overlay is not None:
        with guard.folder(overlay, _OVERLAYS) as scratch:
            drawing.write_overlays(scratch, given.paths, given.ids, values)
    return result


def _guard_for(model: files.PathLike, overwrite: bool) -> Guard:
    guard = Guard(overwrite)
    guard.inputs.update(models.written_files(Path(model)))
    return guard


def _write(path: Path, kind: str, rows: Predictions, card: models.ModelCard) -> None:
    scheme = card.crop.scheme if card.crop else None
    about = Declared(card.entrant, card.sources, card.fold, scheme=scheme, seen=list(rows.seen))
    if kind == ".csv":
        table = with_numbers(rows.ids.to_frame(), rows.values[..., :2], None)
        errors = rows.values[..., 2].T if rows.values.shape[2] == 3 else ()
        table = table.with_columns(pl.Series(f"error{i}", e) for i, e in enumerate(errors))
        write_csv(path, with_declarations(table, about))
    elif kind == ".json":
        write_json(
            path, Submission({None: rows.as_shapes() if rows.values.ndim == 3 else rows}, about)
        )
    else:
        write_npz(path, Submission({None: rows}, about))


def export_model(
    model: files.PathLike,
    output: files.PathLike,
    *,
    int8: files.PathLike | None = None,
    entrant: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write ONNX. `int8` names images like the model's own; up to 128 calibrate it."""
    guard, faces = _guard_for(model, overwrite), None
    with guard.reading():
        loaded, card = models.load(model, "cpu", entrant)
        given = None if int8 is None else NewImages(int8)
    if given is not None:
        landmarks = loaded.task == "landmarks"
        faces = (
            given.faces(given.landmark_boxes(card.crop)) if landmarks else given.aligned(card)[0]
        )
        faces = faces.take(seeding.evenly(len(faces), 128))
    identity = files.short_hash([str([card.fingerprint, card.code, int8 is None]).encode()])
    origin = f"another exported model ({identity})"
    guard.check([output], origin)
    with guard.file(output, origin) as scratch:
        loaded.export(scratch, faces)
    return Path(output)
