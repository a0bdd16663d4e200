"""Bootstrap replicates of the landmark statistics of one fold."""

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.landmarks import areas, failures
from faceland_bench.metrics.resampling import REPLICATES, Bootstrap

_BINS = 256
_HALVINGS = 20


def landmark_replicates(
    errors: Floats, subjects: Ints, threshold: float, bootstrap: Bootstrap, deviations: bool = True
) -> dict[str, Floats]:
    """By metric. The two absolute deviations take most of the time, and can be left out."""
    table = {
        "auc": bootstrap.means(subjects, areas(errors, threshold)),
        "fr": bootstrap.means(subjects, failures(errors, threshold)),
    }
    found = np.isfinite(errors)
    errors, subjects = errors[found], subjects[found]
    if errors.size:
        centre = errors.mean()
        mean = bootstrap.means(subjects, errors)
        variance = bootstrap.means(subjects, (errors - centre) ** 2) - (mean - centre) ** 2
        table |= {"nme": mean, "std": np.sqrt(np.maximum(variance, 0))}
        binned = _Binned(errors, bootstrap.unit_of[subjects], bootstrap.weights)
        table["median"] = median = binned.median()
        if deviations:
            table |= {"mad": binned.mad(median), "mean_ad": binned.mean_ad(mean)}
    return table


class _Binned:
    """Each replicate's errors, pooled into bins of equal count.

    Within a bin the errors count as evenly spread, so the cost does not grow with the faces.
    """

    def __init__(self, errors: Floats, units: Ints, weights: Floats) -> None:
        order = np.argsort(errors)
        self.rising = rising = errors[order]
        self.count = count = min(_BINS, len(errors))
        self.bins = np.arange(len(errors)) * count // len(errors)
        starts = np.searchsorted(self.bins, np.arange(1, count))
        self.edges = np.r_[rising[0], (rising[starts - 1] + rising[starts]) / 2, rising[-1]]
        cells = np.bincount(self.bins * len(weights) + units[order], minlength=count * len(weights))
        cells_below = np.zeros((count + 1, len(weights)))
        np.cumsum(cells.reshape(count, -1), axis=0, out=cells_below[1:])
        below = cells_below @ weights
        with np.errstate(invalid="ignore"):
            self.below = np.divide(below, below[-1].copy(), out=below)
        """(edges, REPLICATES): the share of a replicate's errors that lie below each edge."""

    def _around(self, bins: Ints) -> tuple[Floats, Floats]:
        """For one bin of each replicate, the shares below its lower and its upper edge."""
        places = bins * REPLICATES + np.arange(REPLICATES)
        return self.below.take(places), self.below.take(places + REPLICATES)

    def _share_below(self, values: Floats) -> Floats:
        place = np.fmax(np.interp(values, self.edges, np.arange(self.count + 1)), 0)
        whole = np.minimum(place.astype(np.intp), self.count - 1)
        lower, upper = self._around(whole)
        return np.asarray(lower + (place - whole) * (upper - lower))

    def median(self) -> Floats:
        middle = np.count_nonzero(self.below[1:] < 0.5, axis=0)
        lower, upper = self._around(middle)
        place = middle + (0.5 - lower) / (upper - lower)
        return np.asarray(np.interp(place, np.arange(self.count + 1), self.edges))

    def mad(self, median: Floats) -> Floats:
        """By bisection: the distance from the median within which half of the errors lie."""
        deviations = np.abs(self.rising - self.rising[len(self.rising) // 2])
        low, high = median * 0, median * 0 + 2 * np.quantile(deviations, 0.9)
        for _ in range(_HALVINGS):
            guess = (low + high) / 2
            enough = self._share_below(median + guess) - self._share_below(median - guess) >= 0.5
            low, high = np.where(enough, low, guess), np.where(enough, guess, high)
        return high

    def mean_ad(self, mean: Floats) -> Floats:
        centres = np.bincount(self.bins, self.rising) / np.bincount(self.bins)
        distances = np.abs(centres[:, None] - mean)
        return np.asarray(np.einsum("ij,ij->j", np.diff(self.below, axis=0), distances))
