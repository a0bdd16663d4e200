"""A shortcut to rank-1, VR and EER: float32 screens the pairs, float64 decides the close ones.

A float32 cosine is within `error` of the exact one, so the score at which a figure is decided
moves by no more than that. Rescoring the few pairs within twice the error of it therefore gives
exactly the figure of the full float64 pass. Each method returns None where it cannot promise so.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.roc import Roc, allowed_false_accepts
from faceland_bench.metrics.similarity import Cosine, row_blocks, unit_rows
from faceland_bench.metrics.trials import MatrixTrials

Singles = NDArray[np.float32]
_FAILED = np.float32(-2)  # below every cosine
_BLOCK_PAIRS = 3 << 18
_BLOCK_ROWS = 512
_SAMPLE_ROWS = 64
_LEAST_SHARE = 0.0125  # of impostors kept at the top: enough for FAR 1e-2
_MOST_SHARE = 0.05
_MOST_KEPT = 5_000_000


def _units(vectors: NDArray[Any]) -> tuple[Singles, NDArray[np.bool_]]:
    """Unit-length float32 rows, and which of them failed."""
    with np.errstate(all="ignore"):
        rows = vectors.astype(np.float32, copy=False)
        squared = np.vecdot(rows, rows)
        rows = np.einsum("ij,i->ij", rows, 1 / np.sqrt(squared))
    if (extreme := ~((squared > 1e-20) & (squared < 1e20))).any():
        rows[extreme] = unit_rows(vectors[extreme])
    return rows, np.isnan(rows[:, 0])


class _Band:
    """The impostor pairs that score above `low` and at most `high`, and a count of those above."""

    def __init__(self, low: float | np.float32, high: float = np.inf) -> None:
        self.low, self.high = np.float32(low), np.float32(high)
        self.above = self.kept = 0
        self._parts: list[tuple[int, NDArray[np.uint32], Singles]] = []

    def add(self, scores: Singles, offset: int) -> None:
        inside = scores > self.low
        if self.high < np.inf:
            over = scores > self.high
            self.above += int(np.count_nonzero(over))
            inside ^= over
        places = np.flatnonzero(inside)
        self._parts.append((offset, places.astype(np.uint32), scores.take(places)))
        self.kept += len(places)
        if self.kept > 2 * _MOST_KEPT:  # the sample misled: give up, in bounded memory
            self.low = self.high = np.float32(np.inf)
            self.kept, self._parts = 0, []

    @cached_property
    def rising(self) -> Singles:
        scores = np.concatenate([part[2] for part in self._parts])
        scores.sort()
        return scores

    def between(self, low: np.float32, high: np.float32) -> Ints:
        """The positions of the pairs from `low` to `high`."""
        return np.concatenate(
            [
                places[(scores >= low) & (scores <= high)] + np.intp(offset)
                for offset, places, scores in self._parts
            ]
        )

    def crossing(self, genuine: Floats, impostors: int) -> float:
        """The highest threshold with FAR > FRR, if that is in the band. `genuine` is rising."""
        places = np.arange(len(genuine)) * impostors // len(genuine) - self.above
        rivals = self.rising[(self.kept - 1 - places).clip(0, self.kept - 1)]
        rivals[places < 0] = self.high
        return float(np.minimum(genuine, rivals)[places < self.kept].max(initial=_FAILED))


def _choose_bands(trials: MatrixTrials, probes: NDArray[Any], gallery: Singles) -> list[_Band]:
    """From a sample: the top scores and, for a weak model, also those around its EER."""
    step, pairs = max(1, len(probes) // _SAMPLE_ROWS), trials.pairs
    sample = _units(probes[::step])[0] @ gallery.T
    sample[trials.probe_subjects[::step, None] == trials.gallery_subjects] = np.nan
    everything = _Band(_FAILED)
    everything.add(sample.reshape(-1), 0)
    if not everything.kept:
        return [_Band(_FAILED)]

    def score_at(far: float) -> float:
        return float(everything.rising[int((everything.kept - 1) * (1 - min(max(far, 0), 1)))])

    def far_at_eer(count: int) -> tuple[float, float]:
        """From about `count` genuine pairs: the estimate, and how far off it may be."""
        some = slice(None, None, max(1, len(trials.rows) // count))
        rows, columns = trials.rows[some], trials.columns[some]
        genuine = np.concatenate(
            [
                np.vecdot(_units(probes[rows[part]])[0], gallery[columns[part]])
                for part in row_blocks(len(rows), gallery.shape[1], 1 << 17)
            ]
        )
        crossing = everything.crossing(np.sort(np.fmax(genuine, _FAILED)), everything.kept)
        accepted = np.count_nonzero(sample >= crossing, axis=1)
        far = accepted.sum() / everything.kept
        variance = (accepted / len(gallery)).var() / len(sample)
        variance += far * (1 - far) * (1 / len(rows) - 1 / len(trials.rows))
        return far, 0.002 + 3 * variance**0.5

    share = max(_LEAST_SHARE, 1.3 * far_at_eer(512)[0] + 0.004)
    if share <= min(_MOST_SHARE, _MOST_KEPT / pairs):
        return [_Band(score_at(share))]
    far, reach = far_at_eer(max(512, pairs // 1000))
    return [_Band(score_at(_LEAST_SHARE)), _Band(score_at(far + reach), score_at(far - reach))]


class FastMatch:
    """One float32 pass that keeps the genuine scores and the impostor scores that can matter."""

    def __init__(self, trials: MatrixTrials, cosine: Cosine) -> None:
        self.trials, self.cosine = trials, cosine
        self.error = (cosine.probes.shape[1] + 8) * 2.0**-23
        gallery, failed_gallery = _units(cosine.gallery)
        self.bands = _choose_bands(trials, cosine.probes, gallery)
        self.genuine = np.empty(len(trials.rows))
        self.best_rival = np.empty(len(cosine.probes), np.float32)
        blocks = list(row_blocks(*cosine.shape, max(_BLOCK_PAIRS, _BLOCK_ROWS * len(gallery))))
        scratch, valid_probes = np.empty((blocks[0].stop, len(gallery)), np.float32), 0
        for rows in blocks:
            probes, failed_probes = _units(cosine.probes[rows])
            valid_probes += len(probes) - int(np.count_nonzero(failed_probes))
            block = np.matmul(probes, gallery.T, out=scratch[: len(probes)])
            block[failed_probes] = block[:, failed_gallery] = _FAILED
            part, cells = trials.genuine_in(rows)
            self.genuine[part] = block[cells]
            block[cells] = _FAILED
            flat = block.reshape(-1)
            self.best_rival[rows] = np.maximum.reduceat(flat, np.arange(0, flat.size, len(gallery)))
            for band in self.bands:
                band.add(flat, rows.start * len(gallery))
        valid_pairs = valid_probes * int((~failed_gallery).sum())
        self.impostors = valid_pairs - int((self.genuine > _FAILED).sum())

    def _too_many(self, pairs: int) -> bool:
        return pairs > 1000 + self.trials.pairs // 200

    def _exact_near(self, pivot: float, band: _Band) -> Roc | None:
        """A ROC that is exact around `pivot`."""
        low, high = np.float32(pivot - 2 * self.error), np.float32(pivot + 2 * self.error)
        if not band.low < low < high < band.high:
            return None
        near = band.between(low, high)
        mates = np.flatnonzero((self.genuine >= low) & (self.genuine <= high))
        if self._too_many(len(near) + len(mates)):
            return None
        genuine = np.where(self.genuine > _FAILED, self.genuine, np.nan)
        genuine[mates] = self.cosine.pairs(self.trials.rows[mates], self.trials.columns[mates])
        rescored = self.cosine.pairs(*np.divmod(near, self.cosine.shape[1]))
        roc = Roc.count(genuine, [rescored], self.impostors - len(rescored))
        # Away from the pivot the counts need only fall on the right side of it.
        higher = band.kept - int(np.searchsorted(band.rising, high, "right"))
        extra = band.above + np.where(roc.thresholds < low, band.kept - len(near), higher)
        return Roc(roc.thresholds, roc.reached + extra, roc.exceeded, roc.genuine, roc.impostors)

    def vr(self, far: float) -> float | None:
        allowed, top = allowed_false_accepts(far, self.impostors), self.bands[0]
        if allowed >= top.kept:
            return None
        roc = self._exact_near(float(top.rising[-1 - allowed]), top)
        return roc.at_far(far).vr if roc else None

    def eer(self) -> float | None:
        band = self.bands[-1]
        if not band.kept:
            return None
        roc = self._exact_near(band.crossing(np.sort(self.genuine), self.impostors), band)
        return roc.eer if roc else None

    def rank1(self) -> float | None:
        trials = self.trials
        best = trials.best_per_probe(self.genuine)
        lead = np.where(best > _FAILED, best - self.best_rival, -np.inf)
        close = np.flatnonzero(np.abs(lead) <= 2 * self.error)
        if 8 * len(close) > len(best):
            return None
        hits = np.count_nonzero(lead > 2 * self.error)
        if close.size:
            exact = Cosine(self.cosine.gallery, self.cosine.probes[close])
            ranks = MatrixTrials(
                exact, trials.gallery_subjects, trials.probe_subjects[close]
            ).ranks()
            hits += np.count_nonzero(ranks == 1)
        return float(hits / np.count_nonzero(trials.mates))
