"""`fbench plot --protocol`: figures of submissions."""

from collections.abc import Sequence
from typing import Any

from faceland_bench import files, tasks
from faceland_bench.display import plots
from faceland_bench.outputs import Guard
from faceland_bench.protocol import catalogue
from faceland_bench.scoring.options import ScoreOptions


def plot_submissions(
    submissions: Sequence[tuple[Any, ScoreOptions]],
    protocol: files.PathLike,
    output: files.PathLike,
    overwrite: bool,
) -> None:
    """Write each of the task's figures as PDF, SVG and PNG."""
    guard = Guard(overwrite)
    with guard.reading():
        found = catalogue.get(protocol)
        task = tasks.get(found.task)
        figures = task.plot_submissions(
            [task.evaluate(each, found, options) for each, options in submissions]
        )
    with guard.folder(output, "a plot") as scratch:
        for name, figure in figures.items():
            plots.save(figure, scratch / name)
