"""Writing a protocol's lists for someone who trains and predicts in their own code."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import files
from faceland_bench.datasets.manifest import with_numbers
from faceland_bench.errors import BenchError, warn
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Declared, Parts, Predictions, Submission
from faceland_bench.formats.tables import write_csv
from faceland_bench.outputs import Guard
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset

_LISTS = ("train", "val", "auxiliary", "test")


def _listing(subset: Subset, labels: bool, training: bool = False) -> pl.DataFrame:
    manifest = subset.manifest
    wanted = ("id", "subject", "modality", "synthetic") if labels else ("id", "synthetic")
    table = pl.DataFrame([subset.column(n) for n in wanted if n in manifest.table.columns])
    if "path" in manifest.table.columns:
        paths = [str(path or "") for path in manifest.paths_if_any(subset.rows)]
        table = table.with_columns(path=pl.Series(paths, dtype=pl.String))
    if subset.protocol.task == "landmarks":
        boxes = subset.exact_boxes if training else subset.boxes
        return with_numbers(table, subset.points if labels else None, boxes.round(3))
    return (
        table
        if training
        else table.with_columns(role=np.where(subset.in_gallery, "gallery", "probe"))
    )


def _training_lists(benchmark: Benchmark, fold: int) -> dict[str, pl.DataFrame]:
    train = benchmark.train(fold, ("train",))
    if len(train) == 0:
        return {}
    lists = {"train": _listing(train, True, True)}
    if len(benchmark.train(fold, ("val",))):
        lists["val"] = _listing(benchmark.train(fold, ("val",)), True, True)
    return lists


def export(
    protocol: files.PathLike | Protocol,
    output: files.PathLike,
    *,
    data: files.PathLike | None = None,
    splits: files.PathLike | None = None,
    fold: int | Iterable[int] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write `fold-N/{train,val,auxiliary,test}.csv`, `splits.csv` and `template.json`.

    The test lists hold no labels.
    """
    guard = Guard(overwrite)
    with guard.reading():
        benchmark = Benchmark(protocol, data, splits)
    folds = benchmark.chosen(fold)
    earlier = [Path(output, f"fold-{n}", f"{name}.csv") for n in folds for name in _LISTS]
    if shortfalls := benchmark.shortfalls(folds):
        warn(f"This is a partial copy of {benchmark.protocol.name}: {shortfalls[0]}.")
    parts: Parts = {}
    roles, absent = [], set()
    origin = f"the lists of {benchmark.protocol.name}"
    with guard.reading(), guard.folder(output, origin, obsolete=earlier) as folder:
        for fold in folds:
            test = benchmark.test(fold)
            lists = {"test": _listing(test, False)}
            try:
                lists |= _training_lists(benchmark, fold)
                if auxiliary := benchmark.auxiliary(fold, ("train",)):
                    lists["auxiliary"] = _listing(auxiliary, True, True)
            except BenchError as error:
                absent.add(f"Some training lists are left out. {error}")
            for name, table in lists.items():
                write_csv(folder / f"fold-{fold}" / f"{name}.csv", table)
            parts[fold] = Predictions(test.ids, np.full((len(test), 1), np.nan))
            roles += [(fold, role, who) for who, role in sorted(benchmark.roles(fold).items())]
        write_csv(
            folder / "splits.csv", pl.DataFrame(roles, ["fold", "role", "subject"], orient="row")
        )
        write_json(folder / "template.json", Submission(parts, Declared("my method", "")))
    for message in sorted(absent):
        warn(message)
    return Path(output)
