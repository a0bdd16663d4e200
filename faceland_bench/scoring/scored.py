"""What the two tasks' scorers hand back, and how its intervals are attached."""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import seeding
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.resampling import Bootstrap, interval, mean_over_folds, rate_interval
from faceland_bench.scoring.aggregate import over_folds
from faceland_bench.scoring.result import FoldResult, Metric, Table

_NOT_RATES = ("nme", "std", "median", "mad", "mean_ad")
_AREAS = ("auc", "roc_auc")


@dataclass
class Scored:
    folds: list[FoldResult]
    subjects: int
    metrics: dict[str, Metric] = field(init=False)
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    groups: dict[str, dict[str, Table]] = field(default_factory=dict)
    points: dict[str, Table] = field(default_factory=dict)
    replicates: dict[str, list[float | None]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    diagnosis: list[str] = field(default_factory=list)
    probe_ranks: list[Ints] = field(default_factory=list)
    """Each fold's ranks in the order of the ids, which a result must not show."""

    def __post_init__(self) -> None:
        self.metrics = over_folds([fold.metrics for fold in self.folds])
        keys = self.folds[0].counts
        self.counts = {key: sum(fold.counts[key] for fold in self.folds) for key in keys}
        self.counts["subjects"] = self.subjects

    def add_interval(
        self, key: str, by_fold: list[Floats], bootstrap: Bootstrap, samples: int, subjects: int
    ) -> None:
        """`samples` and `subjects` count what the figure rests on; replicates are fractions."""
        metric = self.metrics[key]
        if metric.value is None:
            return
        replicates = mean_over_folds(by_fold)
        if key in _NOT_RATES:
            bounds = interval(replicates, bootstrap.units)
        else:
            if key in _AREAS:  # a sample's share of an area varies less than a coin does
                samples = sys.maxsize
            bounds = rate_interval(
                metric.value / 100, replicates, bootstrap.units, samples, subjects
            )
        if bounds:
            metric.ci = (min(100 * bounds[0], metric.value), max(100 * bounds[1], metric.value))
            self.replicates[key] = nullable(np.round(100 * replicates, 7))

    def fields(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in vars(self).items()
            if key not in ("subjects", "probe_ranks")
        }


def nullable(values: Floats) -> list[float | None]:
    listed: list[float | None] = values.tolist()
    for place in np.flatnonzero(~np.isfinite(values)):
        listed[place] = None
    return listed


def unlinked(subjects: Ints, values: NDArray[Any]) -> Ints:
    """An order of the samples that depends on their values alone, so that none maps to an id."""
    order = np.lexsort((subjects, values))
    if values.dtype.kind == "f":
        return order
    # Ranks mostly tie, which would leave them in the order of the subjects' names.
    return order[np.argsort(seeding.integers("samples", len(order)), kind="stable")]


def renumbered(codes: list[Ints]) -> tuple[list[Ints], int]:
    """Number the subjects that occur in any fold from 0, and count them."""
    present = np.bincount(np.concatenate(codes)) > 0
    numbers = np.cumsum(present) - 1
    return [numbers[fold] for fold in codes], int(present.sum())
