"""The detection task."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import polars as pl

from faceland_bench.datasets.manifest import Manifest
from faceland_bench.display.curves import Curve
from faceland_bench.errors import BenchError
from faceland_bench.formats.csv_files import refuse_several_classes
from faceland_bench.formats.detection_lists import AREA, CROWD, IGNORE, ORDER
from faceland_bench.formats.face_tables import with_numbers
from faceland_bench.formats.reading import DETECTIONS, TRUE_BOXES
from faceland_bench.formats.submission import Predictions
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol, Test
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import Result
from faceland_bench.tasks import truth_files
from faceland_bench.tasks.detection.diagnosis import diagnose_without_labels
from faceland_bench.tasks.detection.evaluation import DetectionEvaluation, image_names
from faceland_bench.tasks.detection.evidence import DetectionEvidence
from faceland_bench.tasks.detection.frames import frames_in, frames_of
from faceland_bench.tasks.detection.labels import FLAG_COLUMNS, face_boxes, flags
from faceland_bench.tasks.landmarks.task import TASK as LANDMARKS
from faceland_bench.tasks.landmarks.truth_protocol import truth_protocol
from faceland_bench.tasks.task import PROTOCOL_OPTIONS, Task

if TYPE_CHECKING:
    from faceland_bench.tasks.model_io import ModelIO

_OWN_OPTIONS = ("normaliser", "threshold", "scheme", "image_size")


def _by_recording(manifest: Manifest) -> Manifest:
    """Where nobody is named, the frames of one recording are resampled together."""
    columns = manifest.table.columns
    if "subject" in columns or "recording" not in columns:
        return manifest
    return replace(manifest, table=manifest.table.with_columns(subject="recording"))


class Detection(Task):
    evaluation, evidence, layout = DetectionEvaluation, DetectionEvidence, DETECTIONS
    options = (*PROTOCOL_OPTIONS, *_OWN_OPTIONS)
    scored_columns, predicts_coordinates = (*FLAG_COLUMNS, AREA, ORDER), True
    ranked_by, compared = ("ap50", "ap"), ("ap50", "ap")
    summary = (
        "Given a whole frame, find every face in it, each with a box and a score. A box is right "
        "if it overlaps a true face's by enough, measured as intersection over union (IoU)."
    )
    submission_form = (
        "Each is a list of faces, as `[left, top, right, bottom, score]` in the frame's pixels. "
        "A frame that you leave out counts as one in which you found no face."
    )
    curves = {
        "pr": Curve(
            "Recall (%)", "Precision at IoU 0.5 (%)", title="Precision–recall", headline=("ap50",)
        ),
        **LANDMARKS.curves,
    }

    def items(self, subset: Subset) -> Subset:
        return frames_in(subset)

    def to_train_on(self, subset: Subset) -> Subset:
        """Without the frames that also show someone else, who may be a test subject."""
        frames, others = frames_of(subset.manifest), np.ones(len(subset.manifest), bool)
        others[subset.rows] = False
        return subset.filtered(~frames.holding(others)[frames.of_face[subset.rows]])

    def evaluate_alone(self, submission: Any, options: ScoreOptions) -> DetectionEvaluation:
        if options.truth is None:
            raise BenchError("scoring detections needs a protocol, or the true boxes as --truth.")
        usable = ("truth", "truth_columns", "columns", "ids", "allow_missing", *_OWN_OPTIONS)
        options.refuse_all_but(usable, "detections under --truth")
        entry, manifest = truth_files.read_both(submission, DETECTIONS, TRUE_BOXES, options)
        refuse_several_classes(manifest.table)
        groups, manifest = truth_files.groups(manifest), _by_recording(manifest)
        if manifest.points is not None and any(rows.has_points for rows in entry.parts.values()):
            protocol, manifest, options = truth_protocol(manifest, entry, options)
        else:
            face_boxes(manifest)  # which refuses a face that has points but no box
            protocol = Protocol(name="truth", task=self.name, folds="own", test=Test("truth"))
            manifest = replace(manifest, points=None, hidden=None)
            options = replace(options, scheme=None)
        protocol = msgspec.structs.replace(protocol, task=self.name, groups=groups)
        benchmark = Benchmark(options.applied_to(protocol), self, manifest)
        return DetectionEvaluation(entry, benchmark, options)

    def count_rows(self, rows: Predictions) -> tuple[int, int]:
        return image_names(rows).n_unique(), 0

    def diagnose_form(self, rows: Predictions, protocol: Protocol, scheme: str | None) -> list[str]:
        assert rows.boxes is not None
        return diagnose_without_labels(rows.boxes)

    def exported(self, table: pl.DataFrame, subset: Subset, role: str) -> pl.DataFrame:
        if role == "test":
            return table
        manifest = subset.manifest
        for name in (CROWD, IGNORE):
            if (marked := flags(manifest, name)).any():
                table = table.with_columns(pl.Series(name, marked[subset.rows].astype(np.int8)))
        points = None if manifest.points is None else subset.points
        return with_numbers(table, points, None, face_boxes(manifest)[subset.rows], subset.hidden)

    def model_io(self) -> ModelIO:
        from faceland_bench.tasks.detection.model_io import DetectionIO

        return DetectionIO()

    def count_in_words(self, result: Result) -> tuple[str, str]:
        return "faces", "not found at IoU 0.5"

    def describe_method(self, result: Result) -> str:
        boxes = (
            "Average precision is COCO's: the best 100 detections of each frame are matched in "
            "order of score, and precision is interpolated at 101 recalls. AP is its mean over the "
            "IoU thresholds from 0.5 to 0.95."
        )
        if "nme" not in result.metrics:
            return boxes
        points = LANDMARKS.describe_method(result)
        return f"{boxes} Points are scored on the faces found at IoU 0.5. {points}"


TASK = Detection()
