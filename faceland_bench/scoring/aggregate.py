"""From each fold's figures to their mean, in the same way for scoring and for auditing."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.metric_table import MetricTable
from faceland_bench.scoring.result import Metric, Table


def percent(fraction: float | None) -> float | None:
    return None if fraction is None or not np.isfinite(fraction) else 100 * float(fraction)


def over_folds(tables: Sequence[Table], metrics: MetricTable) -> dict[str, Metric]:
    """Each metric's mean and spread (ddof 0) over the folds that give it."""
    found = {}
    for key in max(tables, key=len):
        values = [value for table in tables if (value := table.get(key)) is not None]
        info = metrics[key]
        if values and (len(values) == len(tables) or not info.needs_every_fold):
            found[key] = Metric(float(np.mean(values)), info.unit, float(np.std(values)), None)
        else:
            found[key] = Metric(None, info.unit, None, None, "no face was detected")
    return found


def group_figures(tables: Sequence[Table], metrics: MetricTable, count: int, missing: int) -> Table:
    """One group's row: its samples, and each metric's mean over the folds that have the group."""
    means = {key: metric.value for key, metric in over_folds(tables, metrics).items()}
    return {"count": count, "missing": missing, **means}


def mean_curve(x: Floats, folds: Iterable[Floats]) -> dict[str, list[float]]:
    mean = 100 * np.mean(list(folds), axis=0)
    return {"x": [float(f"{value:.6g}") for value in x], "y": mean.round(6).tolist()}


MOST_GROUPS = 1000


def members(subset: Subset, column: str) -> dict[str, Ints]:
    """The places in `subset` of each value of a column."""
    return places_by_value(subset.column(column))


def places_by_value(column: pl.Series) -> dict[str, Ints]:
    """The places of each value, numbers in numerical order."""
    table = column.to_frame("value").with_row_index("place")
    groups = table.group_by("value").agg("place")
    if len(groups) > MOST_GROUPS:
        raise BenchError(f"the column '{column.name}' has over {MOST_GROUPS} values to group by.")
    groups = groups.sort(pl.col("value").cast(pl.Float64, strict=False), "value")
    return {
        value: places.to_numpy()
        for value, places in zip(groups["value"], groups["place"], strict=True)
    }
