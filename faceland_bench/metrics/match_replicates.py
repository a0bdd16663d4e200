"""Bootstrap replicates of one fold's verification figures, with thresholds refitted in each.

A genuine pair weighs as its subject does, and an impostor pair as the product of its two.
"""

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints, Numbers
from faceland_bench.metrics.impostor_sample import ImpostorSample
from faceland_bench.metrics.resampling import REPLICATES, Bootstrap
from faceland_bench.metrics.trials import Trials

_BLOCK = 32
_BLOCKS_AT_ONCE = 8
_EACH = np.arange(REPLICATES)


class _Tally:
    """Pairs in falling order of score, with each replicate's running total of their weights."""

    def __init__(self, first: Ints, second: Ints, multiples: Floats, weights: Floats) -> None:
        pad = (0, _BLOCK - len(first) % _BLOCK)
        self._weights = weights.astype(np.int16)  # they are small counts, and this is the quickest
        self._first: Ints = np.pad(first, pad).reshape(-1, _BLOCK)
        self._second: Ints = np.pad(second, pad).reshape(-1, _BLOCK)
        self._multiples = np.pad(multiples, pad).reshape(-1, _BLOCK).astype(np.float32)
        self._running = np.zeros((len(self._first) + 1, REPLICATES))
        totals = self._running[1:]
        for start in range(0, len(totals), _BLOCKS_AT_ONCE):
            part = slice(start, start + _BLOCKS_AT_ONCE)
            totals[part] = self._pair_weights(part).sum(axis=1, dtype=np.int16)
        totals *= self._multiples[:, :1]
        for block in np.flatnonzero(np.ptp(self._multiples, axis=1)):  # its multiples differ
            totals[block] = self._multiples[block] @ self._pair_weights(block).astype(np.float64)
        for before, total in zip(self._running, totals, strict=False):  # far quicker than cumsum
            total += before
        self.total = self._running[-1]

    def _pair_weights(self, blocks: slice | np.intp) -> Numbers:
        pairs = self._weights.take(self._first[blocks], axis=0)
        pairs *= self._weights.take(self._second[blocks], axis=0)
        return pairs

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
        inside = np.vecdot(self._inside(blocks), np.tri(_BLOCK, k=-1, dtype=np.float32)[rest])
        return self._running[blocks, _EACH] + inside

    def passing(self, level: Floats) -> Ints:
        """The place of the first pair at which each replicate's total exceeds its level."""
        blocks, last = np.zeros(REPLICATES, np.intp), len(self._first) - 1
        for bit in reversed(range(last.bit_length())):  # bisect for the last block within the level
            further = np.minimum(blocks + (1 << bit), last)
            blocks = np.where(self._running[further, _EACH] <= level, further, blocks)
        running = self._running[blocks, _EACH, None] + np.cumsum(self._inside(blocks), axis=1)
        return blocks * _BLOCK + np.count_nonzero(running <= level[:, None], axis=1)


def _places(rising: Floats, values: Floats) -> Ints:
    """Each value's place before its ties, and after them. Their mean counts a tie as half."""
    return np.array([np.searchsorted(rising, values), np.searchsorted(rising, values, "right")])


class MatchReplicates:
    """The replicates of the VR at any FAR, of the EER and of the ROC's area."""

    def __init__(self, trials: Trials, sample: ImpostorSample, bootstrap: Bootstrap) -> None:
        self._bootstrap = bootstrap
        # Pairs with one subject only take their second weight from a last row of ones.
        self._weights = weights = np.vstack([bootstrap.weights, np.ones(REPLICATES)])
        unit_of = np.append(bootstrap.unit_of, bootstrap.units)
        falling = np.argsort(-trials.genuine)  # the failed pairs come last
        scored = int(np.count_nonzero(~np.isnan(trials.genuine)))
        self._subjects = trials.genuine_subjects[falling]
        units = unit_of[self._subjects[:scored]]
        self._mates = _Tally(units, np.full(scored, -1), np.ones(scored), weights)
        scores, positions, self._multiples = sample.pairs()
        self._first, self._second = (unit_of[side] for side in trials.subjects_at(positions))
        self._rivals = _Tally(self._first, self._second, self._multiples, weights)
        # The scores are negated, so that they rise, as searchsorted needs.
        self._genuine, self._impostors = -trials.genuine[falling[:scored]], -scores
        self._everyone = bootstrap.sums(self._subjects) @ bootstrap.weights
        nobody = (self._everyone == 0) | ((self._rivals.total == 0) & (len(scores) > 0))
        self._everyone[nobody] = np.nan

    def vr(self, far: float) -> Floats:
        refused = self._rivals.passing(far * self._rivals.total * (1 + 1e-12))
        outscoring = np.full(REPLICATES, len(self._genuine))
        found = refused < len(self._impostors)
        outscoring[found] = np.searchsorted(self._genuine, self._impostors[refused[found]])
        return self._mates.of_first(outscoring) / self._everyone

    def eer(self) -> Floats:
        """By bisection over the number of genuine pairs that are accepted."""
        reached = np.append(0, np.searchsorted(self._impostors, self._genuine, "right"))
        most, impostors = len(self._genuine), np.maximum(self._rivals.total, 1)
        low, high = np.zeros(REPLICATES, np.intp), np.full(REPLICATES, most)
        eer = np.where(np.isnan(self._everyone), np.nan, 1.0)
        while (low <= high).any():
            accepted = np.clip((low + high) // 2, 0, most)
            far = self._rivals.of_first(reached[accepted]) / impostors
            frr = 1 - self._mates.of_first(accepted) / self._everyone
            eer = np.minimum(eer, np.maximum(far, frr))
            more = far < frr
            low, high = np.where(more, accepted + 1, low), np.where(more, high, accepted - 1)
        return eer

    def area(self) -> Floats:
        """To first order: the area's shifts with the two sides' weights are added."""
        genuine, impostors = self._genuine, self._impostors
        lost = np.append(0, np.cumsum(self._multiples))
        total, wins = max(lost[-1], 1), np.zeros(len(self._subjects))
        wins[: len(genuine)] = 1 - lost[_places(impostors, genuine)].mean(axis=0) / total
        beaten_by = _places(genuine, impostors).mean(axis=0)
        excess = (beaten_by / len(wins) - wins.mean()) * self._multiples / total
        count = len(self._weights)
        pull = np.bincount(self._first, excess, count) + np.bincount(self._second, excess, count)
        area = self._bootstrap.means(self._subjects, wins) + pull @ (self._weights - 1)
        return np.clip(area, 0, 1)
