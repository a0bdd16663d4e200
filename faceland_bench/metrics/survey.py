"""The matching engine: one pass over an experiment's scores, which gives the ROC and the ranks.

`metrics.match` and every command get their figures from it. The blocks of scores are made, sorted
and counted on all cores, and none is kept.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import threads
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.impostor_sample import ImpostorSample
from faceland_bench.metrics.roc import Roc
from faceland_bench.metrics.trials import Rivals, SeparateTrials, Trials

NO_MATE = 0
FAILED = -1


@dataclass(frozen=True)
class Survey:
    roc: Roc
    ranks: Ints
    """Each probe's rank from 1, or NO_MATE, or FAILED. A tie counts against the probe."""
    open_set: Trials | None
    """If some probes have no mate, the searches as trials, so that TPIR and FPIR are their VR and
    FAR. A mated probe scores as its mate if that is at rank 1, and fails otherwise. A non-mated
    probe scores as its best candidate.
    """


@dataclass(frozen=True)
class _Counted:
    """One block's impostors, counted against the genuine scores."""

    scores: Floats
    valid: int
    reached: Ints
    exceeded: Ints
    rivals: Rivals


def _in_steps(scores: Floats, step: float) -> NDArray[np.int32]:
    with np.errstate(invalid="ignore"):
        return np.multiply(scores, 1 / step, out=np.empty(len(scores), np.int32), casting="unsafe")


def _count(trials: Trials, block: slice, rising: NDArray[Any]) -> _Counted:
    scores = trials.impostors(block)
    absent = np.flatnonzero(np.isnan(scores))
    top: NDArray[Any]
    if trials.step and rising.size:  # whole numbers of half the width sort twice as fast
        top, rising = _in_steps(scores, trials.step), _in_steps(rising, trials.step)
        top[absent] = rising[0] - 1
        np.maximum(top, rising[0] - 1, out=top)  # what lies below every threshold needs no order
    else:
        top = scores.compress(scores >= rising.min(initial=np.inf))
    top.sort()
    below = np.searchsorted(top, rising)
    reached, exceeded = len(top) - below, len(top) - below
    tied = np.flatnonzero(top.take(below, mode="clip") == rising) if top.size else below[:0]
    exceeded[tied] = len(top) - np.searchsorted(top, rising[tied], "right")
    return _Counted(
        scores, len(scores) - len(absent), reached, exceeded, trials.rivals(block, scores)
    )


def survey(trials: Trials, sample: ImpostorSample | None = None) -> Survey:
    """Any `sample` is filled on the way, for the bootstrap."""
    rising = np.sort(trials.genuine[~np.isnan(trials.genuine)])
    reached, exceeded = np.zeros((2, len(rising)), np.intp)
    impostors, best, ahead = 0, [np.empty(0)], [np.empty(0, np.intp)]
    for counted in threads.computed(lambda block: _count(trials, block, rising), trials.blocks()):
        impostors += counted.valid
        reached += counted.reached
        exceeded += counted.exceeded
        best.append(counted.rivals.best)
        ahead.append(counted.rivals.ahead)
        if sample:
            sample.add(counted.scores)
    roc = Roc(rising[::-1], reached[::-1], exceeded[::-1], len(trials.genuine), impostors)
    ranks = np.where(np.isnan(trials.best_mate), FAILED, np.concatenate(ahead) + 1)
    ranks[trials.mates == 0] = NO_MATE
    return Survey(roc, ranks, _open_set(trials, ranks, np.concatenate(best)))


def _open_set(trials: Trials, ranks: Ints, best_rival: Floats) -> Trials | None:
    mated = ranks != NO_MATE
    if mated.all():
        return None
    identified = np.where(ranks == 1, trials.best_mate, np.nan)
    subjects = np.concatenate([trials.probe_subjects[mated], trials.probe_subjects[~mated]])
    return SeparateTrials(identified[mated], best_rival[~mated], subjects)
