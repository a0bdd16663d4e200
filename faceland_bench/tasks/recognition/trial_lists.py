"""Giving each pair of a trial list its score, from embeddings or from a list of scores."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from faceland_bench.datasets.ids import AMBIGUOUS, IdIndex
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.pair_lists import PairList, numbers_of
from faceland_bench.formats.submission import Predictions
from faceland_bench.metrics.arrays import Floats, Ints, Mask, Numbers, distinct
from faceland_bench.metrics.similarity import Cosine, row_blocks
from faceland_bench.metrics.templates import pool

SIDES = ("template", "image")


def _places(ids: pl.Series, names: pl.Series) -> Ints:
    """The place among `ids` of each distinct name, which is negative if it has none."""
    if ids.is_duplicated().any():
        raise BenchError(
            f"ids are repeated (first: {some(ids.filter(ids.is_duplicated()).unique())})."
        )
    found = IdIndex(ids.to_frame("id")).rows(names.alias("id"))
    if (found == AMBIGUOUS).any():
        raise BenchError(
            f"{some(names.filter(found == AMBIGUOUS).sort())} fit several images each."
        )
    if len(np.unique(found[found >= 0])) < np.count_nonzero(found >= 0):
        shared = names.filter(pl.Series(found).is_duplicated() & (found >= 0)).sort()
        raise BenchError(f"different names ({some(shared)}) fit one image. Give whole paths.")
    return found


def _images(listed: PairList) -> Numbers:
    """Which of a list's known names are those of images, and not of subjects."""
    return np.union1d(*(numbers_of(listed.names[side].unique()) for side in SIDES))


def _rows(ids: pl.Series, trials: PairList) -> list[Numbers]:
    """For each side of the pairs, the places among `ids`."""
    images, rows = _images(trials), np.full(len(trials.known_names), -1, np.int32)
    rows[images] = _places(ids, trials.known_names.gather(images))
    return [rows[numbers_of(trials.names[side])] for side in SIDES]


def _refuse_absent(trials: PairList, absent: Mask, allow_missing: bool) -> None:
    if absent.any() and (absent.all() or not allow_missing):
        first = " and ".join(trials.names.select(SIDES).row(int(absent.argmax())))
        fix = "Pass --allow-missing to count these as failures."
        if absent.all():
            fix = (
                "A list of templates needs --templates, with the same names in its column template."
            )
        raise BenchError(
            f"{absent.sum():,} of {len(absent):,} pairs have no score or embedding (first: "
            f"{first}). {fix}"
        )


def pooled(
    rows: Predictions, members: pl.DataFrame, allow_missing: bool
) -> tuple[Predictions, int]:
    """An embedding for each template, and how many of their images failed or are absent."""
    if rows.gallery_ids is not None:
        raise BenchError("is a score matrix, and --templates pools embeddings.")
    ids = members["id"].unique().sort()
    places = _places(rows.ids, ids)[ids.search_sorted(members["id"]).to_numpy()]
    if (absent := places < 0).any() and (absent.all() or not allow_missing):
        raise BenchError(
            f"{absent.sum():,} of the templates' {len(absent):,} images have no embedding (first: "
            f"{some(members['id'].filter(absent))}). Pass --allow-missing to pool the others."
        )
    names = members["template"].unique().sort()
    templates = names.search_sorted(members["template"]).to_numpy().astype(np.intp)
    vectors, failed = pool(rows.values, places, templates, members["media"].to_numpy())
    return Predictions(names.alias("id"), vectors), int(failed.sum())


def from_vectors(rows: Predictions, trials: PairList, allow_missing: bool) -> Floats:
    """Cosines of embeddings, or the cells of a score matrix."""
    first, second = _rows(rows.ids, trials)
    scores = np.full(len(first), np.nan)
    if rows.gallery_ids is None:
        found = (first >= 0) & (second >= 0)
        _refuse_absent(trials, ~found, allow_missing)
        (gallery, columns), (probes, lines) = distinct(first[found]), distinct(second[found])
        scores[found] = Cosine(rows.values[gallery], rows.values[probes]).pairs(lines, columns)
        return scores
    sides, found = _rows(rows.gallery_ids, trials), np.zeros(len(scores), bool)
    for row, column in ((first, sides[1]), (second, sides[0])):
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
    a, b = (numbers_of(listed.names[side]) for side in SIDES)
    given = pl.DataFrame({"a": a, "b": b, "score": listed.scores}).unique()
    if given.select("a", "b").is_duplicated().any():
        raise BenchError("lists a pair twice, with different scores.")
    images = _images(listed).astype(np.int32)
    rows = _rows(listed.known_names.gather(images), trials)
    first, second = (np.where(side >= 0, images[side], -1) for side in rows)
    ways = [
        pl.DataFrame({"a": x, "b": y}).join(given, ["a", "b"], "left", maintain_order="left")
        for x, y in ((first, second), (second, first))
    ]
    scores = ways[0]["score"].fill_null(ways[1]["score"])
    _refuse_absent(trials, scores.is_null().to_numpy(), allow_missing)
    return scores.to_numpy()


def sorted_text(trials: PairList) -> Iterator[bytes]:
    """The pairs as CSV in sorted order, a piece at a time, for the signature."""
    known, (first, second) = trials.known_names, (numbers_of(trials.names[s]) for s in SIDES)
    pairs = first.astype(np.int64) * len(known) + second
    pairs.sort()
    for part in row_blocks(len(pairs), 1, 1 << 20):
        sides = map(known.gather, np.divmod(pairs[part], len(known)))
        table = pl.DataFrame(dict(zip(SIDES, sides, strict=True)))
        yield table.write_csv(include_header=part.start == 0).encode()
