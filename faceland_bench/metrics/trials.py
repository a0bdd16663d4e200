"""The genuine and impostor pairs of one experiment, from a full matrix or from lists."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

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

    @property
    def pairs(self) -> int:
        """Genuine, impostor and failed."""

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

    def __init__(
        self,
        scores: Similarity,
        gallery_subjects: Ints,
        probe_subjects: Ints,
        same_images: bool = False,
    ) -> None:
        """With `same_images`, probe i is gallery image i, and that pair is left out."""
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
        self._same_images = same_images
        if same_images:
            others = self.rows != self.columns
            self.rows, self.columns = self.rows[others], self.columns[others]
            self.mates -= 1
            self._starts -= np.arange(len(self._starts))
        self.pairs = len(probe_subjects) * len(gallery_subjects)
        self._rivals: Ints | None = None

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
        if 32 * len(self.rows) < self.pairs:
            return self.scores.pairs(self.rows, self.columns)
        blocks = row_blocks(*self.scores.shape)
        return np.concatenate(
            [self.scores.block(rows)[self.genuine_in(rows)[1]] for rows in blocks]
        )

    @property
    def genuine_subjects(self) -> Ints:
        return self.probe_subjects[self.rows]

    def _count_subjects(self, marked: NDArray[np.bool_]) -> Ints:
        """For each row, how many gallery subjects have a marked image."""
        counts, some = np.zeros(len(marked), np.intp), np.flatnonzero(marked.any(axis=1))
        marked = marked[some]
        if len(self._subject_starts) < len(self.gallery_subjects):
            marked = marked.take(self._by_subject, axis=1)
            marked = np.logical_or.reduceat(marked, self._subject_starts, axis=1)
        counts[some] = np.bitwise_count(np.packbits(marked, axis=1)).sum(axis=1)
        return counts

    def impostors(self) -> Iterator[Floats]:
        """The products are the main cost, so the first whole pass also notes the ranks."""
        best, rivals = self.best_per_probe(self.genuine), []
        for rows in row_blocks(*self.scores.shape):
            block = self.scores.block(rows)
            block[self.genuine_in(rows)[1]] = np.nan
            if self._same_images:
                np.fill_diagonal(block[:, rows], np.nan)
            if self._rivals is None:
                rivals.append(self._count_subjects(block >= best[rows, None]))
            yield block.reshape(-1)
        if self._rivals is None:
            self._rivals = np.concatenate(rivals)

    def subjects_at(self, positions: Ints) -> tuple[Ints, Ints]:
        rows, columns = np.divmod(positions, len(self.gallery_subjects))
        return self.probe_subjects[rows], self.gallery_subjects[columns]

    def ranks(self) -> Ints:
        if self._rivals is None:
            deque(self.impostors(), maxlen=0)
        assert self._rivals is not None
        return _ranks(self.best_per_probe(self.genuine), self._rivals, self.mates)


def _check_lists(genuine: Floats, impostors: int, failed_impostors: int) -> None:
    """Failures strike both kinds of pair. Where they spare the genuine ones, they would help."""
    if not (len(genuine) and impostors):
        absent = "impostor" if len(genuine) else "genuine"
        raise BenchError(f"there are no {absent} scores; both kinds are needed.")
    failed = int(np.isnan(genuine).sum())
    plausible = min(2 * failed + 1, failed + 0.1 * len(genuine)) / len(genuine)
    if failed_impostors > max(1, plausible * impostors):
        raise BenchError(
            f"{failed_impostors:,} of {impostors:,} impostor scores are NaN, but only {failed:,} "
            f"of {len(genuine):,} genuine ones. Leaving them out would lower the FAR, so give each "
            "a score."
        )


@dataclass
class ListTrials:
    """Pairs listed one by one, each with its probe's and its reference's subject."""

    scores: Floats
    probe: Ints
    reference: Ints
    probe_images: Ints | None = None
    """Which probe image each pair has, numbered from 0. Needed for ranks."""

    def __post_init__(self) -> None:
        self.pairs, self._same = len(self.scores), self.probe == self.reference
        failed = int((np.isnan(self.scores) & ~self._same).sum())
        _check_lists(self.genuine, int((~self._same).sum()), failed)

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


class SeparateTrials:
    """Genuine and impostor scores that name nobody, so that each pair is its own subject."""

    def __init__(self, genuine: Floats, impostors: Floats, first_subject: int = 0) -> None:
        _check_lists(genuine, len(impostors), int(np.isnan(impostors).sum()))
        self.genuine, self._impostors = genuine, impostors
        self.pairs = len(genuine) + len(impostors)
        self.genuine_subjects = first_subject + np.arange(len(genuine))
        self.probe_subjects, self._first_impostor = (
            np.empty(0, np.intp),
            first_subject + len(genuine),
        )

    def impostors(self) -> Iterator[Floats]:
        return (self._impostors[part] for part in row_blocks(len(self._impostors), 1))

    def subjects_at(self, positions: Ints) -> tuple[Ints, Ints]:
        return self._first_impostor + positions, np.full(len(positions), -1)

    def ranks(self) -> Ints:
        return np.empty(0, np.intp)
