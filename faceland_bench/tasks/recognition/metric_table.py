"""The recognition metrics, and how each follows from the ranks and the ROC."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.error_rates import with_long_tail
from faceland_bench.metrics.matching import cmc
from faceland_bench.metrics.resampling import Resampled
from faceland_bench.metrics.roc import Roc
from faceland_bench.metrics.survey import FAILED, NO_MATE
from faceland_bench.scoring.aggregate import mean_curve, percent
from faceland_bench.scoring.metric_table import Interval, MetricInfo, MetricTable
from faceland_bench.scoring.result import Decisions, Samples, Table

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
            "tpir@",
            "TPIR@FPIR={percent}%",
            True,
            "The highest share of mated probes that are accepted at rank 1, while the share of "
            "non-mated probes with any accepted candidate is at most the target.",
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
        MetricInfo(
            "accuracy",
            "Accuracy",
            True,
            "The share of a fold's pairs that are decided rightly by the threshold which is the "
            "most accurate on the other folds.",
            interval=Interval.RATE,
            on_board=True,
        ),
        MetricInfo(
            "fmr",
            "FMR",
            False,
            "The false match rate: the share of non-mated pairs that reach a given threshold.",
            interval=Interval.RATE,
            on_board=True,
            in_groups=True,
            more_digits=2,
        ),
        MetricInfo(
            "fnmr",
            "FNMR",
            False,
            "The false non-match rate: the share of mated pairs that fall below it, or failed.",
            interval=Interval.RATE,
            on_board=True,
            in_groups=True,
        ),
        MetricInfo(
            "hter",
            "HTER",
            False,
            "The half total error rate: the mean of FMR and FNMR.",
            interval=Interval.RATE,
            on_board=True,
        ),
    ]
)
RANKS = (1, 5, 10)
FARS = (1e-2, 1e-3, 1e-4)
FPIRS = (1e-1, 1e-2)
DEV, GROUPS, ACCURACY = "dev", "groups", "accuracy"
"""What a fold's threshold is for."""
CMC_LENGTH = 20
_ROC_POINTS_A_DECADE = 20


def rate_over_folds(key: str, value: float | None, folds: list[Resampled]) -> Resampled:
    """The replicates of a rate's mean over the folds, which is `value` in percent."""
    mean = Resampled.over(folds)
    if key == "fmr":
        return replace(mean, replicates=with_long_tail(mean.replicates, (value or 0.0) / 100))
    return replace(mean, replicates=mean.replicates.clip(0, 1))


def far_key(far: float, family: str = "vr") -> str:
    digits, exponent = f"{far:.9e}".split("e")
    return f"{family}@{digits.rstrip('0').rstrip('.')}e{int(exponent)}"


def fars_of(keys: Iterable[str]) -> list[float]:
    return [float(key[3:]) for key in keys if key.startswith("vr@")]


def roc_of(samples: Samples) -> Roc:
    """The ROC without its thresholds, which no figure depends on."""
    reached, exceeded = np.array(samples.reached, np.intp), np.array(samples.exceeded, np.intp)
    return Roc(
        np.zeros(len(reached)), reached, exceeded, len(samples.genuine_subjects), samples.impostors
    )


def failures_favour_it(ranks: Ints, open_set: Roc) -> bool:
    """Whether non-mated probes fail more often than mated ones, by over three standard errors.

    Leaving those out of the FPIR would then raise the TPIR at no cost.
    """
    mated, others = open_set.genuine, int(np.count_nonzero(ranks == NO_MATE))
    failed_mated, failed_others = np.count_nonzero(ranks == FAILED), others - open_set.impostors
    overall = (failed_mated + failed_others) / (mated + others)
    error = np.sqrt(overall * (1 - overall) * (1 / mated + 1 / others))
    return bool(failed_others / others - failed_mated / mated > 3 * error)


def recognition_figures(
    ranks: Ints,
    roc: Roc,
    fars: Sequence[float],
    open_set: Roc | None,
    decisions: Mapping[str, Decisions],
) -> Table:
    table: Table = {}
    if ranks.size:
        rates = cmc(ranks, RANKS[-1])
        table = {f"rank{k}": percent(rates[k - 1]) for k in RANKS}
    table |= {far_key(far): percent(roc.at_far(far).vr) for far in fars}
    if open_set:
        is_fair = not failures_favour_it(ranks, open_set)
        for fpir in FPIRS:
            table[far_key(fpir, "tpir")] = percent(open_set.at_far(fpir).vr) if is_fair else None
    table |= {"eer": percent(roc.eer), "roc_auc": percent(roc.area)}
    if found := decisions.get(ACCURACY):
        errors = found.false_matches + found.false_non_matches
        table["accuracy"] = percent(1 - errors / (roc.genuine + roc.impostors))
    if found := decisions.get(DEV):
        fmr = found.false_matches / roc.impostors if roc.impostors else np.nan
        fnmr = found.false_non_matches / roc.genuine
        table |= {"fmr": percent(fmr), "fnmr": percent(fnmr), "hter": percent((fmr + fnmr) / 2)}
    return table


def _rates(rocs: Sequence[Roc]) -> tuple[Floats, list[Floats]]:
    """FARs in percent, from the lowest that every fold can measure, and each fold's VR at them."""
    decades = np.log10(max(1, min(roc.impostors for roc in rocs)))
    x = 10 ** (np.arange(-int(decades * _ROC_POINTS_A_DECADE), 1) / _ROC_POINTS_A_DECADE)
    return 100 * x, [
        np.searchsorted(roc.reached, x * roc.impostors * (1 + 1e-12), "right") / roc.genuine
        for roc in rocs
    ]


def recognition_curves(
    ranks: Sequence[Ints], rocs: Sequence[Roc], open_sets: Sequence[Roc | None]
) -> dict[str, dict[str, list[float]]]:
    x, rates = _rates(rocs)
    curves = {"roc": mean_curve(x, rates), "det": mean_curve(x, (1 - rate for rate in rates))}
    if ranks[0].size:
        curves["cmc"] = mean_curve(
            np.arange(1.0, CMC_LENGTH + 1), (cmc(r, CMC_LENGTH) for r in ranks)
        )
    if all(roc and not failures_favour_it(r, roc) for r, roc in zip(ranks, open_sets, strict=True)):
        curves["open_set"] = mean_curve(*_rates([roc for roc in open_sets if roc]))
    return curves
