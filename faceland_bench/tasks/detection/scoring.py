"""Scoring one fold's detections: boxes first, and then the points of the faces that they found."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from faceland_bench.metrics import normalised_errors, precision
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.metrics.box_matching import Detections, Matcher, Outcome, ranking
from faceland_bench.metrics.landmark_replicates import landmark_replicates
from faceland_bench.metrics.resampling import Bootstrap
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.aggregate import group_figures, members
from faceland_bench.scoring.joining import take
from faceland_bench.scoring.result import FoldResult
from faceland_bench.scoring.scored import Scored, are_several
from faceland_bench.tasks.detection.frames import frames_of
from faceland_bench.tasks.detection.labels import Labels
from faceland_bench.tasks.detection.metric_table import METRICS, FaceValues, curves

_SIZE_NAMES = {
    "small": "small, to 32² px",
    "medium": "medium, to 96² px",
    "large": "large",
}


@dataclass(frozen=True)
class Detected:
    """The detections in a subset's frames, beside its labels."""

    subset: Subset
    labels: Labels
    ranked: Detections
    points: Floats | None
    """Those of the ranked detections in the protocol's scheme, if both sides have points."""
    units: Ints
    """For each frame, the subject that it is resampled with."""
    beyond_limit: int = 0

    @classmethod
    def of(
        cls, subset: Subset, labels: Labels, found: Detections, points: Floats | None, units: Ints
    ) -> Detected:
        order = ranking(found)
        points = None if points is None else points[order]
        return cls(subset, labels, found.take(order), points, units, len(found) - len(order))

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.labels.truth, self.ranked)

    @cached_property
    def outcome(self) -> Outcome:
        return self.matcher.outcome()

    @cached_property
    def values(self) -> FaceValues:
        return self.values_of(self.outcome)

    def values_of(self, outcome: Outcome) -> FaceValues:
        subjects = self.units[self.labels.truth.frames[outcome.wanted]]
        if self.points is None:
            return FaceValues(subjects, outcome.false_above)
        return FaceValues(subjects, outcome.false_above, *self._errors(outcome, self.points))

    def _errors(self, outcome: Outcome, points: Floats) -> tuple[Floats, Mask]:
        scheme, every = self.subset.scheme, self.subset.manifest.points
        assert every is not None
        truth = scheme.adopt(every[self.labels.rows[outcome.wanted]])
        lengths = scheme.normaliser(truth, self.subset.protocol.normaliser)
        usable, errors = lengths > 0, np.full(len(truth), np.nan)
        if usable.any():
            found = take(points, outcome.found_by[0][usable])
            labelled = np.isfinite(truth[usable, :, 0])
            errors[usable] = normalised_errors(truth[usable], found, lengths[usable], labelled)
        return errors, usable

    def within(self, rows: Ints) -> Detected:
        """The frames of these manifest rows, with any other faces in them ignored."""
        labels, frames = self.labels, frames_of(self.subset.manifest)
        is_kept = frames.holding(rows)[labels.frames]
        ignored = labels.truth.ignored | ~np.isin(labels.rows, rows, kind="table")
        faces = np.flatnonzero(is_kept[labels.truth.frames])
        ranks = np.flatnonzero(is_kept[self.ranked.frames])
        truth = replace(labels.truth, ignored=ignored).take(faces)
        return replace(
            self,
            labels=replace(labels, truth=truth, rows=labels.rows[faces]),
            ranked=self.ranked.take(ranks),
            points=None if self.points is None else self.points[ranks],
        )

    def result(self, number: int, threshold: float) -> FoldResult:
        values = self.values
        counts = {
            "expected": len(values.subjects),
            "missing": values.missing,
            "frames": len(self.labels.frames),
            "detections": len(self.ranked),
        }
        others = {
            "ignored": int(self.labels.truth.ignored.sum()),
            "beyond_limit": self.beyond_limit,
            "no_normaliser": 0 if values.has_points is None else int((~values.has_points).sum()),
        }
        counts |= {key: count for key, count in others.items() if count}
        return FoldResult(number, counts, values.figures(threshold), values.as_samples())

    def replicates(
        self, outcome: Outcome, values: FaceValues, threshold: float, bootstrap: Bootstrap
    ) -> dict[str, Floats]:
        faces, detections = self.units[self.labels.truth.frames], self.units[self.ranked.frames]
        table = precision.summarised(precision.replicates(outcome, faces, detections, bootstrap))
        if scored := values.point_errors():
            subjects, errors = scored
            table |= landmark_replicates(errors, subjects, threshold, bootstrap)
        return table


Part = tuple[Detected, Outcome]
"""A group's share of one fold."""


def _add_group(
    scored: Scored, group: tuple[str, str], parts: list[Part], bootstrap: Bootstrap | None
) -> None:
    """A group's figures, as the mean over the folds in which it has faces."""
    column, name = group
    threshold = parts[0][0].subset.protocol.threshold
    parts = [(fold, outcome) for fold, outcome in parts if outcome.wanted.any()]
    if not parts:
        return
    values = [fold.values_of(outcome) for fold, outcome in parts]
    subjects = [own.subjects for own in values]
    scored.groups[column][name] = group_figures(
        [own.figures(threshold) for own in values],
        METRICS,
        count=sum(map(len, subjects)),
        missing=sum(own.missing for own in values),
    )
    if bootstrap and are_several(subjects):
        tables = [
            fold.replicates(outcome, own, threshold, bootstrap)
            for (fold, outcome), own in zip(parts, values, strict=True)
        ]
        scored.add_group_intervals(group, tables, subjects)


def _by_size(folds: list[Detected]) -> Iterator[tuple[str, list[Part]]]:
    for size, limits in precision.SIZES.items():
        yield _SIZE_NAMES[size], [(fold, fold.matcher.outcome(*limits)) for fold in folds]


def _by_group(folds: list[Detected], column: str) -> Iterator[tuple[str, list[Part]]]:
    rows = defaultdict(list)
    for fold in folds:
        for value, places in members(fold.subset, column).items():
            rows[value].append((fold, fold.subset.rows[places]))
    for value, own in rows.items():
        parts = (fold.within(fold_rows) for fold, fold_rows in own)
        yield value, [(part, part.outcome) for part in parts]


def score_detections(folds: dict[int, Detected], subjects: int, seed: str | None) -> Scored:
    """With a `seed`, intervals are added."""
    detected = list(folds.values())
    protocol, columns = detected[0].subset.protocol, detected[0].subset.manifest.table.columns
    results = [fold.result(number, protocol.threshold) for number, fold in folds.items()]
    scored = Scored(
        METRICS, results, subjects, curves([f.values for f in detected], protocol.threshold)
    )
    bootstrap = None if seed is None else Bootstrap(subjects, seed)
    divisions = [("face size", _by_size(detected))]
    for column in protocol.groups:
        if column in columns:
            divisions.append((column, _by_group(detected, column)))
        else:
            scored.note_absent_group(column)
    for column, groups in divisions:
        scored.groups[column] = {}
        for name, parts in groups:
            _add_group(scored, (column, name), parts, bootstrap)
    if bootstrap:
        tables = [
            f.replicates(f.outcome, f.values, protocol.threshold, bootstrap) for f in detected
        ]
        for key in scored.metrics:
            if replicates := [table[key] for table in tables if key in table]:
                scored.add_interval(key, replicates, bootstrap, scored.counts["expected"], subjects)
    return scored
