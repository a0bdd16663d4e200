"""The genuine and impostor pairs of one experiment, from a full matrix or from lists."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faceland_bench.errors import BenchError
from faceland_bench.metrics import similarity
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.metrics.similarity import Similarity, row_blocks

NO_SUBJECT = -1
_CACHED_PAIRS = 1 << 18  # a block that stays in the processor's cache
_PRODUCT_ROWS = 256  # with fewer, a matrix product is slow


@dataclass(frozen=True)
class Rivals:
    """For some probes, what the references of other subjects score."""

    best: Floats
    """The highest score; NaN if there is none."""
    ahead: Ints
    """How many subjects score at least as much as the probe's best mate."""


class Trials(ABC):
    """Subjects are numbered from 0. Impostor scores come in blocks, so memory stays bounded."""

    pairs: int
    """Genuine, impostor and failed."""
    genuine: Floats
    """Every genuine pair's score; NaN where it failed."""
    genuine_subjects: Ints
    step: float | None = None
    """What every score is a whole multiple of, if there is such a number."""
    probe_subjects: Ints = np.empty(0, np.intp)
    """This and the next two are empty unless each probe is searched for in a whole gallery."""
    mates: Ints = np.empty(0, np.intp)
    """How many genuine pairs each probe has."""
    best_mate: Floats = np.empty(0)

    @abstractmethod
    def blocks(self) -> list[slice]: ...

    @abstractmethod
    def impostors(self, block: slice) -> Floats:
        """A flat chunk of scores, NaN wherever there is no valid impostor pair."""

    @abstractmethod
    def subjects_at(self, positions: Ints) -> tuple[Ints, Ints]:
        """The probe's and the reference's subject at positions in those chunks, end to end."""

    def rivals(self, block: slice, impostors: Floats) -> Rivals:
        """The rivals of the probes in a block, given its chunk."""
        return Rivals(np.empty(0), np.empty(0, np.intp))

    def tally(self, table: Floats, positions: Ints, unit_of: Ints) -> None:
        """Add those pairs to a table of the probe's unit in the bootstrap by the reference's.

        A pair that has one subject is on the diagonal.
        """
        first, second = self.subjects_at(positions)
        cells = unit_of[first] * len(table) + unit_of[np.where(second == NO_SUBJECT, first, second)]
        np.add.at(table.reshape(-1), cells, 1.0)

    def impostors_by_unit(self, unit_of: Ints, units: int) -> Floats:
        """Such a table of all the valid impostor pairs."""
        table, start = np.zeros((units, units)), 0
        for chunk in map(self.impostors, self.blocks()):
            self.tally(table, start + np.flatnonzero(~np.isnan(chunk)), unit_of)
            start += len(chunk)
        return table

    def _block_size(self, least: int = 0) -> int:
        """Each block is counted against every genuine score, so it should be the larger by far."""
        return min(similarity.BLOCK_PAIRS, max(_CACHED_PAIRS, least, 48 * len(self.genuine)))


class MatrixTrials(Trials):
    """Every probe against every gallery image."""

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
        self.scores, self.step, self._same_images = scores, scores.step, same_images
        self.gallery_subjects, self.probe_subjects = gallery_subjects, probe_subjects
        self.pairs = len(probe_subjects) * len(gallery_subjects)
        self._by_subject = np.argsort(gallery_subjects, kind="stable")
        ordered = gallery_subjects[self._by_subject]
        self._subject_starts = np.flatnonzero(np.diff(ordered, prepend=-1))
        first = np.searchsorted(ordered, probe_subjects)
        self.mates = np.searchsorted(ordered, probe_subjects, "right") - first
        self._starts = np.concatenate([[0], np.cumsum(self.mates)])
        self._rows = np.repeat(np.arange(len(first)), self.mates)
        offsets = first - self._starts[:-1]
        places = np.arange(len(self._rows)) + offsets[self._rows]
        self._columns = self._by_subject[places]
        if same_images:
            others = self._rows != self._columns
            self._rows, self._columns = self._rows[others], self._columns[others]
            self.mates -= 1
            self._starts -= np.arange(len(self._starts))
        self.genuine = scores.pairs(self._rows, self._columns)
        self.genuine_subjects = probe_subjects[self._rows]
        self.best_mate, mated = np.full(len(self.mates), np.nan), self.mates > 0
        self.best_mate[mated] = np.fmax.reduceat(self.genuine, self._starts[:-1][mated])

    def checked(self) -> MatrixTrials:
        if not self.mates.any():
            raise BenchError("no probe has a mate in the gallery. Check the subject labels.")
        return self

    def part(self, probes: Mask, gallery: Mask) -> MatrixTrials:
        subjects = self.gallery_subjects[gallery], self.probe_subjects[probes]
        return MatrixTrials(self.scores.part(probes, gallery), *subjects)

    def blocks(self) -> list[slice]:
        size = self._block_size(_PRODUCT_ROWS * len(self.gallery_subjects))
        return list(row_blocks(*self.scores.shape, size))

    def impostors(self, block: slice) -> Floats:
        scores = self.scores.block(block)
        genuine = slice(self._starts[block.start], self._starts[block.stop])
        scores[self._rows[genuine] - block.start, self._columns[genuine]] = np.nan
        if self._same_images:
            np.fill_diagonal(scores[:, block], np.nan)
        return scores.reshape(-1)

    def subjects_at(self, positions: Ints) -> tuple[Ints, Ints]:
        rows, columns = np.divmod(positions, len(self.gallery_subjects))
        return self.probe_subjects[rows], self.gallery_subjects[columns]

    def rivals(self, block: slice, impostors: Floats) -> Rivals:
        scores, mate = impostors.reshape(-1, len(self.gallery_subjects)), self.best_mate[block]
        best, ahead = np.fmax.reduce(scores, axis=1), np.zeros(len(scores), np.intp)
        beaten = np.flatnonzero(best >= mate)
        marked = (scores >= mate[:, None])[beaten]
        if len(self._subject_starts) < len(self.gallery_subjects):
            marked = marked.take(self._by_subject, axis=1)
            marked = np.logical_or.reduceat(marked, self._subject_starts, axis=1)
        ahead[beaten] = np.bitwise_count(np.packbits(marked, axis=1)).sum(axis=1)
        return Rivals(best, ahead)

    def impostors_by_unit(self, unit_of: Ints, units: int) -> Floats:
        if self._same_images:
            return super().impostors_by_unit(unit_of, units)
        probes = unit_of[self.probe_subjects[~self.scores.failed_probes]]
        gallery = unit_of[self.gallery_subjects[~self.scores.failed_gallery]]
        mated = unit_of[self.genuine_subjects[~np.isnan(self.genuine)]]
        table = np.outer(*(np.bincount(side, minlength=units) for side in (probes, gallery)))
        return (table - np.diag(np.bincount(mated, minlength=units))).astype(np.float64)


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


class ListTrials(Trials):
    """Pairs listed one by one, each with its probe's and its reference's subject."""

    def __init__(
        self, scores: Floats, probe: Ints, reference: Ints, probe_images: Ints | None = None
    ) -> None:
        """`probe_images` numbers each pair's probe, rising from 0. Ranks need that."""
        self._scores, self._probe, self._reference = scores, probe, reference
        self._images, self._same = probe_images, probe == reference
        self.pairs = len(scores)
        self.genuine = scores[self._same]
        self.genuine_subjects = probe[self._same].astype(np.intp)
        if probe_images is not None:
            self.probe_subjects = probe[self._first_pairs[:-1]].astype(np.intp)
            self.mates = np.bincount(probe_images[self._same], minlength=len(self.probe_subjects))
            self.best_mate = np.full(len(self.mates), np.nan)
            np.fmax.at(self.best_mate, probe_images[self._same], self.genuine)

    @cached_property
    def _first_pairs(self) -> Ints:
        """Where each probe's pairs start, and last the number of pairs."""
        assert self._images is not None
        return np.searchsorted(self._images, np.arange(int(self._images[-1]) + 2))

    def checked(self) -> ListTrials:
        failed = np.count_nonzero(np.isnan(self._scores) & ~self._same)
        _check_lists(self.genuine, self.pairs - len(self.genuine), int(failed))
        return self

    def blocks(self) -> list[slice]:
        if self._images is None:
            return list(row_blocks(self.pairs, 1, self._block_size()))
        probes, starts = len(self.mates), self._first_pairs
        parts = row_blocks(probes, self.pairs // probes, self._block_size())
        return [slice(starts[part.start], starts[part.stop]) for part in parts]

    def impostors(self, block: slice) -> Floats:
        return np.where(self._same[block], np.nan, self._scores[block])

    def subjects_at(self, positions: Ints) -> tuple[Ints, Ints]:
        return self._probe[positions].astype(np.intp), self._reference[positions].astype(np.intp)

    def rivals(self, block: slice, impostors: Floats) -> Rivals:
        if self._images is None:
            return super().rivals(block, impostors)
        images = self._images[block].astype(np.intp)
        first, last = images[0], images[-1]
        best = np.fmax.reduceat(impostors, self._first_pairs[first : last + 1] - block.start)
        reaching = impostors >= self.best_mate[images]
        references = self._reference[block][reaching]
        width = int(references.max(initial=0)) + 1
        beaten = np.unique((images[reaching] - first) * width + references) // width
        return Rivals(best, np.bincount(beaten, minlength=len(best)))


class SeparateTrials(Trials):
    """Genuine and impostor scores of one subject each. By default, each pair is its own subject."""

    def __init__(self, genuine: Floats, impostors: Floats, subjects: Ints | None = None) -> None:
        """`subjects` has those of the genuine scores, and then those of the impostors."""
        self.genuine, self._impostors = genuine, impostors
        self.pairs = len(genuine) + len(impostors)
        self._subjects = subjects
        self.genuine_subjects = self._subjects_of(np.arange(len(genuine)))

    def _subjects_of(self, places: Ints) -> Ints:
        return places if self._subjects is None else self._subjects[places]

    def checked(self) -> SeparateTrials:
        _check_lists(self.genuine, len(self._impostors), int(np.isnan(self._impostors).sum()))
        return self

    def blocks(self) -> list[slice]:
        return list(row_blocks(len(self._impostors), 1, self._block_size()))

    def impostors(self, block: slice) -> Floats:
        return self._impostors[block]

    def subjects_at(self, positions: Ints) -> tuple[Ints, Ints]:
        return self._subjects_of(len(self.genuine) + positions), np.full(len(positions), NO_SUBJECT)
