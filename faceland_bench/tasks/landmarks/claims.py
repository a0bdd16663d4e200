"""The landmark figures under other conventions, for explaining a claimed one."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np

from faceland_bench import schemes
from faceland_bench.errors import BenchError
from faceland_bench.metrics import auc, error_statistics, failure_rate, normalised_errors
from faceland_bench.metrics.arrays import Floats
from faceland_bench.scoring.claims import Changes, Readings
from faceland_bench.tasks.landmarks.scoring import Predicted

_THRESHOLDS = (0.05, 0.07, 0.08, 0.10)
_BY_THRESHOLD = {"auc": auc, "fr": failure_rate}
_DEVIATIONS = {
    "mad": ("mean_ad", "the mean deviation in place of the median one"),
    "mean_ad": ("mad", "the median deviation in place of the mean one"),
}


def _point_sets(fold: Predicted) -> Iterator[tuple[Changes, Floats, Floats]]:
    """Pairs of true and predicted points."""
    subset, whole = fold.subset, fold.subset.manifest.points
    yield (), subset.points, fold.points
    if subset.scheme.five and subset.scheme != schemes.FIVE:
        five = subset.scheme.to_five
        yield ("five points",), five(subset.points), five(fold.points)
    if whole is not None and whole.shape[1] == fold.scheme.count != subset.scheme.count:
        yield (f"all {fold.scheme.count} points",), whole[subset.rows], fold.given


def _errors(fold: Predicted) -> Iterator[tuple[Changes, Floats]]:
    own, whole = fold.subset.protocol.normaliser, fold.subset.manifest.points
    assert whole is not None
    for (changes, truth, points), kind in product(_point_sets(fold), schemes.NORMALISERS):
        with suppress(BenchError):  # not every scheme has every normaliser
            # Five points have no eye corners, but the labels they were reduced from may.
            source = whole[fold.subset.rows] if kind == "corners" else truth
            same = [s for s in (fold.subset.scheme, fold.scheme) if s.count == source.shape[1]]
            lengths = (same or [schemes.resolve(source.shape[1])])[0].normaliser(source, kind)
            other = () if kind == own else (f"--normaliser {kind}",)
            mask = np.isfinite(truth[..., 0])
            yield (
                changes + other,
                normalised_errors(truth, points, lengths, None if mask.all() else mask),
            )


def landmark_readings(key: str, fold: Predicted) -> Readings:
    own = fold.subset.protocol.threshold
    for changes, errors in _errors(fold):
        table, found = error_statistics(errors, own), np.isfinite(errors).sum()
        if key in table:
            yield changes, table[key]
        if key in _BY_THRESHOLD:
            for other in (t for t in _THRESHOLDS if t != own):
                yield (*changes, f"--threshold {other:g}"), _BY_THRESHOLD[key](errors, other)
        elif key == "std" and found > 1:
            yield (*changes, "ddof 1"), table[key] * (found / (found - 1)) ** 0.5
        elif key in _DEVIATIONS:
            yield (*changes, _DEVIATIONS[key][1]), table[_DEVIATIONS[key][0]]
