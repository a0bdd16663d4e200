"""Giving each pair of a trial list its score, from embeddings or from a list of scores."""

import numpy as np
import polars as pl

from faceland_bench.datasets.ids import AMBIGUOUS, IdIndex
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.pair_lists import PairList
from faceland_bench.formats.submission import Predictions
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.metrics.similarity import Cosine

SIDES = ("template", "image")


def _rows(ids: pl.Series, wanted: list[pl.Series]) -> list[Ints]:
    """The place among `ids` of each wanted name, which is negative if it has none."""
    if ids.is_duplicated().any():
        raise BenchError(
            f"ids are repeated (first: {some(ids.filter(ids.is_duplicated()).unique())})."
        )
    names = pl.concat([side.alias("id").unique() for side in wanted]).unique()
    found = IdIndex(ids.to_frame("id")).rows(names)
    if (found == AMBIGUOUS).any():
        raise BenchError(
            f"{some(names.filter(found == AMBIGUOUS).sort())} fit several images each."
        )
    if len(np.unique(found[found >= 0])) < np.count_nonzero(found >= 0):
        shared = names.filter(pl.Series(found).is_duplicated() & (found >= 0)).sort()
        raise BenchError(f"different names ({some(shared)}) fit one image. Give whole paths.")
    return [found[side.cast(pl.Enum(names)).to_physical().to_numpy()] for side in wanted]


def _refuse_absent(trials: PairList, absent: Mask, allow_missing: bool) -> None:
    if absent.any() and (absent.all() or not allow_missing):
        first = " and ".join(trials.names.select(SIDES).row(int(absent.argmax())))
        raise BenchError(
            f"{absent.sum():,} of {len(absent):,} pairs have no score or embedding (first: "
            f"{first}). Pass --allow-missing to count these as failures."
        )


def from_vectors(rows: Predictions, trials: PairList, allow_missing: bool) -> Floats:
    """Cosines of embeddings, or the cells of a score matrix."""
    sides, scores = [trials.names[side] for side in SIDES], np.full(len(trials.names), np.nan)
    first, second = _rows(rows.ids, sides)
    if rows.gallery_ids is None:
        found = (first >= 0) & (second >= 0)
        scores[found] = Cosine(rows.values, rows.values).pairs(first[found], second[found])
    else:
        columns, found = _rows(rows.gallery_ids, sides), np.zeros(len(scores), bool)
        for row, column in ((first, columns[1]), (second, columns[0])):
            present = (row >= 0) & (column >= 0)
            scores[present] = rows.values[row[present], column[present]]
            found |= present
    _refuse_absent(trials, ~found, allow_missing)
    return scores


def from_scores(listed: PairList, trials: PairList, allow_missing: bool) -> Floats:
    """A pair may be listed the other way round, unless it is listed both ways."""
    if listed.scores is None or not set(SIDES) <= set(listed.names.columns):
        raise BenchError(
            "expected two images and a score in each row; rows are never paired by position."
        )
    images = pl.concat([listed.names[side].alias("id").unique() for side in SIDES]).unique()
    a, b = (listed.names[side].cast(pl.Enum(images)).to_physical().cast(pl.Int64) for side in SIDES)
    given = pl.DataFrame({"a": a, "b": b, "score": listed.scores}).unique()
    if given.select("a", "b").is_duplicated().any():
        raise BenchError("lists a pair twice, with different scores.")
    first, second = _rows(images, [trials.names[side] for side in SIDES])
    ways = [
        pl.DataFrame({"a": x, "b": y}).join(given, ["a", "b"], "left", maintain_order="left")
        for x, y in ((first, second), (second, first))
    ]
    scores = ways[0]["score"].fill_null(ways[1]["score"])
    _refuse_absent(trials, scores.is_null().to_numpy(), allow_missing)
    return scores.to_numpy()
