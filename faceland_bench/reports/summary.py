"""One entry as tables and as a paragraph for a paper, and the wording that all tables share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from faceland_bench import tasks
from faceland_bench.display.table import Cell, Table
from faceland_bench.reports.rows import Row, repeat_notes
from faceland_bench.scoring.result import NOT_SCORED, Result
from faceland_bench.scoring.result import Table as Figures

SYNTHETIC = "SYNTHETIC data: these figures say nothing about real faces."
COVERAGE = "Coverage (%) ↑"
_COUNTS = {
    "count": "Images",
    "missing": "Missing",
    "genuine": "Mated pairs",
    "impostors": "Non-mated pairs",
}


def title(result: Result, key: str) -> str:
    """A metric's heading, with the result's threshold where that is part of it."""
    if key == "count":
        return tasks.get(result.task).count_in_words(result)[0].capitalize()
    return _COUNTS.get(key) or tasks.get(result.task).metrics.label(key, result.threshold)


def arrow(result: Result, key: str) -> str:
    """Points the better way. A count has none."""
    info = tasks.get(result.task).metrics.get(key)
    return "" if info is None else "↑" if info.higher_is_better else "↓"


def column(result: Result, key: str, name: str | None = None) -> str:
    """A column's heading, such as "NME (%) ↓". A `name` stands in for the metric's own."""
    info, name = tasks.get(result.task).metrics.get(key), name or title(result, key)
    unit = f" ({info.unit})" if info and info.unit else ""
    return f"{name}{unit} {arrow(result, key)}".rstrip()


def heading(result: Result) -> str:
    return f"{result.protocol} (synthetic)" if result.synthetic else result.protocol


def caution(result: Result) -> list[str]:
    return [SYNTHETIC] if result.synthetic else []


def _folds_in_words(result: Result, status: str = "") -> str:
    count = len(result.folds)
    return f"{count} {status}{'fold' if count == 1 else 'folds'}"


def coverage_cell(value: float) -> Cell:
    """It is never rounded up to 100 while something is missing."""
    return Cell(f"{min(value, 99.99) if value < 100 else value:.2f}", value)


def how_to_read(rows: Sequence[Row], intervals: bool = True) -> list[str]:
    """The notes that say what ± and the brackets mean in a table of these rows."""
    seeds = {row.seeds for row in rows}
    resampled = " or ".join(dict.fromkeys(row.first.resampled or "subjects" for row in rows))
    notes = []
    if max(seeds) > 1:
        notes.append("± is the sample standard deviation over seeds.")
    if intervals and max(seeds) > 1:
        notes.append(f"95% intervals cover test {resampled} and seeds.")
        if 1 in seeds:
            notes.append("With one seed, training variance is not covered.")
    elif intervals:
        notes.append(f"95% intervals cover test {resampled}, and not training variance.")
    return [*([" ".join(notes)] if notes else []), *repeat_notes(rows)]


def missing_notes(rows: Sequence[Row], keys: Sequence[str]) -> list[str]:
    """Says which of the metrics an entry could improve by missing hard samples."""
    skipping = [
        title(rows[0].first, key) for key in keys if rows[0].task.metrics[key].skips_missing
    ]
    if not (skipping and any(row.missing for row in rows)):
        return []
    return [f"Missed samples are left out of {', '.join(skipping)}, so mind the coverage."]


def remarks(row: Row) -> list[str]:
    result, (what, lost) = row.first, row.task.count_in_words(row.first)
    missing = np.mean([own.counts["missing"] for own in row.results])
    size = (
        f"{result.counts['expected']:,} {what} in {_folds_in_words(result)} "
        f"({result.fold_status}); {round(missing, 1):,.10g} {lost}, so coverage is "
        f"{coverage_cell(row.coverage)}%."
    )
    seeds = repeat_notes([row])
    if row.seeds > 1:
        numbers = ", ".join(str(own.seed) for own in row.results)
        seeds = [f"Means over {row.seeds} seeds ({numbers}).", *how_to_read([row])]
    notes = []
    for own in row.results:
        if own.counts["missing"] < own.counts["expected"]:
            notes += [f"{title(own, k)}: {m.reason}." for k, m in own.metrics.items() if m.reason]
        notes += own.notes
    return [*caution(result), size, *seeds, *dict.fromkeys(notes), f"Signature: {result.signature}"]


def by_metric(row: Row) -> Table:
    result, columns = row.first, ["Metric", "Value", "95% interval"]
    if len(result.folds) > 1:
        columns.append("Spread over folds")

    def line(key: str) -> list[Cell]:
        cell = row.metric(key)
        fold_std = row.cell(key, lambda own: (own.metrics[key].fold_std, None)).value
        name = Cell(title(result, key))
        bounds = Cell(cell.bounds, cell.interval[0] if cell.interval else None, digits=-1)
        return [name, replace(cell, interval=None), bounds, Cell.number(fold_std)]

    rows = [line(key)[: len(columns)] for key in row.metrics]
    return Table(f"{row.name} on {heading(result)}, {units(result)}", columns, rows, remarks(row))


def with_meanings(row: Row) -> Table:
    """The table of `by_metric` for a web page, which has room to say what each metric is."""
    table = by_metric(row)
    table.columns.append("Meaning")
    for line, key in zip(table.rows, row.metrics, strict=True):
        line[0] = Cell(column(row.first, key))
        line.append(Cell(row.task.metrics[key].meaning))
    return table


def as_row(row: Row) -> Table:
    """The layout of a paper's table."""
    result, keys = row.first, row.metrics
    return Table(
        heading(result),
        ["Method", *(column(result, key) for key in keys), COVERAGE],
        [[Cell(row.name), *map(row.metric, keys), coverage_cell(row.coverage)]],
        [*how_to_read([row]), *remarks(row)],
        ["name", *keys, "coverage"],
    )


def as_record(row: Row) -> Table:
    """One row that says all by itself what was measured, since CSV has no place for notes."""
    table, result = as_row(row), row.first
    about = {"protocol": heading(result), "signature": result.signature}
    cells = [*table.rows[0], Cell.number(result.counts["missing"]), *map(Cell, about.values())]
    return Table(table.title, [*(table.keys or ()), "missing", *about], [cells])


def _breakdown(
    row: Row, name: str, parts: dict[str, Figures], figure: Callable[[str, str], Cell]
) -> Table:
    def cell(part: str, key: str) -> Cell:
        found = figure(part, key)
        if key not in _COUNTS or found.value is None:
            return found
        return Cell.number(found.value, digits=0 if found.value % 1 == 0 else 1)

    present = dict.fromkeys(key for figures in parts.values() for key in figures)
    metrics = row.task.metrics
    keys = [k for k in present if k in _COUNTS or (metrics.get(k) and metrics[k].in_groups)]
    rows = [[Cell(part), *(cell(part, key) for key in keys)] for part in parts]
    return Table(f"By {name}", [name.capitalize(), *(column(row.first, k) for k in keys)], rows)


def by_group(row: Row) -> list[Table]:
    groups = row.first.groups.items()
    return [_breakdown(row, name, parts, partial(row.in_group, name)) for name, parts in groups]


def breakdowns(row: Row, most_points: int = 1000) -> list[Table]:
    """The tables by group and by point, and the task's own for each seed."""
    tables = by_group(row)
    if 0 < len(row.first.points) <= most_points:
        tables.append(_breakdown(row, "point", row.first.points, row.at_point))
    for result in row.results:
        mark = f", seed {result.seed}" if row.seeds > 1 else ""
        tables += [replace(t, title=t.title + mark) for t in row.task.extra_tables(result)]
    return tables


def printed(row: Row, form: str) -> list[Table]:
    """What `fbench score` prints in each format."""
    if form == "table":
        return [*breakdowns(row, most_points=10), by_metric(row)]
    if form == "csv":
        return [as_record(row)]
    notes = [*caution(row.first), *how_to_read([row])]
    about = f"{row.name} on {heading(row.first)}"
    groups = (replace(t, title=f"{t.title}: {about}", notes=notes) for t in by_group(row))
    return [as_row(row), *groups]


def units(result: Result) -> str:
    others = [f"{title(result, k)} in {m.unit}" for k, m in result.metrics.items() if m.unit != "%"]
    percent = ["in percent"] if len(others) < len(result.metrics) else []
    return "; ".join([*percent, *others])


def unscored(result: Result) -> list[str]:
    """The sentences that say which labelled samples the figures leave out."""
    return [note.removeprefix(NOT_SCORED) for note in result.notes if note.startswith(NOT_SCORED)]


def methods_paragraph(result: Result) -> str:
    left_out = "".join(f"Not scored: {note.partition('. ')[0]}. " for note in unscored(result))
    return (
        f"We evaluated with faceland-bench {result.provenance.fbench_version} under the protocol "
        f"{heading(result)}, on {_folds_in_words(result, result.fold_status + ' ')}. "
        f"{tasks.get(result.task).describe_method(result)} "
        f"Figures are means over folds, with {coverage_cell(Row.of(result).coverage)}% "
        f"coverage. The 95% intervals resample {result.resampled} and do not cover training "
        f"variance. {left_out}Signature: {result.signature}"
    )
