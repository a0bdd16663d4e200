"""Results as the rows of a table: the seeds of one entry are one row."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from faceland_bench import tasks
from faceland_bench.display.table import Cell
from faceland_bench.errors import some, warn
from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.seeds import Bounds, mean_interval
from faceland_bench.reports.entries import Entry, Sources, load_entries
from faceland_bench.scoring.metric_table import Interval
from faceland_bench.scoring.result import Result
from faceland_bench.tasks.task import Task

_RECIPE = ("entrant", "settings", "code", "inputs", "alignment")
Reading = tuple[float | None, Bounds | None]
"""One result's value of a figure, and its interval."""


def entry_name(result: Result) -> str:
    """Its name, without an ending such as `_seed1` that only repeats its seed."""
    return result.name.removesuffix(f"_seed{result.seed}") or result.name


def _shared_by_seeds(result: Result) -> str:
    """All that two results must agree in to be seeds of one entry."""
    about = result.provenance
    fields = [entry_name(result), result.signature, result.counts["subjects"], result.track]
    fields += [sorted(about.training_data or ()), about.submission_kind, bool(result.unranked)]
    return json.dumps([fields, [about.run.get(key) for key in _RECIPE]], sort_keys=True)


def are_seeds_of_one_entry(a: Result, b: Result) -> bool:
    is_seeded = a.seed is not None and b.seed is not None
    return is_seeded and a.seed != b.seed and _shared_by_seeds(a) == _shared_by_seeds(b)


@dataclass(eq=False)
class Row:
    """One entry under one signature. Its figures are means over its seeds."""

    entries: list[Entry]
    """One for each seed that counts."""
    repeats: list[Entry] = field(default_factory=list)
    """Further seeds, whose predictions are those of a seed that counts."""

    def __post_init__(self) -> None:
        self.results = [entry.result for entry in self.entries]
        self.first = self.results[0]
        self.name = entry_name(self.first)

    @classmethod
    def of(cls, result: Result) -> Row:
        """A result that was just scored and needs no audit, to show but not to test."""
        return cls([Entry(result, result, {}, {}, "")])

    @property
    def task(self) -> Task:
        return tasks.get(self.first.task)

    @property
    def seeds(self) -> int:
        return len(self.entries)

    @property
    def every_entry(self) -> list[Entry]:
        return sorted([*self.entries, *self.repeats], key=lambda entry: entry.result.seed or 0)

    @property
    def is_floor(self) -> bool:
        return bool(self.first.provenance.run.get("floor"))

    @property
    def rescored(self) -> bool:
        return all(entry.rescored for entry in self.entries)

    @property
    def missing(self) -> bool:
        return any(result.counts["missing"] for result in self.results)

    @property
    def coverage(self) -> float:
        """The percentage of samples that were not missed, as a mean over the seeds."""
        counts = [result.counts for result in self.results]
        return float(np.mean([100 * (1 - own["missing"] / own["expected"]) for own in counts]))

    @cached_property
    def metrics(self) -> list[str]:
        """The keys of the metrics that every seed has, with or without a value."""
        return [key for key in self.first.metrics if all(key in r.metrics for r in self.results)]

    @cached_property
    def testable(self) -> list[str]:
        """The keys of the metrics that every seed has replicates of."""
        return [key for key in self.metrics if all(key in e.replicates for e in self.entries)]

    def of_run(self, field: str) -> dict[str, Any]:
        """A table in the record of its run, such as the settings. It is empty if there is none."""
        table = self.first.provenance.run.get(field)
        return table if isinstance(table, dict) else {}

    def cell(self, key: str, read: Callable[[Result], Reading], digits: int = 2) -> Cell:
        """The mean and spread of what `read` gives. It is empty unless every seed has a value."""
        readings = list(map(read, self.results))
        digits += info.more_digits if (info := self.task.metrics.get(key)) else 0
        values = [value for value, _ in readings if value is not None]
        intervals = [bounds for _, bounds in readings if bounds]
        if len(values) < self.seeds:
            return Cell("")
        if self.seeds == 1:
            return Cell.number(*readings[0], digits)
        bounds = self._interval(key, values, intervals) if len(intervals) == self.seeds else None
        return Cell.number(float(np.mean(values)), bounds, digits, float(np.std(values, ddof=1)))

    def _interval(self, key: str, values: list[float], intervals: list[Bounds]) -> Bounds:
        """Kept within the values that the metric can take."""
        low, high = mean_interval(values, intervals)
        info = self.task.metrics.get(key)
        is_share = info is not None and info.interval is not Interval.PERCENTILE
        is_positive = min(bounds[0] for bounds in intervals) >= 0
        return max(low, 0.0) if is_positive else low, min(high, 100.0) if is_share else high

    def metric(self, key: str, digits: int = 2) -> Cell:
        def read(result: Result) -> Reading:
            metric = result.metrics.get(key)
            return (metric.value, metric.ci) if metric else (None, None)

        return self.cell(key, read, digits)

    def in_group(self, column: str, group: str, key: str, digits: int = 2) -> Cell:
        def read(result: Result) -> Reading:
            value = result.groups.get(column, {}).get(group, {}).get(key)
            return value, result.group_intervals.get(column, {}).get(group, {}).get(key)

        return self.cell(key, read, digits)

    def at_point(self, point: str, key: str, digits: int = 2) -> Cell:
        return self.cell(key, lambda result: (result.points.get(point, {}).get(key), None), digits)

    def standing(self, key: str) -> float:
        """Lower is better, and a row without the figure comes last."""
        if (value := self.metric(key).value) is None:
            return np.inf
        return round(-value if self.task.metrics[key].higher_is_better else value, 9)

    def curve(self, name: str) -> tuple[Floats, Floats, Floats | None] | None:
        """x, the mean y and its spread over seeds, where every seed's curve reaches."""
        stored = [result.curves.get(name, {}) for result in self.results]
        if not all(len(own.get("x", ())) == len(own.get("y", ())) > 0 for own in stored):
            return None
        xs, ys = ([np.array(own[axis], float) for own in stored] for axis in "xy")
        x = xs[0]
        if not all(np.array_equal(x, other) for other in xs):
            x = np.unique(np.concatenate(xs))
            x = x[(x >= max(own.min() for own in xs)) & (x <= min(own.max() for own in xs))]
            orders = [np.argsort(own, kind="stable") for own in xs]
            ys = [np.interp(x, a[o], b[o]) for a, b, o in zip(xs, ys, orders, strict=True)]
        return x, np.mean(ys, axis=0), np.std(ys, axis=0, ddof=1) if self.seeds > 1 else None


def _merged(entries: list[Entry]) -> list[Row]:
    """The row of results that agree in all but their seeds."""
    by_seed = {entry.result.seed: entry for entry in reversed(entries)}
    for entry in entries:
        if entry.predictions != by_seed[entry.result.seed].predictions:
            rivals = (entry.source, by_seed[entry.result.seed].source)
            paths = " and ".join(str(p) if isinstance(p, Path) else "a Result" for p in rivals)
            warn(
                f"Two results named {entry_name(entry.result)} have the seed {entry.result.seed} "
                f"but other predictions ({paths}), so none of that name are "
                "averaged. Leave one out, or score it with another --seed or --name."
            )
            return [Row([e]) for e in {(e.result.seed, e.predictions): e for e in entries}.values()]
    ordered = sorted(by_seed.values(), key=lambda entry: entry.result.seed or 0)
    counted = {entry.predictions: entry for entry in reversed(ordered)}.values()
    return [Row([e for e in ordered if e in counted], [e for e in ordered if e not in counted])]


def rows_of(entries: Iterable[Entry]) -> list[Row]:
    """In the order given. A result that has no seed is a row by itself."""
    groups: dict[Any, list[Entry]] = defaultdict(list)
    for place, entry in enumerate(entries):
        groups[place if entry.result.seed is None else _shared_by_seeds(entry.result)].append(entry)
    return [row for group in groups.values() for row in _merged(group)]


def identity(entry: Entry) -> tuple[object, ...]:
    """The same for the same predictions under one name."""
    result = entry.result
    declared = str(result.provenance.training_data), result.unranked
    return result.signature, entry_name(result), entry.predictions, *declared


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """Of the same predictions under one name, the best attested copy for each seed."""
    copies: dict[object, dict[int | None, Entry]] = defaultdict(dict)
    for entry in entries:
        by_seed, seed = copies[identity(entry)], entry.result.seed
        rivals = (by_seed.get(seed, entry), entry)
        by_seed[seed] = max(rivals, key=lambda e: (e.rescored, len(e.result.metrics)))
    return [
        entry
        for by_seed in copies.values()
        for seed, entry in by_seed.items()
        if seed is not None or len(by_seed) == 1
    ]


def load_rows(sources: Sources) -> list[Row]:
    return rows_of(distinct(load_entries(sources)))


def by_signature(rows: Iterable[Row]) -> list[list[Row]]:
    """The rows that can be compared with each other, in the order given."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.first.signature, row.first.counts["subjects"]].append(row)
    return list(groups.values())


def ranked(rows: list[Row]) -> list[Row]:
    """Best first, in an order that does not depend on how they were given."""
    task = rows[0].task
    keys = (task.ranking_metric(rows[0].first), *task.ranked_by[-1:])

    def order(row: Row) -> tuple[object, ...]:
        content = row.entries[0].predictions, _shared_by_seeds(row.first), row.first.seed or 0
        return *map(row.standing, keys), row.name, *content

    return sorted(rows, key=order)


def name_with_tracks(rows: list[Row]) -> None:
    """Add the track to a name that is used in several."""
    tracks = defaultdict(set)
    for row in rows:
        tracks[entry_name(row.first)].add(row.first.track)
    for row in rows:
        name = entry_name(row.first)
        row.name = name if len(tracks[name]) == 1 else f"{name} ({row.first.track})"


def tell_apart(rows: list[Row]) -> None:
    """Rows that share a name get their tracks, and if that is not enough, numbers."""
    name_with_tracks(rows)
    taken = {row.name for row in rows}
    seen: set[str] = set()
    for row in rows:
        if (name := row.name) in seen:
            numbered = (f"{name} ({number})" for number in count(2))
            row.name = next(other for other in numbered if other not in taken)
            taken.add(row.name)
        seen.add(name)


def namesakes(rows: list[Row]) -> dict[str, int]:
    """How many rows have each name that is used twice in one track."""
    counts = Counter((entry_name(row.first), row.first.track) for row in rows)
    return {name: number for (name, _), number in counts.items() if number > 1}


def warn_of_namesakes(rows: list[Row]) -> None:
    for name, number in namesakes(rows).items():
        warn(
            f"{number} different entries are named {name}, so they are numbered. Results are "
            "averaged only if they have different seeds, and one recipe and training data."
        )


def repeat_notes(rows: Iterable[Row]) -> list[str]:
    notes = (
        f"{row.name}: {'seeds' if len(row.repeats) > 1 else 'seed'} "
        f"{some((entry.result.seed for entry in row.repeats), 20)} gave the predictions of "
        "another seed, which count once."
        for row in rows
        if row.repeats
    )
    return list(dict.fromkeys(notes))


def seed_counts(rows: Iterable[Row]) -> str:
    """Such as "3", or "3, 1" where the rows of one line of a table differ."""
    counts = [str(row.seeds) for row in rows]
    return ", ".join(counts[:1] if len(set(counts)) == 1 else counts)
