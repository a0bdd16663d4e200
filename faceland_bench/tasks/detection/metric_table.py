"""The detection metrics, and how each follows from what is stored of every true face."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from faceland_bench.metrics import precision
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.metrics.box_matching import IOU_THRESHOLDS, NONE
from faceland_bench.scoring.aggregate import mean_curve, percent
from faceland_bench.scoring.metric_table import Interval, MetricInfo, MetricTable
from faceland_bench.scoring.result import Samples, Table
from faceland_bench.scoring.scored import nullable
from faceland_bench.tasks.landmarks import metric_table as landmarks


def _precision(key: str, label: str, meaning: str) -> MetricInfo:
    return MetricInfo(key, label, True, meaning, "%", Interval.AREA, on_board=True, in_groups=True)


_POINT_MEANINGS = {
    "nme": "With points on both sides: the mean error of the faces that were found at IoU 0.5.",
    "auc": "The area under the CED up to the threshold, with missed faces as failures.",
    "fr": "The share of faces that are missed or have an error above the threshold.",
}
METRICS = MetricTable(
    [
        _precision("ap", "AP", "The mean of the average precision at IoU 0.5, 0.55, … 0.95."),
        _precision(
            "ap50",
            "AP50",
            "The mean precision at 101 recalls, where a box must have an IoU of 0.5 with a face.",
        ),
        _precision("ap75", "AP75", "The same at an IoU of 0.75."),
        *(replace(landmarks.METRICS[key], meaning=text) for key, text in _POINT_MEANINGS.items()),
    ]
)
_FALSE_KEYS = [f"false@{threshold:.2f}" for threshold in IOU_THRESHOLDS]


@dataclass(frozen=True)
class FaceValues:
    """All that the figures need to know of each true face."""

    subjects: Ints
    false_above: Ints
    """As `Outcome` gives it."""
    errors: Floats | None = None
    """NaN for a face that was missed, or whose points cannot be scored."""
    has_points: Mask | None = None
    """Whether its points can be scored."""

    @property
    def missing(self) -> int:
        return int((self.false_above[0] == NONE).sum())

    def point_errors(self) -> tuple[Ints, Floats] | None:
        """The subjects and errors of the faces whose points can be scored, if there are any."""
        if self.errors is None or self.has_points is None or not self.has_points.any():
            return None
        return self.subjects[self.has_points], self.errors[self.has_points]

    def figures(self, threshold: float) -> Table:
        found = precision.summarised(precision.by_threshold(self.false_above))
        table = {key: percent(value) for key, value in found.items()}
        if self.errors is not None:
            scored = self.point_errors()
            of_points = landmarks.landmark_figures(scored[1], threshold) if scored else {}
            table |= {key: of_points.get(key) for key in _POINT_MEANINGS}
        return table

    def as_samples(self) -> Samples:
        """In an order that depends on the values alone, so that none maps to an id."""
        columns = dict(zip(_FALSE_KEYS, self.false_above, strict=True))
        if self.errors is not None and self.has_points is not None:
            columns |= {"error": 100 * self.errors, "has_points": self.has_points.astype(int)}
        order = np.lexsort((self.subjects, *columns.values()))
        values = {key: nullable(column[order]) for key, column in columns.items()}
        return Samples(self.subjects[order].tolist(), values=values)

    @classmethod
    def of_samples(cls, samples: Samples) -> FaceValues:
        values, subjects = samples.values, np.array(samples.subjects, np.intp)
        false_above = np.array([values[key] for key in _FALSE_KEYS], np.intp)
        assert false_above.shape[1] == len(subjects) and (false_above >= NONE).all()
        if "error" not in values:
            return cls(subjects, false_above)
        errors, has_points = np.array(values["error"], float), np.array(values["has_points"], bool)
        return cls(subjects, false_above, errors / 100, has_points)


def curves(folds: Sequence[FaceValues], threshold: float) -> dict[str, dict[str, list[float]]]:
    """Precision against recall at IoU 0.5, and the CED where there are points."""
    precisions = (precision.precision_at_recalls(fold.false_above[0]) for fold in folds)
    found = {"pr": mean_curve(100 * precision.RECALLS, precisions)}
    errors = [scored[1] for fold in folds if (scored := fold.point_errors())]
    return found | (landmarks.landmark_curves(errors, threshold) if errors else {})
