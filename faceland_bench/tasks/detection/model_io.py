"""What a detector is shown, and how its detections are checked and saved."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench.datasets.new_images import NewImages
from faceland_bench.entrants.models import ModelCard
from faceland_bench.entrants.training_data import LabelledFaces
from faceland_bench.errors import BenchError
from faceland_bench.formats.detection_lists import CROWD, IGNORE, joined_lists
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Predictions, Submission
from faceland_bench.imaging import geometry
from faceland_bench.imaging.faces import Faces
from faceland_bench.metrics.arrays import Floats, Ints, complete, grouped
from faceland_bench.metrics.box_matching import MOST_DETECTIONS
from faceland_bench.protocol.subset import Subset
from faceland_bench.tasks.detection.frames import frames_of
from faceland_bench.tasks.detection.labels import face_boxes, flags
from faceland_bench.tasks.model_io import ModelIO


def _lists_by_frame(rows: Predictions) -> dict[str, Any]:
    listed = (own[np.isfinite(own[:, 0])].tolist() for own in rows.values)
    return dict(zip(rows.ids, listed, strict=True))


class DetectionIO(ModelIO):
    submission_name, formats, item_size = "preds.json", (".json", ".csv"), None

    def labelled_faces(self, subset: Subset, fold: int | None) -> LabelledFaces:
        faces, manifest, rows = super().labelled_faces(subset, fold), subset.manifest, subset.rows
        if not subset:
            return faces
        ignored = (flags(manifest, CROWD) | flags(manifest, IGNORE))[rows]
        faces = replace(faces, boxes=face_boxes(manifest)[rows], ignored=ignored)
        if manifest.points is None:
            return faces
        hidden = np.zeros(subset.points.shape[:2], bool) if subset.hidden is None else subset.hidden
        lengths = subset.scheme.normaliser(subset.points, subset.protocol.normaliser)
        return replace(faces, points=subset.points, normalisers=lengths, hidden=hidden)

    def faces_of_items(self, subset: Subset) -> Sequence[Ints]:
        return grouped(frames_of(subset.manifest).of_face[subset.rows])

    def item_labels(
        self, faces: LabelledFaces, index: Ints, to_image: Floats, order: list[int] | None
    ) -> dict[str, Any]:
        rows, to_crop = index[complete(faces.boxes[index])], geometry.inverse(to_image)
        # Boxes are measured from the image's corner, and maps from its first pixel's centre.
        corners = geometry.transform(to_crop, faces.boxes[rows].reshape(-1, 2, 2) - 0.5) + 0.5
        assert faces.ignored is not None
        labels = {
            "boxes": np.sort(corners, axis=1).reshape(-1, 4).astype(np.float32),
            "ignored": faces.ignored[rows],
        }
        if faces.points.size:
            points = geometry.transform(to_crop, faces.points[rows]).astype(np.float32)
            labels["points"] = points if order is None else points[:, order]
        return labels

    def stored_output(self, output: Any, count: int, subset: Subset) -> NDArray[Any]:
        """(frames, detections, values), with rows of NaN after each frame's best detections."""
        if not hasattr(output, "__len__"):
            raise BenchError(f"expected a list for each frame, found {type(output).__name__}.")
        values, counts = joined_lists(pl.Series([f"frame {n}" for n in range(count)]), output)
        if values.shape[1] < 5 or not np.isfinite(values[:, :5]).all():
            raise BenchError("every detection needs a finite box and score.")
        stored = np.full((count, min(max(counts), MOST_DETECTIONS), values.shape[1]), np.nan)
        for frame, own in zip(stored, np.split(values, np.cumsum(counts)[:-1]), strict=True):
            best = own[np.argsort(-own[:, 4], kind="stable")[:MOST_DETECTIONS]]
            frame[: len(best)] = np.c_[best[:, :4].round(4), best[:, 4], best[:, 5:].round(4)]
        return stored

    def write(self, path: Path, submission: Submission) -> None:
        write_json(path, submission, _lists_by_frame)

    def new_faces(self, given: NewImages, card: ModelCard) -> Faces:
        raise BenchError("this model finds faces itself. Apply it with: fbench detect --model")
