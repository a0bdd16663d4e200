"""Probe × gallery scores, produced a block at a time so that memory stays bounded."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_bench import threads
from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, Ints, Mask, grouped, numeric

BLOCK_PAIRS = 3 << 20
_CELLS_A_PAIR = 64  # about so many cells of a matrix product cost as much as one pair on its own
_STEP = 2.0**-30
_ROUNDER = 1.5 * 2.0**52 * _STEP  # adding and subtracting it rounds a cosine to a multiple of _STEP
_NUMBERS_AT_ONCE = 1 << 17


def row_blocks(rows: int, columns: int, size: int | None = None) -> Iterator[slice]:
    step = max(1, (size or BLOCK_PAIRS) // max(columns, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


class Similarity(Protocol):
    """Scores in float64. Every score of a failed probe or gallery image is NaN."""

    shape: tuple[int, int]
    step: float | None
    """What every score is a whole multiple of, if there is such a number."""

    @property
    def failed_probes(self) -> NDArray[np.bool_]: ...

    @property
    def failed_gallery(self) -> NDArray[np.bool_]: ...

    def block(self, rows: slice) -> Floats: ...

    def pairs(self, rows: Ints, columns: Ints) -> Floats: ...

    def part(self, probes: Mask, gallery: Mask) -> Similarity: ...


def unit_rows(vectors: NDArray[Any]) -> Floats:
    """Unit-length float64 rows. A row that is non-finite or all zero becomes NaN."""
    rows = vectors.astype(np.float64, order="C")
    with np.errstate(all="ignore"):
        squared = np.vecdot(rows, rows)
        if (extreme := ~((squared > 1e-200) & (squared < 1e200))).any():
            rows[extreme] /= np.abs(rows[extreme]).max(axis=1, keepdims=True)
            squared[extreme] = np.square(rows[extreme]).sum(axis=1)
        rows *= (1 / np.sqrt(squared))[:, None]
    return rows


def _rounded(cosines: Floats) -> Floats:
    cosines += _ROUNDER
    cosines -= _ROUNDER
    return cosines


class Cosine:
    """Cosines in float64, rounded to 2^-30 so that equal ones tie in any order of summation."""

    step: float | None = _STEP

    def __init__(self, gallery: ArrayLike, probes: ArrayLike) -> None:
        self.gallery, self.probes = numeric(gallery, "the gallery"), numeric(probes, "the probes")
        if self.gallery.size == 0 or self.probes.size == 0:
            raise BenchError("there is nothing to match: the gallery or the probes are empty.")
        if self.gallery.ndim != 2 or self.gallery.shape[1:] != self.probes.shape[1:]:
            raise BenchError(
                "the gallery and the probes must be (images, features) with equal features, "
                f"found {self.gallery.shape} and {self.probes.shape}."
            )
        self.shape = (len(self.probes), len(self.gallery))
        self._gallery_units = unit_rows(self.gallery)
        self.failed_gallery = np.isnan(self._gallery_units[:, 0])

    @cached_property
    def failed_probes(self) -> Mask:
        parts = row_blocks(len(self.probes), self.probes.shape[1], _NUMBERS_AT_ONCE)
        return np.concatenate([np.isnan(unit_rows(self.probes[part])[:, 0]) for part in parts])

    def block(self, rows: slice) -> Floats:
        return _rounded(unit_rows(self.probes[rows]) @ self._gallery_units.T)

    def pairs(self, rows: Ints, columns: Ints) -> Floats:
        """Where each probe has many pairs, they are picked out of matrix products."""
        scores, width = np.empty(len(rows)), self.probes.shape[1]
        step = max(1, BLOCK_PAIRS // max(self.shape[1], width))

        def one_by_one(part: slice) -> None:
            probes = unit_rows(self.probes[rows[part]])
            scores[part] = _rounded(np.vecdot(probes, self._gallery_units[columns[part]]))

        def from_a_product(places: Ints) -> None:
            start = rows[places[0]] // step * step
            product = self.block(slice(start, start + step))
            scores[places] = product[rows[places] - start, columns[places]]

        if _CELLS_A_PAIR * len(rows) < self.shape[0] * self.shape[1]:
            list(threads.computed(one_by_one, row_blocks(len(rows), width, _NUMBERS_AT_ONCE)))
        else:
            blocks = (rows // step).astype(np.min_scalar_type(self.shape[0] // step))
            list(threads.computed(from_a_product, grouped(blocks)))
        return scores

    def part(self, probes: Mask, gallery: Mask) -> Cosine:
        return Cosine(self.gallery[gallery], self.probes[probes])


class ScoreMatrix:
    """Scores that the user computed. A NaN anywhere in a row fails that probe."""

    step: float | None = None

    def __init__(self, scores: ArrayLike, distances: bool = False) -> None:
        self.scores = numeric(scores, "the score matrix")
        if self.scores.ndim != 2 or self.scores.size == 0:
            raise BenchError(f"expected a probes × gallery matrix, found {self.scores.shape}.")
        self.sign = -1.0 if distances else 1.0
        self.shape = (self.scores.shape[0], self.scores.shape[1])
        self.failed_probes = np.isnan(self.scores.max(axis=1))
        self.failed_gallery = np.zeros(self.shape[1], bool)

    def is_symmetric(self) -> bool:
        """To the precision of float16, and apart from failed probes."""
        if self.shape[0] != self.shape[1]:
            return False
        for rows in row_blocks(*self.shape):
            ours, theirs = self.scores[rows].astype(np.float64), self.scores[:, rows].T
            finite = ours[np.isfinite(ours)]
            spread = np.ptp(finite) if finite.size else 0.0
            with np.errstate(invalid="ignore"):
                if (np.abs(ours - theirs) > 2e-3 * spread).any():
                    return False
        return True

    def block(self, rows: slice) -> Floats:
        scores = np.multiply(self.scores[rows], self.sign, dtype=np.float64, order="C")
        scores[self.failed_probes[rows]] = np.nan
        return scores

    def pairs(self, rows: Ints, columns: Ints) -> Floats:
        scores = np.multiply(self.scores[rows, columns], self.sign, dtype=np.float64)
        return np.where(self.failed_probes[rows], np.nan, scores)

    def part(self, probes: Mask, gallery: Mask) -> ScoreMatrix:
        scores = np.multiply(self.scores[np.ix_(probes, gallery)], self.sign, dtype=np.float64)
        scores[self.failed_probes[probes]] = np.nan
        return ScoreMatrix(scores)
