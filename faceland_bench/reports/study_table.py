"""A finished study as tables."""

from collections import defaultdict

import numpy as np

from faceland_bench import tasks
from faceland_bench.display.table import Cell, Table
from faceland_bench.reports import paper_tables, summary
from faceland_bench.runs.study import Plan


def grid(plan: Plan) -> Table:
    """Entrants by columns. Over several seeds: the mean and its standard deviation (ddof 1)."""
    results = [result for _, result in plan.results]
    task = tasks.get(plan.cells[0].protocol.task)
    keys = plan.study.metrics or list(task.compared[:1]) or [next(iter(task.metrics)).key]
    columns = list(dict.fromkeys((cell.column, key) for cell in plan.cells for key in keys))
    values = defaultdict(list)
    for cell, result in plan.results:
        for key in keys:
            values[cell.entrant, cell.column, key].append(
                result[key] if key in result.metrics else None
            )

    def show(found: list[float | None]) -> Cell:
        if not found or None in found:
            return Cell("")
        numbers = np.array(found, float)
        spread = f" ± {numbers.std(ddof=1):.2f}" if len(found) > 1 else ""
        return Cell(f"{numbers.mean():.2f}{spread}", float(numbers.mean()))

    entrants = [name for name in plan.entrants if any(cell.entrant == name for cell in plan.cells)]
    rows = [[Cell(name), *(show(values[name, *column]) for column in columns)] for name in entrants]
    titles = [
        f"{c} {task.metrics.label(k)}".strip() if len(keys) > 1 or not c else c for c, k in columns
    ]
    presets = ", ".join(dict.fromkeys(cell.preset for cell in plan.cells if cell.preset)) or "none"
    folds = ", ".join(map(str, dict.fromkeys(job.fold for job in plan.jobs)))
    notes = [summary.SYNTHETIC] if any(result.synthetic for result in results) else []
    notes.append(
        f"{', '.join(map(task.metrics.label, keys))} in percent. Preset: {presets}. Folds: {folds}."
    )
    notes += dict.fromkeys(note for result in results for note in result.notes)
    protocols = ", ".join(dict.fromkeys(result.protocol for result in results))
    return Table(
        f"{plan.study.description or 'Study'}: {protocols}", ["Entrant", *titles], rows, notes
    )


def tables(plan: Plan) -> list[Table]:
    """The grid, then each published table on these protocols with the study's rows added."""
    found = [grid(plan)]
    for like in plan.study.like:
        if fitting := [result for _, result in plan.results if paper_tables.takes(like, result)]:
            found.append(paper_tables.table(fitting, like))
    return found
