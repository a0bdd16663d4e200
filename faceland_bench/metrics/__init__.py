"""Arrays in, numbers out. The truth comes first; rates and errors are fractions."""

from faceland_bench.metrics.landmarks import (
    auc,
    ced,
    error_statistics,
    failure_rate,
    normalised_errors,
    point_errors,
)
from faceland_bench.metrics.matching import Match, match, match_lists, match_scores
from faceland_bench.metrics.outliers import chi2_cut, hotelling_cut, mahalanobis
from faceland_bench.metrics.precision import average_precision
from faceland_bench.metrics.roc import OperatingPoint
from faceland_bench.metrics.variance import class_variances

__all__ = [
    "Match",
    "OperatingPoint",
    "auc",
    "average_precision",
    "ced",
    "chi2_cut",
    "class_variances",
    "error_statistics",
    "failure_rate",
    "hotelling_cut",
    "mahalanobis",
    "match",
    "match_lists",
    "match_scores",
    "normalised_errors",
    "point_errors",
]
