"""The VR and the EER as other public scripts define them, for explaining a published figure."""

import numpy as np

from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.roc import Roc, allowed_false_accepts
from faceland_bench.metrics.trials import Trials


def _head(trials: Trials, count: int) -> tuple[Ints, Ints]:
    """False and true accepts at every distinct score, down to the `count`-th impostor's."""
    scores, ties, lowest = np.empty(0), np.empty(0), -np.inf
    for chunk in map(trials.impostors, trials.blocks()):
        new, repeats = np.unique(chunk[chunk >= lowest], return_counts=True)
        scores, places = np.unique(np.r_[scores, new], return_inverse=True)
        ties = np.bincount(places, np.r_[ties, repeats], len(scores)).astype(np.float64)
        if (enough := np.flatnonzero(ties[::-1].cumsum()[::-1] >= count)).size:
            scores, ties, lowest = scores[enough[-1] :], ties[enough[-1] :], scores[enough[-1]]
    genuine = np.sort(trials.genuine[trials.genuine >= lowest])
    steps = np.union1d(scores, genuine)[::-1]
    reached = np.r_[0, ties[::-1].cumsum()].astype(np.intp)
    false = reached[len(scores) - np.searchsorted(scores, steps)]
    return false, len(genuine) - np.searchsorted(genuine, steps)


def other_vrs(trials: Trials, impostors: int, far: float) -> dict[str, float]:
    """The VR by each rule. No point past twice the target can be the nearest to it."""
    if impostors == 0:
        return {}
    allowed = allowed_false_accepts(far, impostors)
    false, true = _head(trials, 2 * allowed + 3)
    corner = np.ones(len(false) + 1, bool)  # the points that scikit-learn's roc_curve keeps
    corner[2:-1] = (np.diff(false, 2) != 0) | (np.diff(true, 2) != 0)
    false, vr = np.r_[0, false], np.r_[0, true] / len(trials.genuine)
    gaps = np.abs(false / impostors - far)
    at_impostors = (np.diff(false, prepend=0) > 0) & (false <= allowed)
    return {
        "the first ROC point above the target FAR, as in DVG": float(
            vr[corner & (false > allowed)].min(initial=vr[-1])
        ),
        "scikit-learn's ROC point nearest the target FAR, as in insightface": float(
            vr[corner & (gaps == gaps[corner].min())].max()
        ),
        "the threshold nearest the target FAR, as in pyeer": float(vr[gaps == gaps.min()].max()),
        "the ROC interpolated at the target FAR": float(np.interp(far, false / impostors, vr)),
        "an impostor's score as the threshold, as in bob.measure": float(
            vr[at_impostors | (false == 0)].max()
        ),
    }


def other_eers(roc: Roc) -> dict[str, float]:
    first = np.flatnonzero(np.diff(roc.thresholds, prepend=np.inf) != 0)
    false = np.column_stack([roc.exceeded[first], roc.reached[first]]).ravel()
    true = np.repeat(np.append(first, len(roc.thresholds)), 2)
    far = np.r_[0, false / max(roc.impostors, 1), 1]
    eer = float(np.interp(1, far + true / roc.genuine, far))
    return {"the ROC interpolated at FAR = FRR": eer, "1 − EER, as DVG prints it": 1 - eer}
