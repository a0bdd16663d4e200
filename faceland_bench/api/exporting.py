"""Writing a protocol's lists for someone who trains and predicts in their own code."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import files, tasks
from faceland_bench.datasets.manifest import FRAME, PALETTE
from faceland_bench.errors import BenchError, warn
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Declared, Parts, Predictions, Submission
from faceland_bench.formats.tables import write_csv
from faceland_bench.outputs import Guard
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset

_LISTS = ("train", "val", "auxiliary", "test")
FOR_THE_HOLDER = (
    "These lists are for someone who holds the labels. Do not hand them out: the folds together "
    "hold the test labels, and ids and paths name the subjects. For that, use fbench challenge."
)


def _listing(subset: Subset, role: str) -> pl.DataFrame:
    """A list to "train" on has the labels, and one to "test" on has none."""
    manifest = subset.manifest
    wanted = ("id", "synthetic") if role == "test" else ("id", "subject", "modality", "synthetic")
    table = pl.DataFrame([subset.column(n) for n in wanted if n in manifest.table.columns])
    if manifest.images is not manifest.ids:
        table = table.with_columns(image=manifest.images.gather(subset.rows))
    if "path" in manifest.table.columns:
        table = table.with_columns(
            path=pl.Series(manifest.path_texts, dtype=pl.String).gather(subset.rows)
        )
    table = table.hstack(
        [subset.column(n) for n in (FRAME, PALETTE) if n in manifest.table.columns]
    )
    return tasks.get(subset.protocol.task).exported(table, subset, role)


def _training_lists(benchmark: Benchmark, fold: int) -> dict[str, pl.DataFrame]:
    subsets = {role: benchmark.train(fold, (role,)) for role in ("train", "val")}
    return {role: _listing(s, "train") for role, s in subsets.items() if s and subsets["train"]}


def export(
    protocol: files.PathLike | Protocol,
    output: files.PathLike,
    *,
    data: files.PathLike | None = None,
    splits: files.PathLike | None = None,
    fold: int | Iterable[int] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a protocol's lists, for training and predicting in your own code.

    They are for someone who holds the labels: one fold's training lists have the test labels of
    the others, and ids and paths name the subjects. To hand data out, use `challenge`.

    Parameters
    ----------
    protocol : str or path
        A bundled protocol's name, or a `.toml` file.
    output : path
        The folder for `fold-N/{train,val,auxiliary,test}.csv`, `splits.csv` and `template.json`.
        The test lists hold no labels.
    data : path, optional
        A folder with `manifest.csv`, in place of the imported dataset.
    splits : path, optional
        Your own folds, as rows of `fold,role,subject`.
    fold : int or list of int, optional
        Only these folds.
    overwrite : bool
        Replace the lists of another protocol.

    Returns
    -------
    pathlib.Path
        The folder.

    Examples
    --------
    >>> folder = export("demo-landmarks", "lists", fold=1)
    >>> sorted(path.name for path in (folder / "fold-1").glob("*.csv"))
    ['auxiliary.csv', 'test.csv', 'train.csv', 'val.csv']
    """
    guard = Guard(overwrite)
    with guard.reading():
        benchmark = tasks.open_benchmark(protocol, data, splits)
    folds = benchmark.chosen(fold)
    earlier = [Path(output, f"fold-{n}", f"{name}.csv") for n in folds for name in _LISTS]
    if shortfalls := benchmark.shortfalls(folds):
        warn(f"This is a partial copy of {benchmark.protocol.name}: {shortfalls[0]}.")
    parts: Parts = {}
    roles, absent = [], set()
    origin = f"the lists of {benchmark.protocol.name}"
    with guard.reading(), guard.folder(output, origin, obsolete=earlier) as folder:
        for fold in folds:
            test = tasks.get(benchmark.protocol.task).items(benchmark.test(fold))
            lists = {"test": _listing(test, "test")}
            try:
                lists |= _training_lists(benchmark, fold)
                if auxiliary := benchmark.auxiliary(fold, ("train",)):
                    lists["auxiliary"] = _listing(auxiliary, "train")
            except BenchError as error:
                absent.add(f"Some training lists are left out. {error}")
            for name, table in lists.items():
                write_csv(folder / f"fold-{fold}" / f"{name}.csv", table)
            parts[fold] = Predictions(test.ids, np.full((len(test), 1), np.nan))
            roles += [(fold, role, who) for who, role in sorted(benchmark.roles(fold).items())]
        write_csv(
            folder / "splits.csv", pl.DataFrame(roles, ["fold", "role", "subject"], orient="row")
        )
        files.write(folder / "README.txt", FOR_THE_HOLDER + "\n")
        write_json(folder / "template.json", Submission(parts, Declared("my method", "")))
    for message in sorted(absent):
        warn(message)
    return Path(output)
