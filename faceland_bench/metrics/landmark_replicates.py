"""Bootstrap replicates of the landmark statistics of one fold."""

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.landmarks import areas, failures
from faceland_bench.metrics.resampling import REPLICATES, Bootstrap

_BINS = 256
_HALVINGS = 20


def landmark_replicates(
    errors: Floats, subjects: Ints, threshold: float, bootstrap: Bootstrap
) -> dict[str, Floats]:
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
        table |= _order_statistics(errors, bootstrap.unit_of[subjects], bootstrap.weights, mean)
    return table


def _order_statistics(
    errors: Floats, units: Ints, weights: Floats, mean: Floats
) -> dict[str, Floats]:
    """The median and both deviations, from errors pooled into bins of equal count.

    Within a bin the errors count as evenly spread, so the cost does not grow with the faces.
    """
    order = np.argsort(errors)
    rising, count = errors[order], min(_BINS, len(errors))
    bins = np.arange(len(errors)) * count // len(errors)
    starts = np.searchsorted(bins, np.arange(count))
    edges = np.concatenate(
        [rising[:1], (rising[starts[1:] - 1] + rising[starts[1:]]) / 2, rising[-1:]]
    )
    cells = np.bincount(bins * len(weights) + units[order], minlength=count * len(weights))
    with np.errstate(invalid="ignore"):
        shares = cells.reshape(count, -1) @ weights
        shares /= shares.sum(axis=0)
    below = np.vstack([np.zeros(REPLICATES), np.cumsum(shares, axis=0)])
    each = np.arange(REPLICATES)

    def share_below(value: Floats) -> Floats:
        place = np.nan_to_num(np.interp(value, edges, np.arange(count + 1)))
        whole = np.minimum(place.astype(np.intp), count - 1)
        return below[whole, each] + (place - whole) * shares[whole, each]

    middle = np.count_nonzero(below[1:] < 0.5, axis=0)
    place = middle + (0.5 - below[middle, each]) / shares[middle, each]
    median = np.interp(place, np.arange(count + 1), edges)
    deviations = np.abs(rising - rising[len(rising) // 2])
    low, high = median * 0, median * 0 + 2 * np.quantile(deviations, 0.9)
    for _ in range(_HALVINGS):
        guess = (low + high) / 2
        enough = share_below(median + guess) - share_below(median - guess) >= 0.5
        low, high = np.where(enough, low, guess), np.where(enough, guess, high)
    centres = np.bincount(bins, rising) / np.bincount(bins)
    mean_ad = (shares * np.abs(centres[:, None] - mean)).sum(axis=0)
    return {"median": median, "mad": high, "mean_ad": mean_ad}
