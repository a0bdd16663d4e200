"""Line styles for colour-blind readers and for grey print. No two share a marker."""

import math
from dataclasses import dataclass

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe–Ito
_DASHES = ((), (5, 2), (1, 1.5), (6, 1.5, 1, 1.5), (2.5, 2.5), (9, 2.5))
Outline = tuple[tuple[float, float], ...]


def _polygon(sides: int, turn: float, radius: float = 1.0) -> Outline:
    angles = (math.radians(turn + 360 * side / sides) for side in range(sides))
    return tuple((round(radius * math.sin(a), 2), round(radius * math.cos(a), 2)) for a in angles)


_SHAPES = (
    _polygon(16, 0, 0.85),
    _polygon(4, 45, 1.1),
    _polygon(3, 0, 1.2),
    _polygon(4, 0, 1.1),
    _polygon(3, 180, 1.2),
    _polygon(3, 90, 1.2),
)
MOST_CURVES = 2 * len(_SHAPES)


@dataclass(frozen=True)
class LineStyle:
    colour: int
    """Its place in COLOURS."""
    dashes: tuple[float, ...]
    """Lengths on and off, in line widths."""
    marker: Outline
    is_filled: bool

    @classmethod
    def number(cls, index: int) -> LineStyle:
        """Each shape comes once filled and once open, and with other dashes the second time."""
        turn, place = divmod(index, len(_SHAPES))
        dashes = _DASHES[(place + 3 * turn) % len(_DASHES)]
        return cls(index % len(COLOURS), dashes, _SHAPES[place], turn % 2 == 0)
