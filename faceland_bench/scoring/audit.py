"""Checking that a stored Result's figures follow from its own per-sample values."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from faceland_bench.errors import BenchError
from faceland_bench.files import short_hash
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.landmarks import areas, failures
from faceland_bench.metrics.matching import within_rank
from faceland_bench.metrics.resampling import REPLICATES, Bootstrap, interval, mean_over_folds
from faceland_bench.metrics.roc import allowed_false_accepts
from faceland_bench.metrics.trials import NO_MATE
from faceland_bench.scoring import aggregate, eligibility, signature
from faceland_bench.scoring.result import NOT_RANKED, Result, Samples

_MEANS = ("nme", "auc", "fr", "rank1", "rank5", "rank10")
_FROM_ANNOTATIONS = ("outliers@", "hotelling@")


@lru_cache(4)
def bootstrap_for(subjects: int, seed: str) -> Bootstrap:
    return Bootstrap(subjects, seed)


class Evidence:
    """A result's per-sample values as arrays."""

    def __init__(self, result: Result) -> None:
        self.result, self.threshold = result, (result.threshold or 100) / 100
        samples: list[Samples] = [fold.samples for fold in result.folds]
        self.subjects = [np.array(s.subjects, np.intp) for s in samples]
        self.errors = [aggregate.errors_of(s) for s in samples]
        self.ranks = [np.array(s.ranks, np.intp) for s in samples]
        self.rocs = [aggregate.roc_of(s) for s in samples]
        self.mates = [np.array(s.genuine_subjects, np.intp) for s in samples]

    def digest(self) -> str:
        """The same for the same per-sample values, in whatever order they are stored."""
        errors = [np.sort(np.nan_to_num(fold, nan=-1).round(12)) for fold in self.errors]
        ranks = [np.sort(fold) for fold in self.ranks]
        arrays = [*errors, *ranks, *self.mates, *(roc.reached for roc in self.rocs)]
        return short_hash((array.tobytes() for array in arrays), 24)

    def contributions(self, key: str) -> Iterator[tuple[Ints, Any]]:
        """For each fold, the samples' subjects and the values that this metric rests on."""
        for place, (who, errors, ranks) in enumerate(
            zip(self.subjects, self.errors, self.ranks, strict=True)
        ):
            if key in ("auc", "fr"):
                yield who, (areas if key == "auc" else failures)(errors, self.threshold)
            elif self.result.task == "landmarks":
                yield who[np.isfinite(errors)], errors[np.isfinite(errors)]
            elif key.startswith("rank"):
                mated = ranks != NO_MATE
                yield who[mated], within_rank(ranks[mated], int(key[4:]))
            else:
                roc = self.rocs[place]
                values: Any = roc.reached + 1
                if key.startswith("vr@"):
                    values = roc.reached <= allowed_false_accepts(float(key[3:]), roc.impostors)
                yield self.mates[place][: len(values)], values

    def subject_sums(self, key: str) -> Floats:
        count = self.result.counts["subjects"]
        return np.sum(
            [np.bincount(who, values, count) for who, values in self.contributions(key)], axis=0
        )


def _same(what: str, stated: Any, derived: Any) -> None:
    a, b = np.array(stated, np.float64), np.array(derived, np.float64)
    if a.shape != b.shape or not np.allclose(a, b, rtol=1e-9, atol=2e-6, equal_nan=True):
        found = f" ({stated}, not {derived})" if a.ndim == 0 else ""
        raise BenchError(
            f"its {what} disagrees with its own per-sample values{found}. Score it again."
        )


def audited(result: Result) -> Evidence:
    """Group tables, outlier rates and the replicates of refitted thresholds cannot be rederived."""
    try:
        evidence = Evidence(result)
        _verify(result, evidence)
    except BenchError:
        raise
    except (AssertionError, ValueError, LookupError, TypeError, ZeroDivisionError) as error:
        raise BenchError(f"is incomplete or corrupt ({error!r}). Score it again.") from error
    return evidence


def _verify(result: Result, evidence: Evidence) -> None:
    fields = signature.fields(result.signature)
    if fields["protocol"] != result.protocol or fields["folds"] != signature.ranges(
        [f.fold for f in result.folds]
    ):
        raise BenchError("its protocol or folds disagree with its signature.")
    _verify_track(result)
    if result.task == "landmarks":
        _same("threshold", evidence.threshold, float(fields["threshold"]))
        tables = [
            aggregate.landmark_figures(errors, evidence.threshold) for errors in evidence.errors
        ]
        curves = aggregate.landmark_curves(evidence.errors, evidence.threshold)
        _same("count of faces", result.counts["expected"], sum(map(len, evidence.errors)))
        _same(
            "count of missing faces",
            result.counts["missing"],
            sum(np.isnan(e).sum() for e in evidence.errors),
        )
        _same(
            "per-point table",
            np.array([p["nme"] for p in result.points.values()], float).mean(),
            result["nme"],
        )
    else:
        fars = aggregate.fars_of(result.metrics)
        tables = [
            aggregate.recognition_figures(r, roc, fars)
            for r, roc in zip(evidence.ranks, evidence.rocs, strict=True)
        ]
        curves = aggregate.recognition_curves(evidence.ranks, evidence.rocs)
        _same(
            "count of impostors",
            result.counts["impostors"],
            sum(roc.impostors for roc in evidence.rocs),
        )
    derived = aggregate.over_folds(tables)
    for key in (*derived, *(k for k in result.metrics if not k.startswith(_FROM_ANNOTATIONS))):
        _same(key, result.metrics[key].value, derived[key].value)
        _same(f"spread of {key}", result.metrics[key].fold_std, derived[key].fold_std)
        _same(
            f"{key} by fold",
            [f.metrics[key] for f in result.folds],
            [table[key] for table in tables],
        )
    for name, curve in curves.items():
        _same(
            f"{name} curve",
            [result.curves[name][axis] for axis in "xy"],
            [curve[axis] for axis in "xy"],
        )
    _verify_intervals(result, evidence)


def _verify_track(result: Result) -> None:
    """The fields that place an entry on a board must follow from the rest of the file."""
    about = result.provenance
    kind = "embeddings" if "dimension" in result.counts else "scores"
    wrong = {
        "track": result.track != eligibility.track(about.training_data),
        "submission_kind": about.submission_kind
        != ("landmarks" if result.task == "landmarks" else kind),
        "unranked": not result.unranked
        and (result.resampled == "pairs" or any(n.startswith(NOT_RANKED) for n in result.notes)),
    }
    for field in (field for field, is_wrong in wrong.items() if is_wrong):
        raise BenchError(f"its '{field}' disagrees with the rest of the file. Score it again.")
    for name, groups in result.groups.items() if result.task == "landmarks" else ():
        for key, total in (("count", "expected"), ("missing", "missing")):
            _same(
                f"table by {name}", sum(g[key] or 0 for g in groups.values()), result.counts[total]
            )


def _verify_intervals(result: Result, evidence: Evidence) -> None:
    if not 0 < result.counts["subjects"] <= 2 * result.counts["expected"]:
        raise BenchError("its count of subjects is impossible.")
    bootstrap = bootstrap_for(result.counts["subjects"], result.signature)
    for key, metric in result.metrics.items():
        if key.startswith(_FROM_ANNOTATIONS) or (
            metric.ci is None and key not in result.replicates
        ):
            continue
        replicates = np.array(result.replicates[key], np.float64).reshape(REPLICATES)
        if key in _MEANS:
            means = [bootstrap.means(who, values) for who, values in evidence.contributions(key)]
            _same(f"resampling of {key}", replicates, 100 * mean_over_folds(means))
        least = interval(replicates, bootstrap.units)
        assert least is not None and metric.ci is not None
        _same(
            f"interval of {key}",
            metric.ci,
            (min(metric.ci[0], least[0]), max(metric.ci[1], least[1])),
        )
