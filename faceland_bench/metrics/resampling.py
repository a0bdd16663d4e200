"""The subject bootstrap: weights shared by all folds, and the intervals they give."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import seeding
from faceland_bench.metrics.arrays import Floats, Ints

REPLICATES = 1000
MOST_UNITS = 1000
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Resampled:
    """The replicates of one fold's rate, and what the rate rests on."""

    replicates: Floats
    samples: int
    units: Ints
    """The bootstrap's units that it has samples of."""
    independent: int
    """The effective number of samples, should the replicates not vary."""

    @classmethod
    def over(cls, folds: list[Resampled]) -> Resampled:
        """Those of the mean over folds, which may share their subjects."""
        units = np.unique(np.concatenate([fold.units for fold in folds]))
        return cls(
            mean_over_folds([fold.replicates for fold in folds]),
            sum(fold.samples for fold in folds),
            units,
            max(len(units), *(fold.independent for fold in folds)),
        )


class Bootstrap:
    """How often each subject is drawn in each replicate.

    Past MOST_UNITS subjects, seeded groups of them are drawn instead: groups of independent
    subjects are independent, so the variance is the same and the cost stays bounded.
    """

    def __init__(self, subjects: int, seed: str) -> None:
        self.units = min(subjects, MOST_UNITS)
        self.unit_of: Ints = np.arange(subjects)
        if subjects > self.units:
            keys = seeding.integers(f"{seed}:groups", subjects).astype(np.uint64) << np.uint64(32)
            self.unit_of = np.argsort(keys | self.unit_of.astype(np.uint64)) % self.units
        draws = seeding.integers(seed, self.units * REPLICATES) % self.units
        cells = draws.reshape(self.units, REPLICATES) * np.intp(REPLICATES) + np.arange(REPLICATES)
        counts = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)
        self.weights: NDArray[np.float64] = counts.astype(np.float64)
        """(units, REPLICATES)"""

    def sums(self, subjects: Ints, values: NDArray[Any] | None = None) -> Floats:
        """Per unit, the sum of `values`, or the count of samples."""
        return np.bincount(self.unit_of[subjects], values, self.units).astype(np.float64)

    def means(self, subjects: Ints, values: NDArray[np.generic]) -> Floats:
        """The mean of `values` in each replicate; NaN where no subject of theirs was drawn."""
        with np.errstate(invalid="ignore"):
            return self.sums(subjects, values) @ self.weights / (self.sums(subjects) @ self.weights)

    def resampled_mean(self, subjects: Ints, values: NDArray[np.generic]) -> Resampled:
        present = np.unique(subjects)
        units = np.unique(self.unit_of[present])
        return Resampled(self.means(subjects, values), len(subjects), units, len(present))


def mean_over_folds(replicates: list[Floats]) -> Floats:
    """Each replicate's mean over the folds in which it drew someone."""
    stack = np.array(replicates)
    with np.errstate(invalid="ignore"):
        return np.nansum(stack, axis=0) / np.isfinite(stack).sum(axis=0)


@cache
def t_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t. Importing SciPy for it would take longer than most scoring.

    With t = √freedom × tan(angle), the angle's density is proportional to cos(angle)^(freedom − 1).
    Newton's steps from the normal's point rise to where that holds 95%.
    """
    nodes, weights = np.polynomial.legendre.leggauss(24)
    height = 2 * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.pi**0.5
    angle = math.atan(_Z / freedom**0.5)
    for _ in range(10):
        held = height * angle / 2 * weights @ np.cos(angle * (nodes + 1) / 2) ** (freedom - 1)
        angle += (0.95 - held) / (height * math.cos(angle) ** (freedom - 1))
    return math.tan(angle) * math.sqrt(freedom)


def interval(replicates: Floats, units: int) -> tuple[float, float] | None:
    """The 95% percentile interval, widened for few subjects as a t interval is."""
    values = replicates[np.isfinite(replicates)]
    if units < 2 or values.size == 0:
        return None
    tail = NormalDist().cdf(-t_quantile(units - 1) * (units / (units - 1)) ** 0.5)
    low, high = np.quantile(values, [tail, 1 - tail])
    return float(low), float(high)


def rate_interval(
    rate: float, replicates: Floats, units: int, samples: int, subjects: int
) -> tuple[float, float] | None:
    """The wider of the bootstrap interval and Wilson's at the effective sample size.

    Where the replicates do not vary, nothing shows that frames add evidence, so the effective
    size is the number of subjects.
    """
    resampled = interval(replicates, units)
    if resampled is None:
        return None
    variance = float(np.nanvar(replicates))
    informative = variance > 1e-18 and 0 < rate < 1
    size = min(rate * (1 - rate) / variance, samples) if informative else min(subjects, samples)
    shrink = 1 + _Z**2 / size
    centre = (rate + _Z**2 / (2 * size)) / shrink
    half = _Z * (rate * (1 - rate) / size + _Z**2 / (4 * size**2)) ** 0.5 / shrink
    return max(0.0, min(resampled[0], centre - half)), min(1.0, max(resampled[1], centre + half))


def paired_p(difference: float, replicates: Floats, units: int, differing: int) -> float:
    """The two-sided p-value of a difference, from the replicates of that difference.

    A t test on the bootstrap's standard error. When only `differing` subjects tell the two
    systems apart, p is no smaller than a sign test on them could make it.
    """
    from scipy.special import stdtr

    if difference == 0 or units < 2:
        return 1.0
    error = float(np.nanstd(replicates)) * (units / (units - 1)) ** 0.5
    p = 2 * float(stdtr(units - 1, -abs(difference) / error)) if error > 0 else 0.0
    return min(1.0, max(p, 2.0 ** (1 - differing)))


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction for a family of tests."""
    order = np.argsort(p_values)
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1.0, np.maximum.accumulate(scaled))
    return adjusted
