"""Pairing thermal with visible training images: Poster et al. (2021), sections IV-D and IV-G."""

from collections import defaultdict

import numpy as np

from faceland_bench.errors import BenchError, some
from faceland_bench.metrics.arrays import Ints
from faceland_bench.running import LabelledFaces
from faceland_bench.seeding import evenly


def _recordings(faces: LabelledFaces) -> dict[tuple[str, str], Ints]:
    """The images of each subject and range, in frame order."""
    rows = defaultdict(list)
    for row in np.argsort(faces.frames, kind="stable"):
        rows[str(faces.subjects[row]), str(faces.ranges[row])].append(row)
    return {key: np.array(value) for key, value in rows.items()}


def thinned(rows: Ints, count: float) -> Ints:
    """At most `count` of the rows, and at least one, evenly spread."""
    return rows[evenly(len(rows), max(1, round(count)))]


def same_subject(
    thermal: LabelledFaces, visible: LabelledFaces, ratio: float | None
) -> tuple[Ints, Ints]:
    """Two equally long lists of rows, cycling through the shorter side as in Table 4.

    Visible images come from the same subject and range, and from the camera whose mean eye
    distance at that range is nearest the thermal one. `ratio` thins the thermal frames.
    """
    candidates = _recordings(visible)
    if lacking := sorted(set(thermal.subjects) - set(visible.subjects)):
        raise BenchError(
            f"same-subject pairs need each subject in both modalities, but {len(lacking)} "
            f"({some(lacking)}) have no visible image. Use --set pairs=random."
        )
    target = {r: thermal.normalisers[thermal.ranges == r].mean() for r in set(thermal.ranges)}
    views = np.char.add(np.char.add(visible.cameras, "@"), visible.ranges)
    sizes = {view: visible.normalisers[views == view].mean() for view in set(views)}
    left, right = [], []
    for (subject, distance), frames in _recordings(thermal).items():
        own = candidates.get((subject, distance), np.flatnonzero(visible.subjects == subject))
        nearest = min(sorted(set(views[own])), key=lambda view: abs(sizes[view] - target[distance]))
        own = own[views[own] == nearest]
        frames = frames if ratio is None else thinned(frames, ratio * len(own))
        length = len(frames) if ratio is None else max(len(frames), len(own))
        left.append(np.resize(frames, length))
        right.append(np.resize(own, length))
    return np.concatenate(left), np.concatenate(right)


def make_pairs(
    thermal: LabelledFaces, visible: LabelledFaces, related: bool, ratio: float | None
) -> tuple[Ints, Ints]:
    """Where the two sets have no subject in common, `ratio` is over the whole sets."""
    if related:
        return same_subject(thermal, visible, ratio)
    rows = np.arange(len(thermal))
    return rows if ratio is None else thinned(rows, ratio * len(visible)), np.arange(len(visible))
