"""Each group's error rates at the one threshold that all groups share, and its ranks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.error_rates import false_matches, false_non_matches
from faceland_bench.metrics.matching import within_rank
from faceland_bench.metrics.resampling import Bootstrap, Resampled
from faceland_bench.metrics.survey import NO_MATE
from faceland_bench.metrics.trials import Trials
from faceland_bench.scoring.aggregate import over_folds, percent
from faceland_bench.scoring.result import Table
from faceland_bench.scoring.scored import Scored
from faceland_bench.tasks.recognition.metric_table import METRICS, RANKS, rate_over_folds


@dataclass(frozen=True)
class Group:
    """One value of a column, in one fold."""

    column: str
    value: str
    trials: Trials | None
    """Its pairs, if it has any."""
    probes: Ints | None = None
    """Where images are matched, its probes' places among the fold's."""


@dataclass
class GroupFigures:
    counts: dict[str, int] = field(default_factory=dict)
    figures: Table = field(default_factory=dict)
    resampled: dict[str, Resampled] = field(default_factory=dict)


def measure_group(
    group: Group, probe_subjects: Ints, ranks: Ints, threshold: float, bootstrap: Bootstrap | None
) -> GroupFigures:
    """`probe_subjects` and `ranks` are the whole fold's: a probe is ranked in the whole gallery."""
    found = GroupFigures({"count": group.trials.pairs if group.trials else 0})
    found.counts |= {"genuine": 0, "impostors": 0}
    found.figures = {"fmr": None, "fnmr": None}
    if group.trials:
        fmr = false_matches(group.trials, threshold, bootstrap)
        fnmr = false_non_matches(group.trials, threshold, bootstrap)
        found.counts |= {"genuine": fnmr.pairs, "impostors": fmr.pairs}
        for key, rate in (("fmr", fmr), ("fnmr", fnmr)):
            found.figures[key] = percent(rate.rate)
            if rate.resampled:
                found.resampled[key] = rate.resampled
    if group.probes is not None:
        mated = group.probes[ranks[group.probes] != NO_MATE]
        found.counts["count"] = len(mated)
        for k in RANKS:
            hits = within_rank(ranks[mated], k)
            found.figures[f"rank{k}"] = percent(float(np.mean(hits))) if mated.size else None
            if bootstrap and mated.size:
                found.resampled[f"rank{k}"] = bootstrap.resampled_mean(probe_subjects[mated], hits)
    return found


def add_groups(scored: Scored, folds: Iterable[dict[tuple[str, str], GroupFigures]]) -> None:
    """A group's counts are summed, and its figures averaged, over the folds that have it."""
    by_group = defaultdict(list)
    for fold in folds:
        for group, figures in fold.items():
            by_group[group].append(figures)
    for (column, value), parts in by_group.items():
        means = over_folds([part.figures for part in parts], METRICS)
        row: Table = {key: sum(part.counts[key] for part in parts) for key in parts[0].counts}
        scored.groups.setdefault(column, {})[value] = row | {k: m.value for k, m in means.items()}
        for key in means:
            if each := [part.resampled[key] for part in parts if key in part.resampled]:
                mean = rate_over_folds(key, means[key].value, each)
                scored.add_group_interval(
                    (column, value),
                    key,
                    [mean.replicates],
                    mean.samples,
                    len(mean.units),
                    mean.independent,
                )
