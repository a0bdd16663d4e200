"""What a landmark model is shown, and how its points are checked and saved."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import schemes
from faceland_bench.datasets.new_images import NewImages
from faceland_bench.datasets.unlabelled import completed
from faceland_bench.entrants.models import Crop, ModelCard
from faceland_bench.entrants.training_data import LabelledFaces, TrainingData
from faceland_bench.errors import BenchError, some, warn
from faceland_bench.formats.csv_files import with_declarations
from faceland_bench.formats.face_tables import with_numbers
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Submission
from faceland_bench.formats.tables import write_csv
from faceland_bench.imaging import drawing, geometry
from faceland_bench.imaging.faces import Faces
from faceland_bench.metrics.arrays import Floats, Mask, complete
from faceland_bench.protocol import leaks
from faceland_bench.protocol.subset import Subset
from faceland_bench.tasks.model_io import ModelIO, Predict

# Where the five points usually lie in a face detector's box, as shares of its size.
_EYE_DISTANCE, _CENTRE = 0.42, (0.5, 0.56)
_REFITS = 2


def fitted(detected: Floats, crop: Crop) -> Floats:
    """The boxes that put the model's mean face where a detector's box has its face."""
    scheme = schemes.named(crop.scheme)
    if not scheme.five:
        return detected
    five = scheme.to_five(np.array(crop.shape)) * (crop.aspect, 1)
    size = detected[:, 2:] - detected[:, :2]
    height = _EYE_DISTANCE * size[:, :1] / np.linalg.norm(five[1] - five[0])
    corner = detected[:, :2] + size * _CENTRE - five.mean(axis=0) * height
    return np.hstack([corner, corner + height * (crop.aspect, 1)])


def _with_estimates(normalisers: Floats, boxes: Floats) -> Floats:
    """Where unlabelled points leave a face no normaliser, estimate it from the size of its box."""
    known = np.isfinite(normalisers)
    if known.all() or not known.any():
        return normalisers
    sizes = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    return np.where(known, normalisers, sizes * np.median(normalisers[known] / sizes[known]))


class LandmarkIO(ModelIO):
    submission_name, formats = "preds.json", (".json", ".csv")
    is_in_protocol_scheme = True

    def unlabelled_faces(self, subset: Subset, fold: int | None) -> Faces:
        return replace(super().unlabelled_faces(subset, fold), boxes=subset.boxes)

    def labelled_faces(self, subset: Subset, fold: int | None) -> LabelledFaces:
        hidden = np.zeros(subset.points.shape[:2], bool) if subset.hidden is None else subset.hidden
        return replace(
            super().labelled_faces(subset, fold),
            boxes=subset.exact_boxes,
            points=subset.points,
            normalisers=_with_estimates(subset.normalisers, subset.exact_boxes),
            jitter=subset.jitter,
            hidden=hidden,
        )

    def item_labels(
        self, faces: LabelledFaces, index: int, to_image: Floats, order: list[int] | None
    ) -> dict[str, Any]:
        points = geometry.transform(geometry.inverse(to_image), faces.points[index])
        visibility = np.where(np.isnan(points[:, 0]), 0, 2 - faces.hidden[index])
        taken = slice(None) if order is None else order
        return {"points": points[taken].astype(np.float32), "visibility": visibility[taken]}

    def check_output(self, output: NDArray[Any], count: int, subset: Subset) -> NDArray[Any]:
        wanted = (count, subset.scheme.count)
        if output.shape not in ((*wanted, 2), (*wanted, 3)):
            raise BenchError(f"expected an output of {(*wanted, 2)}, found {output.shape}.")
        return output[..., :2].astype(np.float64).round(4)

    def with_input_form(self, card: ModelCard, training: TrainingData, subset: Subset) -> ModelCard:
        if not subset:
            return card
        rule, boxes = subset.protocol.box, training.faces.boxes
        width, height = (boxes[:, 2:] - boxes[:, :2]).T
        crop = Crop(
            training.scheme.name,
            rule.margin if rule.source == "points" else None,
            training.faces.mean_shape().tolist(),
            float(np.mean(width / height)),
        )
        return msgspec.structs.replace(card, crop=crop)

    def new_faces(self, given: NewImages, card: ModelCard) -> Faces:
        """Use the detector's box, the manifest's, one round its points, or the whole image."""
        faces, manifest, crop = given.faces(), given.manifest, card.crop
        boxes = faces.boxes
        if given.detected is not None:
            boxes = fitted(boxes, crop) if crop else boxes
        elif (
            manifest.boxes is None
            and manifest.points is not None
            and crop
            and crop.margin is not None
        ):
            warn("The manifest has no boxes, so they are drawn round its own points.")
            points = schemes.named(crop.scheme).adopt(manifest.points[given.rows])
            boxes = geometry.around(completed(points, points), crop.margin)
        for row in np.flatnonzero(~complete(boxes)):
            boxes[row] = geometry.frame(faces.image(int(row)))
        if (flat := ~geometry.have_area(boxes)).any():
            raise BenchError(f"the box of {some(np.array(given.ids)[flat])} has no area.")
        return replace(faces, boxes=boxes)

    def predict_new(self, predict: Predict, given: NewImages, card: ModelCard) -> NDArray[Any]:
        """A detector's box is a first guess, so it is drawn again round the points, twice."""
        faces = self.new_faces(given, card)
        margin = card.crop.margin if card.crop else None
        output = predict(faces)
        if given.detected is not None and margin is not None:
            for _ in range(_REFITS):
                redrawn = geometry.around(output[..., :2], margin)
                usable = geometry.have_area(redrawn)[:, None]
                faces = replace(faces, boxes=np.where(usable, redrawn, faces.boxes))
                output = predict(faces)
        return output.round(4)

    def without_faceless(
        self, values: NDArray[Any], given: NewImages, find: Callable[[Faces], Mask]
    ) -> NDArray[Any]:
        """A manifest says where its faces are, and is believed."""
        if given.are_from_a_manifest or not (is_empty := find(given.faces())).any():
            return values
        warn(
            f"No face is seen in {is_empty.sum():,} of the {len(values):,} boxes or crops (first: "
            f"{some(np.array(given.ids)[is_empty])}), so their points are left empty. For whole "
            "frames use fbench detect; if these are faces after all, pass --assume-faces."
        )
        return np.where(is_empty[:, None, None], np.nan, values)

    def write(self, path: Path, submission: Submission) -> None:
        """A third value of a point is its expected error, which only CSV has a place for."""
        if path.suffix.lower() != ".csv":
            parts = {fold: rows.as_shapes() for fold, rows in submission.parts.items()}
            write_json(path, replace(submission, parts=parts))
            return
        rows = submission.parts[None]
        table = with_numbers(rows.ids.to_frame(), rows.values[..., :2], None, rows.boxes)
        errors = rows.values[..., 2].T if rows.values.shape[2] == 3 else ()
        table = table.with_columns(
            pl.Series(f"error{i}", e, nan_to_null=True) for i, e in enumerate(errors)
        )
        about = submission.declared
        table = with_declarations(table, about, leaks.id_marks(rows.ids if about.seen else ()))
        if rows.attributes is not None:
            table = table.hstack([own for own in rows.attributes if own.name not in table.columns])
        write_csv(path, table)

    def overlay_names(self, given: NewImages) -> list[str]:
        return list(map(drawing.overlay_name, given.ids))

    def draw(self, folder: Path, given: NewImages, values: NDArray[Any]) -> None:
        drawing.write_overlays(folder, given.faces(), given.ids, values)
