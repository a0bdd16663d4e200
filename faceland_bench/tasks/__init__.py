"""The tasks. Each is one package, and other packages can add theirs."""

from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any

from faceland_bench import files
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import unknown
from faceland_bench.formats.pair_lists import lists_pairs
from faceland_bench.formats.reading import LABELS, POINTS_OR_BOXES
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.evaluation import Evaluation
from faceland_bench.scoring.means import MeanEvaluation
from faceland_bench.scoring.metric_table import MetricInfo, MetricTable
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.tasks import truth_files
from faceland_bench.tasks.task import Task

__all__ = ["MeanEvaluation", "MetricInfo", "MetricTable", "Subset", "Task"]

GROUP = "faceland_bench.tasks"
_BUNDLED = ("landmarks", "recognition", "detection")


@cache
def get(name: str) -> Task:
    """The bundled tasks are found without a search of every installed package, which is slow."""
    task: Task
    if name in _BUNDLED:
        task = import_module(f"{__name__}.{name}.task").TASK
        return task
    from importlib.metadata import entry_points

    for point in entry_points(group=GROUP, name=name):
        task = point.load()()
        return task
    raise unknown("task", name, (*_BUNDLED, *entry_points(group=GROUP).names))


def evaluate_alone(submission: Any, options: ScoreOptions) -> Evaluation:
    """Hand a submission that has no protocol to the task that its files call for.

    Without a truth, or with a trial list, it is recognition. Points on both sides mean landmarks,
    and so does an empty list against points. Otherwise boxes mean detection.
    """
    if options.task is not None:
        return get(options.task).evaluate_alone(submission, options)
    if options.truth is None or lists_pairs(options.truth, options.reading_the_truth):
        return get("recognition").evaluate_alone(submission, options)
    entry, truth = truth_files.read_both(submission, POINTS_OR_BOXES, LABELS, options)
    has_points = any(rows.has_points for rows in entry.parts.values())
    has_boxes = any(rows.has_boxes for rows in entry.parts.values())
    is_detection = truth.points is None or (has_boxes and not has_points)
    task = get("detection" if is_detection and truth.face_boxes is not None else "landmarks")
    return task.evaluate_alone(entry, replace(options, truth=truth))


def open_benchmark(
    protocol: files.PathLike | Protocol,
    data: files.PathLike | Manifest | None = None,
    splits: files.PathLike | None = None,
) -> Benchmark:
    """A protocol, by its name or its file, applied to its data."""
    found = catalogue.get(protocol)
    return Benchmark(found, get(found.task), data, splits)
