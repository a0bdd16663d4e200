"""Verification figures from counts. A pair is accepted when its score is >= the threshold.

The best threshold for any figure is a genuine score, so the ROC is fully described by how many
impostors reach each of those. A failed genuine pair is never accepted.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, Ints


@dataclass(frozen=True)
class OperatingPoint:
    """The highest verification rate whose false accept rate is within a target.

    Attributes
    ----------
    target : float
        The FAR that was asked for.
    impostors : int
        The number of impostor pairs.
    vr, far, threshold : float or None
        The rate, the FAR that it really has, and the lowest score (or highest distance) that it
        accepts.
    reason : str or None
        Why there are no figures, if the impostors are too few for the target.

    Examples
    --------
    >>> from faceland_bench.metrics import match_lists
    >>> point = match_lists([0.9, 0.4], [0.5, 0.1]).operating_point(0.5)
    >>> point.vr, point.far, point.threshold
    (1.0, 0.5, 0.4)
    """

    target: float
    impostors: int
    vr: float | None = None
    far: float | None = None
    threshold: float | None = None
    reason: str | None = None


def allowed_false_accepts(far: float, impostors: int) -> int:
    """floor(far × impostors), without 0.29 × 100 coming out as 28."""
    if not 0 < far <= 1:
        raise BenchError(f"a FAR is a fraction above 0 (1e-3 for 0.1%), found {far:g}.")
    return math.floor(Fraction(far) * impostors * (1 + Fraction(1, 10**12)))


@dataclass(frozen=True)
class Roc:
    thresholds: Floats
    """The genuine scores that did not fail, highest first."""
    reached: Ints
    """How many impostors score at or above each."""
    exceeded: Ints
    """How many score strictly above each."""
    genuine: int
    """Genuine pairs, failed ones included."""
    impostors: int

    def accepted(self, far: float) -> int:
        """How many genuine pairs, from the highest down, can be accepted within a FAR."""
        allowed = allowed_false_accepts(far, self.impostors)
        return int(np.searchsorted(self.reached, allowed, "right"))

    def at_far(self, far: float) -> OperatingPoint:
        allowed = allowed_false_accepts(far, self.impostors)
        if self.impostors == 0 and self.thresholds.size == 0:
            return OperatingPoint(far, 0, vr=0.0, far=0.0)  # everything failed: all misses
        if allowed == 0:
            reason = (
                f"FAR {far:g} needs at least {math.ceil(1 / far):,} impostor pairs; "
                f"there are {self.impostors:,}"
            )
            return OperatingPoint(far, self.impostors, reason=reason)
        if (accepted := self.accepted(far)) == 0:
            return OperatingPoint(far, self.impostors, vr=0.0, far=0.0)
        return OperatingPoint(
            far,
            self.impostors,
            vr=accepted / self.genuine,
            far=int(self.reached[accepted - 1]) / self.impostors,
            threshold=float(self.thresholds[accepted - 1]),
        )

    def curve(self) -> tuple[Floats, Floats]:
        """(FAR, VR) at each step of the ROC: the highest VR at each FAR where it rises."""
        last = np.diff(self.reached, append=-1) != 0
        return self.reached[last] / max(self.impostors, 1), (
            np.flatnonzero(last) + 1
        ) / self.genuine

    @property
    def eer(self) -> float:
        """The minimum over thresholds of max(FAR, FRR)."""
        far, vr = self.curve()
        return float(np.maximum(far, 1 - vr).min(initial=1.0))

    @property
    def area(self) -> float:
        """The chance that a genuine pair outscores an impostor pair, a tie counting half."""
        beaten = self.impostors - (self.reached + self.exceeded) / 2
        return float(beaten.sum() / (max(self.impostors, 1) * self.genuine))
