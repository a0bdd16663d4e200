"""Paired, subject-level comparisons of results with equal signatures."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from faceland_bench.display.table import Cell, Table
from faceland_bench.errors import BenchError, some, unknown
from faceland_bench.metrics.resampling import MOST_UNITS, holm
from faceland_bench.metrics.seeds import OverSeeds, difference_test
from faceland_bench.reports import summary
from faceland_bench.reports.entries import Sources, load_entries
from faceland_bench.reports.rows import Row, repeat_notes, rows_of, tell_apart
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
    seeds: tuple[int, int] = (1, 1)
    """How many each of the two entries has."""
    p_holm: float = 1.0

    @property
    def better(self) -> str | None:
        """The better entry, if the corrected test separates the two."""
        if self.p_holm >= ALPHA:
            return None
        return self.first if (self.difference > 0) == self.higher_is_better else self.second

    def reversed(self) -> Difference:
        """`second` minus `first`."""
        return replace(
            self,
            first=self.second,
            second=self.first,
            difference=0 - self.difference,
            ci=self.ci and (0 - self.ci[1], 0 - self.ci[0]),
            seeds=(self.seeds[1], self.seeds[0]),
        )


def p_cell(p: float) -> Cell:
    return Cell(f"{p:.3f}" if p >= 0.001 else f"{p:.1e}", p)


@dataclass
class Comparison:
    """The paired differences between results.

    Attributes
    ----------
    differences : list of Difference
        Each has the `metric`, the names `first` and `second`, their `difference` in percentage
        points with its `ci`, `p`, the corrected `p_holm`, the `better` entry's name or None,
        and how many `seeds` each has.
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
        if any(d.seeds != (1, 1) for d in self.differences):
            columns, keys = [*columns, "Seeds A", "Seeds B"], [*keys, "first_seeds", "second_seeds"]
            for row, difference in zip(rows, self.differences, strict=True):
                row += [Cell.number(count, digits=0) for count in difference.seeds]
        return Table(self.title, columns, rows, self.notes, keys, labels=3)

    def to_dict(self) -> dict[str, Any]:
        """The differences as plain data."""
        return asdict(self)

    def __str__(self) -> str:
        return self.table().render()


def _differences(key: str, rows: Sequence[Row]) -> Iterator[Difference]:
    units, metrics = min(rows[0].first.counts["subjects"], MOST_UNITS), rows[0].task.metrics
    figures, sums = {}, {}
    for row in rows:
        replicates = np.array([entry.replicates[key] for entry in row.entries])
        figures[row] = OverSeeds.of([own[key] or 0.0 for own in row.results], replicates, units)
        sums[row] = np.mean([entry.subject_sums[key] for entry in row.entries], axis=0)
    label, higher_is_better = metrics.label(key), metrics[key].higher_is_better
    for a, b in combinations(rows, 2):
        differing = int(np.count_nonzero(np.abs(sums[a] - sums[b]) > 1e-12))
        gap, bounds, p = difference_test(figures[a], figures[b], units, differing)
        yield Difference(
            key, a.name, b.name, gap, bounds, p, label, higher_is_better, (a.seeds, b.seeds)
        )


def pairwise(rows: Sequence[Row], keys: Sequence[str]) -> list[Difference]:
    """Every pair on every metric, with Holm's correction across them all."""
    found = [difference for key in keys if rows for difference in _differences(key, rows)]
    for difference, corrected in zip(found, holm(np.array([d.p for d in found])), strict=True):
        difference.p_holm = float(corrected)
    return found


def seed_notes(rows: Sequence[Row]) -> list[str]:
    """What the tests between these rows do and do not cover."""
    single = [row.name for row in rows if row.seeds == 1]
    if len(single) == len(rows):
        return ["Each entry has one seed, so training variance is not covered."]
    notes = ["Tests cover test subjects and training seeds."]
    if single:
        more = " and others" if len(single) > 10 else ""
        notes.append(
            f"Training variance is not covered for {some(single, 10)}{more}, with one seed."
        )
    return [*notes, *two_seed_caution(rows)]


def two_seed_caution(rows: Sequence[Row]) -> list[str]:
    caution = "Two seeds say little about their spread, so p can be too small. Run a third."
    return [caution] if any(row.seeds == 2 for row in rows) else []


def _refuse_unequal(first: Row, other: Row) -> None:
    ours, theirs = (signature.fields(row.first.signature) for row in (first, other))
    for field in (*ours, *theirs):
        if ours.get(field) != theirs.get(field):
            raise BenchError(
                f"{first.name} and {other.name} cannot be compared: their signatures differ in "
                f"'{field}' ({ours.get(field)} and {theirs.get(field)}). Score "
                "both in the same way."
            )
    if first.first.counts["subjects"] != other.first.counts["subjects"]:
        raise BenchError(f"{first.name} and {other.name} have equal signatures but other subjects.")


def compare(results: Sources, metrics: str | Sequence[str] = ()) -> Comparison:
    """Test the differences between results on the same samples, by a paired bootstrap.

    Parameters
    ----------
    results : path, Result or a list of them
        Result files, or folders that hold them at any depth. The seeds of one entry are taken
        together, and the test then covers training variance too.
    metrics : str or list of str
        By default NME and AUC, or rank-1, the VR at a FAR of 1% and the EER.

    Returns
    -------
    Comparison
        One difference for each metric and pair of entries.

    Examples
    --------
    >>> results = [fb.run(e, "demo-recognition", "runs") for e in ("pixels", "hog")]
    >>> [(d.first, d.second) for d in fb.compare(results, "rank1").differences]
    [('pixels', 'hog')]
    """
    entries = load_entries(results)
    rows = rows_of(entries)
    if len(rows) == 1 and rows[0].seeds > 1:
        raise BenchError(f"these results are all seeds of {rows[0].name}. Add another entry's.")
    if len(rows) == 1:  # the same predictions, more than once
        rows = [Row([entry]) for entry in entries]
    if len(rows) < 2:
        raise BenchError("a comparison needs two or more results.")
    tell_apart(rows)
    first = rows[0].first
    for row in rows[1:]:
        _refuse_unequal(rows[0], row)
    if first.resampled == "pairs" or (
        first.resampled is None and first.protocol == "scores" and first.unranked
    ):
        raise BenchError(f"{first.name} cannot be compared: {first.unranked}.")
    task = rows[0].task
    shared = [key for key in rows[0].testable if all(key in row.testable for row in rows)]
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
        if lacking := [row.name for row in rows if key in row.metrics and key not in row.testable]:
            raise BenchError(f"{some(lacking)} has no interval for {key}, as a test needs.")
        raise unknown("metric with an interval in all these results named", key, shared)
    notes = summary.caution(first)
    notes.append("Differences are in percentage points, with 95% intervals.")
    notes += [*seed_notes(rows), *repeat_notes(rows)]
    if any(row.missing for row in rows):
        ranked_by = task.metrics.label(next((k for k in task.ranked_by if k in shared), keys[0]))
        notes.append(
            f"Some predictions are missing. Rely on {ranked_by}, which counts them as failures."
        )
    if len({row.first.track for row in rows}) > 1:
        notes.append("The entries are of different tracks: their training data is not the same.")
    notes += [f"{r.name} is not ranked: {r.first.unranked}." for r in rows if r.first.unranked]
    title = f"Paired over {first.counts['subjects']:,} subjects of {summary.heading(first)}"
    return Comparison(title, pairwise(rows, keys), [*notes, f"Signature: {first.signature}"])
