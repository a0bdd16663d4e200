"""Similarity alignment of faces for recognition, from five points or from the eyes alone."""

import numpy as np

from faceland_bench.errors import unknown
from faceland_bench.metrics.arrays import Floats

TEMPLATES = {"lightcnn-144": 144, "lightcnn-128": 128, "arcface": 112}
_EYE_ROW = {"lightcnn-144": 48, "lightcnn-128": 40}
_EYES_TO_MOUTH = 48
_ARCFACE = np.array(
    [
        38.2946 + 51.6963j,
        73.5318 + 51.5014j,
        56.0252 + 71.7366j,
        41.5493 + 92.3655j,
        70.7299 + 92.2041j,
    ]
)
_DROP = abs(_ARCFACE[3:].mean() - _ARCFACE[:2].mean()) / abs(_ARCFACE[1] - _ARCFACE[0])
"""The usual distance from the eyes to the mouth, in eye distances."""


def alignment_maps(points: Floats, template: str, size: int | None = None) -> Floats:
    """Maps from aligned crops to their images: (N, 5 or 2, 2) -> (N, 2, 3).

    LightCNN levels the eyes and puts the mouth 48 px below them. ArcFace fits its template by
    least squares, here without the nose: its point is the tip, and ours the base.
    """
    if template not in TEMPLATES:
        raise unknown("template", template, TEMPLATES)
    z, native = points[..., 0] + 1j * points[..., 1], TEMPLATES[template]
    with np.errstate(invalid="ignore", divide="ignore"):
        if template == "arcface":
            used = [0, 1, 3, 4] if z.shape[1] == 5 else [0, 1]
            centre, anchor = z[:, used].mean(axis=1), complex(_ARCFACE[used].mean())
            offsets = _ARCFACE[used] - anchor
            factor = z[:, used] @ offsets.conj() / (abs(offsets) ** 2).sum()
        else:
            centre, across = z[:, :2].mean(axis=1), z[:, 1] - z[:, 0]
            level, anchor = across / abs(across), (native - 1) / 2 + 1j * _EYE_ROW[template]
            drop: Floats = (
                ((z[:, 3:].mean(axis=1) - centre) / level).imag
                if z.shape[1] == 5
                else _DROP * abs(across)
            )
            factor = np.where(drop > 0, level * drop / _EYES_TO_MOUTH, np.nan)
    step = native / (size or native)
    origin = centre + factor * ((step - 1) / 2 * (1 + 1j) - anchor)
    factor = factor * step
    rows = [[factor.real, -factor.imag, origin.real], [factor.imag, factor.real, origin.imag]]
    return np.moveaxis(np.array(rows), 2, 0)
