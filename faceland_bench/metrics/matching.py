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
    """All figures of one experiment, as fractions, each computed when first asked for."""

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
        if length < 1:
            raise BenchError(f"ranks count from 1, found {length}.")
        if self.ranks.size == 0:
            raise BenchError("ranks need to know which scores belong to which probe.")
        return cmc(self.ranks, length)

    def rank(self, k: int = 1) -> float:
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
    """Match embeddings by cosine similarity. An image is never matched with itself."""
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
    """Match from a probes × gallery matrix of similarities, or of distances.

    A symmetric matrix of one set of images against itself is taken without its diagonal.
    """
    matrix, subjects = (
        ScoreMatrix(scores, distances),
        shared_codes(gallery_subjects, probe_subjects),
    )
    same_images = _may_be_one_set(*subjects) and matrix.is_symmetric()
    return Match(MatrixTrials(matrix, *subjects, same_images))


def match_lists(genuine: ArrayLike, impostors: ArrayLike, distances: bool = False) -> Match:
    """Verification from plain lists of scores, every pair counting as independent."""
    sides = (numeric(s, "scores").ravel().astype(np.float64) for s in (genuine, impostors))
    return Match(SeparateTrials(*(-side if distances else side for side in sides)))
