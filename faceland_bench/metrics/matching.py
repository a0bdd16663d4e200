"""Identification and verification figures for one gallery and its probes.

A tie counts against the probe. A failed embedding (NaN, infinite or all zero) makes its genuine
pairs misses and takes its impostor pairs out of the FAR. A probe with no mate in the gallery is
left out of rank-k and remains an impostor.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, Ints, numeric, shared_codes
from faceland_bench.metrics.error_rates import false_matches, false_non_matches
from faceland_bench.metrics.roc import OperatingPoint, Roc
from faceland_bench.metrics.similarity import Cosine, ScoreMatrix
from faceland_bench.metrics.survey import NO_MATE, Survey, survey
from faceland_bench.metrics.thresholds import Thresholds
from faceland_bench.metrics.trials import MatrixTrials, SeparateTrials, Trials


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
    >>> threshold = match_lists([0.75, 1.0], [0.0, 0.25]).threshold()
    >>> threshold, found.error_rates(threshold)
    (0.5, (0.5, 0.5))
    """

    def __init__(self, trials: Trials, distances: bool = False) -> None:
        self.trials = trials
        self._sign = -1.0 if distances else 1.0

    @cached_property
    def _survey(self) -> Survey:
        return survey(self.trials)

    @property
    def roc(self) -> Roc:
        return self._survey.roc

    @property
    def ranks(self) -> Ints:
        """Each probe's rank from 1; 0 if it has no mate, -1 if it failed."""
        return self._survey.ranks

    def cmc(self, length: int = 20) -> Floats:
        """The identification rates at ranks 1 to `length`."""
        if length < 1:
            raise BenchError(f"ranks count from 1, found {length}.")
        if self.ranks.size == 0:
            raise BenchError("ranks need to know which scores belong to which probe.")
        return cmc(self.ranks, length)

    def rank(self, k: int = 1) -> float:
        """The share of probes whose own subject is among the best `k`."""
        return float(self.cmc(k)[-1])

    def operating_point(self, far: float) -> OperatingPoint:
        """The VR at `far` with its threshold, achieved FAR and impostor count."""
        point = self.roc.at_far(far)
        return replace(point, threshold=self._as_given(point.threshold))

    def vr_at_far(self, far: float) -> float | None:
        """The highest VR whose FAR is at most `far`; None if that is below 1 / impostors."""
        return self.roc.at_far(far).vr

    def tpir_at_fpir(self, fpir: float) -> float | None:
        """The highest share of mated probes identified at rank 1, at an FPIR of at most `fpir`.

        None if that is below 1 / non-mated probes.
        """
        if self._survey.open_set is None:
            raise BenchError("open-set figures need probes that have no mate in the gallery.")
        return survey(self._survey.open_set).roc.at_far(fpir).vr

    def threshold(self, far: float | None = None) -> float | None:
        """The threshold at the EER, or at `far`, to be applied to other subjects' scores.

        None if the pairs are too few for it.
        """
        found = Thresholds(self.trials, self.roc, far or 0.0)
        return self._as_given(found.at_eer() if far is None else found.at_far(far))

    def error_rates(self, threshold: float) -> tuple[float | None, float | None]:
        """The FMR and the FNMR at a threshold."""
        trials, least = self.trials, self._sign * threshold
        return false_matches(trials, least).rate, false_non_matches(trials, least).rate

    def _as_given(self, threshold: float | None) -> float | None:
        """Distances are negated inside, so that higher always means more alike."""
        return None if threshold is None else self._sign * threshold

    @property
    def eer(self) -> float:
        return self.roc.eer

    @property
    def roc_auc(self) -> float:
        return self.roc.area


def _may_be_one_set(gallery: Ints, probes: Ints) -> bool:
    """Whether both sides list the same subjects, some of them with a second image to match."""
    return np.array_equal(gallery, probes) and int(np.bincount(gallery).max(initial=0)) > 1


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
    same_images = _may_be_one_set(*subjects) and np.array_equal(
        cosine.gallery, cosine.probes, equal_nan=True
    )
    return Match(MatrixTrials(cosine, *subjects, same_images).checked())


def match_scores(
    scores: ArrayLike,
    gallery_subjects: ArrayLike,
    probe_subjects: ArrayLike,
    distances: bool = False,
) -> Match:
    """Match from a matrix of scores.

    A symmetric matrix of one set of images against itself is taken without its diagonal. The
    matrix is kept and not copied, so do not change it while you use the result.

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
    return Match(MatrixTrials(matrix, *subjects, same_images).checked(), distances)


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
    trials = SeparateTrials(-same, -other) if distances else SeparateTrials(same, other)
    return Match(trials.checked(), distances)
