"""The recognition metrics, and how each follows from the ranks and the ROC."""

from collections.abc import Iterable, Sequence

import numpy as np

from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.matching import cmc
from faceland_bench.metrics.roc import Roc
from faceland_bench.scoring.aggregate import mean_curve, percent
from faceland_bench.scoring.metric_table import Interval, MetricInfo, MetricTable
from faceland_bench.scoring.result import Samples, Table

METRICS = MetricTable(
    [
        MetricInfo(
            "rank1",
            "Rank-1",
            True,
            "The share of probes whose own subject has the best score. A tie counts against the "
            "probe.",
            interval=Interval.RATE,
            is_mean=True,
            on_board=True,
            in_groups=True,
        ),
        MetricInfo(
            "rank5",
            "Rank-5",
            True,
            "The share whose subject is among the best five.",
            interval=Interval.RATE,
            is_mean=True,
            on_board=True,
            in_groups=True,
        ),
        MetricInfo(
            "rank10",
            "Rank-10",
            True,
            "The share whose subject is among the best ten.",
            interval=Interval.RATE,
            is_mean=True,
        ),
        MetricInfo(
            "vr@",
            "VR@FAR={percent}%",
            True,
            "The highest verification rate whose FAR is at most the target, accepting at "
            "score ≥ threshold, with no interpolation.",
            interval=Interval.RATE,
            needs_every_fold=True,
            on_board=True,
        ),
        MetricInfo(
            "eer",
            "EER",
            False,
            "The minimum over thresholds of max(FAR, FRR).",
            in_groups=True,
            interval=Interval.RATE,
            on_board=True,
        ),
        MetricInfo(
            "roc_auc",
            "ROC area",
            True,
            "The chance that a genuine pair outscores an impostor pair; a tie counts half.",
            interval=Interval.AREA,
        ),
    ]
)
RANKS = (1, 5, 10)
CMC_LENGTH = 20
_ROC_POINTS_A_DECADE = 20


def far_key(far: float) -> str:
    digits, exponent = f"{far:.9e}".split("e")
    return f"vr@{digits.rstrip('0').rstrip('.')}e{int(exponent)}"


def fars_of(keys: Iterable[str]) -> list[float]:
    return [float(key[3:]) for key in keys if key.startswith("vr@")]


def roc_of(samples: Samples) -> Roc:
    """The ROC without its thresholds, which no figure depends on."""
    reached, exceeded = np.array(samples.reached, np.intp), np.array(samples.exceeded, np.intp)
    return Roc(
        np.zeros(len(reached)), reached, exceeded, len(samples.genuine_subjects), samples.impostors
    )


def recognition_figures(ranks: Ints, roc: Roc, fars: Sequence[float]) -> Table:
    table: Table = {}
    if ranks.size:
        rates = cmc(ranks, RANKS[-1])
        table = {f"rank{k}": percent(rates[k - 1]) for k in RANKS}
    table |= {far_key(far): percent(roc.at_far(far).vr) for far in fars}
    return table | {"eer": percent(roc.eer), "roc_auc": percent(roc.area)}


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
    curves = {"roc": mean_curve(100 * x, rates)}
    if ranks[0].size:
        curves["cmc"] = mean_curve(
            np.arange(1.0, CMC_LENGTH + 1), (cmc(r, CMC_LENGTH) for r in ranks)
        )
    return curves
