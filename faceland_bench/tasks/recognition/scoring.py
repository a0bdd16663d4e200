"""Scoring embeddings, score matrices and score lists."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.impostor_sample import ImpostorSample
from faceland_bench.metrics.match_replicates import match_replicates
from faceland_bench.metrics.matching import within_rank
from faceland_bench.metrics.resampling import Bootstrap
from faceland_bench.metrics.roc import Roc
from faceland_bench.metrics.similarity import Cosine, ScoreMatrix, Similarity
from faceland_bench.metrics.trials import FAILED, NO_MATE, MatrixTrials, Trials
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.aggregate import members, percent
from faceland_bench.scoring.joining import Joiner, take
from faceland_bench.scoring.result import FoldResult, Samples, Table
from faceland_bench.scoring.scored import Scored, unlinked
from faceland_bench.tasks.recognition.metric_table import (
    METRICS,
    RANKS,
    far_key,
    recognition_curves,
    recognition_figures,
)

LEAST_FALSE_ACCEPTS = 10


def join(joiner: Joiner, fold: int, subset: Subset, distances: bool) -> Similarity:
    rows = joiner.part(fold)
    gallery, probes = subset.rows[subset.in_gallery], subset.rows[~subset.in_gallery]
    if rows.gallery_ids is None:
        places = joiner.find(rows.ids, subset.rows, f"test images in fold {fold}")
        return Cosine(
            *(take(rows.values, places[side]) for side in (subset.in_gallery, ~subset.in_gallery))
        )
    columns = joiner.find(rows.gallery_ids, gallery, f"gallery images in fold {fold}", False)
    scores = take(rows.values, joiner.find(rows.ids, probes, f"probes in fold {fold}"))
    return ScoreMatrix(take(scores.T, columns).T, distances)


def matrix_trials(scores: Similarity, subset: Subset, subjects: Ints) -> MatrixTrials:
    return MatrixTrials(scores, subjects[subset.in_gallery], subjects[~subset.in_gallery])


def _fold_result(
    number: int, trials: Trials, roc: Roc, ranks: Ints, fars: Sequence[float], sign: float
) -> FoldResult:
    counts = {"genuine": roc.genuine, "impostors": roc.impostors}
    if isinstance(trials, MatrixTrials):
        failed = int(trials.scores.failed_probes.sum()), int(trials.scores.failed_gallery.sum())
        counts |= {"expected": sum(trials.scores.shape), "missing": sum(failed)}
        counts |= dict(zip(("probes", "gallery"), trials.scores.shape, strict=True))
    else:
        scored = roc.impostors + len(roc.thresholds)
        counts |= {"expected": trials.pairs, "missing": trials.pairs - scored}
    counts["unmated"] = int(np.count_nonzero(ranks == NO_MATE))
    counts["failed_probes"] = int(np.count_nonzero(ranks == FAILED))
    falling = np.lexsort((trials.genuine_subjects, -trials.genuine))
    order = unlinked(trials.probe_subjects, ranks)
    samples = Samples(
        subjects=trials.probe_subjects[order].tolist(),
        ranks=ranks[order].tolist(),
        genuine_subjects=trials.genuine_subjects[falling].tolist(),
        reached=roc.reached.tolist(),
        exceeded=roc.exceeded.tolist(),
        impostors=roc.impostors,
    )
    points: dict[str, Table] = {}
    for far in fars:
        point = roc.at_far(far)
        usable = point.threshold is not None and np.isfinite(point.threshold)
        points[far_key(far)] = {
            "threshold": sign * point.threshold if point.threshold is not None and usable else None,
            "far": percent(point.far),
            "impostors": point.impostors,
        }
    return FoldResult(number, counts, recognition_figures(ranks, roc, fars), samples, points)


def _replicates(
    trials: Trials, sample: ImpostorSample, ranks: Ints, fars: Sequence[float], bootstrap: Bootstrap
) -> dict[str, Floats]:
    mated = ranks != NO_MATE
    rates, eer, area = match_replicates(trials, sample, fars, bootstrap)
    table = dict(zip(map(far_key, fars), rates, strict=True)) | {
        "eer": eer,
        "roc_auc": area,
    }
    for k in RANKS if mated.any() else ():
        hits = within_rank(ranks, k)
        table[f"rank{k}"] = bootstrap.means(trials.probe_subjects[mated], hits[mated])
    return table


def score_recognition(
    folds: Iterable[tuple[int, Trials]],
    subjects: int,
    fars: Sequence[float],
    seed: str | None,
    distances: bool = False,
) -> tuple[Scored, list[Ints]]:
    """The figures, and each fold's ranks in the order of its probes.

    With a `seed`, intervals are added. Only one fold's scores are held at a time.
    """
    bootstrap = None if seed is None else Bootstrap(subjects, seed)
    results, ranks, tables, mated = [], [], [], np.zeros(subjects, np.intp)
    rocs: list[Roc] = []
    sign = -1.0 if distances else 1.0
    for number, trials in folds:
        sample, chunks = ImpostorSample(trials.pairs), trials.impostors()
        rocs.append(Roc.count(trials.genuine, sample.watching(chunks) if bootstrap else chunks))
        ranks.append(trials.ranks())
        results.append(_fold_result(number, trials, rocs[-1], ranks[-1], fars, sign))
        mated = np.maximum(mated, np.bincount(trials.genuine_subjects, minlength=subjects))
        if bootstrap:
            tables.append(_replicates(trials, sample, ranks[-1], fars, bootstrap))
    scored = Scored(METRICS, results, subjects, recognition_curves(ranks, rocs))
    fewest = min(rocs, key=lambda roc: roc.impostors)
    unsteady = set()
    for far in fars:
        metric = scored.metrics[far_key(far)]
        if metric.value is None:
            metric.reason = next(filter(None, (roc.at_far(far).reason for roc in rocs)))
        if far * fewest.impostors * (1 + 1e-12) < LEAST_FALSE_ACCEPTS:
            unsteady.add(far_key(far))
    if bootstrap:
        for key in (key for key in scored.metrics if key not in unsteady):
            replicates = [table[key] for table in tables]
            scored.add_interval(
                key, replicates, bootstrap, int(mated.sum()), int((mated > 0).sum())
            )
    if scored.counts["unmated"]:
        scored.notes.append(
            f"{scored.counts['unmated']:,} probes have no mate in the gallery. They are left out "
            "of rank-k and remain impostors."
        )
    return scored, ranks


def add_groups(scored: Scored, fold_ranks: list[Ints], subsets: Sequence[Subset]) -> None:
    """Rank-k for each group of probes, as the mean over the folds that have it."""
    for column in subsets[0].protocol.groups:
        ranks = defaultdict(list)
        for probe_ranks, subset in zip(fold_ranks, subsets, strict=True):
            every = np.full(len(subset), NO_MATE)
            every[~subset.in_gallery] = probe_ranks
            for value, places in members(subset, column).items():
                if (own := every[places][every[places] != NO_MATE]).size:
                    ranks[value].append(own)
        scored.groups[column] = {
            value: {"count": sum(map(len, parts))}
            | {
                f"rank{k}": percent(np.mean([within_rank(p, k).mean() for p in parts]))
                for k in RANKS
            }
            for value, parts in ranks.items()
        }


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
