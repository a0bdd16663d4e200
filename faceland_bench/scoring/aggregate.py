"""From per-sample values to figures: the one route that scoring and checking both take."""

from collections.abc import Iterable, Sequence

import numpy as np

from faceland_bench.metrics import error_statistics
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.matching import cmc
from faceland_bench.metrics.roc import Roc
from faceland_bench.scoring.result import Metric, Samples, Table

RANKS = (1, 5, 10)
CMC_LENGTH = 20
_CED_POINTS = 201
_ROC_POINTS_A_DECADE = 20


def percent(fraction: float | None) -> float | None:
    return None if fraction is None or not np.isfinite(fraction) else 100 * float(fraction)


def far_key(far: float) -> str:
    digits, exponent = f"{far:.9e}".split("e")
    return f"vr@{digits.rstrip('0').rstrip('.')}e{int(exponent)}"


def fars_of(keys: Iterable[str]) -> list[float]:
    return [float(key[3:]) for key in keys if key.startswith("vr@")]


def errors_of(samples: Samples) -> Floats:
    return np.array(samples.errors, np.float64) / 100


def roc_of(samples: Samples) -> Roc:
    """The ROC without its thresholds, which no figure depends on."""
    reached, exceeded = np.array(samples.reached, np.intp), np.array(samples.exceeded, np.intp)
    return Roc(
        np.zeros(len(reached)), reached, exceeded, len(samples.genuine_subjects), samples.impostors
    )


def landmark_figures(errors: Floats, threshold: float) -> Table:
    return {key: percent(value) for key, value in error_statistics(errors, threshold).items()}


def recognition_figures(ranks: Ints, roc: Roc, fars: Sequence[float]) -> Table:
    table: Table = {}
    if ranks.size:
        rates = cmc(ranks, RANKS[-1])
        table = {f"rank{k}": percent(rates[k - 1]) for k in RANKS}
    table |= {far_key(far): percent(roc.at_far(far).vr) for far in fars}
    return table | {"eer": percent(roc.eer), "roc_auc": percent(roc.area)}


def over_folds(tables: Sequence[Table]) -> dict[str, Metric]:
    """Mean and spread (ddof 0). A VR needs every fold; an error needs a fold with a detection."""
    metrics = {}
    for key in tables[0]:
        values = [value for table in tables if (value := table[key]) is not None]
        if values and (len(values) == len(tables) or not key.startswith("vr@")):
            metrics[key] = Metric(float(np.mean(values)), "%", float(np.std(values)), None)
        else:
            metrics[key] = Metric(None, "%", None, None, "no face was detected")
    return metrics


def _curve(x: Floats, folds: Iterable[Floats]) -> dict[str, list[float]]:
    mean = 100 * np.mean(list(folds), axis=0)
    return {"x": [float(f"{value:.6g}") for value in x], "y": mean.round(6).tolist()}


def landmark_curves(
    errors: Sequence[Floats], threshold: float
) -> dict[str, dict[str, list[float]]]:
    """The exact CED read off at even steps, for plotting; the samples give all of it."""
    x = np.linspace(0, threshold, _CED_POINTS)
    shares = (
        np.searchsorted(np.sort(fold), x * (1 + 1e-12), "right") / len(fold) for fold in errors
    )
    return {"ced": _curve(100 * x, shares)}


def recognition_curves(
    ranks: Sequence[Ints], rocs: Sequence[Roc]
) -> dict[str, dict[str, list[float]]]:
    """The ROC from the lowest FAR that every fold can measure, and the CMC."""
    decades = np.log10(max(1, min(roc.impostors for roc in rocs)))
    x = 10 ** (np.arange(-int(decades * _ROC_POINTS_A_DECADE), 1) / _ROC_POINTS_A_DECADE)
    rates = (
        np.searchsorted(roc.reached, x * roc.impostors * (1 + 1e-12), "right") / roc.genuine
        for roc in rocs
    )
    curves = {"roc": _curve(100 * x, rates)}
    if ranks[0].size:
        curves["cmc"] = _curve(np.arange(1.0, CMC_LENGTH + 1), (cmc(r, CMC_LENGTH) for r in ranks))
    return curves
