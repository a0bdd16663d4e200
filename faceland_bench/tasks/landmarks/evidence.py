"""A landmark result's per-sample values, for auditing and for paired tests."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.landmarks import areas, failures
from faceland_bench.scoring import signature
from faceland_bench.scoring.audit import Evidence, as_fractions, require_equal
from faceland_bench.scoring.metric_table import MetricTable
from faceland_bench.scoring.result import Result, Table
from faceland_bench.tasks.landmarks.metric_table import landmark_curves, landmark_figures


def error_contributions(
    key: str, subjects: Ints, errors: Floats, threshold: float
) -> tuple[Ints, Any]:
    """The subjects and values of the faces that a metric of their errors rests on."""
    if key in ("auc", "fr"):
        return subjects, (areas if key == "auc" else failures)(errors, threshold)
    return subjects[np.isfinite(errors)], errors[np.isfinite(errors)]


class LandmarkEvidence(Evidence):
    def __init__(self, result: Result, metrics: MetricTable) -> None:
        super().__init__(result, metrics)
        self.threshold = (result.threshold or 100) / 100
        self.errors = [as_fractions(fold.samples.errors) for fold in result.folds]

    def contributions(self, key: str) -> Iterator[tuple[Ints, Any]]:
        if key == "nme_visible":
            yield from super().contributions(key)
            return
        for subjects, errors in zip(self.subjects, self.errors, strict=True):
            yield error_contributions(key, subjects, errors, self.threshold)

    def figures(self) -> list[Table]:
        return [
            landmark_figures(errors, self.threshold) | means
            for errors, means in zip(self.errors, super().figures(), strict=True)
        ]

    def curves(self) -> dict[str, dict[str, list[float]]]:
        return landmark_curves(self.errors, self.threshold)

    def check_counts(self) -> None:
        result, counts = self.result, self.result.counts
        require_equal(
            "threshold", self.threshold, float(signature.fields(result.signature)["threshold"])
        )
        require_equal("count of faces", counts["expected"], sum(map(len, self.errors)))
        missing = sum(np.isnan(errors).sum() for errors in self.errors)
        require_equal("count of missing faces", counts["missing"], missing)
        if "unlabelled_points" not in counts:
            by_point = np.array([point["nme"] for point in result.points.values()], float)
            require_equal("per-point table", by_point.mean(), result["nme"])
        for name, groups in result.groups.items():
            totals = [
                sum(group[key] or 0 for group in groups.values()) for key in ("count", "missing")
            ]
            require_equal(f"table by {name}", totals, [counts["expected"], counts["missing"]])

    def unordered_values(self) -> list[NDArray[Any]]:
        return [np.sort(np.nan_to_num(errors, nan=-1).round(12)) for errors in self.errors]
