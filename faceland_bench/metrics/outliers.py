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
    """Squared distances of one face's points to their clouds: (A, L, 2), (L, 2) -> (L,).

    A degenerate cloud gives NaN. A missing prediction is infinitely far from any other cloud.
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
    """The quantile of chi-squared with two degrees of freedom."""
    return float(-2 * np.log1p(-confidence))


def hotelling_cut(confidence: float, annotators: int) -> float:
    """The cut that one more equally good annotator stays under with this confidence."""
    n = annotators
    return float((n * n - 1) / n * ((1 - confidence) ** (-2 / (n - 2)) - 1))
