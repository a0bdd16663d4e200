"""The tables of one board: entries with one signature, ranked within their tracks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from faceland_bench import tasks
from faceland_bench.display.table import Cell, Table
from faceland_bench.reports import summary
from faceland_bench.reports.comparison import Comparison, pairwise
from faceland_bench.reports.entries import Entry, tell_apart
from faceland_bench.scoring.result import Table as Figures

_TRACKS = ("protocol data only", "outside data", "undeclared")
_MATRICES, _UNRANKED = ", score matrices", "not ranked"


def _preset(entry: Entry) -> str:
    """Only an unchanged `paper` run stands for a paper's model."""
    run = entry.result.provenance.run
    if not run.get("preset"):
        return ""
    return f"{run['preset']}, changed" if run.get("changes") else str(run["preset"])


def _training(entry: Entry) -> str:
    sources = entry.result.provenance.training_data
    return "undeclared" if sources is None else "; ".join(sources) or "none"


def _speed(entry: Entry) -> Cell:
    run = entry.result.provenance.run
    rate = run.get("images_per_second")
    if not isinstance(rate, int | float) or run.get("floor"):
        return Cell("")
    return Cell(f"{rate:,.0f} ({run.get('device', 'unknown')})", rate)


@dataclass
class Board:
    entries: list[Entry]

    def __post_init__(self) -> None:
        self.first = self.entries[0].result
        self.task = tasks.get(self.first.task)
        ranked_by = self.task.ranked_by or (next(iter(self.task.metrics)).key,)
        self.key = next(key for key in ranked_by if key in self.first.metrics)
        self._tie_break = ranked_by[-1]
        self.entries.sort(key=self._order)
        tell_apart(self.entries)

    def _standing(self, entry: Entry, key: str) -> float:
        """Lower is better, and an entry without the figure comes last."""
        if (value := entry.result[key]) is None:
            return math.inf
        return round(-value if self.task.metrics[key].higher_is_better else value, 9)

    def _order(self, entry: Entry) -> tuple[object, ...]:
        standings = (self._standing(entry, key) for key in (self.key, self._tie_break))
        return *standings, entry.result.name, entry.digest

    def tracks(self) -> dict[str, list[Entry]]:
        """The tracks that have entries, each in ranked order."""
        kinds = ("", _MATRICES)
        found: dict[str, list[Entry]] = {track + kind: [] for track in _TRACKS for kind in kinds}
        for entry in self.entries:
            result = entry.result
            track = result.track + (
                _MATRICES if result.provenance.submission_kind == "scores" else ""
            )
            found.setdefault(_UNRANKED if result.unranked else track, []).append(entry)
        return {track: entries for track, entries in found.items() if entries}

    def ranking(self, track: str, entries: list[Entry]) -> tuple[Table, Comparison | None]:
        present = dict.fromkeys(
            k for e in entries for k, m in e.result.metrics.items() if m.value is not None
        )
        metrics = self.task.metrics
        keys = [
            key for key in metrics.in_order(present) if metrics[key].on_board or key == self.key
        ]
        testable = [
            entry for entry in entries if self.key in entry.replicates and track != _UNRANKED
        ]
        tests = pairwise(testable, [self.key])
        tied = {d.second for d in tests if d.first == entries[0].name and d.better is None}
        standings, rows = [self._standing(entry, self.key) for entry in entries], []
        for entry, standing in zip(entries, standings, strict=True):
            result, place = entry.result, standings.index(standing) + 1
            mark = " ≈" if entry.name in tied else ""
            rows.append(
                [
                    Cell("") if track == _UNRANKED else Cell(f"{place}{mark}", place, digits=-1),
                    Cell(
                        f"{entry.name} (floor)"
                        if result.provenance.run.get("floor")
                        else entry.name
                    ),
                    *(summary.metric_cell(result, key) for key in keys),
                    summary.coverage_cell(result),
                    *map(Cell, (_preset(entry), _training(entry))),
                    _speed(entry),
                    Cell("rescored" if entry.rescored else "self-reported"),
                ]
            )
        about = ["Coverage", "Preset", "Training data", "Images/s", "Source"]
        table = Table(
            f"{summary.heading(self.first)}: {track}",
            ["Rank", "Entry", *(summary.title(self.first, key) for key in keys), *about],
            rows,
            self._notes(entries, bool(tied), track),
            [
                "rank",
                "name",
                *keys,
                "coverage",
                "preset",
                "training_data",
                "images_per_second",
                "source",
            ],
        )
        return table, Comparison(f"{table.title}: all pairs", tests, []) if tests else None

    def _notes(self, entries: list[Entry], tied: bool, track: str) -> list[str]:
        ranked = "" if track == _UNRANKED else f"Ranked by {self.task.metrics.label(self.key)}. "
        notes = [
            *summary.caution(self.first),
            f"{ranked}Figures are {summary.units(self.first)}, with 95% intervals over subjects.",
        ]
        if tied:
            notes.append(
                "≈ Not separable from the leader (paired test, Holm-corrected over all pairs)."
            )
        if any(_preset(entry) not in ("", "paper") for entry in entries):
            notes.append("Only the unchanged paper preset stands for a paper's model.")
        for entry in entries:
            twins = [e.name for e in self.entries if e.predictions == entry.predictions]
            if (
                len(twins) > 1
                and (note := f"{' and '.join(twins)} score the same on every sample.") not in notes
            ):
                notes.append(note)
        return notes + [f"{e.name}: {e.result.unranked}." for e in entries if e.result.unranked]

    def breakdowns(self) -> Iterator[tuple[str, Table]]:
        """Groups show the figure that the board ranks by, which dropping faces cannot raise."""
        points = [entry.result.points for entry in self.entries]
        if any(points):
            table = self._breakdown("point", self.task.compared[0], points)
            table.columns.append("Coverage")
            for row, entry in zip(table.rows, self.entries, strict=True):
                row.append(summary.coverage_cell(entry.result))
            yield "point", table
        for name in dict.fromkeys(name for entry in self.entries for name in entry.result.groups):
            groups = [entry.result.groups.get(name, {}) for entry in self.entries]
            if any(groups):
                yield name, self._breakdown(name, self.key, groups)

    def _breakdown(self, name: str, key: str, tables: list[dict[str, Figures]]) -> Table:
        columns = list(dict.fromkeys(value for table in tables for value in table))
        rows = [
            [Cell(entry.name), *(Cell.number(table.get(value, {}).get(key)) for value in columns)]
            for entry, table in zip(self.entries, tables, strict=True)
        ]
        title = f"{summary.heading(self.first)}: {summary.title(self.first, key)} by {name}"
        return Table(title, ["Entry", *columns], rows)

    @property
    def missing_floor(self) -> str | None:
        """The entrant that this board should have as its floor, if it has none."""
        has_floor = any(entry.result.provenance.run.get("floor") for entry in self.entries)
        return None if has_floor else self.task.floor
