"""A detection result's per-face values, for auditing and for paired tests."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.box_matching import NONE
from faceland_bench.metrics.precision import THRESHOLDS_OF
from faceland_bench.scoring.audit import Evidence, require_equal
from faceland_bench.scoring.metric_table import MetricTable
from faceland_bench.scoring.result import Result, Table
from faceland_bench.tasks.detection.metric_table import FaceValues, curves
from faceland_bench.tasks.landmarks.evidence import error_contributions


class DetectionEvidence(Evidence):
    def __init__(self, result: Result, metrics: MetricTable) -> None:
        super().__init__(result, metrics)
        self.threshold = (result.threshold or 100) / 100
        self.folds = [FaceValues.of_samples(fold.samples) for fold in result.folds]

    @property
    def most_subjects(self) -> int:
        return self.result.counts["frames"]

    def contributions(self, key: str) -> Iterator[tuple[Ints, Any]]:
        """AP is no mean, so a face stands for it by how early in the ranking it is found."""
        for fold in self.folds:
            if key in THRESHOLDS_OF:
                false = fold.false_above[THRESHOLDS_OF[key]]
                yield fold.subjects, np.where(false == NONE, 0, 1 / (2 + false)).mean(axis=0)
            elif scored := fold.point_errors():
                yield error_contributions(key, *scored, self.threshold)

    def figures(self) -> list[Table]:
        return [fold.figures(self.threshold) for fold in self.folds]

    def curves(self) -> dict[str, dict[str, list[float]]]:
        return curves(self.folds, self.threshold)

    def check_counts(self) -> None:
        super().check_counts()
        missing = sum(fold.missing for fold in self.folds)
        require_equal("count of missed faces", self.result.counts["missing"], missing)

    def unordered_values(self) -> list[NDArray[Any]]:
        errors = [scored[1] for fold in self.folds if (scored := fold.point_errors())]
        return [np.sort(fold.false_above) for fold in self.folds] + [
            np.sort(np.nan_to_num(own, nan=-1).round(12)) for own in errors
        ]
