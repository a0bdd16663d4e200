"""One result as tables and as a paragraph for a paper."""

from faceland_bench import tasks
from faceland_bench.display.table import Cell, Table
from faceland_bench.scoring.result import NOT_SCORED, Result
from faceland_bench.scoring.result import Table as Figures

SYNTHETIC = "SYNTHETIC data: these figures say nothing about real faces."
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


def heading(result: Result) -> str:
    return f"{result.protocol} (synthetic)" if result.synthetic else result.protocol


def caution(result: Result) -> list[str]:
    return [SYNTHETIC] if result.synthetic else []


def _folds_in_words(result: Result, status: str = "") -> str:
    count = len(result.folds)
    return f"{count} {status}{'fold' if count == 1 else 'folds'}"


def metric_cell(result: Result, key: str, interval: bool = True) -> Cell:
    metric = result.metrics.get(key)
    return Cell.number(metric.value, metric.ci if interval else None) if metric else Cell("")


def coverage(result: Result) -> float:
    return 100 * (1 - result.counts["missing"] / result.counts["expected"])


def coverage_cell(result: Result) -> Cell:
    """Never rounded up to 100 while something is missing."""
    value = coverage(result)
    return Cell(f"{min(value, 99.99) if value < 100 else value:.2f}", value)


def remarks(result: Result) -> list[str]:
    counts, (what, lost) = result.counts, tasks.get(result.task).count_in_words(result)
    size = (
        f"{counts['expected']:,} {what} in {_folds_in_words(result)} ({result.fold_status}); "
        f"{counts['missing']:,} {lost}, so coverage is {coverage_cell(result)}%."
    )
    reasons = [f"{title(result, k)}: {m.reason}." for k, m in result.metrics.items() if m.reason]
    if counts["missing"] == counts["expected"]:
        reasons = []
    return [*caution(result), size, *reasons, *result.notes, f"Signature: {result.signature}"]


def by_metric(result: Result) -> Table:
    columns = ["Metric", "Value", "95% interval"]
    if len(result.folds) > 1:
        columns.append("Spread over folds")
    rows = [
        [
            Cell(title(result, key)),
            Cell.number(metric.value),
            Cell(metric_cell(result, key).bounds),
            Cell.number(metric.fold_std),
        ][: len(columns)]
        for key, metric in result.metrics.items()
    ]
    return Table(
        f"{result.name} on {heading(result)}, {units(result)}", columns, rows, remarks(result)
    )


def as_row(result: Result, intervals: bool = True) -> Table:
    """The layout of a paper's table."""
    keys = list(result.metrics)
    row = [
        Cell(result.name),
        *(metric_cell(result, key, intervals) for key in keys),
        coverage_cell(result),
    ]
    columns = ["Method", *(title(result, key) for key in keys), "Coverage"]
    return Table(
        f"{heading(result)}, {units(result)}",
        columns,
        [row],
        remarks(result),
        ["name", *keys, "coverage"],
    )


def as_record(result: Result) -> Table:
    """One row that says all by itself what was measured, since CSV has no place for notes."""
    table = as_row(result)
    about = {"protocol": heading(result), "signature": result.signature}
    row = [*table.rows[0], Cell.number(result.counts["missing"]), *map(Cell, about.values())]
    return Table(table.title, [*(table.keys or ()), "missing", *about], [row])


def _breakdown(result: Result, name: str, parts: dict[str, Figures]) -> Table:
    metrics = tasks.get(result.task).metrics
    present = dict.fromkeys(key for figures in parts.values() for key in figures)
    keys = [key for key in present if key in _COUNTS or metrics[key].in_groups]
    intervals = result.group_intervals.get(name, {})

    def cell(part: str, key: str) -> Cell:
        digits = 0 if key in _COUNTS else 2
        return Cell.number(parts[part].get(key), intervals.get(part, {}).get(key), digits)

    rows = [[Cell(part), *(cell(part, key) for key in keys)] for part in parts]
    return Table(f"By {name}", [name.capitalize(), *(title(result, key) for key in keys)], rows)


def breakdowns(result: Result, most_points: int = 1000) -> list[Table]:
    tables = [_breakdown(result, name, parts) for name, parts in result.groups.items()]
    if 0 < len(result.points) <= most_points:
        tables.append(_breakdown(result, "point", result.points))
    return tables + tasks.get(result.task).extra_tables(result)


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
        f"Figures are means over folds, with {coverage_cell(result)}% coverage. The 95% intervals "
        f"resample {result.resampled} and do not cover training variance. "
        f"{left_out}Signature: {result.signature}"
    )
