"""Following faces from frame to frame, by where they are and not by who they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from faceland_bench.entrants.detector import Face
from faceland_bench.metrics.arrays import Floats

LONGEST_GAP = 15
"""A track ends after this many frames without its face."""
_REACH = 1.0
"""How far a face may be from where its track expects it, in its own sizes."""


@dataclass
class _Track:
    number: int
    frame: int
    centre: Floats
    size: float
    velocity: Floats

    def distance(self, frame: int, centre: Floats, size: float) -> float:
        """A face that was hidden may have kept moving, or may have stopped."""
        expected = self.centre + self.velocity * (frame - self.frame)
        moving, stopped = (
            np.hypot(*(centre - place)) / self.size for place in (expected, self.centre)
        )
        return float(min(moving, stopped + 0.3) + abs(np.log(size / self.size)))

    def follow(self, frame: int, centre: Floats, size: float) -> None:
        self.velocity = (self.velocity + (centre - self.centre) / (frame - self.frame)) / 2
        self.frame, self.centre, self.size = frame, centre, size


def _place(face: Face) -> tuple[Floats, float]:
    left, top, right, bottom = face.box
    return np.array([left + right, top + bottom]) / 2, max(right - left, bottom - top, 1)


class Tracker:
    """For one recording. New tracks take the next of the `numbers`."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers, self._tracks = numbers, list[_Track]()

    def update(self, frame: int, faces: Sequence[Face]) -> list[int]:
        """Each face's track. The nearest pair of a face and a track is joined first."""
        self._tracks = [track for track in self._tracks if frame - track.frame <= LONGEST_GAP + 1]
        places, joined = list(map(_place, faces)), dict[int, int]()
        pairs = sorted(
            (track.distance(frame, *place), face, order)
            for face, place in enumerate(places)
            for order, track in enumerate(self._tracks)
        )
        for distance, face, order in pairs:
            track = self._tracks[order]
            if distance <= _REACH and face not in joined and track.frame < frame:
                track.follow(frame, *places[face])
                joined[face] = track.number
        for face in (face for face in range(len(faces)) if face not in joined):
            joined[face] = next(self._numbers)
            self._tracks.append(_Track(joined[face], frame, *places[face], np.zeros(2)))
        return [joined[face] for face in range(len(faces))]
