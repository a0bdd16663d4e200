"""Intra- and inter-class variance of embeddings: Wu et al. (2018), Eqs. 20 and 21."""

import numpy as np
from numpy.typing import ArrayLike

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, numeric, plain


def variances_by_axis(embeddings: ArrayLike, subjects: ArrayLike) -> tuple[Floats, Floats]:
    """Each coordinate's share of the intra- and of the inter-class variance."""
    vectors = numeric(embeddings, "embeddings").astype(np.float64)
    _, codes, sizes = np.unique(plain(subjects), return_inverse=True, return_counts=True)
    if vectors.ndim != 2 or not 0 < len(vectors) == len(codes):
        raise BenchError(f"expected one vector for each of {len(codes)} labels: {vectors.shape}.")
    grouped = vectors[np.argsort(codes, kind="stable")]
    means = np.add.reduceat(grouped, np.cumsum(sizes) - sizes) / sizes[:, None]
    intra = (1 / sizes[codes]) @ (vectors - means[codes]) ** 2 / len(sizes)
    inter = ((means - vectors.mean(axis=0)) ** 2).sum(axis=0) / len(vectors)
    return intra, inter


def class_variances(embeddings: ArrayLike, subjects: ArrayLike) -> tuple[float, float]:
    """The intra- and inter-class variance of embeddings, as Wu et al. (2018) define them.

    Their Eq. 21 sums over the classes but divides by the number of samples, and so does this.

    Parameters
    ----------
    embeddings : array of shape (images, dimensions)
        One vector for each image.
    subjects : array of shape (images,)
        Whose image each is.

    Returns
    -------
    intra, inter : float
        The variances within and between the subjects.

    Examples
    --------
    >>> class_variances([[0], [2], [4], [6]], ["a", "a", "b", "b"])
    (1.0, 2.0)
    """
    intra, inter = variances_by_axis(embeddings, subjects)
    return float(intra.sum()), float(inter.sum())
