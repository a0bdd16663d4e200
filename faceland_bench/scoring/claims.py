"""`--claim`: which other convention, if any, gives a figure that does not reproduce here."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from faceland_bench.errors import BenchError, unknown
from faceland_bench.metrics.arrays import Floats
from faceland_bench.scoring.result import Result

Given = str | Iterable[str] | Mapping[str, str | float]
Changes = tuple[str, ...]
"""How one reading of a metric departs from the definitions here."""
Readings = Iterator[tuple[Changes, float]]
"""One fold's figure, as a fraction, under each reading."""

_NUMBER = r"(\d{1,9}(?:\.\d{1,20})?(?:e-?\d{1,2})?|\.\d{1,20})%?"
_CLAIM = re.compile(rf"([\w@.-]+)={_NUMBER}(?:(?:±|\+/?-){_NUMBER})?")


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
        claims.append(Claim(found[1], tuple(map(Decimal, filter(None, found.groups()[1:])))))
    return claims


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
