"""From the names of points to their order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faceland_bench.errors import BenchError, some
from faceland_bench.metrics.arrays import Floats

_NUMBERED = re.compile(r"(\D*)(\d{1,5})")
_CENTRE = "(cent(er|re))?"
_EYE = f"SIDE(eye|pupil|iris|e){_CENTRE}|(eye|pupil|iris){_CENTRE}SIDE"
_MOUTH = "SIDE((mouth|lip)(corner)?|mc?|cm|cornerofmouth)|(mouth|lip)(corner)?SIDE(corner)?"
_FIVE = (
    _EYE.replace("SIDE", "l(eft)?"),
    _EYE.replace("SIDE", "r(ight)?"),
    f"nose(tip|base|bottom)?{_CENTRE}|tipofnose|subnasale|nt?",
    _MOUTH.replace("SIDE", "l(eft)?"),
    _MOUTH.replace("SIDE", "r(ight)?"),
)


@dataclass(frozen=True)
class PointNames:
    """Names that belong to no known scheme."""

    names: tuple[str, ...]
    are_ordered: bool
    """False where the file has them in no fixed order, as when they were clicked."""


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def natural(name: str) -> list[str | int]:
    """A key that sorts `p2` before `p10`."""
    parts = re.split(r"(\d{1,18})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _by_number(names: list[str]) -> list[int] | None:
    parts = [found for name in names if (found := _NUMBERED.fullmatch(name))]
    if len(parts) < len(names) or len({part[1] for part in parts}) != 1:
        return None
    numbers = [int(part[2]) for part in parts]
    if absent := set(range(min(1, *numbers), max(numbers) + 1)) - set(numbers):
        raise BenchError(f"the points are numbered, but no face has point {some(sorted(absent))}.")
    return sorted(range(len(names)), key=numbers.__getitem__)


def _as_five(names: list[str], points: Floats) -> list[int] | None:
    """Tools differ in whose left they mean. A face's own points tell, however it is rolled."""
    found = [[i for i, name in enumerate(names) if re.fullmatch(p, name)] for p in _FIVE]
    if len(names) != 5 or any(len(places) != 1 for places in found):
        return None
    order = [places[0] for places in found]
    left, right, nose = (points[:, place, :2] for place in order[:3])
    across, down = right - left, nose - (left + right) / 2
    turn = across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0]
    is_subjects_left = np.count_nonzero(turn < 0) > np.count_nonzero(turn > 0)
    return [order[place] for place in (1, 0, 2, 4, 3)] if is_subjects_left else order


def point_order(
    given: Sequence[str], points: Floats, scheme: str | None, are_ordered: bool = True
) -> tuple[list[int], PointNames | None]:
    """The order in which to take the points, and their names if those are of no known scheme."""
    names = list(map(plain, given))
    if len(set(names)) < len(names):
        raise BenchError(f"two points have one name, among {some(given, 8)}.")
    if order := _by_number(names) or _as_five(names, points):
        return order, None
    if len(names) == 5 and not (scheme and are_ordered):
        raise BenchError(
            f"the names {some(given, 5)} do not tell which point is which. Call them left_eye, "
            "right_eye, nose, left_mouth and right_mouth, or if they are in that order, pass "
            "--scheme 5."
        )
    order = list(range(len(names)))
    if not are_ordered:
        order.sort(key=lambda place: natural(names[place]))
    return order, PointNames(tuple(names[place] for place in order), are_ordered)


def matching_order(own: PointNames | None, other: PointNames | None) -> list[int] | None:
    """The order that gives `own` points the places of the `other` side's, if they need one."""
    if own and other:
        if odd := sorted(set(own.names) ^ set(other.names)):
            raise BenchError(f"only the truth or the predictions have the points {some(odd, 4)}.")
        return [own.names.index(name) for name in other.names]
    if (named := own or other) and not named.are_ordered:
        raise BenchError(
            f"the points {some(named.names, 3)}, … have names but no order, and the other side's "
            "have no such names. Name both sides' points alike, or number them."
        )
    return None
