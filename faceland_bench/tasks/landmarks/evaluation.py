"""A landmark submission joined to its truth."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from faceland_bench.datasets.annotators import read_clouds
from faceland_bench.errors import located
from faceland_bench.metrics.arrays import complete
from faceland_bench.protocol import boxes
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring import claims, eligibility, signature
from faceland_bench.scoring.evaluation import Checked, FoldEvaluation
from faceland_bench.scoring.result import NOT_SCORED, Result
from faceland_bench.scoring.scored import Scored
from faceland_bench.tasks.landmarks import diagnosis, outliers
from faceland_bench.tasks.landmarks.claims import landmark_readings
from faceland_bench.tasks.landmarks.metric_table import METRICS
from faceland_bench.tasks.landmarks.scoring import Predicted, join, score_landmarks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from faceland_bench.imaging.drawing import Case


class LandmarkEvaluation(FoldEvaluation):
    task, metrics = "landmarks", METRICS

    @cached_property
    def predicted(self) -> dict[int, Predicted]:
        declared = self.submission.declared.scheme
        scheme = self.options.scheme or (None if declared is None else str(declared))
        with located(self.submission.source):
            return {n: join(self.joiner, n, subset, scheme) for n, subset in self.subsets.items()}

    def signature_fields(self) -> dict[str, object]:
        protocol = self.benchmark.protocol
        return signature.point_fields(protocol) | {"box": boxes.describe(protocol.box)}

    def labels(self, subset: Subset) -> Iterator[bytes]:
        yield from signature.coordinates(subset.points)
        if subset.protocol.box.source == "manifest":
            yield from signature.coordinates(subset.exact_boxes)
        if subset.hidden is not None:
            yield np.packbits(subset.hidden).tobytes()

    def score(self, seed: str | None) -> Scored:
        folds = self.predicted
        scored = score_landmarks(folds, *self.numbered_subjects(), seed)
        first = next(iter(self.subsets.values()))
        if self.options.annotations is not None:
            clouds = read_clouds(self.options.annotations, self.joiner.index, first.scheme)
            outliers.add_outliers(scored, list(folds.values()), clouds, seed)
        if seed is not None:
            for fold in folds.values():
                scored.diagnosis = scored.diagnosis or diagnosis.diagnose(fold)
            if len(folds) > 1 and eligibility.one_model(self.joiner, self.subsets):
                scored.diagnosis += diagnosis.seen_subjects(folds)
        if self.options.truth is not None and (blank := (self.manifest.labelled_counts == 0).sum()):
            scored.notes.append(f"{blank:,} rows of the truth have no labelled point.")
        scored.notes += _notes(scored.counts, first)
        return scored

    def check(self) -> Checked:
        if self.manifest.points is not None:
            return super().check()
        checked = Checked(self.protocol_name, list(self.subsets), notes=self.shortfalls)
        for fold in self.predicted.values():
            checked.images += len(fold.points)
            checked.missing += int((~complete(fold.points)).sum())
            checked.diagnosis = checked.diagnosis or diagnosis.diagnose_without_labels(
                fold.given, fold.scheme
            )
        return checked

    def explain(self, claim: claims.Claim, result: Result) -> str:
        readings = (landmark_readings(claim.key, fold) for fold in self.predicted.values())
        return claims.explain(claim, result, readings)

    def figures(self) -> Iterator[tuple[str, Figure]]:
        if self.options.annotations is not None:
            from faceland_bench.tasks.landmarks.pictures import ellipses

            folds = list(self.predicted.values())
            clouds = read_clouds(
                self.options.annotations, self.joiner.index, folds[0].subset.scheme
            )
            caption = "Annotators' 95% ellipses and the predictions, in percent of the normaliser"
            yield caption, ellipses(folds, clouds)

    def worst_cases(self) -> tuple[list[Case], str]:
        from faceland_bench.tasks.landmarks.pictures import worst_faces

        legend = "The faces with the largest errors. Blue, numbered: truth. Orange: prediction."
        return worst_faces(self.predicted), legend


def _notes(counts: dict[str, int], subset: Subset) -> Iterator[str]:
    normaliser = subset.protocol.normaliser
    if count := counts.get("unlabelled_points"):
        yield f"{count:,} points are unlabelled, and are left out of their faces' means."
    if count := counts.get("no_normaliser"):
        yield (
            f"{NOT_SCORED}{count:,} faces lack the labels that their normaliser ({normaliser}) "
            "needs. The normaliser diagonal needs only two labelled points."
        )
    if count := counts.get("unpaired"):
        yield f"{count:,} predicted faces belong to no true face, and do not count."
    if subset.scheme.corners and normaliser == "pupils":
        yield (
            "Errors are divided by the distance between the eye centres. 300W and WFLW figures "
            "use the outer eye corners (--normaliser corners) and are about 30% lower."
        )
