"""Checking that a stored Result's figures follow from its own per-sample values."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.errors import BenchError
from faceland_bench.files import short_hash
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.resampling import REPLICATES, Bootstrap, interval, mean_over_folds
from faceland_bench.scoring import eligibility, signature
from faceland_bench.scoring.aggregate import over_folds, percent
from faceland_bench.scoring.metric_table import MetricTable
from faceland_bench.scoring.result import NOT_RANKED, Result, Table


@lru_cache(4)
def _bootstrap_for(subjects: int, seed: str) -> Bootstrap:
    return Bootstrap(subjects, seed)


def require_equal(what: str, stated: Any, derived: Any) -> None:
    a, b = np.array(stated, np.float64), np.array(derived, np.float64)
    if a.shape == b.shape and a.tobytes() == b.tobytes():  # as most are, and far quicker to tell
        return
    if a.shape != b.shape or not np.allclose(a, b, rtol=1e-9, atol=2e-6, equal_nan=True):
        found = f" ({stated}, not {derived})" if a.ndim == 0 else ""
        raise BenchError(
            f"its {what} disagrees with its own per-sample values{found}. Score it again."
        )


def as_fractions(values: list[float | None]) -> Floats:
    return np.array(values, np.float64) / 100


class Evidence:
    """A result's per-sample values as arrays.

    This class serves metrics that are means of `samples.values`. A task with others extends it.
    """

    def __init__(self, result: Result, metrics: MetricTable) -> None:
        self.result, self.metrics = result, metrics
        self.subjects = [np.array(fold.samples.subjects, np.intp) for fold in result.folds]

    @property
    def submission_kind(self) -> str:
        return self.result.task

    @property
    def most_subjects(self) -> int:
        return 2 * self.result.counts["expected"]

    def contributions(self, key: str) -> Iterator[tuple[Ints, Any]]:
        """For each fold, the subjects and the values of the samples that this metric rests on."""
        for subjects, fold in zip(self.subjects, self.result.folds, strict=True):
            values = as_fractions(fold.samples.values[key])
            yield subjects[np.isfinite(values)], values[np.isfinite(values)]

    def figures(self) -> list[Table]:
        tables: list[Table] = [{} for _ in self.result.folds]
        for key in self.result.folds[0].samples.values:
            for table, (_, values) in zip(tables, self.contributions(key), strict=True):
                table[key] = percent(values.mean()) if values.size else None
        return tables

    def curves(self) -> dict[str, dict[str, list[float]]]:
        return {}

    def check_counts(self) -> None:
        require_equal(
            "count of samples", self.result.counts["expected"], sum(map(len, self.subjects))
        )

    def unordered_values(self) -> list[NDArray[Any]]:
        """Arrays that are equal for equal predictions, in whatever order those were stored."""
        keys = self.result.folds[0].samples.values
        parts = [(who, v.round(12)) for key in keys for who, v in self.contributions(key)]
        return [values[np.lexsort((values, who))] for who, values in parts]

    def digest(self) -> str:
        return short_hash((array.tobytes() for array in self.unordered_values()), 24)

    def subject_sums(self, key: str) -> Floats:
        count = self.result.counts["subjects"]
        sums = [
            np.bincount(subjects, values, count) for subjects, values in self.contributions(key)
        ]
        return np.sum(sums, axis=0)


def audit(result: Result, kind: type[Evidence], metrics: MetricTable) -> Evidence:
    """Group tables, outlier rates and the replicates of refitted thresholds cannot be rederived."""
    try:
        evidence = kind(result, metrics)
        _check_place_on_a_board(result, evidence)
        evidence.check_counts()
        _check_figures(result, evidence)
        _check_intervals(result, evidence)
    except BenchError:
        raise
    except (AssertionError, ValueError, LookupError, TypeError, ZeroDivisionError) as error:
        raise BenchError(f"is incomplete or corrupt ({error!r}). Score it again.") from error
    return evidence


def _check_place_on_a_board(result: Result, evidence: Evidence) -> None:
    fields, about = signature.fields(result.signature), result.provenance
    folds = signature.ranges([fold.fold for fold in result.folds])
    if fields["protocol"] != result.protocol or fields["folds"] != folds:
        raise BenchError("its protocol or folds disagree with its signature.")
    may_leak = any(note.startswith(NOT_RANKED) for note in result.notes)
    wrong = {
        "track": result.track != eligibility.track(about.training_data),
        "submission_kind": about.submission_kind != evidence.submission_kind,
        "unranked": not result.unranked and (may_leak or result.resampled == "pairs"),
    }
    for field in (field for field, is_wrong in wrong.items() if is_wrong):
        raise BenchError(f"its '{field}' disagrees with the rest of the file. Score it again.")


def _check_figures(result: Result, evidence: Evidence) -> None:
    tables = evidence.figures()
    derived = over_folds(tables, evidence.metrics)
    for key in (*derived, *(key for key in result.metrics if evidence.metrics[key].from_samples)):
        require_equal(key, result.metrics[key].value, derived[key].value)
        require_equal(f"spread of {key}", result.metrics[key].fold_std, derived[key].fold_std)
        stated = [fold.metrics.get(key) for fold in result.folds]
        require_equal(f"{key} by fold", stated, [table.get(key) for table in tables])
    for name, curve in evidence.curves().items():
        stored = result.curves[name]
        require_equal(f"{name} curve", [stored["x"], stored["y"]], [curve["x"], curve["y"]])


def _check_intervals(result: Result, evidence: Evidence) -> None:
    if not 0 < result.counts["subjects"] <= evidence.most_subjects:
        raise BenchError("its count of subjects is impossible.")
    bootstrap = _bootstrap_for(result.counts["subjects"], result.signature)
    for key, metric in result.metrics.items():
        info = evidence.metrics[key]
        if not info.from_samples or (metric.ci is None and key not in result.replicates):
            continue
        replicates = np.array(result.replicates[key], np.float64).reshape(REPLICATES)
        if info.is_mean:
            means = [bootstrap.means(who, values) for who, values in evidence.contributions(key)]
            require_equal(f"resampling of {key}", replicates, 100 * mean_over_folds(means))
        least = interval(replicates, bootstrap.units)
        assert least is not None and metric.ci is not None
        widened = min(metric.ci[0], least[0]), max(metric.ci[1], least[1])
        require_equal(f"interval of {key}", metric.ci, widened)
