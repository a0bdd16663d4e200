"""The VR and the EER as other public scripts define them, for explaining a published figure."""

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.roc import Roc, allowed_false_accepts
from faceland_bench.metrics.trials import Trials


def _head(trials: Trials, count: int) -> tuple[Ints, Ints]:
    """False and true accepts at every distinct score, down to the `count`-th impostor's."""
    top: Floats = np.empty(0)
    for chunk in trials.impostors():
        top = np.concatenate([top, chunk[chunk >= (top[0] if len(top) == count else -np.inf)]])
        top = np.sort(top)[-count:]
    genuine = np.sort(trials.genuine[~np.isnan(trials.genuine)])
    lowest = top[0] if len(top) == count else -np.inf
    steps = Roc.count(np.union1d(top, genuine[genuine >= lowest]), trials.impostors())
    return steps.reached, len(genuine) - np.searchsorted(genuine, steps.thresholds)


def other_vrs(trials: Trials, roc: Roc, far: float) -> dict[str, float]:
    """The VR by each rule. No point past twice the target can be the nearest to it."""
    if roc.impostors == 0:
        return {}
    allowed = allowed_false_accepts(far, roc.impostors)
    false, true = _head(trials, 2 * allowed + 3)
    corner = np.ones(len(false) + 1, bool)  # the points that scikit-learn's roc_curve keeps
    corner[2:-1] = (np.diff(false, 2) != 0) | (np.diff(true, 2) != 0)
    false, vr = np.r_[0, false], np.r_[0, true] / roc.genuine
    gaps = np.abs(false / roc.impostors - far)
    at_impostors = (np.diff(false, prepend=0) > 0) & (false <= allowed)
    return {
        "the first ROC point above the target FAR, as in DVG": float(
            vr[corner & (false > allowed)].min(initial=vr[-1])
        ),
        "scikit-learn's ROC point nearest the target FAR, as in insightface": float(
            vr[corner & (gaps == gaps[corner].min())].max()
        ),
        "the threshold nearest the target FAR, as in pyeer": float(vr[gaps == gaps.min()].max()),
        "the ROC interpolated at the target FAR": float(np.interp(far, false / roc.impostors, vr)),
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
