"""Paired, subject-level comparisons of results with equal signatures."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np

from faceland_bench import tasks
from faceland_bench.display.table import Cell, Table
from faceland_bench.errors import BenchError, unknown
from faceland_bench.metrics.resampling import MOST_UNITS, holm, interval, paired_p
from faceland_bench.reports import summary
from faceland_bench.reports.entries import Entry, Sources, load_entries, tell_apart
from faceland_bench.scoring import signature

ALPHA = 0.05


@dataclass
class Difference:
    """`first` minus `second`, in percentage points."""

    metric: str
    first: str
    second: str
    difference: float
    ci: tuple[float, float] | None
    p: float
    label: str
    higher_is_better: bool
    p_holm: float = 1.0

    @property
    def better(self) -> str | None:
        """The better entry, if the corrected test separates the two."""
        if self.p_holm >= ALPHA:
            return None
        return self.first if (self.difference > 0) == self.higher_is_better else self.second


@dataclass
class Comparison:
    """The paired differences between results.

    Attributes
    ----------
    differences : list of Difference
        Each has the `metric`, the names `first` and `second`, their `difference` in percentage
        points with its `ci`, `p`, the corrected `p_holm`, and the `better` entry's name or None.
    notes : list of str
        What a reader of the table should know.

    Examples
    --------
    >>> results = [fb.run(e, "demo-recognition", "runs") for e in ("pixels", "hog")]
    >>> fb.compare(results).table().columns[:4]
    ['Metric', 'A', 'B', 'A − B']
    """

    title: str
    differences: list[Difference]
    notes: list[str]

    def table(self) -> Table:
        """The differences, ready to print."""

        def p_cell(p: float) -> Cell:
            return Cell(f"{p:.3f}" if p >= 0.001 else f"{p:.1e}", p)

        rows = [
            [
                *map(Cell, (d.label, d.first, d.second)),
                Cell.number(d.difference, d.ci),
                p_cell(d.p),
                p_cell(d.p_holm),
                Cell(d.better or "not separable"),
            ]
            for d in self.differences
        ]
        columns = ["Metric", "A", "B", "A − B", "p", "p (Holm)", "Better"]
        keys = ["metric", "first", "second", "difference", "p", "p_holm", "better"]
        return Table(self.title, columns, rows, self.notes, keys)

    def to_dict(self) -> dict[str, Any]:
        """The differences as plain data."""
        return asdict(self)

    def __str__(self) -> str:
        return self.table().render()


def _difference(key: str, a: Entry, b: Entry) -> Difference:
    gap = (a.result[key] or 0.0) - (b.result[key] or 0.0)
    gap = 0.0 if abs(gap) < 1e-9 else gap
    replicates = a.replicates[key] - b.replicates[key]
    units = min(a.result.counts["subjects"], MOST_UNITS)
    differing = int(np.count_nonzero(np.abs(a.subject_sums[key] - b.subject_sums[key]) > 1e-12))
    metrics = tasks.get(a.result.task).metrics
    p = paired_p(gap, replicates, units, differing)
    return Difference(
        key,
        a.name,
        b.name,
        gap,
        interval(replicates, units),
        p,
        metrics.label(key),
        metrics[key].higher_is_better,
    )


def pairwise(entries: Sequence[Entry], keys: Sequence[str]) -> list[Difference]:
    """Every pair on every metric, with Holm's correction across them all."""
    found = [_difference(key, a, b) for key in keys for a, b in combinations(entries, 2)]
    for difference, corrected in zip(found, holm(np.array([d.p for d in found])), strict=True):
        difference.p_holm = float(corrected)
    return found


def _refuse_unequal(first: Entry, other: Entry) -> None:
    ours, theirs = (signature.fields(entry.result.signature) for entry in (first, other))
    for field in (*ours, *theirs):
        if ours.get(field) != theirs.get(field):
            raise BenchError(
                f"{first.name} and {other.name} cannot be compared: their signatures differ in "
                f"'{field}' ({ours.get(field)} and {theirs.get(field)}). Score "
                "both in the same way."
            )
    if first.result.counts["subjects"] != other.result.counts["subjects"]:
        raise BenchError(f"{first.name} and {other.name} have equal signatures but other subjects.")


def compare(results: Sources, metrics: str | Sequence[str] = ()) -> Comparison:
    """Test the differences between results on the same samples, by a paired bootstrap.

    Parameters
    ----------
    results : path, Result or a list of them
        Result files, or folders that hold them at any depth.
    metrics : str or list of str
        By default NME and AUC, or rank-1, the VR at a FAR of 1% and the EER.

    Returns
    -------
    Comparison
        One difference for each metric and pair of results.

    Examples
    --------
    >>> results = [fb.run(e, "demo-recognition", "runs") for e in ("pixels", "hog")]
    >>> [(d.first, d.second) for d in fb.compare(results, "rank1").differences]
    [('pixels', 'hog')]
    """
    entries = load_entries(results)
    if len(entries) < 2:
        raise BenchError("a comparison needs two or more results.")
    tell_apart(entries)
    first = entries[0].result
    for entry in entries[1:]:
        _refuse_unequal(entries[0], entry)
    if first.resampled == "pairs" or (
        first.resampled is None and first.protocol == "scores" and first.unranked
    ):
        raise BenchError(f"{first.name} cannot be compared: {first.unranked}.")
    task = tasks.get(first.task)
    shared = [key for key in entries[0].replicates if all(key in e.replicates for e in entries)]
    keys = (
        [metrics]
        if isinstance(metrics, str)
        else list(metrics) or [k for k in task.compared or shared if k in shared]
    )
    if not shared:
        raise BenchError(
            "these results have no intervals to compare; they need two or more subjects."
        )
    for key in set(keys) - set(shared):
        raise unknown("metric with an interval in all these results named", key, shared)
    notes = summary.caution(first)
    notes.append(
        "Differences are in percentage points, with 95% intervals; training "
        "variance is not covered."
    )
    if any(entry.result.counts["missing"] for entry in entries):
        ranked_by = task.metrics.label(next((k for k in task.ranked_by if k in shared), keys[0]))
        notes.append(
            f"Some predictions are missing. Rely on {ranked_by}, which counts them as failures."
        )
    if len({entry.result.track for entry in entries}) > 1:
        notes.append("The entries are of different tracks: their training data is not the same.")
    notes += [f"{e.name} is not ranked: {e.result.unranked}." for e in entries if e.result.unranked]
    title = f"Paired over {first.counts['subjects']:,} subjects of {summary.heading(first)}"
    return Comparison(title, pairwise(entries, keys), [*notes, f"Signature: {first.signature}"])
