"""A bounded summary of the impostor scores, from which replicates refit their thresholds."""

from dataclasses import dataclass, field

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints

KEPT = 1 << 14
_STRIDES = (1, 7, 53, 419, 3361, 26891, 215123)  # primes, so as not to lock onto one column


@dataclass
class _Level:
    """The highest scores among every `stride`-th pair: all of those above `floor`."""

    stride: int
    floor: float | None = None
    scores: Floats = field(default_factory=lambda: np.empty(0))
    positions: Ints = field(default_factory=lambda: np.empty(0, np.intp))

    def add(self, chunk: Floats, offset: int) -> None:
        first = -offset % self.stride
        sample = np.ascontiguousarray(chunk[first :: self.stride])
        if self.floor is None and len(sample) > 16 * KEPT:
            self._raise_floor(sample[::13], KEPT // 10)
        high = np.flatnonzero(~np.isnan(sample) if self.floor is None else sample > self.floor)
        self.scores = np.concatenate([self.scores, sample[high]])
        self.positions = np.concatenate([self.positions, offset + first + high * self.stride])
        if len(self.scores) > 2 * KEPT:
            self.trim()

    def trim(self) -> None:
        self._raise_floor(self.scores, KEPT)
        if self.floor is not None:
            keep = np.flatnonzero(self.scores > self.floor)
            self.scores, self.positions = self.scores[keep], self.positions[keep]

    def _raise_floor(self, scores: Floats, keep: int) -> None:
        valid = scores[~np.isnan(scores)]
        if len(valid) > keep:
            self.floor = float(np.partition(valid, -keep - 1)[-keep - 1])


class ImpostorSample:
    """The top impostor pairs, and ever thinner samples of those below them."""

    def __init__(self, pairs: int) -> None:
        needed = 1 + sum(pairs > stride * KEPT // 2 for stride in _STRIDES)
        self._levels = [_Level(stride) for stride in _STRIDES[:needed]]
        self._seen = 0

    def add(self, chunk: Floats) -> None:
        """Take in the next chunk of impostor scores."""
        for level in self._levels:
            level.add(chunk, self._seen)
        self._seen += len(chunk)

    def pairs(self) -> tuple[Floats, Ints, Floats]:
        """Scores from the highest down, their positions, and how many pairs each stands for."""
        parts, ceiling = [], np.inf
        for level in self._levels:
            level.trim()
            keep = level.scores <= ceiling
            stands_for = np.full(keep.sum(), float(level.stride))
            parts.append((level.scores[keep], level.positions[keep], stands_for))
            if level.floor is None:
                break
            ceiling = min(ceiling, level.floor)
        scores, positions, multiples = (np.concatenate(part) for part in zip(*parts, strict=True))
        falling = np.argsort(-scores)
        return scores[falling], positions[falling], multiples[falling]
