"""COCO's average precision, and its bootstrap replicates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats, Ints, numeric, shared_codes
from faceland_bench.metrics.box_matching import (
    NONE,
    Detections,
    Matcher,
    Outcome,
    TrueBoxes,
    box_areas,
    ranking,
)
from faceland_bench.metrics.resampling import Bootstrap

RECALLS = np.linspace(0, 1, 101)
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
"""The least and the most area of each, in square pixels."""
THRESHOLDS_OF = {"ap": slice(None), "ap50": slice(0, 1), "ap75": slice(5, 6)}
"""The IoU thresholds that each figure is the mean over."""
_MOST_STEPS = 128


def _envelope(precision: NDArray[Any]) -> NDArray[Any]:
    """Down the first axis, the best precision at this recall or any higher one."""
    return np.maximum.accumulate(precision[::-1], axis=0)[::-1]


def precision_steps(false_above: Ints) -> Floats:
    """The envelope at each face that was found, in order. The input is a row of `Outcome`'s."""
    false = np.sort(false_above[false_above != NONE])
    found = np.arange(1, len(false) + 1)
    return _envelope(found / (found + false))


def precision_at_recalls(false_above: Ints) -> Floats:
    """The precision at each of RECALLS; 0 where it is never reached."""
    steps = precision_steps(false_above)
    recalls = np.arange(1, len(steps) + 1) / len(false_above)
    return np.append(steps, 0)[np.searchsorted(recalls, RECALLS)]


def by_threshold(false_above: Ints) -> Floats:
    """The AP at each IoU threshold; NaN if there is no face to find."""
    if false_above.size == 0:
        return np.full(len(false_above), np.nan)
    return np.array([precision_at_recalls(row).mean() for row in false_above])


def summarised(precisions: Floats) -> dict[str, Any]:
    """`ap`, `ap50` and `ap75` from an array whose first axis is the IoU threshold."""
    return {key: precisions[rows].mean(axis=0) for key, rows in THRESHOLDS_OF.items()}


def replicates(
    outcome: Outcome, face_subjects: Ints, detection_subjects: Ints, bootstrap: Bootstrap
) -> Floats:
    """(thresholds, replicates) APs. The subjects are those of the true boxes and of the ranks.

    The ranking is cut into a limited number of steps, so that the cost does not grow with the
    detections. The replicates are then shifted by what that changes in the AP itself.
    """
    weights = np.c_[np.ones(bootstrap.units), bootstrap.weights].astype(np.float32)
    faces = bootstrap.sums(face_subjects[outcome.wanted]).astype(np.float32) @ weights
    ends = outcome.contenders[outcome.hits.any(axis=0)]
    if len(ends) > _MOST_STEPS:
        ends = ends[np.linspace(0, len(ends) - 1, _MOST_STEPS).round().astype(int)]
    steps = np.searchsorted(ends, np.arange(len(detection_subjects)))
    cells = steps * bootstrap.units + bootstrap.unit_of[detection_subjects]

    def running_count(ranks: NDArray[Any]) -> NDArray[np.float32]:
        """(steps, replicates): how many of these detections each step has reached."""
        size = len(ends) * bootstrap.units
        counts = np.bincount(cells[ranks], minlength=size)[:size].reshape(-1, bootstrap.units)
        return np.cumsum(counts, axis=0, dtype=np.float32) @ weights

    every, rows = running_count(outcome.counted), []
    for hits, taken in zip(outcome.hits, outcome.taken, strict=True):
        found, excused = running_count(outcome.contenders[hits]), (taken != NONE) & ~hits
        shown = every - running_count(outcome.contenders[excused]) if excused.any() else every
        reached = np.floor(found * 100 / np.maximum(faces, 1)) + 1  # how many of RECALLS
        gains = np.diff(reached, axis=0, prepend=np.float32(0))
        rows.append((_envelope(found / np.maximum(shown, 1)) * gains).sum(axis=0, dtype=float))
    coarse = np.where(faces > 0, rows, np.nan) / len(RECALLS)
    return (coarse[:, 1:] - coarse[:, :1] + by_threshold(outcome.false_above)[:, None]).clip(0, 1)


def _boxes(values: ArrayLike, images: Ints, what: str) -> Floats:
    boxes = numeric(values, what).astype(np.float64)
    if (boxes.size or images.size) and boxes.shape != (len(images), 4):
        raise BenchError(f"expected {what} of {(len(images), 4)}, found {boxes.shape}.")
    if not np.isfinite(boxes).all():
        raise BenchError(f"{what} must be finite.")
    return boxes.reshape(-1, 4)


def average_precision(
    true_boxes: ArrayLike,
    true_images: ArrayLike,
    boxes: ArrayLike,
    images: ArrayLike,
    scores: ArrayLike,
    *,
    crowd: ArrayLike | None = None,
) -> dict[str, float]:
    """COCO's average precision of one class of boxes, as pycocotools gives it.

    Parameters
    ----------
    true_boxes : array of shape (faces, 4)
        The left, top, right and bottom of each true face.
    true_images : array of shape (faces,)
        The number or name of the image that each is in.
    boxes : array of shape (detections, 4)
        The detections, in the same form.
    images : array of shape (detections,)
        The image of each. Equal scores are ranked in the order of their images.
    scores : array of shape (detections,)
        Higher means surer. The best 100 of each image count.
    crowd : array of shape (faces,), optional
        Which true boxes are regions in which any detection is excused.

    Returns
    -------
    dict
        `ap`, `ap50`, `ap75`, `ap_small`, `ap_medium` and `ap_large`, as fractions. A figure is NaN
        where there is no face to find.

    Examples
    --------
    >>> found = average_precision([[0, 0, 10, 10]], ["a"], [[0, 0, 10, 7]], ["a"], [0.9])
    >>> found["ap"], found["ap50"], found["ap75"]
    (0.5, 1.0, 0.0)
    """
    true_frames, frames = shared_codes(true_images, images)
    labels = _boxes(true_boxes, true_frames, "the true boxes")
    is_crowd = np.zeros(len(labels), bool) if crowd is None else numeric(crowd, "crowd") != 0
    confidence = numeric(scores, "the scores").astype(np.float64)
    if (confidence.shape, is_crowd.shape) != (frames.shape, true_frames.shape):
        raise BenchError("expected a score for each detection, and a crowd flag for each true box.")
    if not np.isfinite(confidence).all():
        raise BenchError("the scores must be finite.")
    detections = Detections(frames, _boxes(boxes, frames, "the boxes"), confidence)
    truth = TrueBoxes(true_frames, labels, is_crowd, is_crowd, box_areas(labels))
    matcher = Matcher(truth, detections.take(ranking(detections)))
    figures = summarised(by_threshold(matcher.outcome().false_above))
    for size, limits in SIZES.items():
        figures[f"ap_{size}"] = by_threshold(matcher.outcome(*limits).false_above).mean()
    return {key: float(value) for key, value in figures.items()}
