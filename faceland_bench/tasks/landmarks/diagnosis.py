"""Naming the likely mistake behind a bad score. Nothing here changes a prediction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from faceland_bench.errors import BenchError
from faceland_bench.metrics import normalised_errors
from faceland_bench.metrics.arrays import Floats
from faceland_bench.protocol.subset import Subset
from faceland_bench.schemes import FIVE, Scheme
from faceland_bench.tasks.landmarks.scoring import Predicted

_SAMPLE = 2000
_SHARP = 0.5  # a change is named when it at least halves the error
_PLAUSIBLE = 0.25  # and leaves one that a working model could have


def _reorderings(given: Floats, scheme: Scheme) -> Iterator[tuple[str, Floats]]:
    yield "swapping x and y", given[..., ::-1]
    unpaired = given.reshape(len(given), 2, -1).transpose(0, 2, 1)
    yield "reading each face as all x then all y", unpaired
    yield "reading each face as all y then all x", unpaired[..., ::-1]
    if scheme.mirror:
        yield "swapping left and right (left means image-left)", given[:, scheme.mirror]


@dataclass
class _Faces:
    """A sample of the detected faces that have all their labels."""

    subset: Subset
    given: Floats
    scheme: Scheme

    @classmethod
    def of(cls, predicted: Predicted) -> _Faces:
        found = np.flatnonzero(np.abs(predicted.given[:, 0, 0]) < 1e9)
        found = found[:: max(1, len(found) // _SAMPLE)]
        found = found[(np.abs(predicted.given[found]) < 1e9).all(axis=(1, 2))]
        whole = predicted.subset
        if whole.labelled is not None:
            found = found[whole.labelled[found].all(axis=1)]
        return cls(whole.filtered(found), predicted.given[found], predicted.scheme)

    def reduced(self, given: Floats) -> Floats:
        return self.scheme.convert(given, self.subset.scheme)

    def nme(self, points: Floats) -> float:
        return float(normalised_errors(self.subset.points, points, self.subset.normalisers).mean())

    def tracks(self, change: Floats, scale: Floats | float, origin: Floats | float) -> bool:
        """Whether faces fit their own predictions better than another face's, as no mean shape
        does.
        """
        others = np.roll(change, len(change) // 2, axis=0)
        return self.nme(change * scale + origin) < 0.9 * self.nme(others * scale + origin)


def _scale(points: Floats, target: Floats) -> Floats:
    """The factors for x and y that bring `points` closest to `target`."""
    return (points * target).sum(axis=(0, 1)) / np.maximum((points**2).sum(axis=(0, 1)), 1e-12)


def _frames(faces: _Faces) -> Iterator[tuple[str, Floats]]:
    """The predictions as they would be if they were given in another frame."""
    points, truth = faces.reduced(faces.given), faces.subset.points
    unit = np.abs(points).max() <= 2
    scale = _scale(points, truth)
    if unit or faces.tracks(points, scale, 0.0):
        kind = "scaled to 0–1" if unit else "from a resized image"
        yield f"points look {kind}: multiplying by ({scale[0]:.4g}, {scale[1]:.4g})", points * scale
    try:
        boxes = faces.subset.boxes[:, None]
    except BenchError:
        return
    origin, size = boxes[..., :2], boxes[..., 2:] - boxes[..., :2]
    yield "points look relative to the crop: adding the box's corner", points + origin
    stretched = points * size * _scale(points * size, truth - origin) + origin
    if unit or np.abs(points - truth).mean() > size.mean() / 4:
        kind = "scaled to 0–1 within the crop" if unit else "relative to a resized crop"
        yield f"points look {kind}: mapping them back through the box", stretched


def _any_frame(faces: _Faces) -> Iterator[tuple[str, Floats]]:
    """The last resort, for crops or image sizes that only the user knows."""
    points, truth = faces.reduced(faces.given), faces.subset.points
    centre, true_centre = points.mean(axis=1, keepdims=True), truth.mean(axis=1, keepdims=True)
    spread = np.maximum(points.std(axis=1, keepdims=True), 1e-12)
    shape, size = (points - centre) / spread, truth.std(axis=1, keepdims=True)
    unit = np.abs(points).max() <= 2
    if unit or (faces.nme(points) > 0.5 and faces.tracks(shape, size, true_centre)):
        kind = "scaled to 0–1" if unit else "relative to a crop"
        yield f"points look {kind}: moving and scaling each face", shape * size + true_centre


def _change(what: str, before: float, after: float) -> str:
    return f"{what} would lower NME from {100 * before:.3g} to {100 * after:.3g}."


def _small_mistakes(faces: _Faces) -> Iterator[str]:
    points, truth = faces.reduced(faces.given), faces.subset.points
    before = faces.nme(points)
    gaps = np.median(points - truth, axis=1)
    offset, noise = np.median(gaps, axis=0), 1.5 * np.median(np.abs(gaps - np.median(gaps, axis=0)))
    for sign, cause in ((1, "1-based"), (-1, "one pixel low (a 0-based .pts? use --pts-origin 0)")):
        after = faces.nme(points - sign)
        steady = len(gaps) > 2 and noise / len(gaps) ** 0.5 < 0.15
        if steady and np.abs(offset - sign).max() < 0.8 and after < 0.98 * before:
            verb = "subtracting 1 from" if sign > 0 else "adding 1 to"
            yield _change(f"points look {cause}: {verb} x and y", before, after)
    if faces.subset.scheme != FIVE:
        return
    across = truth[:, 1] - truth[:, 0]
    up = np.stack([across[:, 1], -across[:, 0]], axis=1)
    moves = (
        ("the nose looks like its tip, not its base: moving it down", [2], up[:, None]),
        (
            "the eyes look like outer corners, not centres: moving them inwards",
            [0, 1],
            np.stack([-across, across], axis=1),
        ),
    )
    for what, moved, axes in moves:
        gap = (points - truth) / np.linalg.norm(across, axis=1)[:, None, None]
        along = (gap[:, moved] * axes).sum(axis=2) / np.linalg.norm(across, axis=1)[:, None]
        share, rest = np.median(along), np.median(np.linalg.norm(np.delete(gap, moved, 1), axis=2))
        if 0.1 < share < 0.45 and rest < share / 2 and np.mean(along > 0) > 0.8:
            corrected = points.copy()
            corrected[:, moved] -= share * axes
            yield _change(
                f"{what} by {share:.0%} of the eye distance", before, faces.nme(corrected)
            )


def diagnose(predicted: Predicted) -> list[str]:
    """The figures quoted are from up to about 2,000 faces of this fold."""
    faces = _Faces.of(predicted)
    if len(faces.given) == 0:
        return []
    before = faces.nme(faces.reduced(faces.given))
    reordered = ((what, faces.reduced(p)) for what, p in _reorderings(faces.given, faces.scheme))
    for changes in (reordered, _frames(faces), _any_frame(faces)) if before > 0.1 else ():
        after, what = min(((faces.nme(p), what) for what, p in changes), default=(np.inf, ""))
        if after < min(_SHARP * before, _PLAUSIBLE):
            return [_change(what, before, after)]
    return list(_small_mistakes(faces))


def diagnose_without_labels(given: Floats, scheme: Scheme) -> list[str]:
    """What the shapes alone give away: faces that are tiny, sideways or inside out."""
    given = given[:: max(1, len(given) // _SAMPLE)]
    given = given[(np.abs(given) < 1e9).all(axis=(1, 2))]
    if given.size == 0:
        return []
    if np.abs(given).max() <= 2:
        return ["points look scaled to 0–1; give them in pixels of the source image."]

    def upright(points: Floats) -> float:
        five = scheme.to_five(points)
        eyes, mouth = five[:, 1] - five[:, 0], five[:, 4] - five[:, 3]
        down = (five[:, 3] + five[:, 4] - five[:, 0] - five[:, 1]) / 2
        level = (eyes[:, 0] > abs(eyes[:, 1])) & (mouth[:, 0] > abs(mouth[:, 1]))
        return float(np.mean(level & (down[:, 1] > abs(down[:, 0]))))

    if not scheme.five or upright(given) > 0.2:
        return []
    return [
        f"{what} would turn {upright(points):.0%} of the faces upright."
        for what, points in _reorderings(given, scheme)
        if upright(points) > 0.8
    ]


def seen_subjects(folds: dict[int, Predicted]) -> list[str]:
    """For one model on all folds: whether it does far better outside one fold's test subjects."""
    subjects = np.concatenate([fold.subset.subject_codes for fold in folds.values()])
    errors = np.concatenate([fold.errors for fold in folds.values()])
    found = np.isfinite(errors)
    counts = np.bincount(subjects[found])
    known = np.flatnonzero(counts)
    means = np.bincount(subjects[found], errors[found])[known] / counts[known]
    for number, fold in folds.items():
        tested = np.isin(known, fold.subset.subject_codes)
        if min(tested.sum(), (~tested).sum()) >= 5:
            unseen, seen = means[tested], means[~tested]
            if (
                np.quantile(seen, 0.9) < np.quantile(unseen, 0.1)
                and seen.mean() < 0.8 * unseen.mean()
            ):
                return [
                    f"the model looks trained on fold {number}: NME is "
                    f"{100 * unseen.mean():.3g} on "
                    f"that fold's test subjects and {100 * seen.mean():.3g} on the rest. "
                    f"Pass --fold {number}."
                ]
    return []
