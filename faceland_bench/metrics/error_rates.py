"""The false match and false non-match rates at a given threshold, with their replicates."""

from dataclasses import dataclass

import numpy as np

from faceland_bench import threads
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.resampling import Bootstrap, Resampled
from faceland_bench.metrics.trials import Trials


@dataclass(frozen=True)
class ErrorRate:
    errors: int
    pairs: int
    resampled: Resampled | None = None

    @property
    def rate(self) -> float | None:
        return self.errors / self.pairs if self.pairs else None


def false_non_matches(
    trials: Trials, threshold: float, bootstrap: Bootstrap | None = None
) -> ErrorRate:
    """The genuine pairs that score below the threshold, or failed."""
    missed = ~(trials.genuine >= threshold)
    resampled = None
    if bootstrap and missed.size:
        resampled = bootstrap.resampled_mean(trials.genuine_subjects, missed)
    return ErrorRate(int(missed.sum()), len(missed), resampled)


def false_matches(
    trials: Trials, threshold: float, bootstrap: Bootstrap | None = None
) -> ErrorRate:
    """The impostor pairs that reach the threshold, among those that did not fail."""

    def accept(block: slice) -> tuple[Ints, int, int]:
        scores = trials.impostors(block)
        failed = int(np.count_nonzero(np.isnan(scores)))
        return np.flatnonzero(scores >= threshold), len(scores), len(scores) - failed

    errors = pairs = start = 0
    table = np.zeros((bootstrap.units if bootstrap else 0,) * 2)
    for places, size, valid in threads.computed(accept, trials.blocks()):
        if bootstrap:
            trials.tally(table, start + places, bootstrap.unit_of)
        errors, pairs, start = errors + len(places), pairs + valid, start + size
    if not (bootstrap and pairs):
        return ErrorRate(errors, pairs)
    every = trials.impostors_by_unit(bootstrap.unit_of, bootstrap.units)
    return ErrorRate(errors, pairs, _resampled_pairs(table, every, bootstrap))


def _resampled_pairs(errors: Floats, pairs: Floats, bootstrap: Bootstrap) -> Resampled:
    """From tables of probe units by reference units.

    A pair's error belongs to both of its subjects, so summing by subject counts the noise of each
    pair of subjects twice. The replicates are scaled to count it once, which gives them the
    dyadic-robust variance. That is never taken to be below the variance of independent pairs.
    """
    total, rate = pairs.sum(), errors.sum() / pairs.sum()
    excess = (errors - rate * pairs) / total
    own, between = excess.diagonal().copy(), excess + excess.T
    np.fill_diagonal(between, 0)
    by_unit = between.sum(axis=1) + own
    summed, counted_twice = by_unit @ by_unit, np.square(between).sum() / 2
    variance = max(summed - counted_twice, counted_twice)
    probes, references = (np.flatnonzero(pairs.any(axis=axis)) for axis in (1, 0))
    if counted_twice:  # the rate is fitted to these same subjects, which hides some variance
        count = max(len(np.union1d(probes, references)), 4)
        variance *= count * (count - 1) / ((count - 2) * (count - 3))
    scale = np.sqrt(variance / summed) if summed > 0 else 0.0
    replicates = rate + scale * by_unit @ (bootstrap.weights - 1)
    pairs_of_units = int(np.count_nonzero(np.triu(pairs + pairs.T, 1)))
    return Resampled(
        replicates,
        samples=int(total),
        units=min(probes, references, key=len),
        independent=pairs_of_units or int(total),
    )


def with_long_tail(replicates: Floats, rate: float) -> Floats:
    """First-order replicates, moved on the log-odds scale, as a small rate is skewed upwards."""
    if not 0 < rate < 1:
        return np.full(len(replicates), rate)
    log_odds = np.log(rate / (1 - rate)) + (replicates - rate) / (rate * (1 - rate))
    return np.asarray(1 / (1 + np.exp(-log_odds)))


def blended(first: Resampled, second: Resampled, share: float) -> Resampled:
    """The replicates of `share` of the first rate plus the rest of the second, as in the HTER."""

    def effective(first_count: int, second_count: int) -> int:
        return round(1 / (share**2 / first_count + (1 - share) ** 2 / second_count))

    return Resampled(
        share * first.replicates + (1 - share) * second.replicates,
        samples=effective(first.samples, second.samples),
        units=np.union1d(first.units, second.units),
        independent=effective(first.independent, second.independent),
    )
