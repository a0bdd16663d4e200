"""Scoring landmark predictions."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from faceland_bench import schemes
from faceland_bench.errors import BenchError
from faceland_bench.formats.submission import Predictions
from faceland_bench.metrics import point_errors
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.landmark_replicates import landmark_replicates
from faceland_bench.metrics.resampling import Bootstrap
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring import aggregate
from faceland_bench.scoring.joining import Joiner, take
from faceland_bench.scoring.result import FoldResult, Samples, Table
from faceland_bench.scoring.scored import Scored, nullable, renumbered, unlinked

MOST_GROUPS = 1000


@dataclass
class Predicted:
    """One fold's predictions, in the order and scheme of its truth."""

    subset: Subset
    points: Floats
    given: Floats
    """The same in the scheme they came in."""
    scheme: schemes.Scheme

    @cached_property
    def point_errors(self) -> Floats:
        return point_errors(self.subset.points, self.points, self.subset.normalisers)

    @cached_property
    def errors(self) -> Floats:
        return np.einsum("ij->i", self.point_errors) / self.subset.scheme.count


def join(joiner: Joiner, fold: int, subset: Subset, scheme: str | None) -> Predicted:
    rows = joiner.part(fold)
    places = joiner.find(rows.ids, subset.rows, f"test images in fold {fold}")
    if rows.unordered_faces and subset.manifest.points is not None:
        places = _nearest_faces(rows, places, subset)
    given = take(rows.values, places)
    if given.shape[1] == 0:
        given, scheme = np.full((len(subset), subset.scheme.count, 2), np.nan), None
    if scheme is None and given.shape[1] == subset.scheme.count and subset.protocol.name == "truth":
        scheme = subset.scheme.name
    source = schemes.resolve(given.shape[1], scheme)
    return Predicted(subset, source.convert(given, subset.scheme), given, source)


def _nearest_faces(rows: Predictions, places: Ints, subset: Subset) -> Ints:
    """Within an image of several faces, pair predictions with the nearest true faces."""
    from scipy.optimize import linear_sum_assignment

    images = defaultdict(list)
    for index, name in enumerate(subset.ids):
        if "#" in name:
            images[name.rpartition("#")[0]].append(index)
    paired = places.copy()
    for faces in images.values():
        centres = take(rows.values, places[faces]).mean(axis=1)
        gaps = np.linalg.norm(subset.points[faces].mean(axis=1)[:, None] - centres, axis=2)
        paired[faces] = places[faces][linear_sum_assignment(np.nan_to_num(gaps, nan=1e9))[1]]
    return paired


def score_landmarks(folds: dict[int, Predicted], seed: str | None) -> Scored:
    """With a `seed`, intervals are added."""
    first = next(iter(folds.values())).subset
    threshold = first.protocol.threshold
    codes, subjects = renumbered([fold.subset.subject_codes for fold in folds.values()])
    errors = [fold.errors for fold in folds.values()]
    results = [
        FoldResult(
            number,
            {"expected": len(values), "missing": int(np.isnan(values).sum())},
            aggregate.landmark_figures(values, threshold),
            _samples(who, 100 * values),
        )
        for number, values, who in zip(folds, errors, codes, strict=True)
    ]
    scored = Scored(results, subjects, aggregate.landmark_curves(errors, threshold))
    scored.points = _by_point(list(folds.values()), first.scheme.point_names)
    for column in first.protocol.groups:
        if column in first.manifest.table.columns:
            scored.groups[column] = _by_group(list(folds.values()), column, threshold)
        else:
            scored.notes.append(
                f"The manifest has no column '{column}', so that table is left out."
            )
    if seed is not None:
        bootstrap = Bootstrap(subjects, seed)
        tables = [
            landmark_replicates(e, who, threshold, bootstrap)
            for e, who in zip(errors, codes, strict=True)
        ]
        faces = int(
            np.count_nonzero(np.bincount(np.concatenate([f.subset.rows for f in folds.values()])))
        )
        for key in scored.metrics:
            if replicates := [table[key] for table in tables if key in table]:
                scored.add_interval(key, replicates, bootstrap, faces, subjects)
    return scored


def _samples(subjects: Ints, errors: Floats) -> Samples:
    order = unlinked(subjects, errors)
    return Samples(subjects[order].tolist(), nullable(errors[order]))


def _by_point(folds: list[Predicted], names: list[str]) -> dict[str, Table]:
    means = []
    for fold in folds:
        if (found := np.isfinite(fold.errors)).any():
            errors = fold.point_errors if found.all() else fold.point_errors[found]
            means.append(np.einsum("ij->j", errors) / len(errors))
    overall = np.mean(means, axis=0) if means else np.full(len(names), np.nan)
    return {
        name: {"nme": aggregate.percent(value)} for name, value in zip(names, overall, strict=True)
    }


def members(subset: Subset, column: str) -> dict[str, Ints]:
    """The places in `subset` of each value of a column, numbers in numerical order."""
    table = subset.column(column).to_frame("value").with_row_index("place")
    groups = table.group_by("value").agg("place")
    if len(groups) > MOST_GROUPS:
        raise BenchError(f"the column '{column}' has over {MOST_GROUPS} values to group by.")
    groups = groups.sort(pl.col("value").cast(pl.Float64, strict=False), "value")
    return {
        value: places.to_numpy()
        for value, places in zip(groups["value"], groups["place"], strict=True)
    }


def _by_group(folds: list[Predicted], column: str, threshold: float) -> dict[str, Table]:
    """Each group's figures, as the mean over the folds that have it."""
    errors = defaultdict(list)
    for fold in folds:
        for value, places in members(fold.subset, column).items():
            errors[value].append(fold.errors[places])
    table: dict[str, Table] = {}
    for value, parts in errors.items():
        metrics = aggregate.over_folds(
            [aggregate.landmark_figures(part, threshold) for part in parts]
        )
        table[value] = {"count": sum(map(len, parts))}
        table[value]["missing"] = sum(int(np.isnan(part).sum()) for part in parts)
        table[value] |= {key: metric.value for key, metric in metrics.items()}
    return table
