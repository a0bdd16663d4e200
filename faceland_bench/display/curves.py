"""How a kind of curve is drawn. It is kept apart from `plots`, which is slow to import."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Curve:
    x_label: str
    y_label: str
    logarithmic: bool = False
    """Whether the x axis is."""
    from_zero: bool = True
    """Whether the y axis starts at zero."""
    ticks: tuple[float, ...] = ()
