"""Pictures for a detection report."""

import numpy as np

from faceland_bench.imaging import drawing
from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.box_matching import NONE
from faceland_bench.tasks.detection.frames import frames_of
from faceland_bench.tasks.detection.scoring import Detected

_WORST = 12


def _mistakes(fold: Detected) -> tuple[Ints, Ints]:
    """Each frame's missed faces, and its false ones among as many detections as there are faces."""
    outcome, frames = fold.outcome, len(fold.labels.frames)
    missed = fold.labels.truth.frames[outcome.wanted][outcome.found_by[0] == NONE]
    best = np.arange(min(len(fold.ranked), int(outcome.wanted.sum())))
    false = fold.ranked.frames[np.setdiff1d(best, outcome.contenders[outcome.taken[0] != NONE])]
    return np.bincount(missed, minlength=frames), np.bincount(false, minlength=frames)


def worst_frames(folds: dict[int, Detected]) -> list[drawing.Case]:
    cases = []
    for number, fold in folds.items():
        missed, false = _mistakes(fold)
        worst = np.argsort(-missed - false, kind="stable")[:_WORST]
        cases += [(missed[frame], false[frame], number, frame) for frame in worst]
    tiles = []
    for missed, false, number, frame in sorted(cases, key=lambda c: -c[0] - c[1])[:_WORST]:
        fold = folds[number]
        manifest, row = frames_of(fold.subset.manifest).manifest, fold.labels.frames[[frame]]
        truth, shown = (
            fold.labels.truth,
            fold.ranked.take(np.flatnonzero(fold.ranked.frames == frame)),
        )
        true_boxes = truth.boxes[truth.frames == frame]
        caption = f"{manifest.ids[int(row[0])]}, fold {number}: {missed} missed, {false} false"
        best = shown.boxes[: len(true_boxes) + false]
        tiles.append([(drawing.frame_tile(manifest.paths(row)[0], true_boxes, best), caption)])
    return tiles
