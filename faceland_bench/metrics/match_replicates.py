"""Bootstrap replicates of one fold's verification figures, with thresholds refitted in each.

A genuine pair weighs as its subject does, and an impostor pair as the product of its two.
"""

from collections.abc import Iterable

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.impostor_sample import ImpostorSample
from faceland_bench.metrics.resampling import REPLICATES, Bootstrap
from faceland_bench.metrics.trials import Trials

_BLOCK = 32
_EACH = np.arange(REPLICATES)


class _Tally:
    """Pairs in falling order of score, with each replicate's running total of their weights."""

    def __init__(
        self, scores: Floats, first: Ints, second: Ints, multiples: Floats, weights: Floats
    ) -> None:
        order = np.argsort(-scores, kind="stable")
        pad = (0, _BLOCK - len(order) % _BLOCK)
        self.falling = scores[order]
        self._weights = weights.astype(np.float32)
        self._first: Ints = np.pad(first[order], pad).reshape(-1, _BLOCK)
        self._second: Ints = np.pad(second[order], pad).reshape(-1, _BLOCK)
        self._multiples = np.pad(multiples[order], pad).reshape(-1, _BLOCK).astype(np.float32)
        self._running = np.zeros((len(self._first) + 1, REPLICATES))
        for start in range(0, len(self._first), 4):
            part = slice(start, start + 4)
            pairs = self._weights.take(self._first[part], axis=0)
            pairs *= self._weights.take(self._second[part], axis=0)
            self._running[1:][part] = (self._multiples[part, None] @ pairs)[:, 0]
        np.cumsum(self._running, axis=0, out=self._running)
        self.total = self._running[-1]

    def _inside(self, blocks: Ints) -> Floats:
        """The weights of the pairs in each replicate's own block."""
        each = _EACH[:, None]
        return (
            self._weights.take(self._first[blocks] * REPLICATES + each)
            * self._weights.take(self._second[blocks] * REPLICATES + each)
            * self._multiples[blocks]
        )

    def of_first(self, counts: Ints) -> Floats:
        """The weight of each replicate's first `counts` pairs."""
        blocks, rest = np.divmod(counts, _BLOCK)
        inside = self._inside(blocks) * (np.arange(_BLOCK) < rest[:, None])
        return self._running[blocks, _EACH] + inside.sum(axis=1)

    def passing(self, level: Floats) -> Ints:
        """The place of the first pair at which each replicate's total exceeds its level."""
        blocks = np.count_nonzero(self._running[1:-1] <= level, axis=0)
        running = self._running[blocks, _EACH, None] + np.cumsum(self._inside(blocks), axis=1)
        return blocks * _BLOCK + np.count_nonzero(running <= level[:, None], axis=1)


def match_replicates(
    trials: Trials, sample: ImpostorSample, fars: Iterable[float], bootstrap: Bootstrap
) -> tuple[list[Floats], Floats, Floats]:
    """Replicates of the VR at each FAR, of the EER and of the ROC's area."""
    # Pairs with one subject only take their second weight from a last row of ones.
    weights = np.vstack([bootstrap.weights, np.ones(REPLICATES)])
    unit_of = np.append(bootstrap.unit_of, bootstrap.units)
    scored = ~np.isnan(trials.genuine)
    units = unit_of[trials.genuine_subjects[scored]]
    mates = _Tally(trials.genuine[scored], units, units * 0 - 1, np.ones(len(units)), weights)
    scores, positions, multiples = sample.pairs()
    first, second = (unit_of[side] for side in trials.subjects_at(positions))
    rivals = _Tally(scores, first, second, multiples, weights)
    everyone = bootstrap.sums(trials.genuine_subjects) @ bootstrap.weights
    everyone[(everyone == 0) | ((rivals.total == 0) & (len(scores) > 0))] = np.nan
    rival_total = np.maximum(rivals.total, 1)

    outscoring = np.append(np.searchsorted(-mates.falling, -rivals.falling, "left"), len(units))
    rates = []
    for far in fars:
        refused = np.minimum(rivals.passing(far * rivals.total * (1 + 1e-12)), len(scores))
        rates.append(mates.of_first(outscoring[refused]) / everyone)

    reached = np.append(0, np.searchsorted(-rivals.falling, -mates.falling, "right"))
    low, high = np.zeros(REPLICATES, np.intp), np.full(REPLICATES, len(units))
    eer = everyone / everyone
    while (low <= high).any():
        accepted = np.clip((low + high) // 2, 0, len(units))
        far_now = rivals.of_first(reached[accepted]) / rival_total
        frr_now = 1 - mates.of_first(accepted) / everyone
        eer = np.minimum(eer, np.maximum(far_now, frr_now))
        more = far_now < frr_now
        low, high = np.where(more, accepted + 1, low), np.where(more, high, accepted - 1)

    # The area is taken to first order: its shifts with the two sides' weights are added.
    lost = np.append(0, np.cumsum(multiples[np.argsort(-scores, kind="stable")]))
    above = np.searchsorted(-rivals.falling, -trials.genuine[scored], "left")
    level = np.searchsorted(-rivals.falling, -trials.genuine[scored], "right")
    wins = np.zeros(len(scored))
    wins[scored] = 1 - (lost[above] + lost[level]) / 2 / max(lost[-1], 1)
    beaten_by = sum(np.searchsorted(-mates.falling, -scores, side) for side in ("left", "right"))
    excess = (beaten_by / 2 / len(scored) - wins.mean()) * multiples / max(lost[-1], 1)
    pull = np.bincount(first, excess, len(weights)) + np.bincount(second, excess, len(weights))
    area = bootstrap.means(trials.genuine_subjects, wins) + pull @ (weights - 1)
    return rates, eer, np.clip(area, 0, 1)
