"""Arrays in, numbers out. The truth comes first; rates and errors are fractions."""

from typing import TYPE_CHECKING

from faceland_bench import lazy_names

_HOMES = {
    "Match": "matching",
    "OperatingPoint": "roc",
    "auc": "landmarks",
    "average_precision": "precision",
    "ced": "landmarks",
    "chi2_cut": "outliers",
    "class_variances": "variance",
    "error_statistics": "landmarks",
    "failure_rate": "landmarks",
    "hotelling_cut": "outliers",
    "mahalanobis": "outliers",
    "match": "matching",
    "match_lists": "matching",
    "match_scores": "matching",
    "normalised_errors": "landmarks",
    "point_errors": "landmarks",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names.finder(__name__, _HOMES)

if TYPE_CHECKING:
    from faceland_bench.metrics.landmarks import auc as auc
    from faceland_bench.metrics.landmarks import ced as ced
    from faceland_bench.metrics.landmarks import error_statistics as error_statistics
    from faceland_bench.metrics.landmarks import failure_rate as failure_rate
    from faceland_bench.metrics.landmarks import normalised_errors as normalised_errors
    from faceland_bench.metrics.landmarks import point_errors as point_errors
    from faceland_bench.metrics.matching import Match as Match
    from faceland_bench.metrics.matching import match as match
    from faceland_bench.metrics.matching import match_lists as match_lists
    from faceland_bench.metrics.matching import match_scores as match_scores
    from faceland_bench.metrics.outliers import chi2_cut as chi2_cut
    from faceland_bench.metrics.outliers import hotelling_cut as hotelling_cut
    from faceland_bench.metrics.outliers import mahalanobis as mahalanobis
    from faceland_bench.metrics.precision import average_precision as average_precision
    from faceland_bench.metrics.roc import OperatingPoint as OperatingPoint
    from faceland_bench.metrics.variance import class_variances as class_variances


def __dir__() -> list[str]:
    return __all__
