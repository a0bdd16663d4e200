"""Probe × gallery scores, produced a block at a time so that memory stays bounded."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_bench import threads
from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, Ints, Mask, distinct, grouped, numeric

BLOCK_PAIRS = 3 << 20
_CELLS_A_PAIR = 32  # about so many cells of a matrix product cost as much as one pair on its own
_ROUNDER = 1.5 * 2.0**22  # adding and subtracting it rounds a cosine to a multiple of 2^-30


def row_blocks(rows: int, columns: int, size: int | None = None) -> Iterator[slice]:
    step = max(1, (size or BLOCK_PAIRS) // max(columns, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


class Similarity(Protocol):
    """Scores in float64. Every score of a failed probe or gallery image is NaN."""

    shape: tuple[int, int]

    @property
    def failed_probes(self) -> NDArray[np.bool_]: ...

    @property
    def failed_gallery(self) -> NDArray[np.bool_]: ...

    def block(self, rows: slice) -> Floats: ...

    def pairs(self, rows: Ints, columns: Ints) -> Floats: ...

    def part(self, probes: Mask, gallery: Mask) -> "Similarity": ...


def unit_rows(vectors: NDArray[Any]) -> Floats:
    """Unit-length float64 rows. A row that is non-finite or all zero becomes NaN."""
    rows = vectors.astype(np.float64)
    with np.errstate(all="ignore"):
        squared = np.einsum("ij,ij->i", rows, rows)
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
        self._units = unit_rows(self.probes), unit_rows(self.gallery)

    @property
    def failed_probes(self) -> NDArray[np.bool_]:
        return np.isnan(self._units[0][:, 0])

    @property
    def failed_gallery(self) -> NDArray[np.bool_]:
        return np.isnan(self._units[1][:, 0])

    def block(self, rows: slice) -> Floats:
        return _rounded(self._units[0][rows] @ self._units[1].T)

    def pairs(self, rows: Ints, columns: Ints) -> Floats:
        """Where the pairs are many for their images, they are picked out of matrix products."""
        (probes, rows), (gallery, columns) = distinct(rows), distinct(columns)
        scores = np.empty(len(rows))
        if _CELLS_A_PAIR * len(rows) < len(probes) * len(gallery):
            for part in row_blocks(len(rows), self.probes.shape[1], 1 << 15):
                a, b = self._units[0][probes[rows[part]]], self._units[1][gallery[columns[part]]]
                scores[part] = np.vecdot(a, b)
            return _rounded(scores)
        references, step = self._units[1][gallery], max(1, BLOCK_PAIRS // max(len(gallery), 1))

        def fill(places: Ints) -> None:
            start = rows[places[0]] // step * step
            product = self._units[0][probes[start : start + step]] @ references.T
            scores[places] = product[rows[places] - start, columns[places]]

        blocks = (rows // step).astype(np.min_scalar_type(len(probes) // step))
        list(threads.computed(fill, grouped(blocks)))
        return _rounded(scores)

    def part(self, probes: Mask, gallery: Mask) -> "Cosine":
        return Cosine(self.gallery[gallery], self.probes[probes])


class ScoreMatrix:
    """Scores that the user computed. A NaN anywhere in a row fails that probe."""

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

    def part(self, probes: Mask, gallery: Mask) -> "ScoreMatrix":
        scores = np.multiply(self.scores[np.ix_(probes, gallery)], self.sign, dtype=np.float64)
        scores[self.failed_probes[probes]] = np.nan
        return ScoreMatrix(scores)
