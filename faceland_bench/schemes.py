"""Point schemes: names, mirror order, normalisers and reduction to five points.

Left and right always mean image-left and image-right in an upright, unmirrored face.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from faceland_bench.errors import BenchError, unknown

Floats = NDArray[np.float64]
NORMALISERS = ("pupils", "corners", "box", "diagonal")
FIVE_NAMES = ("left_eye", "right_eye", "nose_base", "left_mouth", "right_mouth")


@dataclass(frozen=True)
class Scheme:
    name: str
    count: int
    five: tuple[tuple[int, ...], ...] = ()
    """For each of the five points, the indices whose mean it is."""
    corners: tuple[int, int] | None = None
    """The outer eye corners."""
    swaps: tuple[tuple[int, int], ...] | None = None
    """The pairs that trade places in a mirrored face."""
    nose_tip: int | None = None

    @property
    def point_names(self) -> list[str]:
        return list(FIVE_NAMES) if self.name == "5" else [str(i) for i in range(self.count)]

    @property
    def mirror(self) -> list[int] | None:
        """The order in which to take a flipped face's points, where it is known."""
        if self.swaps is None:
            return None
        partner = dict(self.swaps) | {b: a for a, b in self.swaps}
        return [partner.get(index, index) for index in range(self.count)]

    def to_five(self, points: Floats) -> Floats:
        """Reduce (…, count, 2) to (…, 5, 2)."""
        if self.name == "5":
            return points
        return np.stack([self._landmark(points, index) for index in range(5)], axis=-2)

    def convert(self, points: Floats, target: Scheme) -> Floats:
        if target == self:
            return points
        if target.name == "5":
            return self.to_five(points)
        if target.name == "5-tip" and self.nose_tip is not None:
            five = self.to_five(points)
            five[..., 2, :] = points[..., self.nose_tip, :]
            return five
        if (self.name, target.name) == ("70", "68"):
            return points[..., :68, :]
        raise BenchError(
            f"expected {target.count} points a face (scheme {target.name}), found {self.count} "
            f"(scheme {self.name}). Schemes reduce to five points, not to each other."
        )

    def adopt(self, points: Floats) -> Floats:
        """Labels in this scheme. Those with as many points are taken to be in it already."""
        count = points.shape[-2]
        return points if count == self.count else resolve(count).convert(points, self)

    def adopt_flags(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The labels' flags in this scheme. A mean of points has the flag if any of them does."""
        return self.adopt(flags[..., None].astype(np.float64))[..., 0] > 0

    def normaliser(self, points: Floats, kind: str = "pupils") -> Floats:
        """The length that each face's error is divided by; NaN if its points are unlabelled."""
        if kind == "pupils":
            span = self._landmark(points, 0) - self._landmark(points, 1)
        elif kind == "corners":
            if self.corners is None:
                raise BenchError(f"scheme {self.name} has no outer eye corners to normalise by.")
            span = points[..., self.corners[0], :] - points[..., self.corners[1], :]
        elif kind in NORMALISERS:
            span = np.fmax.reduce(points, axis=-2) - np.fmin.reduce(points, axis=-2)
        else:
            raise unknown("normaliser", kind, NORMALISERS)
        x, y = span[..., 0], span[..., 1]
        return np.sqrt(x * y if kind == "box" else x * x + y * y)

    def _landmark(self, points: Floats, index: int) -> Floats:
        if not self.five:
            raise BenchError(
                f"no known scheme has {self.count} points, so the eyes cannot be found. "
                "Score all the points with the box or diagonal normaliser."
            )
        if not (group := self.five[index]):
            raise BenchError(
                f"scheme {self.name} has no {FIVE_NAMES[index]}, so it cannot give five."
            )
        return points[..., group[0], :] if len(group) == 1 else points[..., group, :].mean(-2)


def _five(left: Iterable[int], right: Iterable[int], *rest: int) -> tuple[tuple[int, ...], ...]:
    return (tuple(left), tuple(right), *((index,) for index in rest))


def _fold(first: int, last: int) -> tuple[tuple[int, int], ...]:
    """The swaps of a run of points that crosses the face symmetrically."""
    return tuple((first + i, last - i) for i in range((last - first + 1) // 2))


_IBUG_EYES = (range(36, 42), range(42, 48))
_IBUG_UPPER = (
    *_fold(0, 16), *_fold(17, 26), *_fold(31, 35),
    (36, 45), (37, 44), (38, 43), (39, 42), (40, 47), (41, 46),
)  # fmt: skip
_IBUG = (*_IBUG_UPPER, *_fold(48, 54), *_fold(55, 59), *_fold(60, 64), *_fold(65, 67))
_WFLW = (
    *_fold(0, 32), *zip(range(33, 38), range(46, 41, -1), strict=True),
    *zip(range(38, 42), range(50, 46, -1), strict=True), *_fold(55, 59),
    *zip(range(60, 65), range(72, 67, -1), strict=True), (65, 75), (66, 74), (67, 73),
    *_fold(76, 82), *_fold(83, 87), *_fold(88, 92), *_fold(93, 95), (96, 97),
)  # fmt: skip
_MESH = _five(
    (33, 7, 163, 144, 145, 153, 154, 155, 133, 246, 161, 160, 159, 158, 157, 173),
    (263, 249, 390, 373, 374, 380, 381, 382, 362, 466, 388, 387, 386, 385, 384, 398),
    2, 61, 291,
)  # fmt: skip
_INSIGHT = _five((35, 41, 42, 39, 37, 36), (89, 95, 96, 93, 91, 90), 80, 52, 61)

FIVE = Scheme("5", 5, _five([0], [1], 2, 3, 4), None, ((0, 1), (3, 4)))
SCHEMES = {
    scheme.name: scheme
    for scheme in (
        FIVE,
        Scheme("5-tip", 5, ((0,), (1,), (), (3,), (4,)), None, FIVE.swaps),
        Scheme("5-dlib", 5, ((2, 3), (0, 1), (4,), (), ()), (2, 0), ((0, 2), (1, 3))),
        Scheme("54", 54, _five(*_IBUG_EYES, 33, 48, 50), (36, 45), (*_IBUG_UPPER, (48, 50)), 30),
        Scheme("68", 68, _five(*_IBUG_EYES, 33, 48, 54), (36, 45), _IBUG, 30),
        Scheme("70", 70, _five(*_IBUG_EYES, 33, 48, 54), (36, 45), (*_IBUG, (68, 69)), 30),
        Scheme("98", 98, _five(range(60, 68), range(68, 76), 57, 76, 82), (60, 72), _WFLW, 54),
        Scheme("106-lapa", 106, _five(range(66, 74), range(75, 83), 60, 84, 90), (66, 79)),
        Scheme("106-insightface", 106, _INSIGHT, (35, 93)),
        Scheme("468", 468, _MESH, (33, 263)),
        Scheme("478", 478, _MESH, (33, 263)),
    )
}


def resolve(count: int, name: str | None = None) -> Scheme:
    """The scheme of shapes with `count` points. Raises where the count alone cannot tell."""
    if count == 5 and name is None:
        return FIVE
    if name is None or (name == str(count) and name not in SCHEMES):
        fits = [scheme for scheme in SCHEMES.values() if scheme.count == count]
        if len(fits) > 1:
            raise BenchError(
                f"{count} points come in unrelated orders. Say which: "
                + " or ".join(f"--scheme {scheme.name}" for scheme in fits)
                + "."
            )
        return fits[0] if fits else Scheme(str(count), count)
    scheme = named(name)
    if scheme.count != count:
        raise BenchError(f"scheme {name} has {scheme.count} points a face, but found {count}.")
    return scheme


def named(name: str) -> Scheme:
    """A known scheme, or for any other count, plain numbered points."""
    if name in SCHEMES:
        return SCHEMES[name]
    if name.isdecimal():
        return resolve(int(name))
    raise unknown("scheme", name, SCHEMES)


_USUAL_FIVE = np.array([-1, 1, 1.2j, -0.8 + 2.1j, 0.8 + 2.1j])
_DLIBS_FIVE = np.array([1.4, 0.55, -1.4, -0.55, 1.4j])


def _misfit(faces: NDArray[np.complex128], shape: NDArray[np.complex128]) -> float:
    """The median Procrustes distance, from 0 for the same shape to 1."""
    faces, shape = faces - faces.mean(axis=1, keepdims=True), shape - shape.mean()
    overlap = abs(faces @ shape.conj()) / (
        np.linalg.norm(faces, axis=1) * np.linalg.norm(shape) + 1e-300
    )
    return float(np.median(np.sqrt(np.maximum(0, 1 - overlap**2))))


def other_order(points: Floats) -> str | None:
    """If five points are clearly a face's, but do not start with its eyes, what to do about it."""
    sample = points[:: max(1, len(points) // 200)]
    sample = sample[np.isfinite(sample).all(axis=(1, 2))]
    if points.shape[1] != 5 or len(sample) == 0:
        return None
    faces = sample[..., 0] + 1j * sample[..., 1]
    usual = min(_misfit(faces, _USUAL_FIVE), _misfit(faces.conj(), _USUAL_FIVE))
    if usual < 0.35:
        return None
    if _misfit(faces, _DLIBS_FIVE) < 0.25:
        return "look like dlib's, two corners of each eye and the nose. Pass --scheme 5-dlib."
    orders = {order: _misfit(faces[:, order], _USUAL_FIVE) for order in permutations(range(5))}
    best = min(orders, key=orders.__getitem__)
    if orders[best] < 0.2 and set(best[:2]) != {0, 1}:
        return (
            "are not eye, eye, nose, mouth, mouth. Name their columns, or import them with "
            f"--point-order {','.join(map(str, best))}."
        )
    return None
