"""Naming the usual mistakes: each is undone on some of the frames, to see whether AP50 leaps."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from faceland_bench import seeding
from faceland_bench.metrics.arrays import Floats
from faceland_bench.metrics.box_matching import Detections, Matcher, TrueBoxes, intersections
from faceland_bench.metrics.precision import by_threshold, summarised
from faceland_bench.tasks.detection.scoring import Detected
from faceland_bench.tasks.landmarks.diagnosis import diagnose as diagnose_points
from faceland_bench.tasks.landmarks.scoring import Predicted

_SAMPLED_FRAMES = 200
_SIZES_FOR_CORNERS = (
    "the boxes look like left, top, width and height. They must be corners (left, top, right and "
    "bottom), except in COCO's bbox"
)
_FRACTIONS = (
    "the boxes lie between 0 and 1, so they look like fractions of the image's size. Give pixels, "
    "or pass --image-size"
)
_UNDOINGS: dict[str, Callable[[Floats, Floats], tuple[Floats, Floats]]] = {
    _SIZES_FOR_CORNERS: lambda first, second: (first, first + second),
    "the boxes look like a centre, a width and a height. They must be corners": (
        lambda first, second: (first - second / 2, first + second / 2)
    ),
    "the boxes look like corners that were written as COCO's left, top, width and height": (
        lambda first, second: (first, second - first)
    ),
    "the boxes look like top, left, bottom and right. Put x before y": (
        lambda first, second: (first[:, ::-1], second[:, ::-1])
    ),
}
"""From each box's first two numbers and its last two, to its corners."""


def diagnose_without_labels(boxes: Floats) -> list[str]:
    boxes = boxes[np.isfinite(boxes[:, 0])]
    if len(boxes) and np.abs(boxes).max() <= 1.5:
        return [f"{_FRACTIONS}."]
    if len(boxes) and (boxes[:, 2:] < boxes[:, :2]).any(axis=1).mean() > 0.1:
        return [f"{_SIZES_FOR_CORNERS}."]
    return []


def _sizes(boxes: Floats) -> Floats:
    return boxes[:, 2:] - boxes[:, :2]


def _centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def _commonest(values: Floats, tolerance: float) -> Floats:
    """The median of the largest cluster of rows."""
    agreeing = np.abs(values[:, None] - values).max(axis=2) <= tolerance
    most_agreed = agreeing.sum(axis=1).argmax()
    cluster = values[agreeing[most_agreed]]
    return np.asarray(np.median(cluster, axis=0))


class _Sample:
    def __init__(self, fold: Detected) -> None:
        truth, ranked = fold.labels.truth, fold.ranked
        frames = seeding.evenly(len(fold.labels.frames), _SAMPLED_FRAMES)
        self.truth: TrueBoxes = truth.take(np.flatnonzero(np.isin(truth.frames, frames)))
        self.ranked: Detections = ranked.take(np.flatnonzero(np.isin(ranked.frames, frames)))
        # Each frame's best detection, paired with every face of that frame.
        searched, best = np.unique(self.ranked.frames, return_index=True)
        faces = np.flatnonzero(~self.truth.ignored & np.isin(self.truth.frames, searched))[:1000]
        self.true_boxes = self.truth.boxes[faces]
        self.best_boxes = self.ranked.boxes[
            best[np.searchsorted(searched, self.truth.frames[faces])]
        ]

    def figure(self, boxes: Floats, key: str = "ap50") -> float:
        outcome = Matcher(self.truth, replace(self.ranked, boxes=boxes)).outcome()
        return 100 * float(summarised(by_threshold(outcome.false_above))[key])

    def misreadings(self) -> Iterator[tuple[str, Floats]]:
        boxes, true, found = self.ranked.boxes, _centres(self.true_boxes), _centres(self.best_boxes)
        for message, undo in _UNDOINGS.items():
            yield message, np.hstack(undo(boxes[:, :2], boxes[:, 2:]))
        with np.errstate(all="ignore"):
            ratios = np.nan_to_num(np.log(true / found), posinf=0, neginf=0)
        x, y = scale = np.exp(_commonest(ratios, 0.05))
        if np.abs(np.log(scale)).max() > 0.03:
            advice = f"Multiply x by about {x:.2f} and y by about {y:.2f}"
            yield (
                f"the boxes look like those of a resized frame. {advice}",
                boxes * np.tile(scale, 2),
            )
        for factor in np.exp([_commonest(column[:, None], 0.05)[0] for column in ratios.T]):
            x, y = shift = _commonest(
                true - found * factor, 0.2 * np.median(_sizes(self.true_boxes))
            )
            if np.abs(shift).max() > 0.3 * np.median(_sizes(self.true_boxes)):
                advice = f"Multiply by about {factor:.2f}, then add {x:.0f} to x and {y:.0f} to y"
                moved = boxes * factor + np.tile(shift, 2)
                yield f"the boxes look like those of a padded or letterboxed frame. {advice}", moved

    def convention(self) -> Iterator[str]:
        """Boxes that are on the faces, but are drawn to another rule than the truth's."""
        true, found = self.true_boxes, self.best_boxes
        smaller = np.minimum(_sizes(true).prod(axis=1), _sizes(found).prod(axis=1))
        same = (intersections(true, found) > 0.6 * smaller) & (smaller > 0)
        if same.sum() < 10:
            return
        true, found, boxes = true[same], found[same], self.ranked.boxes
        ratios = _sizes(found) / _sizes(true)
        low, typical, high = np.quantile(ratios, [0.2, 0.5, 0.8], axis=0)
        words = [
            f"{abs(ratio - 1):.0%} {more if ratio > 1 else less}"
            for ratio, is_consistent, more, less in zip(
                typical,
                (low > 1) | (high < 1),
                ("wider", "taller"),
                ("narrower", "shorter"),
                strict=True,
            )
            if is_consistent and abs(ratio - 1) > 0.1
        ]
        shifts = np.median((true - found) / np.tile(_sizes(found), 2), axis=0)
        before = self.figure(boxes, "ap")
        if (
            words
            and (after := self.figure(boxes + shifts * np.tile(_sizes(boxes), 2), "ap"))
            > before + 3
        ):
            yield (
                f"the boxes are consistently about {' and '.join(words)} than the true ones, so "
                "they follow another convention. Drawn like the truth's, their AP on a sample of "
                f"the frames would be {after:.0f}, not {before:.0f}."
            )


def _of_points(fold: Detected) -> list[str]:
    """The landmark task's diagnosis, on the faces that were found."""
    if fold.points is None or fold.values.errors is None:
        return []
    scored = np.flatnonzero(np.isfinite(fold.values.errors))
    rows = fold.labels.rows[fold.outcome.wanted][scored]
    points = fold.points[fold.outcome.found_by[0][scored]][np.argsort(rows)]
    faces = replace(fold.subset, rows=np.sort(rows), in_gallery=np.zeros(len(rows), bool))
    return diagnose_points(Predicted(faces, points, points, faces.scheme)) if len(rows) else []


def diagnose(fold: Detected) -> list[str]:
    obvious, sample = diagnose_without_labels(fold.ranked.boxes), _Sample(fold)
    if len(sample.true_boxes) == 0 or obvious == [f"{_FRACTIONS}."]:
        return obvious
    before = sample.figure(sample.ranked.boxes)
    if before < 70:
        after, message = max((sample.figure(boxes), text) for text, boxes in sample.misreadings())
        if after > before + 25:
            return [
                f"{message}. Then AP50 on a sample of the frames is {after:.0f}, not {before:.0f}."
            ]
    if before < 1 and len(sample.true_boxes) >= 10 and not obvious:
        return [
            "hardly any box is on a face. Check the order of the columns: a YOLO line, for one, "
            "ends with its confidence."
        ]
    return obvious or [*sample.convention(), *_of_points(fold)]
