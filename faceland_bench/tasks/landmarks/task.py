"""The landmark task."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from faceland_bench import schemes
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.display.curves import Curve
from faceland_bench.errors import BenchError
from faceland_bench.formats.face_tables import with_numbers
from faceland_bench.formats.reading import LABELS, POINTS
from faceland_bench.formats.submission import Predictions
from faceland_bench.imaging.geometry import around, have_area
from faceland_bench.metrics.arrays import Mask
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.rules import Candidates
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring import signature
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import Result
from faceland_bench.tasks import truth_files
from faceland_bench.tasks.landmarks.diagnosis import diagnose_without_labels
from faceland_bench.tasks.landmarks.evaluation import LandmarkEvaluation
from faceland_bench.tasks.landmarks.evidence import LandmarkEvidence
from faceland_bench.tasks.landmarks.truth_protocol import truth_protocol
from faceland_bench.tasks.task import PROTOCOL_OPTIONS, Task

if TYPE_CHECKING:
    from faceland_bench.tasks.model_io import ModelIO

_OWN_OPTIONS = ("annotations", "normaliser", "threshold", "scheme", "image_size")
_NORMALISERS = {
    "pupils": "the distance between the eye centres",
    "corners": "the distance between the outer eye corners",
    "box": "the square root of the area of the true points' bounds",
    "diagonal": "the diagonal of the true points' bounds",
}


def _with_normalisers(subset: Subset) -> Subset:
    """Without the faces whose normaliser needs an unlabelled point. They are counted."""
    if subset.manifest.points is None or not subset:
        return subset
    if (subset.manifest.labelled_counts[subset.rows] == subset.manifest.points.shape[1]).all():
        return subset
    lengths = subset.scheme.normaliser(subset.points, subset.protocol.normaliser)
    labelled = np.isfinite(subset.points[..., 0]).sum(axis=1)
    is_usable = (lengths > 0) | ((lengths == 0) & (labelled == subset.scheme.count))
    return replace(subset.filtered(is_usable), unscorable=int((~is_usable).sum()))


class Landmarks(Task):
    evaluation, evidence, layout = LandmarkEvaluation, LandmarkEvidence, POINTS
    options = (*PROTOCOL_OPTIONS, *_OWN_OPTIONS)
    predicts_coordinates = True
    ranked_by, compared = ("auc", "nme"), ("nme", "auc")
    summary = (
        "Given an image and a box around a face, place the face's landmarks. A face's error e is "
        "the mean distance of its points from the true ones, as a share of the face's size."
    )
    submission_form = (
        "Each is a list of `[x, y]` points in the image's own pixels, in the order of the training "
        "labels, or `null` if there is none."
    )
    curves = {
        "ced": Curve(
            "Normalised error (%)", "Faces at or below it (%)", title="CED", headline=("auc",)
        )
    }
    floor = "mean-shape"

    def usable(self, protocol: Protocol, manifest: Manifest) -> Mask:
        """Rows with any labelled point; every row if the manifest has no labels at all."""
        if manifest.points is None:
            return super().usable(protocol, manifest)
        return manifest.labelled_counts > 0

    def to_score(self, candidates: Candidates) -> Subset:
        subset = _with_normalisers(candidates.subset)
        if subset.unscorable and not subset:
            raise BenchError(
                f"no face has the labels that the normaliser ({subset.protocol.normaliser}) needs. "
                "With --normaliser diagonal, any two labelled points are enough."
            )
        return subset

    def to_train_on(self, subset: Subset) -> Subset:
        """A face needs enough labelled points for a box. Its normaliser can be estimated."""
        subset = subset.filtered(self.usable(subset.protocol, subset.manifest)[subset.rows])
        if subset.manifest.points is None or not subset or subset.labelled is None:
            return subset
        return subset.filtered(have_area(around(subset.completed_points, 0)))

    def evaluate_alone(self, submission: Any, options: ScoreOptions) -> LandmarkEvaluation:
        usable = ("truth", "truth_columns", "columns", "ids", "allow_missing", *_OWN_OPTIONS)
        options.refuse_all_but(usable, "landmarks under --truth")
        entry, manifest = truth_files.read_both(submission, POINTS, LABELS, options)
        protocol, manifest, options = truth_protocol(manifest, entry, options)
        benchmark = Benchmark(options.applied_to(protocol), self, manifest)
        return LandmarkEvaluation(entry, benchmark, options)

    def diagnose_form(self, rows: Predictions, protocol: Protocol, scheme: str | None) -> list[str]:
        if rows.values.size == 0:
            return []
        given = schemes.resolve(rows.values.shape[1], scheme)
        given.convert(rows.values[:1], schemes.named(protocol.scheme))
        return diagnose_without_labels(rows.values, given)

    def exported(self, table: pl.DataFrame, subset: Subset, role: str) -> pl.DataFrame:
        if role == "test":
            return with_numbers(table, None, subset.boxes.round(3))
        return with_numbers(table, subset.points, subset.exact_boxes.round(3), hidden=subset.hidden)

    def model_io(self) -> ModelIO:
        from faceland_bench.tasks.landmarks.model_io import LandmarkIO

        return LandmarkIO()

    def command_options(self, result: Result) -> list[str]:
        return ["--annotations", "ANNOTATIONS.csv"] if "annotated" in result.counts else []

    def describe_method(self, result: Result) -> str:
        normaliser = _NORMALISERS[signature.fields(result.signature)["normaliser"]]
        over = " over its labelled points" if "unlabelled_points" in result.counts else ""
        return (
            f"A face's error is its mean point distance{over}, divided by {normaliser}. The AUC is "
            f"the exact area under the cumulative error curve up to {result.threshold:g}%; a face "
            "above that, or with no detection, is a failure."
        )


TASK = Landmarks()
