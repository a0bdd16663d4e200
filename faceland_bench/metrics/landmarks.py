"""Landmark errors and their statistics.

Shapes are (N, L, 2). A face with any non-finite coordinate is missing and has the error NaN:
a failure in the CED, AUC and failure rate, and left out of the other statistics.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, Mask, numeric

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
            raise BenchError(
                "the truth holds a coordinate that is not a finite number. "
                "Leave unlabelled points out with a mask."
            )
        errors[bad] = np.nan
    return errors


def _checked_mask(mask: ArrayLike, truth: NDArray[Any]) -> Mask:
    scored = numeric(mask, "the mask") > 0
    if scored.shape != truth.shape[:2]:
        raise BenchError(f"expected a mask of {truth.shape[:2]}, found {scored.shape}.")
    if (empty := np.flatnonzero(~scored.any(axis=1))).size:
        raise BenchError(f"the mask leaves no point of face {empty[0]}. Leave that face out.")
    return scored


@np.errstate(over="ignore", invalid="ignore")
def normalised_errors(
    truth: ArrayLike, predicted: ArrayLike, normaliser: ArrayLike, mask: ArrayLike | None = None
) -> Floats:
    """Each face's mean point distance, divided by its normaliser.

    Parameters
    ----------
    truth, predicted : array of shape (faces, points, 2)
        The (x, y) of each point, in pixels.
    normaliser : array of shape (faces,)
        Each face's size in pixels, such as the distance between its eyes.
    mask : array of shape (faces, points), optional
        True for the points to score. The others are left out of their face's mean, and may be NaN.

    Returns
    -------
    array of shape (faces,)
        The errors as fractions. A face is NaN if the prediction of a scored point is not finite.

    Examples
    --------
    >>> truth, predicted = [[[0, 0], [10, 0]]], [[[3, 4], [10, 1]]]
    >>> normalised_errors(truth, predicted, [10]).tolist()
    [0.3]
    >>> normalised_errors(truth, predicted, [10], mask=[[False, True]]).tolist()
    [0.1]
    """
    true, guess, scale = _validated(truth, predicted, normaliser)
    if mask is not None:
        scored = _checked_mask(mask, true)
        each = point_errors(true, guess, scale, scored)
        return np.asarray(each.sum(axis=1, where=scored) / scored.sum(axis=1))
    errors = np.empty(len(true))
    ones = np.ones(true.shape[1])
    for rows, distances in _distances(true, guess):
        chunk = np.dot(distances, ones, out=errors[rows])
        chunk /= len(ones)
        chunk /= scale[rows]
    return _mark_missing(errors, true)


@np.errstate(over="ignore", invalid="ignore")
def point_errors(
    truth: ArrayLike, predicted: ArrayLike, normaliser: ArrayLike, mask: ArrayLike | None = None
) -> Floats:
    """Each point's distance, divided by its face's normaliser.

    Parameters
    ----------
    truth, predicted : array of shape (faces, points, 2)
        The (x, y) of each point, in pixels.
    normaliser : array of shape (faces,)
        Each face's size in pixels.
    mask : array of shape (faces, points), optional
        True for the points to score.

    Returns
    -------
    array of shape (faces, points)
        The errors as fractions. They are NaN outside the mask, and for all of a missing face.

    Examples
    --------
    >>> point_errors([[[0, 0], [10, 0]]], [[[3, 4], [10, 1]]], [10]).tolist()
    [[0.5, 0.1]]
    """
    true, guess, scale = _validated(truth, predicted, normaliser)
    if mask is not None:
        scored = _checked_mask(mask, true)
        true, guess = (np.where(scored[..., None], side, 0) for side in (true, guess))
        return np.where(scored, point_errors(true, guess, scale), np.nan)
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
    """The exact area under the cumulative error distribution, up to a threshold.

    Parameters
    ----------
    errors : array of shape (faces,)
        Normalised errors as fractions, with NaN for a missed face.
    threshold : float
        The largest error that is no failure, as a fraction.

    Returns
    -------
    float
        From 0, if every face fails, to 1 for a perfect model.

    Examples
    --------
    >>> auc([0.05, np.nan])
    0.25
    """
    return float(areas(errors, threshold).mean())


def failure_rate(errors: ArrayLike, threshold: float = 0.10) -> float:
    """The share of faces that are missed, or whose error is over a threshold.

    Parameters
    ----------
    errors : array of shape (faces,)
        Normalised errors as fractions, with NaN for a missed face.
    threshold : float
        The largest error that is no failure, as a fraction.

    Returns
    -------
    float
        A fraction of all the faces.

    Examples
    --------
    >>> failure_rate([0.05, 0.10, 0.11, np.nan])
    0.5
    """
    return float(failures(errors, threshold).mean())


def ced(errors: ArrayLike) -> tuple[Floats, Floats]:
    """The cumulative error distribution, exactly.

    Parameters
    ----------
    errors : array of shape (faces,)
        Normalised errors as fractions, with NaN for a missed face.

    Returns
    -------
    steps : array
        Each distinct error, in rising order.
    shares : array
        The share of all faces, missed ones included, at or below each step.

    Examples
    --------
    >>> steps, shares = ced([0.02, 0.04, 0.02, np.nan])
    >>> steps.tolist(), shares.tolist()
    ([0.02, 0.04], [0.5, 0.75])
    """
    values = _errors(errors)
    steps, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return steps, np.cumsum(counts) / len(values)


def error_statistics(errors: ArrayLike, threshold: float = 0.10) -> dict[str, float]:
    """The usual summaries of landmark errors.

    Parameters
    ----------
    errors : array of shape (faces,)
        Normalised errors as fractions, with NaN for a missed face.
    threshold : float
        The largest error that is no failure, as a fraction.

    Returns
    -------
    dict
        `nme`, `std`, `median`, `mad`, `mean_ad`, `max`, `auc` and `fr`, as fractions. All but the
        last two leave missed faces out, and are NaN if every face is missed.

    Examples
    --------
    >>> figures = error_statistics([0.02, 0.06, np.nan, np.nan])
    >>> figures["nme"], figures["fr"]
    (0.04, 0.5)
    """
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
