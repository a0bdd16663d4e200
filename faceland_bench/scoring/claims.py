"""`--claim`: which other convention, if any, gives a figure that does not reproduce here."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import product

import numpy as np

from faceland_bench import schemes
from faceland_bench.errors import BenchError, unknown
from faceland_bench.metrics import (
    auc,
    conventions,
    error_statistics,
    failure_rate,
    normalised_errors,
)
from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.roc import Roc
from faceland_bench.metrics.trials import Trials
from faceland_bench.scoring.aggregate import far_key, fars_of
from faceland_bench.scoring.landmarks import Predicted
from faceland_bench.scoring.result import FoldResult, Result

Given = str | Iterable[str] | Mapping[str, str | float]
Changes = tuple[str, ...]
"""How one reading of a metric departs from the definitions here."""
Readings = Iterator[tuple[Changes, float]]
"""One fold's figure, as a fraction, under each reading."""

_NUMBER = r"(\d{1,9}(?:\.\d{1,20})?(?:e-?\d{1,2})?|\.\d{1,20})%?"
_CLAIM = re.compile(rf"([\w@.-]+)={_NUMBER}(?:(?:±|\+/?-){_NUMBER})?")
_THRESHOLDS = (0.05, 0.07, 0.08, 0.10)
_BY_THRESHOLD = {"auc": auc, "fr": failure_rate}
_DEVIATIONS = {
    "mad": ("mean_ad", "the mean deviation in place of the median one"),
    "mean_ad": ("mad", "the median deviation in place of the mean one"),
}


@dataclass(frozen=True)
class Claim:
    key: str
    figures: tuple[Decimal, ...]
    """The value and, if one is claimed, the spread over folds."""

    def __str__(self) -> str:
        return f"{self.key}={' ± '.join(map(str, self.figures))}"

    def misses(self, figures: Floats) -> Floats:
        """How far each figure is from the claim, in units of the claim's last digit."""
        steps = [10.0 ** int(figure.as_tuple().exponent) for figure in self.figures]
        return np.abs(figures - np.array(self.figures, float)) / steps

    def show(self, figures: Floats) -> str:
        digits = (2 - int(figure.as_tuple().exponent) for figure in self.figures)
        return " ± ".join(f"{x:.{max(d, 2)}f}" for x, d in zip(figures, digits, strict=True))


def parse(given: Given) -> list[Claim]:
    if isinstance(given, Mapping):
        given = [f"{key}={value}" for key, value in given.items()]
    claims = []
    for text in [given] if isinstance(given, str) else given:
        found = _CLAIM.fullmatch(re.sub(r"\s", "", text).lower().replace(",", "."))
        if not found:
            raise BenchError(
                f"--claim {text[:60]}: expected a metric and its figure in percent, such as "
                "nme=3.72 or vr@1e-3=98.32+-0.05."
            )
        key = found[1].replace("rank-", "rank")
        with suppress(ValueError):
            key = far_key(*fars_of([key])) if key.startswith("vr@") else key
        claims.append(Claim(key, tuple(map(Decimal, filter(None, found.groups()[1:])))))
    return claims


def fars(claims: list[Claim]) -> list[float]:
    return fars_of(claim.key for claim in claims if re.fullmatch(r"vr@[\d.]+e-?\d+", claim.key))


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
            other = (f"--normaliser {kind}",) * (kind != own)
            yield changes + other, normalised_errors(truth, points, lengths)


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


def recognition_readings(key: str, trials: Trials, fold: FoldResult) -> Readings:
    others = {}
    if key == "eer":
        others = conventions.other_eers(Roc.count(trials.genuine, trials.impostors()))
    elif key in fold.operating_points:
        others = conventions.other_vrs(trials, fold.counts["impostors"], *fars_of([key]))
    return (((rule,), value) for rule, value in others.items())


def _printed(claim: Claim, folds: Floats) -> Iterator[tuple[Changes, Floats]]:
    """The ways in which a paper may print these figures, given in percent."""
    forms: list[tuple[Changes, list[float]]] = [((), [folds.mean(), folds.std()])]
    if len(claim.figures) > 1 and len(folds) > 1:
        forms.append((("ddof 1 over folds",), [folds.mean(), folds.std(ddof=1)]))
        forms.append((("the spread as a fraction",), [folds.mean(), folds.std() / 100]))
    for changes, figures in forms:
        yield changes, np.array(figures[: len(claim.figures)])
        if claim.figures[0] <= 1 and "." in str(claim.figures[0]):
            yield (
                (*changes, "a fraction for percent"),
                np.array(figures[: len(claim.figures)]) / 100,
            )


def explain(claim: Claim, result: Result, folds: Iterable[Readings]) -> str:
    """Name the readings that give the claim with the fewest changes, or else the nearest one."""
    if claim.key not in result.metrics:
        raise unknown("metric to claim named", claim.key, result.metrics)
    readings = defaultdict(list)
    for changes, value in (reading for fold in folds for reading in fold):
        readings[changes].append(100 * value)
    # The result's own figure stands for the unchanged reading; an outlier rate has no folds.
    own = [fold.metrics.get(claim.key, result[claim.key]) for fold in result.folds]
    readings[()] = [np.nan if value is None else value for value in own]
    candidates = {
        changes + more: figures
        for changes, values in readings.items()
        if len(values) == len(result.folds) and np.isfinite(values).any()
        for more, figures in _printed(claim, np.array(values)[np.isfinite(values)])
    }
    if not candidates:
        return f"{claim} cannot be checked: {result.metrics[claim.key].reason}."
    here = f"Here it is {claim.show(candidates[()]) if () in candidates else 'undefined'}."
    fitting = [c for c, figures in candidates.items() if claim.misses(figures).max() <= 0.5 + 1e-6]
    if () in fitting:
        return f"{claim} reproduces. {here}"

    def describe(changes: Changes) -> str:
        return f"{' and '.join(changes)} ({claim.show(candidates[changes])})"

    if fitting:
        simplest = (c for c in fitting if len(c) == min(map(len, fitting)))
        return f"{claim} reproduces only with {'; or with '.join(map(describe, simplest))}. {here}"
    nearest = min(candidates, key=lambda c: (claim.misses(candidates[c])[0], len(c)))
    closer = f" The nearest is with {describe(nearest)}." if nearest else ""
    return f"{claim} does not reproduce under any convention tried. {here}{closer}"
