"""The tasks. Each is one package, and other packages can add theirs."""

from functools import cache
from importlib import import_module

from faceland_bench import files
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import unknown
from faceland_bench.formats.pair_lists import lists_pairs
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.means import MeanEvaluation
from faceland_bench.scoring.metric_table import MetricInfo, MetricTable
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.tasks.task import Task

__all__ = ["MeanEvaluation", "MetricInfo", "MetricTable", "Subset", "Task"]

GROUP = "faceland_bench.tasks"
_BUNDLED = ("landmarks", "recognition")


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


def without_protocol(options: ScoreOptions) -> Task:
    """A truth means landmarks, unless it is a trial list. Without one, the scores have labels."""
    is_matching = options.truth is None or lists_pairs(options.truth, options.reading_the_truth)
    return get("recognition" if is_matching else "landmarks")


def open_benchmark(
    protocol: files.PathLike | Protocol,
    data: files.PathLike | Manifest | None = None,
    splits: files.PathLike | None = None,
) -> Benchmark:
    """A protocol, by its name or its file, applied to its data."""
    found = catalogue.get(protocol)
    return Benchmark(found, get(found.task), data, splits)
