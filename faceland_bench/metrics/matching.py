"""Identification and verification figures for one gallery and its probes.

A tie counts against the probe. A failed embedding (NaN, infinite or all zero) makes its genuine
pairs misses and takes its impostor pairs out of the FAR. A probe with no mate in the gallery is
left out of rank-k and remains an impostor.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, Ints, numeric, shared_codes
from faceland_bench.metrics.fast_match import FastMatch
from faceland_bench.metrics.roc import OperatingPoint, Roc
from faceland_bench.metrics.similarity import Cosine, ScoreMatrix
from faceland_bench.metrics.trials import NO_MATE, MatrixTrials, SeparateTrials, Trials


def within_rank(ranks: Ints, k: int) -> NDArray[np.bool_]:
    return (ranks > 0) & (ranks <= k)


def cmc(ranks: Ints, length: int) -> Floats:
    """Rank-1 to rank-`length` rates over the probes that have a mate."""
    hits = np.bincount(ranks[within_rank(ranks, length)], minlength=length + 1)[1:]
    return np.cumsum(hits) / np.count_nonzero(ranks != NO_MATE)


class Match:
    """The identification and verification figures of one experiment, as fractions.

    `match`, `match_scores` and `match_lists` make one. A tie counts against the probe. A probe with
    no mate in the gallery is left out of the ranks, and remains an impostor.

    Attributes
    ----------
    ranks : array of shape (probes,)
        Each probe's rank from 1; 0 if it has no mate, and -1 if it failed.
    eer : float
        The equal error rate.
    roc_auc : float
        The area under the ROC.
    roc : Roc
        `roc.curve()` gives the FAR and the VR at each of its corners.

    Examples
    --------
    >>> found = match_scores([[0.9, 0.1], [0.6, 0.4]], ["a", "b"], ["a", "b"])
    >>> found.ranks.tolist(), found.cmc(2).tolist(), found.vr_at_far(0.5)
    ([1, 2], [0.5, 1.0], 1.0)
    """

    def __init__(self, trials: Trials, fast: FastMatch | None = None) -> None:
        self.trials = trials
        self._fast = fast

    @cached_property
    def roc(self) -> Roc:
        return Roc.count(self.trials.genuine, self.trials.impostors())

    @cached_property
    def ranks(self) -> Ints:
        """Each probe's rank from 1; 0 if it has no mate, -1 if it failed."""
        return self.trials.ranks()

    def cmc(self, length: int = 20) -> Floats:
        """The identification rates at ranks 1 to `length`."""
        if length < 1:
            raise BenchError(f"ranks count from 1, found {length}.")
        if self.ranks.size == 0:
            raise BenchError("ranks need to know which scores belong to which probe.")
        return cmc(self.ranks, length)

    def rank(self, k: int = 1) -> float:
        """The share of probes whose own subject is among the best `k`."""
        if k == 1 and self._fast and (rate := self._fast.rank1()) is not None:
            return rate
        return float(self.cmc(k)[-1])

    def operating_point(self, far: float) -> OperatingPoint:
        """The VR at `far` with its threshold, achieved FAR and impostor count."""
        return self.roc.at_far(far)

    def vr_at_far(self, far: float) -> float | None:
        """The highest VR whose FAR is at most `far`; None if that is below 1 / impostors."""
        if self._fast and (rate := self._fast.vr(far)) is not None:
            return rate
        return self.roc.at_far(far).vr

    @cached_property
    def eer(self) -> float:
        if self._fast and (rate := self._fast.eer()) is not None:
            return rate
        return self.roc.eer

    @property
    def roc_auc(self) -> float:
        return self.roc.area


def _may_be_one_set(gallery: Ints, probes: Ints) -> bool:
    """Whether both sides list the same subjects, some of them with a second image to match."""
    return np.array_equal(gallery, probes) and np.bincount(gallery).max(initial=0) > 1


def match(
    gallery: ArrayLike, gallery_subjects: ArrayLike, probes: ArrayLike, probe_subjects: ArrayLike
) -> Match:
    """Match embeddings by cosine similarity. An image is never matched with itself.

    The arrays are kept and not copied, so do not change them while you use the result.

    Parameters
    ----------
    gallery, probes : array of shape (images, dimensions)
        The embeddings. One that is NaN, infinite or all zero counts as a failure.
    gallery_subjects, probe_subjects : array
        Whose image each is, as numbers or texts.

    Returns
    -------
    Match
        Its figures are computed when they are first asked for.

    Examples
    --------
    >>> match([[1, 0], [0, 1]], ["a", "b"], [[2, 1], [3, 1]], ["a", "b"]).rank(1)
    0.5
    """
    cosine, subjects = Cosine(gallery, probes), shared_codes(gallery_subjects, probe_subjects)
    if _may_be_one_set(*subjects) and np.array_equal(cosine.gallery, cosine.probes, equal_nan=True):
        return Match(MatrixTrials(cosine, *subjects, same_images=True))
    trials = MatrixTrials(cosine, *subjects)
    return Match(trials, FastMatch(trials, cosine))


def match_scores(
    scores: ArrayLike,
    gallery_subjects: ArrayLike,
    probe_subjects: ArrayLike,
    distances: bool = False,
) -> Match:
    """Match from a matrix of scores.

    A symmetric matrix of one set of images against itself is taken without its diagonal.

    Parameters
    ----------
    scores : array of shape (probes, gallery images)
        The score of every pair.
    gallery_subjects, probe_subjects : array
        Whose image each is, as numbers or texts.
    distances : bool
        Lower scores mean more alike.

    Returns
    -------
    Match
        Its figures are computed when they are first asked for.

    Examples
    --------
    >>> match_scores([[0.9, 0.1], [0.2, 0.8]], ["a", "b"], ["a", "b"]).eer
    0.0
    """
    matrix, subjects = (
        ScoreMatrix(scores, distances),
        shared_codes(gallery_subjects, probe_subjects),
    )
    same_images = _may_be_one_set(*subjects) and matrix.is_symmetric()
    return Match(MatrixTrials(matrix, *subjects, same_images))


def match_lists(genuine: ArrayLike, impostors: ArrayLike, distances: bool = False) -> Match:
    """Measure verification from two lists of scores. They give no ranks.

    Parameters
    ----------
    genuine, impostors : array
        The scores of the pairs of one subject, and of two.
    distances : bool
        Lower scores mean more alike.

    Returns
    -------
    Match
        Its figures are computed when they are first asked for.

    Examples
    --------
    >>> match_lists([0.9, 0.4], [0.5, 0.1]).roc_auc
    0.75
    """
    same, other = (numeric(s, "scores").ravel().astype(np.float64) for s in (genuine, impostors))
    return Match(SeparateTrials(-same, -other) if distances else SeparateTrials(same, other))
