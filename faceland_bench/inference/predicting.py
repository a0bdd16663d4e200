"""`fbench predict` and `fbench model export`: a trained model on new images."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike, NDArray

from faceland_bench import files, seeding, tasks
from faceland_bench.datasets.new_images import Images, NewImages
from faceland_bench.entrants import models
from faceland_bench.errors import BenchError
from faceland_bench.formats.submission import Declared, Predictions, Submission, numbered_faces
from faceland_bench.imaging.faces import Faces
from faceland_bench.inference.detectors import faceless
from faceland_bench.inference.guarding import OVERLAYS, PREDICTIONS, guard_for
from faceland_bench.metrics.arrays import numeric
from faceland_bench.protocol import leaks

_CALIBRATION_IMAGES = 128


def _with_marks(rows: Predictions, given: NewImages, card: models.ModelCard) -> Predictions:
    """Add what the model has seen, and which of these very faces are among that."""
    if not card.seen:
        return rows
    known = leaks.recognised(given.manifest, card.seen)[given.rows]
    return replace(rows, seen=sorted({*card.seen, *leaks.id_marks(rows.ids.filter(known))}))


def predict(
    model: files.PathLike,
    source: Images,
    output: files.PathLike | None = None,
    *,
    boxes: files.PathLike | ArrayLike | None = None,
    overlay: files.PathLike | None = None,
    palette: files.PathLike | None = None,
    assume_faces: bool = False,
    device: str = "auto",
    entrant: str | None = None,
    overwrite: bool = False,
) -> Predictions:
    """Apply a trained model to new images.

    Parameters
    ----------
    model : path
        A model's folder, such as `runs/puj-landmarks/dan/fold-1`.
    source : path, array, list or dict
        A manifest, an imported dataset's name, an image, a video or a folder of those. Or images
        in memory: one array, a list of them, or a dict from id to array.
    output : path, optional
        `.json` or `.csv` for points, and `.npz` or `.json` for embeddings.
    boxes : path or array of shape (faces, 4), optional
        A face detector's boxes: a CSV file, or an array with a box for each image, or with any
        number of boxes for one image. A file's other columns are kept in a CSV output.
    overlay : path, optional
        A folder for copies of the images with the points drawn on them.
    palette : str or path, optional
        The false-colour palette, by its name or as a file, if it is not recognised.
    assume_faces : bool
        Give points for every box and crop. By default, those in which the bundled model sees no
        face get NaN, with a warning.
    device : str
        "cpu", "cuda" or "cuda:N"; by default a GPU if there is one.
    entrant : str, optional
        `module:Class` of your own entrant, which allows its code to load.
    overwrite : bool
        Replace another kind of output of fbench.

    Returns
    -------
    Predictions
        Its `values` are the points, with each one's expected error if the model gives it, or the
        embeddings. Several faces of an image become `id#1`, `id#2` and so on.

    Examples
    --------
    >>> import faceland_bench as fb
    >>> _ = fb.run("mean-shape", "demo-landmarks", "runs", fold=1)
    >>> frame, found = np.ones((120, 160)), [[10, 20, 60, 80], [90, 20, 140, 80]]
    >>> model = "runs/demo-landmarks/mean-shape/fold-1"
    >>> predict(model, frame, boxes=found, assume_faces=True).ids.to_list()
    ['0#1', '0#2']
    """
    guard = guard_for(model, overwrite)
    with guard.reading():
        loaded, card = models.load(model, device, entrant)
        given = NewImages(source, boxes, palette)
    guard.inputs.update(filter(None, given.manifest.path_texts))
    io = tasks.get(loaded.task).model_io()
    if output is not None:
        if Path(output).suffix.lower() not in io.formats:
            raise BenchError(f"{output}: name the output {' or '.join(io.formats)}.")
        guard.check([output], PREDICTIONS)
    if overlay is not None:
        guard.check([Path(overlay, name) for name in io.overlay_names(given)], OVERLAYS)

    def run_model(faces: Faces) -> NDArray[Any]:
        return numeric(loaded.predict(faces), "the model's output")

    values = io.predict_new(run_model, given, card)
    if not assume_faces:
        values = io.without_faceless(values, given, lambda faces: faceless(faces, card.synthetic))
    rows = numbered_faces(given.ids, values)
    rows = _with_marks(
        replace(rows, boxes=given.detected, attributes=given.attributes), given, card
    )
    if output is not None:
        scheme = card.crop.scheme if card.crop else None
        about = Declared(card.entrant, card.sources, card.fold, scheme=scheme, seen=list(rows.seen))
        with guard.file(output, PREDICTIONS) as scratch:
            io.write(scratch, Submission({None: rows}, about))
    if overlay is not None:
        with guard.folder(overlay, OVERLAYS) as scratch:
            io.draw(scratch, given, values)
    return rows


def export_model(
    model: files.PathLike,
    output: files.PathLike,
    *,
    int8: files.PathLike | None = None,
    entrant: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a trained network as ONNX, and check it against torch.

    Parameters
    ----------
    model : path
        A model's folder.
    output : path
        The `.onnx` file.
    int8 : path, optional
        Quantise the convolutions, calibrating on up to 128 images of this manifest or folder.
    entrant : str, optional
        `module:Class` of your own entrant, which allows its code to load.
    overwrite : bool
        Replace the export of another model.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> import faceland_bench as fb
    >>> model = fb.pretrain("demo-pretrain", "model", preset="smoke", settings={"steps": 1})
    >>> export_model(model, "model.onnx").name
    'model.onnx'
    """
    guard, faces = guard_for(model, overwrite), None
    with guard.reading():
        loaded, card = models.load(model, "cpu", entrant)
        given = None if int8 is None else NewImages(int8)
    if given is not None:
        io = tasks.get(loaded.task).model_io()
        faces = io.new_faces(given, card)
        usable = io.usable(faces)
        faces = faces.take(usable[seeding.evenly(len(usable), _CALIBRATION_IMAGES)])
    identity = files.short_hash([str([card.fingerprint, card.code, int8 is None]).encode()])
    origin = f"another exported model ({identity})"
    guard.check([output], origin)
    with guard.file(output, origin) as scratch:
        loaded.export(scratch, faces)
    return Path(output)
