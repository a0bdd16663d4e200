"""The landmark metrics, and how each follows from the faces' errors."""

from collections.abc import Sequence

import numpy as np

from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.landmarks import error_statistics
from faceland_bench.scoring.aggregate import mean_curve, percent
from faceland_bench.scoring.metric_table import Interval, MetricInfo, MetricTable
from faceland_bench.scoring.result import Table

METRICS = MetricTable(
    [
        MetricInfo(
            "auc",
            "AUC{threshold}",
            True,
            "The exact area under the CED up to the threshold t: the mean of max(0, 1 − e/t), "
            "where e is a face's normalised error.",
            interval=Interval.AREA,
            is_mean=True,
            on_board=True,
            in_groups=True,
        ),
        MetricInfo(
            "nme",
            "NME",
            False,
            "The mean error e of the detected faces.",
            is_mean=True,
            on_board=True,
            in_groups=True,
            skips_missing=True,
        ),
        MetricInfo(
            "nme_visible",
            "NME (visible)",
            False,
            "The NME over the points that can be seen, where the labels mark some as hidden.",
            is_mean=True,
            on_board=True,
            in_groups=True,
            skips_missing=True,
        ),
        MetricInfo(
            "fr",
            "FR{threshold}",
            False,
            "The share of faces that are missing or have e > t.",
            interval=Interval.RATE,
            is_mean=True,
            on_board=True,
            in_groups=True,
        ),
        MetricInfo(
            "std", "Std", False, "The standard deviation of e (ddof 0).", skips_missing=True
        ),
        MetricInfo(
            "median", "Median", False, "The median of e.", in_groups=True, skips_missing=True
        ),
        MetricInfo(
            "mad",
            "MAD",
            False,
            "The median absolute deviation of e about its median.",
            skips_missing=True,
        ),
        MetricInfo(
            "mean_ad",
            "Mean AD",
            False,
            "The mean absolute deviation of e about its mean.",
            skips_missing=True,
        ),
        MetricInfo(
            "max",
            "Mean of fold maxima",
            False,
            "The largest e of each fold, averaged over the folds.",
            skips_missing=True,
        ),
        MetricInfo(
            "outliers@",
            "Outliers@{level}",
            False,
            "The share of points whose squared Mahalanobis distance from the annotators' "
            "cloud (ddof 1) passes the χ²(2) cut, at 95 or 99%.",
            interval=Interval.RATE,
            from_samples=False,
            on_board=True,
            in_groups=True,
            skips_missing=True,
        ),
        MetricInfo(
            "hotelling@",
            "Outliers@{level} (Hotelling)",
            False,
            "The outlier rate with Hotelling's cut, which allows for few annotators.",
            interval=Interval.RATE,
            from_samples=False,
            skips_missing=True,
        ),
    ]
)
_CED_POINTS = 201


def landmark_figures(errors: Floats, threshold: float, visible: Floats | None = None) -> Table:
    """`visible` are the errors over the visible points alone, NaN where a face has none."""
    figures = error_statistics(errors, threshold)
    if visible is not None:
        figures = {"nme": figures["nme"], "nme_visible": error_statistics(visible)["nme"]} | figures
    return {key: percent(value) for key, value in figures.items()}


def landmark_curves(
    errors: Sequence[Floats], threshold: float
) -> dict[str, dict[str, list[float]]]:
    """The exact CED read off at even steps, for plotting; the samples give all of it."""
    x = np.linspace(0, threshold, _CED_POINTS)
    shares = (
        np.searchsorted(np.sort(fold), x * (1 + 1e-12), "right") / len(fold) for fold in errors
    )
    return {"ced": mean_curve(100 * x, shares)}
