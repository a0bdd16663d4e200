"""How a kind of curve is drawn. It is kept apart from `plots`, which is slow to import."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Curve:
    """A curve whose y values are in percent."""

    x_label: str
    y_label: str
    logarithmic: bool = False
    """Whether the x axis is."""
    from_zero: bool = True
    """Whether the y axis starts at zero."""
    ticks: tuple[float, ...] = ()
    """Of the x axis."""
    title: str = ""
    """Such as "DET". By default, the curve's key in capitals."""
    headline: tuple[str, ...] = ()
    """The legend gives the first of these metrics that every entry has a value for."""
    normal_deviates: bool = False
    """Whether both axes are on the probit scale, as in a DET plot. Both are then in percent, and
    points at 0 or 100 are left out."""
