"""The genuine and impostor pairs of one experiment, from a full matrix or from lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.similarity import BLOCK_PAIRS, Similarity, row_blocks

NO_MATE = 0
FAILED = -1


class Trials(Protocol):
    @property
    def genuine(self) -> Floats:
        """Every genuine pair's score; NaN where it failed."""

    @property
    def genuine_subjects(self) -> Ints: ...

    @property
    def probe_subjects(self) -> Ints: ...

    def impostors(self) -> Iterator[Floats]:
        """Flat chunks of scores, NaN wherever there is no valid impostor pair."""

    def subjects_at(self, positions: Ints) -> tuple[Ints, Ints]:
        """The probe's and the reference's subject at positions in those chunks, end to end."""

    def ranks(self) -> Ints:
        """Each probe's rank from 1, or NO_MATE, or FAILED. A tie counts against the probe."""


def _ranks(best: Floats, rivals: Ints, has_mate: Ints) -> Ints:
    return np.where(has_mate, np.where(np.isnan(best), FAILED, rivals + 1), NO_MATE)


class MatrixTrials:
    """Every probe against every gallery image. Subjects are numbered from 0."""

    def __init__(self, scores: Similarity, gallery_subjects: Ints, probe_subjects: Ints) -> None:
        if scores.shape != (len(probe_subjects), len(gallery_subjects)):
            raise BenchError(
                f"found {scores.shape[0]:,} probes and {scores.shape[1]:,} gallery images, but "
                f"{len(probe_subjects):,} and {len(gallery_subjects):,} subjects for them."
            )
        self.scores = scores
        self.gallery_subjects, self.probe_subjects = gallery_subjects, probe_subjects
        self._by_subject = np.argsort(gallery_subjects, kind="stable")
        ordered = gallery_subjects[self._by_subject]
        self._subject_starts = np.flatnonzero(np.diff(ordered, prepend=-1))
        first = np.searchsorted(ordered, probe_subjects)
        self.mates = np.searchsorted(ordered, probe_subjects, "right") - first
        if not self.mates.any():
            raise BenchError("no probe has a mate in the gallery. Check the subject labels.")
        self._starts = np.concatenate([[0], np.cumsum(self.mates)])
        self.rows = np.repeat(np.arange(len(first)), self.mates)
        self.columns = self._by_subject[
            np.arange(len(self.rows)) + (first - self._starts[:-1])[self.rows]
        ]
        self._only_block: Floats | None = None

    def genuine_in(self, rows: slice) -> tuple[slice, tuple[Ints, Ints]]:
        """Which genuine pairs lie in a block of rows, and their cells in that block."""
        part = slice(self._starts[rows.start], self._starts[rows.stop])
        return part, (self.rows[part] - rows.start, self.columns[part])

    def best_per_probe(self, genuine: Floats) -> Floats:
        best = np.full(len(self.mates), np.nan)
        best[self.mates > 0] = np.fmax.reduceat(genuine, self._starts[:-1][self.mates > 0])
        return best

    @cached_property
    def genuine(self) -> Floats:
        probes, gallery = self.scores.shape
        if 32 * len(self.rows) < probes * gallery:
            return self.scores.pairs(self.rows, self.columns)
        blocks = row_blocks(probes, gallery)
        return np.concatenate(
            [self.scores.block(rows)[self.genuine_in(rows)[1]] for rows in blocks]
        )

    @property
    def genuine_subjects(self) -> Ints:
        return self.probe_subjects[self.rows]

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        for rows in row_blocks(*self.scores.shape):
            block = self._only_block
            if block is None:
                block = self.scores.block(rows)
                block[self.genuine_in(rows)[1]] = np.nan
                if len(block) == len(self.mates):
                    self._only_block = block
            yield rows, block

    def impostors(self) -> Iterator[Floats]:
        return (block.reshape(-1) for _, block in self._blocks())

    def subjects_at(self, positions: Ints) -> tuple[Ints, Ints]:
        rows, columns = np.divmod(positions, len(self.gallery_subjects))
        return self.probe_subjects[rows], self.gallery_subjects[columns]

    def ranks(self) -> Ints:
        best = self.best_per_probe(self.genuine)
        rivals = np.zeros(len(best), np.intp)
        for rows, block in self._blocks():
            ahead = block >= best[rows, None]
            beaten = np.flatnonzero(ahead.any(axis=1))
            by_subject = np.logical_or.reduceat(
                ahead[beaten][:, self._by_subject], self._subject_starts, axis=1
            )
            rivals[rows.start + beaten] = np.count_nonzero(by_subject, axis=1)
        return _ranks(best, rivals, self.mates)


@dataclass
class ListTrials:
    """Pairs listed one by one, each with its probe's and its reference's subject."""

    scores: Floats
    probe: Ints
    reference: Ints
    probe_images: Ints | None = None
    """Which probe image each pair has, numbered from 0. Needed for ranks."""

    def __post_init__(self) -> None:
        self._same = self.probe == self.reference
        if self._same.all() or not self._same.any():
            absent = "impostor" if self._same.any() else "genuine"
            raise BenchError(f"there are no {absent} scores; both kinds are needed.")

    @property
    def genuine(self) -> Floats:
        return self.scores[self._same]

    @property
    def genuine_subjects(self) -> Ints:
        return self.probe[self._same]

    @property
    def probe_subjects(self) -> Ints:
        if self.probe_images is None:
            return np.empty(0, np.intp)
        subjects = np.empty(self.probe_images.max() + 1, np.intp)
        subjects[self.probe_images] = self.probe
        return subjects

    def impostors(self) -> Iterator[Floats]:
        for part in row_blocks(len(self.scores), 1, BLOCK_PAIRS):
            yield np.where(self._same[part], np.nan, self.scores[part])

    def subjects_at(self, positions: Ints) -> tuple[Ints, Ints]:
        return self.probe[positions], self.reference[positions]

    def ranks(self) -> Ints:
        images = self.probe_images
        if images is None:
            return np.empty(0, np.intp)
        best = np.full(images.max() + 1, np.nan)
        np.fmax.at(best, images[self._same], self.genuine)
        ahead = ~self._same & (self.scores >= best[images])
        subjects = self.reference.max() + 1
        rival_of = np.unique(images[ahead] * subjects + self.reference[ahead]) // subjects
        rivals = np.bincount(rival_of, minlength=len(best))
        return _ranks(best, rivals, np.bincount(images[self._same], minlength=len(best)))
