"""Hashes of exactly what a model is shown, by which finished work is recognised."""

import hashlib
import os

import numpy as np

from faceland_bench.datasets.manifest import FRAME, PALETTE
from faceland_bench.entrants.training_data import LabelledFaces
from faceland_bench.imaging.faces import Faces
from faceland_bench.protocol.subset import Subset


def _size_and_time(path: str) -> tuple[int, int]:
    try:
        status = os.stat(path)
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def fingerprint(subset: Subset, faces: Faces, used: LabelledFaces | None = None) -> bytes:
    """The ids, boxes and image files of all the faces, and the labels of those `used` to train."""
    paths = subset.manifest.path_texts
    stamps = np.array([_size_and_time(paths[row]) for row in subset.rows if paths[row]])
    arrays = [stamps, faces.boxes, faces.anchors]
    if used is not None:
        arrays += [used.boxes, used.in_gallery, used.anchors, used.subjects, used.ranges]
        arrays += [used.cameras, used.frames, used.points, used.normalisers, used.jitter]
        arrays += [*used.labels.values(), used.ignored]
        arrays.append(used.hidden if used.hidden.any() else None)
    digest = hashlib.sha256(subset.digest().encode())
    for name in sorted({FRAME, PALETTE} & set(subset.manifest.table.columns)):
        digest.update(subset.column(name).str.join("\n").item().encode())
    for array in (array for array in arrays if array is not None):
        digest.update(array.tobytes())
    return digest.digest()
