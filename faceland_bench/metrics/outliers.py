"""Whether a predicted point lies inside the cloud of several annotators' points."""

import numpy as np
from numpy.typing import ArrayLike

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, numeric

_FLATTEST = 1e-10  # a cloud whose axes' variances differ by more than this ratio is a line


def covariances(annotations: Floats) -> Floats:
    """Each point's covariance (ddof 1) over annotators: (A, L, 2) -> (L, 2, 2)."""
    centred = annotations - annotations.mean(axis=0)
    return np.einsum("ali,alj->lij", centred, centred) / (len(annotations) - 1)


def mahalanobis(annotations: ArrayLike, predicted: ArrayLike) -> Floats:
    """Squared Mahalanobis distances of one face's points from the clouds of annotators' points.

    Parameters
    ----------
    annotations : array of shape (annotators, points, 2)
        The labels of three or more annotators.
    predicted : array of shape (points, 2)
        The model's points.

    Returns
    -------
    array of shape (points,)
        NaN where a cloud is a line or a dot. A missed face is infinitely far from any other cloud.

    Examples
    --------
    >>> cloud = [[[-1, 0]], [[1, 0]], [[0, -1]], [[0, 1]]]
    >>> mahalanobis(cloud, [[2, 0]]).round(6).tolist()
    [6.0]
    """
    clouds = numeric(annotations, "annotations").astype(np.float64)
    points = numeric(predicted, "predictions").astype(np.float64)
    if clouds.ndim != 3 or clouds.shape[1:] != points.shape or len(clouds) < 3:
        raise BenchError(
            f"expected three or more annotators' points of shape {points.shape}, "
            f"found {clouds.shape}."
        )
    variances, axes = np.linalg.eigh(covariances(clouds))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        along = np.einsum("li,lij->lj", points - clouds.mean(axis=0), axes)
        squared = (along**2 / variances).sum(axis=1)
    if not np.isfinite(points).all():
        squared[:] = np.inf
    squared[variances[:, 0] <= _FLATTEST * np.maximum(variances[:, 1], 1e-6)] = np.nan
    return squared


def chi2_cut(confidence: float) -> float:
    """The cut for `mahalanobis` when a cloud's true spread is taken as known.

    Parameters
    ----------
    confidence : float
        The share of good points that should lie inside, such as 0.95.

    Returns
    -------
    float
        The quantile of chi-squared with two degrees of freedom.

    Examples
    --------
    >>> round(chi2_cut(0.95), 2)
    5.99
    """
    return float(-2 * np.log1p(-confidence))


def hotelling_cut(confidence: float, annotators: int) -> float:
    """The cut for `mahalanobis` that allows for a cloud being estimated from few annotators.

    Parameters
    ----------
    confidence : float
        The share of good points that should lie inside, such as 0.95.
    annotators : int
        How many labelled the face.

    Returns
    -------
    float
        The squared distance that one more equally good annotator stays under.

    Examples
    --------
    >>> round(hotelling_cut(0.95, 10), 2)
    11.04
    """
    n = annotators
    return float((n * n - 1) / n * ((1 - confidence) ** (-2 / (n - 2)) - 1))
