"""Finding the prediction for each true face, where an image may have several of either.

A prediction that names one face by its id belongs to it. Those that only name an image are paired
with its faces by position. Only the faces' centres count, so that offering several shapes for one
face gains nothing.
"""

from collections import defaultdict

import numpy as np
import polars as pl

from faceland_bench.datasets.ids import IdIndex
from faceland_bench.datasets.manifest import FACE_NUMBER, Manifest
from faceland_bench.errors import BenchError
from faceland_bench.formats.submission import Predictions
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.scoring.joining import ABSENT, Joiner

_SAME_FACE = 0.25
"""A prediction this near a face, in diagonals of its points' bounds, is a detection of it."""
_TOO_FAR = 1.0


def needs_positions(manifest: Manifest, rows: Predictions) -> bool:
    if manifest.images is not manifest.ids or rows.ids.str.contains("#", literal=True).any():
        return True
    lists_faces = rows.images is not None or rows.scores is not None
    names = rows.ids if rows.images is None else rows.images
    return lists_faces and (names.is_empty() or names.is_duplicated().any())


def _centres(points: Floats) -> Floats:
    known = np.isfinite(points)
    with np.errstate(invalid="ignore"):
        return np.where(known, points, 0).sum(axis=1) / known.sum(axis=1)


def _by_position(truth: Floats, predicted: Floats, scores: Floats, image: str) -> Ints:
    """For each true face of one image, the number of its prediction, or ABSENT."""
    from scipy.optimize import linear_sum_assignment

    sizes = np.linalg.norm(np.fmax.reduce(truth, axis=1) - np.fmin.reduce(truth, axis=1), axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        gaps = (
            np.linalg.norm(_centres(truth)[:, None] - _centres(predicted), axis=2) / sizes[:, None]
        )
    gaps = np.where(gaps <= _TOO_FAR, gaps, 1e6)
    nearest = gaps.argmin(axis=0)
    for face in np.flatnonzero(np.bincount(nearest) > 1):
        rivals = np.flatnonzero((nearest == face) & (gaps[face] < _SAME_FACE))
        best = rivals[scores[rivals] == scores[rivals].max(initial=-np.inf)]
        if len(best) > 1 and len(predicted) > len(truth):
            raise BenchError(
                f"{image} has {len(best)} predictions for one face, and no score tells which to "
                "take. Give one row a face, and keep each fold's rows apart."
            )
        if len(best) == 1:
            gaps[face, np.setdiff1d(rivals, best)] = 1e6
    faces, chosen = linear_sum_assignment(gaps)
    paired = np.full(len(truth), ABSENT)
    paired[faces] = np.where(gaps[faces, chosen] <= _TOO_FAR, chosen, ABSENT)
    return paired


def _members(images: Ints, rows: Ints) -> dict[int, list[int]]:
    members = defaultdict(list)
    for row, image in zip(rows.tolist(), images[rows].tolist(), strict=True):
        members[image].append(row)
    return members


def pair(
    joiner: Joiner, rows: Predictions, truth: Floats | None, predicted: Floats
) -> tuple[Ints, Mask]:
    """For each true face, its prediction's place or ABSENT, and whether its image has any.

    `truth` are all the manifest's points, and `predicted` those of `rows`.
    """
    manifest = joiner.manifest
    table = manifest.image_table
    image_index = IdIndex(table, manifest.dataset)
    image_of_face = image_index.rows(manifest.images)

    names = rows.ids if rows.images is None else rows.images
    named = joiner.index.rows(rows.ids)
    own_id = (manifest.ids.str.replace(FACE_NUMBER, "") != manifest.images).to_numpy()
    is_direct = (named >= 0) & own_id[named.clip(0)]
    is_direct &= (manifest.ids.gather(named.clip(0)) == rows.ids).to_numpy()
    if rows.images is not None:
        is_direct &= image_index.rows(rows.images) < 0
    places = np.full(len(manifest), ABSENT)
    if is_direct.any():
        found = joiner.places(rows.ids.filter(is_direct))
        places = np.where(found == ABSENT, ABSENT, np.flatnonzero(is_direct)[found])

    loose = np.flatnonzero(~is_direct)
    image_of = np.full(len(names), ABSENT)
    names = names.gather(loose)
    names = names.zip_with(
        pl.Series(image_index.rows(names) >= 0), names.str.replace(FACE_NUMBER, "")
    )
    image_of[loose] = joiner.rows_of(names, image_index)
    is_covered = np.isin(image_of_face, image_of) | (places != ABSENT)

    faces = _members(image_of_face, np.flatnonzero(places == ABSENT))
    scores = (
        np.zeros(len(rows.ids)) if rows.scores is None else np.nan_to_num(rows.scores, nan=-np.inf)
    )
    for image, candidates in _members(image_of, loose).items():
        is_one_each = len(faces[image]) == len(candidates) == 1
        if truth is None or is_one_each or not np.isfinite(truth[faces[image]]).any():
            count = min(len(faces[image]), len(candidates))
            places[faces[image][:count]] = candidates[:count]
        else:
            paired = _by_position(
                truth[faces[image]], predicted[candidates], scores[candidates], table["id"][image]
            )
            places[faces[image]] = np.where(paired == ABSENT, ABSENT, np.array(candidates)[paired])
    return places, is_covered
