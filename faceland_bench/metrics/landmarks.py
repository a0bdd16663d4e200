"""Landmark errors and their statistics.

Shapes are (N, L, 2). A face with any non-finite coordinate is missing and has the error NaN:
a failure in the CED, AUC and failure rate, and left out of the other statistics.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, numeric

STATISTICS = ("nme", "std", "median", "mad", "mean_ad", "max", "auc", "fr")
_CHUNK = 1 << 15  # points at a time, so that the scratch arrays stay in cache


def _validated(
    truth: ArrayLike, predicted: ArrayLike, normaliser: ArrayLike
) -> tuple[NDArray[Any], NDArray[Any], Floats]:
    true, guess = numeric(truth, "truth"), numeric(predicted, "predictions")
    scale = numeric(normaliser, "normalisers").astype(np.float64, copy=False)
    if true.size == 0:
        raise BenchError("there are no faces to score: the truth is empty.")
    if true.ndim != 3 or true.shape[2] != 2 or guess.shape != true.shape:
        raise BenchError(
            f"truth and predictions must both be (faces, points, 2), "
            f"found {true.shape} and {guess.shape}."
        )
    if scale.shape != true.shape[:1]:
        raise BenchError(f"expected {len(true)} normalisers, one a face, found {scale.shape}.")
    if not (scale.min() > 0 and scale.max() < np.inf):
        face = np.flatnonzero(~((scale > 0) & (scale < np.inf)))[0]
        raise BenchError(
            f"face {face} has the normaliser {scale[face]:g} (a zero eye distance in the truth?)."
        )
    return true, guess, scale


def _distances(truth: NDArray[Any], predicted: NDArray[Any]) -> Iterator[tuple[slice, Floats]]:
    """Point distances in chunks. Each chunk's array is overwritten by the next."""
    step = max(1, _CHUNK // truth.shape[1])
    gaps = np.empty((min(step, len(truth)), *truth.shape[1:]))
    lengths = np.empty(gaps.shape[:2])
    for start in range(0, len(truth), step):
        rows = slice(start, start + step)
        size = len(truth[rows])
        gap, length = gaps[:size], lengths[:size]
        np.subtract(predicted[rows], truth[rows], out=gap, dtype=np.float64)
        np.square(gap, out=gap)
        flat = gap.reshape(-1)
        np.add(flat[0::2], flat[1::2], out=length.reshape(-1))
        yield rows, np.sqrt(length, out=length)


def _mark_missing(errors: Floats, truth: NDArray[Any]) -> Floats:
    if not np.isfinite(errors.max()):
        bad = ~np.isfinite(errors.reshape(len(errors), -1)).all(axis=1)
        if not np.isfinite(truth[bad]).all():
            raise BenchError("the truth holds a coordinate that is not a finite number.")
        errors[bad] = np.nan
    return errors


@np.errstate(over="ignore", invalid="ignore")
def normalised_errors(truth: ArrayLike, predicted: ArrayLike, normaliser: ArrayLike) -> Floats:
    """Each face's mean point distance over its normaliser: (N,L,2), (N,L,2), (N,) -> (N,)."""
    true, guess, scale = _validated(truth, predicted, normaliser)
    errors = np.empty(len(true))
    ones = np.ones(true.shape[1])
    for rows, distances in _distances(true, guess):
        chunk = np.dot(distances, ones, out=errors[rows])
        chunk /= len(ones)
        chunk /= scale[rows]
    return _mark_missing(errors, true)


@np.errstate(over="ignore", invalid="ignore")
def point_errors(truth: ArrayLike, predicted: ArrayLike, normaliser: ArrayLike) -> Floats:
    """Each point's distance over its face's normaliser, as (N, L)."""
    true, guess, scale = _validated(truth, predicted, normaliser)
    errors = np.empty(true.shape[:2])
    for rows, distances in _distances(true, guess):
        np.divide(distances, scale[rows, None], out=errors[rows])
    return _mark_missing(errors, true)


def _errors(errors: ArrayLike, threshold: float = 1.0) -> Floats:
    values = numeric(errors, "errors").astype(np.float64, copy=False).ravel()
    if values.size == 0:
        raise BenchError("there are no faces to score: the list of errors is empty.")
    if not 0 < threshold <= 1:
        raise BenchError(f"the threshold is a fraction (0.08 for 8%), found {threshold:g}.")
    return values


def areas(errors: ArrayLike, threshold: float = 0.10) -> Floats:
    """Each face's share of the AUC: max(0, 1 - e/t), and 0 for a missing face."""
    return np.fmax(0.0, 1.0 - _errors(errors, threshold) / threshold)


def failures(errors: ArrayLike, threshold: float = 0.10) -> NDArray[np.bool_]:
    """Which faces are missing or strictly over the threshold, rounding error aside."""
    return ~(_errors(errors, threshold) <= threshold * (1 + 1e-12))


def auc(errors: ArrayLike, threshold: float = 0.10) -> float:
    """The exact area under the CED up to `threshold`, scaled so that a perfect model has 1."""
    return float(areas(errors, threshold).mean())


def failure_rate(errors: ArrayLike, threshold: float = 0.10) -> float:
    return float(failures(errors, threshold).mean())


def ced(errors: ArrayLike) -> tuple[Floats, Floats]:
    """The exact CED: each distinct error, and the share of all faces at or below it."""
    values = _errors(errors)
    steps, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return steps, np.cumsum(counts) / len(values)


def error_statistics(errors: ArrayLike, threshold: float = 0.10) -> dict[str, float]:
    """Every key of STATISTICS. All but `auc` and `fr` are NaN if no face was detected."""
    values = _errors(errors, threshold)
    found = values[np.isfinite(values)]
    table = dict.fromkeys(STATISTICS, float("nan"))
    if found.size:
        mean, median = found.mean(), np.median(found)
        table.update(
            nme=float(mean),
            std=float(found.std()),
            median=float(median),
            mad=float(np.median(np.abs(found - median))),
            mean_ad=float(np.abs(found - mean).mean()),
            max=float(found.max()),
        )
    return table | {"auc": auc(values, threshold), "fr": failure_rate(values, threshold)}
