"""From the folds of embeddings, score matrices or score lists to the figures over all of them."""

from collections.abc import Iterable, Sequence

import numpy as np

from faceland_bench import threads
from faceland_bench.metrics.resampling import Bootstrap
from faceland_bench.metrics.roc import Roc
from faceland_bench.scoring.scored import Scored
from faceland_bench.tasks.recognition.fold import Fold, MeasuredFold, Wanted
from faceland_bench.tasks.recognition.groups import add_groups
from faceland_bench.tasks.recognition.metric_table import (
    ACCURACY,
    DEV,
    FPIRS,
    GROUPS,
    METRICS,
    failures_favour_it,
    far_key,
    rate_over_folds,
    recognition_curves,
)

LEAST_FALSE_ACCEPTS = 10
"""With fewer expected, a threshold is too unsteady for an interval."""


def score_recognition(
    folds: Iterable[Fold], subjects: int, wanted: Wanted, seed: str | None
) -> Scored:
    """With a `seed`, intervals are added. Only a few folds' embeddings are held at a time."""
    bootstrap = None if seed is None else Bootstrap(subjects, seed)
    measured = list(threads.computed(lambda fold: MeasuredFold(fold, wanted, bootstrap), folds))
    rocs, open_sets = [fold.roc for fold in measured], [fold.open_set for fold in measured]
    curves = recognition_curves([fold.ranks for fold in measured], rocs, open_sets)
    scored = Scored(METRICS, [fold.result for fold in measured], subjects, curves)
    unsteady = _explain_targets(scored, wanted.fars, rocs) | _explain_open_set(scored, measured)
    for key in {"fmr", "hter"} & scored.metrics.keys():
        if scored.metrics[key].value is None:
            scored.metrics[key].reason = "every non-mated pair failed"
    if bootstrap:
        _add_intervals(scored, measured, bootstrap, unsteady)
    add_groups(scored, (fold.groups for fold in measured))
    if any(GROUPS in fold.decisions for fold in scored.folds):
        scored.notes.append(_shared_threshold(wanted.shared_far, rocs))
    kinds = scored.counts["genuine"], scored.counts["impostors"]
    if ACCURACY in scored.metrics and max(kinds) > 2 * min(kinds):
        scored.notes.append(
            f"One answer for every pair would already be {max(kinds) / sum(kinds):.1%} accurate."
        )
    scored.diagnosis = _diagnose_threshold(scored)
    return scored


def _is_unsteady(rate: float, impostors: int) -> bool:
    return rate * impostors * (1 + 1e-12) < LEAST_FALSE_ACCEPTS


def _explain_targets(scored: Scored, fars: Sequence[float], rocs: Sequence[Roc]) -> set[str]:
    """Say why a VR has no value. Returns the keys of those that get no interval."""
    for far in fars:
        if (metric := scored.metrics[far_key(far)]).value is None:
            metric.reason = next(filter(None, (roc.at_far(far).reason for roc in rocs)))
    return {far_key(far) for far in fars if _is_unsteady(far, min(r.impostors for r in rocs))}


def _explain_open_set(scored: Scored, measured: Sequence[MeasuredFold]) -> set[str]:
    """The same for the TPIRs."""
    if not any(fold.open_set for fold in measured):
        return set()
    usable = [fold.open_set.impostors if fold.open_set else 0 for fold in measured]
    scored.notes.append(
        f"{scored.counts['unmated']:,} probes have no mate in the gallery. They are left out of "
        f"rank-k and remain impostors, and the {sum(usable):,} that did not fail give the FPIR."
    )
    is_favoured = any(f.open_set and failures_favour_it(f.ranks, f.open_set) for f in measured)
    for fpir in FPIRS:
        metric = scored.metrics[far_key(fpir, "tpir")]
        if is_favoured:
            metric.reason = "non-mated probes fail far more often than mated ones, which would help"
        elif metric.value is None:
            metric.reason = (
                f"FPIR {fpir:g} needs at least {round(1 / fpir):,} non-mated probes"
                f"{' in every fold' if len(measured) > 1 else ''}; there are {min(usable):,}"
            )
    return {far_key(fpir, "tpir") for fpir in FPIRS if _is_unsteady(fpir, min(usable))}


def _add_intervals(
    scored: Scored, measured: Sequence[MeasuredFold], bootstrap: Bootstrap, unsteady: set[str]
) -> None:
    by_fold = [np.bincount(fold.mated_subjects, minlength=scored.subjects) for fold in measured]
    mated = np.max(by_fold, axis=0)  # folds may repeat a subject's pairs
    for key in (key for key in scored.metrics if key not in unsteady):
        if each := [fold.resampled[key] for fold in measured if key in fold.resampled]:
            mean = rate_over_folds(key, scored.metrics[key].value, each)
            scored.add_interval(key, [mean.replicates], bootstrap, mean.samples, mean.independent)
        elif replicates := [fold.replicates[key] for fold in measured if key in fold.replicates]:
            scored.add_interval(
                key, replicates, bootstrap, int(mated.sum()), int((mated > 0).sum())
            )


def _shared_threshold(far: float, rocs: Sequence[Roc]) -> str:
    too_few, target = [roc.at_far(far).vr is None for roc in rocs], f"an FMR of {100 * far:g}%"
    rule = f"that of {target} over all pairs"
    if all(too_few):
        rule = f"that of the EER, since the pairs are too few for {target}"
    elif any(too_few):
        rule += ", or that of the EER where the pairs are too few"
    return f"The groups share one threshold{' in each fold' if len(rocs) > 1 else ''}: {rule}."


def _diagnose_threshold(scored: Scored) -> list[str]:
    for fold in (fold for fold in scored.folds if DEV in fold.decisions):
        errors = fold.decisions[DEV].false_matches, fold.decisions[DEV].false_non_matches
        if errors in ((0, fold.counts["genuine"]), (fold.counts["impostors"], 0)):
            return [
                "the development set's threshold lies beyond all of these scores. Are the two of "
                "one system, and on one scale?"
            ]
    return []


def diagnose_order(scored: Scored, distances: bool) -> list[str]:
    """Say if the scores look reversed. Failed genuine pairs lower the area but do not count."""
    usable = sum(len(fold.samples.reached) for fold in scored.folds)
    area = (
        (scored.metrics["roc_auc"].value or 0.0) / 100 * scored.counts["genuine"] / max(usable, 1)
    )
    if usable == 0 or area > 0.5 - max(0.1, 0.8 / usable**0.5):
        return []
    kind, fix = ("similarities", "Leave out") if distances else ("distances", "Pass")
    return [
        f"genuine pairs score worse than impostors, so these look like {kind}. {fix} --distances."
    ]
