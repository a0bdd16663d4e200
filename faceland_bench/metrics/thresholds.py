"""Choosing a threshold on one set of scores, to measure with it on another.

A pair is accepted when its score is at least the threshold.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from faceland_bench import threads
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.roc import Roc, allowed_false_accepts
from faceland_bench.metrics.trials import Trials


def _reaching(rising: Floats, thresholds: Floats) -> Floats:
    return (len(rising) - np.searchsorted(rising, thresholds)).astype(np.float64)


def _halfway(accepted: float, refused: float) -> float:
    """Between two neighbouring scores, or else the accepted one itself."""
    middle = accepted / 2 + refused / 2
    return middle if np.isfinite(middle) and middle > refused else accepted


def _highest_impostors(trials: Trials, roc: Roc, count: int) -> Floats:
    """At least the `count` highest impostor scores, with all that tie with the lowest, rising."""
    floor = roc.thresholds[roc.reached >= count].max(initial=-np.inf)

    def top(scores: Floats) -> Floats:
        scores = scores.compress(scores >= floor)
        if len(scores) > count:
            return scores.compress(scores >= np.partition(scores, -count)[-count])
        return scores

    parts: list[Floats] = [np.empty(0)]
    for part in threads.computed(lambda block: top(trials.impostors(block)), trials.blocks()):
        parts.append(part)
        if sum(map(len, parts)) > 2 * max(count, len(parts[0])):
            parts = [top(np.concatenate(parts))]
    return np.sort(top(np.concatenate(parts)))


class Thresholds:
    """The thresholds of one experiment: at its EER, and at any FAR up to `highest_far`."""

    def __init__(self, trials: Trials, roc: Roc, highest_far: float = 0.0) -> None:
        self._trials, self._roc = trials, roc
        # The two error rates cross before the FAR passes the EER by more than one tie.
        needed = int(max(highest_far, roc.eer) * roc.impostors) + 3
        impostors = _highest_impostors(trials, roc, needed)
        if len(impostors) < roc.impostors:  # then what lies below these is unknown
            self._scores = np.union1d(impostors, roc.thresholds[roc.thresholds >= impostors[0]])
        else:
            self._scores = np.union1d(impostors, roc.thresholds)
        self._false_matches = _reaching(impostors, self._scores)

    def at_far(self, far: float) -> float | None:
        """The lowest score whose FAR is at most `far`; None if that is below 1 / impostors."""
        allowed = allowed_false_accepts(far, self._roc.impostors)
        if allowed == 0:
            return None
        within = self._scores[self._false_matches <= allowed]
        return float(within[0] if within.size else np.nextafter(self._scores[-1], np.inf))

    def at_eer(self) -> float | None:
        """Halfway between the two neighbouring scores where the error rates are closest.

        Of equally good thresholds it is the highest. None if every pair of one kind failed.
        """
        roc, scores = self._roc, self._scores
        if not (roc.impostors and roc.thresholds.size):
            return None
        misses = roc.genuine - _reaching(roc.thresholds[::-1], scores)
        gaps = np.abs(self._false_matches * roc.genuine - misses * roc.impostors)
        best = int(np.flatnonzero(gaps == gaps.min())[-1])
        return _halfway(
            float(scores[best]), float(scores[best - 1]) if best else self._next_lower()
        )

    def _next_lower(self) -> float:
        """The highest score below those that were kept."""
        trials = self._trials
        chunks = chain([trials.genuine], map(trials.impostors, trials.blocks()))
        return max(float(c.max(where=c < self._scores[0], initial=-np.inf)) for c in chunks)


def cross_validated(folds: Sequence[Trials]) -> list[float]:
    """For each fold, the threshold that is the most accurate on the pairs of all the others.

    It lies halfway between two of their scores, and of equally good thresholds it is the highest.
    """

    def rising(scores: Floats) -> Floats:
        return np.sort(scores[~np.isnan(scores)])

    genuine = [rising(fold.genuine) for fold in folds]
    impostors = [rising(np.concatenate(list(map(f.impostors, f.blocks())))) for f in folds]
    distinct = np.unique(np.concatenate(genuine))
    candidates = np.r_[np.inf, distinct[::-1]]

    def gains(fold: int) -> Ints:
        """How many more of a fold's decisions are right at each candidate than at the last."""
        right, wrong = (
            np.bincount(np.searchsorted(distinct, scores, "right"), minlength=len(candidates))
            for scores in (genuine[fold], impostors[fold])
        )
        return np.asarray(np.r_[0, (right - wrong)[:0:-1]])

    numbers = range(len(folds))
    total = sum(map(gains, numbers), np.zeros(len(candidates), np.intp))
    chosen = candidates[[np.argmax(np.cumsum(total - gains(fold))) for fold in numbers]]
    below = np.full(len(folds), -np.inf)
    for fold in numbers:
        for scores in (genuine[fold], impostors[fold]):
            highest = np.r_[-np.inf, scores][np.searchsorted(scores, chosen)]
            highest[fold] = -np.inf
            below = np.maximum(below, highest)
    return list(map(_halfway, chosen.tolist(), below.tolist(), strict=True))
