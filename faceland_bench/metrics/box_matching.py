"""Which detection finds which true face, by the rules of pycocotools.

A box is (left, top, right, bottom), and frames are numbered from 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints, Mask

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
MOST_DETECTIONS = 100
"""Only the best of each frame count."""
NONE = -1
_PAIRS_AT_ONCE = 1 << 17


def box_areas(boxes: Floats) -> Floats:
    """Rounding gives back a width that was added to a left edge, so that ties fall as in COCO."""
    sides = (boxes[:, 2:] - boxes[:, :2]).round(10).clip(0)
    return sides[:, 0] * sides[:, 1]


def intersections(first: Floats, second: Floats) -> Floats:
    """The area that each pair of boxes shares. The two arrays are broadcast."""
    width, height = (
        np.minimum(first[..., axis + 2], second[..., axis + 2])
        - np.maximum(first[..., axis], second[..., axis])
        for axis in (0, 1)
    )
    return np.asarray(width.clip(0) * height.clip(0))


@dataclass(frozen=True)
class Boxes:
    frames: Ints
    boxes: Floats

    def __len__(self) -> int:
        return len(self.frames)

    def take(self, rows: Ints) -> Self:
        return replace(self, **{name: array.take(rows, 0) for name, array in vars(self).items()})


@dataclass(frozen=True)
class TrueBoxes(Boxes):
    """Of two faces that a detection overlaps equally, it takes the later one."""

    crowd: Mask
    """A region of faces that are not labelled one by one. It excuses any detection inside it."""
    ignored: Mask
    """Crowds, and faces that need not be found. Each such face excuses one detection."""
    areas: Floats
    """What decides whether a face is small, medium or large."""


@dataclass(frozen=True)
class Detections(Boxes):
    scores: Floats


def _runs(sorted_values: Ints) -> Ints:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.diff(sorted_values, prepend=NONE))


def _numbers_within_frames(frames: Ints) -> Ints:
    """For each row, how many earlier rows are of the same frame."""
    order = np.argsort(frames.astype(np.min_scalar_type(frames.max(initial=0))), kind="stable")
    counts, numbers = np.bincount(frames), np.empty(len(frames), np.intp)
    numbers[order] = np.arange(len(frames)) - np.repeat(np.cumsum(counts) - counts, counts)
    return numbers


def ranking(detections: Detections) -> Ints:
    """The rows that count, best first. Equal scores go by frame, and then by row."""
    order = np.argsort(detections.frames, kind="stable")
    scores = -detections.scores[order]
    rising = np.argsort(scores)  # then ties are put in order, which is quicker than a stable sort
    levels = np.cumsum(np.diff(scores[rising], prepend=-np.inf) != 0)
    order = order[np.sort(levels * len(order) + rising) % max(1, len(order))]
    if np.bincount(detections.frames).max(initial=0) <= MOST_DETECTIONS:
        return order
    return order[_numbers_within_frames(detections.frames[order]) < MOST_DETECTIONS]


@dataclass(frozen=True)
class Outcome:
    """What the ranked detections found at each IoU threshold."""

    wanted: Mask
    """The true boxes that should be found."""
    counted: Mask
    """The detections that are false unless they take a true box."""
    contenders: Ints
    """The ranks of the detections that overlap any true box enough."""
    taken: Ints
    """(thresholds, contenders): the true box that each one took, or NONE."""

    @cached_property
    def hits(self) -> Mask:
        """(thresholds, contenders): which found a wanted face."""
        return np.append(self.wanted, False)[self.taken]

    def _by_face(self, values: Ints) -> Ints:
        """From (thresholds, contenders) to (thresholds, wanted faces), with NONE for a miss."""
        by_box = np.full((len(self.taken), len(self.wanted) + 1), NONE)
        np.put_along_axis(by_box, self.taken, values, axis=1)
        return by_box[:, np.flatnonzero(self.wanted)]

    @cached_property
    def false_above(self) -> Ints:
        """For each face, the false detections that rank above the one that found it."""
        excused = (self.taken != NONE) & self.counted[self.contenders]
        return self._by_face(np.cumsum(self.counted)[self.contenders] - np.cumsum(excused, axis=1))

    @cached_property
    def found_by(self) -> Ints:
        """For each face, the rank of the detection that found it."""
        return self._by_face(self.contenders[None])


class Matcher:
    """The overlaps of ranked detections with true boxes, from which any outcome follows."""

    def __init__(self, truth: TrueBoxes, ranked: Detections) -> None:
        self.truth, self.ranked, self._areas = truth, ranked, box_areas(ranked.boxes)
        ranks, faces, overlaps = self._overlapping()
        starts = _runs(ranks)
        self._contenders = ranks[starts]
        contenders = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(ranks)))
        # Detections of different frames never compete, so each frame's n-th choose together.
        turns = _numbers_within_frames(ranked.frames[self._contenders])[contenders]
        order = np.lexsort((overlaps, turns * len(starts) + contenders))
        self._turns = list(pairwise([*_runs(turns[order]), len(order)]))
        self._pair_contenders, self._pair_faces = contenders[order], faces[order]
        self._is_enough = overlaps[order, None] >= IOU_THRESHOLDS

    def _overlapping(self) -> tuple[Ints, Ints, Floats]:
        """The rank, true box and IoU of each pair that reaches the lowest threshold, by rank."""
        truth, ranked = self.truth, self.ranked
        by_frame, true_areas = np.argsort(truth.frames, kind="stable"), box_areas(truth.boxes)
        counts = np.bincount(truth.frames, minlength=ranked.frames.max(initial=0) + 1)
        firsts, rivals = (np.cumsum(counts) - counts)[ranked.frames], counts[ranked.frames]
        ends = np.cumsum(rivals)
        cuts = np.searchsorted(ends, np.arange(_PAIRS_AT_ONCE, rivals.sum(), _PAIRS_AT_ONCE))
        found = []
        for start, stop in pairwise([0, *cuts, len(ranked)]):
            own = rivals[start:stop]
            ranks = np.repeat(np.arange(start, stop), own)
            offsets = np.repeat(firsts[start:stop] - (np.cumsum(own) - own), own)
            faces = by_frame[np.arange(len(ranks)) + offsets]
            shared = intersections(ranked.boxes.take(ranks, 0), truth.boxes.take(faces, 0))
            touching = np.flatnonzero(shared > 0)
            ranks, faces, shared = ranks[touching], faces[touching], shared[touching]
            areas = self._areas[ranks]
            overlaps = shared / np.where(
                truth.crowd[faces], areas, areas + true_areas[faces] - shared
            )
            enough = overlaps >= IOU_THRESHOLDS[0]
            found.append((ranks[enough], faces[enough], overlaps[enough]))
        ranks, faces, overlaps = (np.concatenate(column) for column in zip(*found, strict=True))
        return ranks, faces, overlaps

    def outcome(self, least_area: float = 0, most_area: float = np.inf) -> Outcome:
        """Faces and stray detections of another area are ignored.

        In order of rank, each detection takes the free true box that it overlaps most. It takes an
        ignored box only if no wanted one will do.
        """
        truth = self.truth
        wanted = ~truth.ignored & (truth.areas >= least_area) & (truth.areas <= most_area)
        is_free = np.ones((len(truth), len(IOU_THRESHOLDS)), bool)
        taken = np.full((len(self._contenders), len(IOU_THRESHOLDS)), NONE)
        for start, stop in self._turns:
            contenders, faces = self._pair_contenders[start:stop], self._pair_faces[start:stop]
            is_enough = self._is_enough[start:stop]
            # A detection's pairs are in order of overlap, so a later one is preferred.
            preference = np.arange(len(faces)) + wanted[faces] * len(faces)
            offers = np.where(is_enough & is_free[faces], preference[:, None], NONE)
            firsts = _runs(contenders)
            best = np.maximum.reduceat(offers, firsts) if len(firsts) < len(faces) else offers
            chosen = np.append(np.tile(faces, 2), NONE)[best]
            taken[contenders[firsts]] = chosen
            rows, thresholds = np.nonzero(best != NONE)
            is_free[chosen[rows, thresholds], thresholds] = truth.crowd[chosen[rows, thresholds]]
        counted = (self._areas >= least_area) & (self._areas <= most_area)
        return Outcome(wanted, counted, self._contenders, taken.T.copy())
