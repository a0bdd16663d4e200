"""A shortcut to rank-1, VR and EER: float32 screens the pairs, float64 decides the close ones.

A float32 cosine is within `error` of the exact one, so the score at which a figure is decided
moves by no more than that. Rescoring the few pairs within twice the error of it therefore gives
exactly the figure of the full float64 pass. Each method returns None where it cannot promise so.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.roc import Roc, allowed_false_accepts
from faceland_bench.metrics.similarity import Cosine, row_blocks, unit_rows
from faceland_bench.metrics.trials import MatrixTrials

Singles = NDArray[np.float32]
_FAILED = np.float32(-2)  # below every cosine
_BLOCK_PAIRS = 1 << 21
_SAMPLE_ROWS = 64
_LEAST_SHARE = 0.0125  # of impostors kept: enough for FAR 1e-2
_MOST_KEPT = 5_000_000


def _units(vectors: NDArray[Any]) -> tuple[Singles, NDArray[np.bool_]]:
    """Unit-length float32 rows, and which of them failed."""
    with np.errstate(all="ignore"):
        rows = vectors.astype(np.float32, copy=False)
        squared = np.einsum("ij,ij->i", rows, rows)
        rows = rows * (1 / np.sqrt(squared))[:, None]
    extreme = ~((squared > 1e-20) & (squared < 1e20))
    rows[extreme] = unit_rows(vectors[extreme])
    return rows, np.isnan(rows[:, 0])


def _crossing(genuine: Floats, top: NDArray[Any], impostors: int) -> float:
    """The highest threshold with FAR > FRR, given rising genuine and top impostor scores."""
    places = np.arange(len(genuine)) * impostors // len(genuine)
    seen = places < len(top)
    return float(np.minimum(genuine[seen], top[-1 - places[seen]]).max(initial=_FAILED))


class Screen:
    """One float32 pass that keeps the genuine scores and the highest impostor scores."""

    def __init__(self, trials: MatrixTrials, cosine: Cosine) -> None:
        self.trials, self.cosine = trials, cosine
        self.error = (cosine.probes.shape[1] + 8) * 2.0**-23
        probes, failed_probes = _units(cosine.probes)
        gallery, failed_gallery = _units(cosine.gallery)
        self.floor = self._choose_floor(probes, gallery)
        self.genuine = np.empty(len(trials.rows))
        self.best_rival = np.empty(len(probes), np.float32)
        scores, positions, kept = [], [], 0
        blocks = list(row_blocks(*cosine.shape, max(_BLOCK_PAIRS, 256 * len(gallery))))
        scratch = np.empty((blocks[0].stop, len(gallery)), np.float32)
        for rows in blocks:
            block = np.matmul(probes[rows], gallery.T, out=scratch[: rows.stop - rows.start])
            block[failed_probes[rows]] = block[:, failed_gallery] = _FAILED
            part, cells = trials.genuine_in(rows)
            self.genuine[part] = block[cells]
            block[cells] = _FAILED
            flat = block.reshape(-1)
            self.best_rival[rows] = np.maximum.reduceat(flat, np.arange(0, flat.size, len(gallery)))
            if kept <= 2 * _MOST_KEPT:
                high = np.flatnonzero(flat > self.floor)
                scores.append(flat[high])
                positions.append(high + rows.start * len(gallery))
                kept += len(high)
        if kept > 2 * _MOST_KEPT:
            self.floor = np.float32(np.inf)
        self.scores, self.positions = np.concatenate(scores), np.concatenate(positions)
        self.rising = np.sort(self.scores)
        valid_pairs = int((~failed_probes).sum()) * int((~failed_gallery).sum())
        self.impostors = valid_pairs - int((self.genuine > _FAILED).sum())

    def _choose_floor(self, probes: Singles, gallery: Singles) -> np.float32:
        """From a sample of probes, a score that lies below those of FAR 1e-2 and of the EER."""
        trials = self.trials
        step = max(1, len(probes) // _SAMPLE_ROWS)
        sample = probes[::step] @ gallery.T
        other = trials.probe_subjects[::step, None] != trials.gallery_subjects
        impostors = np.sort(sample[other & ~np.isnan(sample)])
        if impostors.size == 0:
            return _FAILED
        pairs = slice(None, None, max(1, len(trials.rows) // 512))
        genuine = np.einsum("ij,ij->i", probes[trials.rows[pairs]], gallery[trials.columns[pairs]])
        crossing = _crossing(np.sort(np.fmax(genuine, _FAILED)), impostors, len(impostors))
        share = max(_LEAST_SHARE, 1.3 * float(np.mean(impostors >= crossing)) + 0.004)
        if share > 0.5 or share * len(probes) * len(gallery) > _MOST_KEPT:
            share = _LEAST_SHARE
        return np.float32(impostors[int(len(impostors) * (1 - share))])

    def _too_many(self, pairs: int) -> bool:
        return pairs > 1000 + self.cosine.shape[0] * self.cosine.shape[1] // 200

    def _exact_near(self, pivot: float) -> Roc | None:
        """A ROC that is exact around `pivot`."""
        low, high = pivot - 2 * self.error, pivot + 2 * self.error
        if not low > self.floor:
            return None
        near = np.flatnonzero((self.scores >= low) & (self.scores <= high))
        mates = np.flatnonzero((self.genuine >= low) & (self.genuine <= high))
        if self._too_many(len(near) + len(mates)):
            return None
        genuine = np.where(self.genuine > _FAILED, self.genuine, np.nan)
        genuine[mates] = self._exact_genuine(mates)
        rescored = self.cosine.pairs(*np.divmod(self.positions[near], self.cosine.shape[1]))
        above = int(np.count_nonzero(self.scores > high))
        roc = Roc.count(genuine, [rescored], self.impostors - len(rescored))
        # Away from the pivot the counts need only fall on the right side of it.
        extra = np.where(roc.thresholds < low, len(self.scores) - len(rescored), above)
        return Roc(roc.thresholds, roc.reached + extra, roc.exceeded, roc.genuine, roc.impostors)

    def _exact_genuine(self, which: Ints) -> Floats:
        return self.cosine.pairs(self.trials.rows[which], self.trials.columns[which])

    def vr(self, far: float) -> float | None:
        allowed = allowed_false_accepts(far, self.impostors)
        if allowed >= len(self.rising):
            return None
        roc = self._exact_near(float(self.rising[-1 - allowed]))
        return roc.at_far(far).vr if roc else None

    def eer(self) -> float | None:
        roc = self._exact_near(_crossing(np.sort(self.genuine), self.rising, self.impostors))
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
