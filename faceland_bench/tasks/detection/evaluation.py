"""A detector's output joined to the frames of its truth."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from faceland_bench import schemes
from faceland_bench.datasets.ids import IdIndex
from faceland_bench.datasets.manifest import FACE_NUMBER
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.point_names import matching_order
from faceland_bench.formats.submission import Predictions
from faceland_bench.metrics import precision
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.box_matching import MOST_DETECTIONS, NONE, Detections
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring import claims, signature
from faceland_bench.scoring.evaluation import Checked, FoldEvaluation
from faceland_bench.scoring.result import NOT_SCORED, Result
from faceland_bench.scoring.scored import Scored, renumbered
from faceland_bench.tasks.detection import diagnosis
from faceland_bench.tasks.detection.frames import frames_in, frames_of, independent_units
from faceland_bench.tasks.detection.labels import Labels, labels_of
from faceland_bench.tasks.detection.metric_table import METRICS
from faceland_bench.tasks.detection.scoring import Detected, score_detections

if TYPE_CHECKING:
    from faceland_bench.imaging.drawing import Case

_FEW_SUBJECTS = 15


def image_names(rows: Predictions) -> pl.Series:
    return rows.ids.str.replace(FACE_NUMBER, "") if rows.images is None else rows.images


class DetectionEvaluation(FoldEvaluation):
    task, metrics = "detection", METRICS

    @cached_property
    def _labels(self) -> dict[Subset, Labels]:
        return {subset: labels_of(subset) for subset in self.subsets.values()}

    def _frames_named(self, rows: Predictions) -> Ints:
        """The frame of each row. A name that fits none, or several, is an error."""
        frames, runs = frames_of(self.manifest).manifest, image_names(rows).rle().struct.unnest()
        names = runs["value"].unique(maintain_order=True)
        try:
            found = self.joiner.rows_of(names, IdIndex(frames.table, frames.dataset), frames)
        except BenchError as error:
            raise BenchError(
                f"{error} The truth must also list the frames without faces."
            ) from error
        places = runs["value"].cast(pl.Enum(names)).to_physical().to_numpy()
        return np.repeat(found[places], runs["len"].to_numpy())

    def _points(self, rows: Predictions, wanted: schemes.Scheme) -> Floats:
        """The detections' points in the protocol's scheme."""
        if rows.values.shape[1] == 0:
            return np.full((len(rows.ids), wanted.count, 2), np.nan)
        if order := matching_order(rows.point_names, self.manifest.point_names):
            rows = rows.reordered(order)
        name, count = self.options.scheme or self.submission.declared.scheme, rows.values.shape[1]
        if name is None and count == wanted.count:
            return rows.values
        return schemes.resolve(count, str(name) if name else None).convert(rows.values, wanted)

    @cached_property
    def _scores_points(self) -> bool:
        given = any(rows.has_points for rows in self.submission.parts.values())
        return given and self.manifest.points is not None

    def _refuse_other_folds(self, fold: int, frames: Ints, units: Ints, labels: Labels) -> None:
        """A detector need not name every frame, so only whole absent subjects give this away.

        `frames` are the submission's, numbered within the fold, and `units` the fold's subjects.
        """
        inside = frames[frames != NONE]
        has_subjects = "subject" in self.manifest.table.columns
        if len(inside) == len(frames) or (len(inside) and not has_subjects):
            return
        if self.options.allow_missing:
            return
        absent = np.setdiff1d(units[labels.truth.frames], units[inside])
        unnamed = int(np.isin(units, absent).sum())
        most_unnamed = 0 if fold in self.submission.parts else len(units) / 3
        if len(inside) == 0 or unnamed > most_unnamed:
            raise BenchError(
                f"has {len(frames) - len(inside):,} rows for frames outside fold {fold}, and none "
                f"for {unnamed:,} of the fold's own {len(units):,} frames. Was it made "
                "for other folds? Look at --fold, --splits and --validation. If the detector found "
                "nothing in those frames, pass --allow-missing."
            )

    def _joined(self, fold: int, subset: Subset, units: Ints) -> Detected:
        labels = self._labels[subset]
        if labels.truth.ignored.all():
            raise BenchError(f"the truth has no face to find in fold {fold}, so there is no AP.")
        with located(self.submission.source):
            rows = self.joiner.part(fold)
            assert rows.boxes is not None and rows.scores is not None
            frames = labels.numbers[self._frames_named(rows)]
            self._refuse_other_folds(fold, frames, units, labels)
            kept = np.flatnonzero((frames != NONE) & np.isfinite(rows.boxes[:, 0]))
            points = self._points(rows, subset.scheme)[kept] if self._scores_points else None
        found = Detections(frames, rows.boxes, rows.scores)
        found = found if len(kept) == len(found) else found.take(kept)
        return Detected.of(subset, labels, found, points, units)

    @cached_property
    def _units(self) -> tuple[list[Ints], int]:
        units = independent_units(self.manifest)
        return renumbered([units[labels.frames] for labels in self._labels.values()])

    @cached_property
    def detected(self) -> dict[int, Detected]:
        folds = zip(self.subsets.items(), self._units[0], strict=True)
        return {fold: self._joined(fold, subset, units) for (fold, subset), units in folds}

    def signature_fields(self) -> dict[str, object]:
        if self.manifest.points is None:
            return {}
        return signature.point_fields(self.benchmark.protocol)

    def labels(self, subset: Subset) -> Iterator[bytes]:
        labels = self._labels[subset]
        truth = labels.truth
        yield np.concatenate([labels.frames, truth.frames]).astype("<i4").tobytes()
        yield np.packbits([truth.crowd, truth.ignored]).tobytes()
        if len(truth):
            yield from signature.coordinates(np.c_[truth.boxes, truth.areas])
        if self.manifest.points is not None:
            yield from signature.coordinates(subset.points)

    def score(self, seed: str | None) -> Scored:
        scored = score_detections(self.detected, self._units[1], seed)
        if seed is not None:
            for fold in self.detected.values():
                scored.diagnosis = scored.diagnosis or diagnosis.diagnose(fold)
        scored.notes += self._notes(scored.counts)
        return scored

    def _notes(self, counts: dict[str, int]) -> Iterator[str]:
        searched = sum(
            np.count_nonzero(np.bincount(f.ranked.frames)) for f in self.detected.values()
        )
        yield (
            f"{counts['detections']:,} detections lie in {searched:,} of the {counts['frames']:,} "
            "frames."
        )
        if count := counts.get("beyond_limit"):
            yield f"{count:,} more are past their frame's best {MOST_DETECTIONS}, and do not count."
        if count := counts.get("ignored"):
            yield f"{count:,} true boxes are crowds or are ignored, and need not be found."
        if count := counts.get("no_normaliser"):
            yield (
                f"{NOT_SCORED}{count:,} faces lack the labels that their normaliser needs, so they "
                "count for the AP but not for the points."
            )
        if 1 < counts["subjects"] < _FEW_SUBJECTS:
            yield (
                f"The intervals rest on only {counts['subjects']} independent subjects or scenes, "
                "so they are rough, and tend to be too narrow."
            )

    def check(self) -> Checked:
        """Frames count as images. None is missing, since a detector need not name them all."""
        checked = Checked(self.protocol_name, list(self.subsets), notes=self.shortfalls)
        for fold, subset in self.subsets.items():
            with located(self.submission.source):
                rows = self.joiner.part(fold)
                assert rows.boxes is not None
                self._frames_named(rows)
            checked.images += len(frames_in(subset))
            checked.diagnosis = checked.diagnosis or diagnosis.diagnose_without_labels(rows.boxes)
        if self.manifest.face_boxes is not None:
            checked.diagnosis = self.result().diagnosis
        return checked

    def explain(self, claim: claims.Claim, result: Result) -> str:
        def readings(fold: Detected) -> claims.Readings:
            rows = fold.outcome.false_above[precision.THRESHOLDS_OF.get(claim.key, slice(0))]
            if len(rows):
                areas = [precision.precision_steps(row).sum() / len(row) for row in rows]
                yield ("all-point interpolation, as in VOC 2010",), float(np.mean(areas))
                coarse = [precision.precision_at_recalls(row)[::10] for row in rows]
                yield ("11-point interpolation, as in VOC 2007",), float(np.mean(coarse))

        return claims.explain(claim, result, map(readings, self.detected.values()))

    def worst_cases(self) -> tuple[list[Case], str]:
        from faceland_bench.tasks.detection.pictures import worst_frames

        caption = "The frames with the most missed and false faces. Blue: truth. Orange: detection."
        return worst_frames(self.detected), caption
