"""Points without a label: recognising placeholders for them, and estimating where they lie."""

import numpy as np
from numpy.typing import NDArray

from faceland_bench.metrics.arrays import Floats, Mask, complete

_MOST_REFERENCES = 2000


def _as_complex(points: Floats) -> NDArray[np.complex128]:
    return points[..., 0] + 1j * points[..., 1]


def completed(points: Floats, references: Floats) -> Floats:
    """The points, with each unlabelled one put where the references' mean shape would have it.

    They stay NaN where a face has under two labelled points, or no reference has all of them.
    """
    partial = ~complete(points)
    if not partial.any():
        return points
    whole = _as_complex(references[complete(references)][:_MOST_REFERENCES])
    if len(whole) == 0:
        return points
    whole -= whole.mean(axis=1, keepdims=True)
    shape = whole.mean(axis=0)
    faces = _as_complex(points[partial])
    known = np.isfinite(faces)
    with np.errstate(invalid="ignore", divide="ignore"):
        count = known.sum(axis=1, keepdims=True)
        centre = np.where(known, faces, 0).sum(axis=1, keepdims=True) / count
        offsets = shape - (known * shape).sum(axis=1, keepdims=True) / count
        products = np.where(known, (faces - centre) * offsets.conj(), 0).sum(axis=1, keepdims=True)
        turn_and_scale = products / (known * abs(offsets) ** 2).sum(axis=1, keepdims=True)
        faces = np.where(known, faces, centre + turn_and_scale * offsets)
    filled = points.copy()
    filled[partial] = np.stack([faces.real, faces.imag], axis=-1)
    return filled


def _is_plausible(points: Floats, suspects: Mask, references: Floats) -> Mask:
    """Whether each face's one suspect point lies where its other points would put it."""
    others = np.where(suspects[..., None], np.nan, points)
    low, high = np.fmin.reduce(others, axis=1), np.fmax.reduce(others, axis=1)
    given, size = points[suspects], np.linalg.norm(high - low, axis=1)
    expected = completed(others, references)[suspects]
    near_the_shape = np.linalg.norm(given - expected, axis=1) < 0.15 * size
    near_the_bounds = ~(np.linalg.norm(given - given.clip(low, high), axis=1) > 0.5 * size)
    # With no whole face to compare with, only a first point, the leftmost, can well be at 0,0.
    may_be_the_origin = suspects[:, 0] & (given[:, 0] == 0) & (near_the_bounds | ~(size > 0))
    return np.where(complete(expected), near_the_shape, may_be_the_origin)


def without_placeholders(points: Floats) -> Floats:
    """Labels with NaN in place of `0,0`, `-1,-1` and the like, and of half-labelled points.

    A point at the image's corner is kept where the face's other points bear it out.
    """
    if points.size == 0 or points.min() > 0:
        return points
    x, y = points[..., 0], points[..., 1]
    suspects, broken = (x == y) & (x <= 0), np.isfinite(x) != np.isfinite(y)
    if not (suspects.any() or broken.any()):
        return points
    cleaned = np.where((suspects | broken)[..., None], np.nan, points)
    single = np.flatnonzero(suspects.sum(axis=1) == 1)
    real = single[_is_plausible(points[single], suspects[single], cleaned)]
    cleaned[real] = np.where(broken[real, :, None], np.nan, points[real])
    return cleaned
