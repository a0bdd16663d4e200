"""Tests and intervals that cover training seeds as well as test subjects.

A figure is taken to be the sum of four parts: the method's own level, the seed's effect, the
subjects' effect, and an interaction of seeds with subjects. The bootstrap over subjects of the mean
over seeds sees the third and the fourth. The spread between seeds sees the second and the fourth.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.resampling import interval, paired_p, t_quantile

Bounds = tuple[float, float]


def _sampling_variance(replicates: Floats, units: int) -> Floats:
    """Along the last axis, corrected for few subjects as a sample variance is."""
    return np.asarray(np.nanvar(replicates, axis=-1) * units / (units - 1))


@dataclass(frozen=True)
class OverSeeds:
    """One figure of one entry, as the mean over its seeds."""

    seeds: int
    mean: float
    replicates: Floats
    """Of the mean, over subjects."""
    between: float = 0.0
    """The variance of the mean, as the spread between seeds gives it."""
    interaction: float = 0.0
    """The part of `between` that the replicates hold too."""

    @classmethod
    def of(cls, values: Sequence[float], replicates: Floats, units: int) -> OverSeeds:
        """`replicates` has a row for each seed, all from the same draws of subjects."""
        count, mean = len(values), replicates.mean(axis=0)
        if count == 1:
            return cls(1, values[0], mean)
        between = float(np.var(values, ddof=1)) / count
        interaction = _sampling_variance(replicates - mean, units).sum() / (count - 1) / count
        return cls(count, float(np.mean(values)), mean, between, float(interaction))


def difference_test(
    a: OverSeeds, b: OverSeeds, units: int, differing: int
) -> tuple[float, Bounds | None, float]:
    """`a` minus `b`, with its 95% interval and two-sided p-value.

    Subjects are paired and seeds are not. The interaction is counted once, and the degrees of
    freedom are Satterthwaite's. With one seed each, this is `paired_p`, which explains `differing`.
    """
    from scipy.special import stdtr, stdtrit

    gap, replicates = a.mean - b.mean, a.replicates - b.replicates
    gap = 0.0 if abs(gap) < 1e-9 else gap
    if a.seeds == b.seeds == 1:
        return gap, interval(replicates, units), paired_p(gap, replicates, units, differing)
    of_subjects = float(_sampling_variance(replicates, units))
    variance = of_subjects + sum(max(0.0, e.between - e.interaction) for e in (a, b))
    least_p = min(1.0, 2.0 ** (1 - differing))
    if variance == 0:
        return gap, (gap, gap), least_p if gap else 1.0
    unsteadiness = of_subjects**2 / (units - 1)
    unsteadiness += sum(e.between**2 / (e.seeds - 1) for e in (a, b) if e.seeds > 1)
    freedom, error = max(1.0, variance**2 / unsteadiness), math.sqrt(variance)
    half = error * float(stdtrit(freedom, 0.975))
    return gap, (gap - half, gap + half), max(least_p, 2 * float(stdtr(freedom, -abs(gap) / error)))


def mean_interval(values: Sequence[float], intervals: Sequence[Bounds]) -> Bounds:
    """A 95% interval of the mean over two or more seeds, from each seed's own over subjects.

    On each side, the seeds' mean margin and the t margin between seeds add in quadrature. Both hold
    the interaction, so the interval errs on the wide side. It needs no replicates, which groups
    lack.
    """
    count, mean = len(values), float(np.mean(values))
    low, high = np.mean(intervals, axis=0)
    between = t_quantile(count - 1) * float(np.std(values, ddof=1)) / math.sqrt(count)
    return mean - math.hypot(mean - low, between), mean + math.hypot(high - mean, between)
