"""What a task's scoring hands back, and how its intervals are attached."""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import seeding
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.resampling import (
    MOST_UNITS,
    Bootstrap,
    interval,
    mean_over_folds,
    rate_interval,
)
from faceland_bench.scoring.aggregate import over_folds
from faceland_bench.scoring.metric_table import Interval, MetricTable
from faceland_bench.scoring.result import FoldResult, Intervals, Provenance, Result, Table


@dataclass
class Scored:
    """The figures of all folds, before they are signed and become a Result."""

    table: MetricTable
    folds: list[FoldResult]
    subjects: int
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    groups: dict[str, dict[str, Table]] = field(default_factory=dict)
    group_intervals: dict[str, dict[str, Intervals]] = field(default_factory=dict)
    points: dict[str, Table] = field(default_factory=dict)
    replicates: dict[str, list[float | None]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    diagnosis: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.metrics = over_folds([fold.metrics for fold in self.folds], self.table)
        keys = dict.fromkeys(key for fold in self.folds for key in fold.counts)
        self.counts = {key: sum(fold.counts.get(key, 0) for fold in self.folds) for key in keys}
        self.counts["subjects"] = self.subjects

    def note_absent_group(self, column: str) -> None:
        self.notes.append(f"The manifest has no column '{column}', so that table is left out.")

    def add_interval(
        self, key: str, by_fold: list[Floats], bootstrap: Bootstrap, samples: int, subjects: int
    ) -> None:
        """`samples` and `subjects` count what the figure rests on; replicates are fractions."""
        metric, replicates = self.metrics[key], mean_over_folds(by_fold)
        metric.ci = self._interval(
            key, metric.value, replicates, bootstrap.units, samples, subjects
        )
        if metric.ci:
            self.replicates[key] = nullable(np.round(100 * replicates, 7))

    def add_group_interval(
        self,
        group: tuple[str, str],
        key: str,
        by_fold: list[Floats],
        samples: int,
        subjects: int,
        independent: int | None = None,
    ) -> None:
        """The same for a figure in `groups`. A group is a column and one of its values.

        The fewer subjects the group has, the more its interval is widened. One subject gives none.
        If the replicates do not vary, `independent` samples are assumed; by default, one a subject.
        """
        column, name = group
        value, units = self.groups[column][name][key], min(subjects, MOST_UNITS)
        replicates = mean_over_folds(by_fold)
        if bounds := self._interval(
            key, value, replicates, units, samples, independent or subjects
        ):
            self.group_intervals.setdefault(column, {}).setdefault(name, {})[key] = bounds

    def add_group_intervals(
        self, group: tuple[str, str], by_fold: list[dict[str, Floats]], subjects: list[Ints]
    ) -> None:
        """The intervals of those of a group's figures that tables show.

        `subjects` gives, for each fold, the subject of each of the group's samples.
        """
        column, name = group
        everyone = np.count_nonzero(np.bincount(np.concatenate(subjects)))
        # Folds may test the same samples again, which adds no evidence.
        most = np.max([np.bincount(who, minlength=self.subjects) for who in subjects], axis=0)
        for key in self.groups[column][name]:
            replicates = [table[key] for table in by_fold if key in table]
            if replicates and self.table[key].in_groups:
                self.add_group_interval(group, key, replicates, int(most.sum()), int(everyone))

    def _interval(
        self,
        key: str,
        value: float | None,
        replicates: Floats,
        units: int,
        samples: int,
        subjects: int,
    ) -> tuple[float, float] | None:
        if value is None:
            return None
        if (kind := self.table[key].interval) is Interval.PERCENTILE:
            bounds = interval(replicates, units)
        else:
            if kind is Interval.AREA:  # a sample's share of an area varies less than a coin does
                samples = sys.maxsize
            bounds = rate_interval(value / 100, replicates, units, samples, subjects)
        return bounds and (min(100 * bounds[0], value), max(100 * bounds[1], value))

    def as_result(
        self, name: str, protocol: str, task: str, signature: str, provenance: Provenance
    ) -> Result:
        """A result on folds of the user's own, for the caller to qualify further."""
        return Result(
            name=name,
            protocol=protocol,
            task=task,
            signature=signature,
            fold_status="own",
            counts=self.counts,
            metrics=self.metrics,
            groups=self.groups,
            group_intervals=self.group_intervals,
            points=self.points,
            curves=self.curves,
            notes=self.notes,
            diagnosis=self.diagnosis,
            provenance=provenance,
            folds=self.folds,
            replicates=self.replicates,
        )


def are_several(subjects: list[Ints]) -> bool:
    """Whether the folds' samples are of more than one subject, as an interval needs."""
    return bool(np.ptp(np.concatenate(subjects)) > 0)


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
