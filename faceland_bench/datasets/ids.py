"""Finding the manifest row that a submitted id means.

An exact id wins. Otherwise ids and paths are compared without regard to slash direction, letter
case or file extension, and one side may have folders in front that the other lacks. A name that
fits two images fits none.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from faceland_bench.datasets.dataset import find
from faceland_bench.metrics.arrays import Ints

UNKNOWN = -1
AMBIGUOUS = -2
_MOST_FOLDERS = 32
_EXTENSIONS = r"(\.(png|jpe?g|bmp|tiff?|p[pg]m|webp|npy|pts|ljson|json|feat|txt|mat))+(#\d+)?$"


def loose(ids: pl.Series, rules: Iterable[tuple[str, str]] = ()) -> pl.Series:
    """One spelling of each id. `rules` are a dataset's own replacements."""
    ids = (
        ids.str.normalize("NFC")
        .str.to_lowercase()
        .str.replace_all(r"[\\/]+(\./)*", "/")
        .str.replace(r"^\.?/", "")
        .str.replace(_EXTENSIONS, "$3")
    )
    for pattern, replacement in rules:
        ids = ids.str.replace(pattern, replacement)
    return ids


def _lookup(keys: pl.Series, table: pl.DataFrame) -> Ints:
    joined = keys.to_frame("key").join(table, on="key", how="left", maintain_order="left")
    return joined["row"].fill_null(UNKNOWN).to_numpy().astype(np.intp)


def _distinct(table: pl.DataFrame) -> pl.DataFrame:
    row = pl.col("row")
    only = pl.when(row.min() == row.max()).then(row.min()).otherwise(AMBIGUOUS)
    return table.group_by("key").agg(only.alias("row"))


def _without_first_folder(table: pl.DataFrame) -> pl.DataFrame:
    rest = pl.col("key").str.splitn("/", 2).struct[1]
    return table.with_columns(key=rest).drop_nulls()


class IdIndex:
    def __init__(self, table: pl.DataFrame, dataset: str = "") -> None:
        """`table` has the column `id`, and may have `path`. A `dataset` adds its own id rules."""
        self._table, self._dataset = table, dataset

    def _loose(self, ids: pl.Series) -> pl.Series:
        known = find(self._dataset)
        return loose(ids, known.id_rules if known else ())

    @cached_property
    def _names(self) -> pl.DataFrame:
        table = self._table
        columns = [table[name] for name in ("id", "path") if name in table.columns]
        rows = np.arange(len(table))
        names = pl.concat(
            pl.DataFrame({"key": self._loose(column), "row": rows}) for column in columns
        )
        return names.filter(pl.col("key") != "")

    @cached_property
    def _whole(self) -> pl.DataFrame:
        return _distinct(self._names)

    @cached_property
    def _tails(self) -> pl.DataFrame:
        tails = [_without_first_folder(self._names)]
        while not tails[-1].is_empty() and len(tails) < _MOST_FOLDERS:
            tails.append(_without_first_folder(tails[-1]))
        return _distinct(pl.concat(tails))

    def _exact(self, ids: pl.Series) -> Ints:
        """By bisection, which unlike a join needs no table as large as the manifest."""
        known, order = self._table["id"].rechunk(), ids.arg_sort().to_numpy()
        rising = None if known.is_sorted() else known.arg_sort().to_numpy()
        ordered = known if rising is None else known.gather(rising)
        rows = np.empty(len(ids), np.intp)
        rows[order] = ordered.search_sorted(ids.gather(order)).to_numpy().clip(max=len(known) - 1)
        rows = rows if rising is None else rising[rows].astype(np.intp)
        return np.where(known.gather(rows) == ids, rows, UNKNOWN)

    def rows(self, ids: pl.Series) -> Ints:
        """Each id's row, or UNKNOWN, or AMBIGUOUS."""
        if ids.equals(self._table["id"]):
            return np.arange(len(ids))
        rows = self._exact(ids)
        places = np.flatnonzero(rows == UNKNOWN)
        if places.size == 0:
            return rows
        unresolved = pl.DataFrame({"key": self._loose(ids.gather(places)), "place": places})
        for step in range(_MOST_FOLDERS):
            found = _lookup(unresolved["key"], self._whole)
            if step == 0 and (found == UNKNOWN).any():
                found = np.where(found == UNKNOWN, _lookup(unresolved["key"], self._tails), found)
            rows[unresolved["place"].to_numpy()] = found
            unresolved = _without_first_folder(unresolved.filter(found == UNKNOWN))
            if unresolved.is_empty():
                break
        return rows
