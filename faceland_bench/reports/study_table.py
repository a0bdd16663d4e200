"""A finished study as tables."""

from collections import defaultdict
from dataclasses import replace

from faceland_bench import tasks
from faceland_bench.display.table import Cell, Table
from faceland_bench.errors import BenchError
from faceland_bench.reports import paper_tables, summary
from faceland_bench.reports.rows import Row, load_rows, seed_counts
from faceland_bench.runs.study import Plan


def _rows(plan: Plan) -> dict[tuple[str, str], Row]:
    """The seeds of each entrant and column."""
    results = defaultdict(list)
    for cell, result in plan.results:
        results[cell.entrant, cell.column].append(result)
    rows = {}
    for place, own in results.items():
        rows[place], *others = load_rows(own)
        if others:
            raise BenchError(
                f"the seeds of {own[0].name} differ in more than their seed, such as in the files "
                "that they loaded, so they have no mean. Show them with fbench table."
            )
    return rows


def grid(plan: Plan, found: dict[tuple[str, str], Row]) -> Table:
    """Entrants by columns. Over several seeds: the mean and its standard deviation (ddof 1)."""
    results = [result for _, result in plan.results]
    task = tasks.get(plan.cells[0].protocol.task)
    keys = plan.study.metrics or list(task.compared[:1]) or [next(iter(task.metrics)).key]
    columns = list(dict.fromkeys((cell.column, key) for cell in plan.cells for key in keys))

    def show(entrant: str, column: str, key: str) -> Cell:
        row = found.get((entrant, column))
        return replace(row.metric(key), interval=None) if row else Cell("")

    entrants = [name for name in plan.entrants if any(cell.entrant == name for cell in plan.cells)]
    rows = [[Cell(name), *(show(name, *column) for column in columns)] for name in entrants]
    titles = [
        f"{c} {task.metrics.label(k)}".strip() if len(keys) > 1 or not c else c for c, k in columns
    ]
    presets = ", ".join(dict.fromkeys(cell.preset for cell in plan.cells if cell.preset)) or "none"
    folds = ", ".join(map(str, dict.fromkeys(job.fold for job in plan.jobs)))
    notes = [summary.SYNTHETIC] if any(result.synthetic for result in results) else []
    notes.append(
        f"{', '.join(map(task.metrics.label, keys))} in percent. Preset: {presets}. Folds: {folds}."
    )
    if len({cell.seed for cell in plan.cells}) > 1 and found:
        titles.append("Seeds")
        for name, cells in zip(entrants, rows, strict=True):
            cells.append(Cell(seed_counts(row for key, row in found.items() if key[0] == name)))
        notes += summary.how_to_read(list(found.values()), intervals=False)
    notes += dict.fromkeys(note for result in results for note in result.notes)
    protocols = ", ".join(dict.fromkeys(result.protocol for result in results))
    return Table(
        f"{plan.study.description or 'Study'}: {protocols}", ["Entrant", *titles], rows, notes
    )


def tables(plan: Plan) -> list[Table]:
    """The grid, then each published table on these protocols with the study's rows added."""
    rows = _rows(plan)
    found = [grid(plan, rows)]
    for like in plan.study.like:
        if fitting := [row for row in rows.values() if paper_tables.takes(like, row.first)]:
            found.append(paper_tables.with_rows(like, fitting))
    return found
