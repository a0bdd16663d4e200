"""Curves laid out in a unit square, for matplotlib and the web pages to draw alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from faceland_bench.display.curves import Curve
from faceland_bench.display.line_styles import LineStyle
from faceland_bench.metrics.arrays import Floats

COLUMN_WIDTH = 3.25
"""In inches, that of a column in most two-column templates."""
_MARKERS_A_LINE = 6
_MOST_TICKS = 7
_DEVIATE_TICKS = (1, 50, 10, 0.1, 90, 0.01, 99, 0.001, 1e-4, 99.9, 1e-5, 5, 20, 80, 2, 0.5, 30, 70)
"""In percent, by preference. Each is used if it has room."""


@dataclass(frozen=True)
class Series:
    """One entry's curve."""

    name: str
    x: Floats
    y: Floats
    spread: Floats | None = None
    """The standard deviation of y over seeds."""
    figure: str = ""
    """What the legend gives beside the name."""
    link: str = ""


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    """Each tick's scaled value and its text."""

    def place(self, scaled: Floats | float) -> Floats:
        """From 0 at one end to 1 at the other."""
        return (np.asarray(scaled) - self.low) / (self.high - self.low)

    @property
    def extra_digits(self) -> int:
        """How much longer than "100" its longest tick is, which the margin must allow for."""
        return max([3, *(len(text) for _, text in self.ticks)]) - 3

    @property
    def marks(self) -> list[tuple[float, str]]:
        """Each tick's place and its text."""
        return [(float(self.place(value)), text) for value, text in self.ticks]


@dataclass(frozen=True)
class Line:
    series: Series
    style: LineStyle
    points: Floats
    """(N, 2), in the unit square."""
    markers: Floats
    band: Floats | None
    """The outline of the mean ± the spread."""


@dataclass(frozen=True)
class Chart:
    title: str
    legend_title: str
    x: Axis
    y: Axis
    lines: list[Line]

    @classmethod
    def of(cls, kind: Curve, series: Sequence[Series], title: str, legend_title: str = "") -> Chart:
        scaled = [_scaled(kind, each) for each in series]
        xs, ys = np.concatenate(scaled)[:, :2].T
        if kind.normal_deviates:
            x, y = _deviate_axis(kind.x_label, xs), _deviate_axis(kind.y_label, ys)
        else:
            x, y = _x_axis(kind, xs), _percent_axis(kind, ys)
        lines = []
        for index, (each, values) in enumerate(zip(series, scaled, strict=True)):
            across, (middle, low, high) = x.place(values[:, 0]), y.place(values[:, 1:]).T.clip(0, 1)
            points = np.c_[across, middle]
            band = np.r_[np.c_[across, low], np.c_[across, high][::-1]]
            markers = _along(points, (index + 0.5) / len(series))
            has_band = each.spread is not None and len(points) > 1
            lines.append(
                Line(each, LineStyle.number(index), points, markers, band if has_band else None)
            )
        return cls(title, legend_title, x, y, lines)


def _deviates(percent: Floats) -> Floats:
    """NaN at 0 and 100, which lie infinitely far out."""
    inverse = NormalDist().inv_cdf
    return np.array([inverse(p / 100) if 0 < p / 100 < 1 else np.nan for p in percent])


def _scaled(kind: Curve, series: Series) -> Floats:
    """Rows of x, y and the band's two edges on the axes' scales, where those hold them."""
    x, spread = series.x, 0 if series.spread is None else series.spread
    y, low, high = series.y, series.y - spread, series.y + spread
    if kind.normal_deviates:
        x, y, low, high = map(_deviates, (x, y, low.clip(1e-9), high.clip(None, 100 - 1e-9)))
    elif kind.logarithmic:
        x = np.log10(np.where(x > 0, x, np.nan))
    return np.column_stack([x, y, low, high])[np.isfinite(x) & np.isfinite(y)]


def _ends(values: Floats, otherwise: tuple[float, float]) -> tuple[float, float]:
    if values.size == 0:
        return otherwise
    low, high = float(values.min()), float(values.max())
    return (low, high) if high - low > 1e-9 else (low - 0.5, high + 0.5)


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, which divides the span into at most six."""
    power = 10.0 ** math.floor(math.log10(span / 6))
    return next(step * power for step in (1, 2, 5, 10) if span / (step * power) <= 6)


def _even_ticks(low: float, high: float, step: float) -> list[tuple[float, str]]:
    multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [(number * step, f"{number * step:g}") for number in multiples]


def _x_axis(kind: Curve, values: Floats) -> Axis:
    low, high = _ends(values, (0, 1))
    if kind.logarithmic:
        low = math.floor(low + 1e-9)
        powers = _even_ticks(low, high, math.ceil((high - low + 1) / _MOST_TICKS))
        ticks = [
            (power, np.format_float_positional(10.0**power, 12, trim="-")) for power, _ in powers
        ]
    else:
        ticks = [(tick, f"{tick:g}") for tick in kind.ticks if low <= tick <= high]
    return Axis(kind.x_label, low, high, ticks or _even_ticks(low, high, _round_step(high - low)))


def _percent_axis(kind: Curve, values: Floats) -> Axis:
    low = 0.0 if kind.from_zero else float(values.min(initial=99))
    step = _round_step(100 - low)
    low = step * math.floor(low / step)
    return Axis(kind.y_label, low, 100 + 0.02 * (100 - low), _even_ticks(low, 100, step))


def _deviate_axis(label: str, values: Floats) -> Axis:
    low, high = _ends(values, (-3, 0))
    low, high = low - 0.1, high + 0.1
    ticks: list[tuple[float, str]] = []
    for percent, value in zip(_DEVIATE_TICKS, _deviates(np.array(_DEVIATE_TICKS)), strict=True):
        has_room = all(abs(value - other) > (high - low) / 8 for other, _ in ticks)
        if low <= value <= high and has_room:
            ticks.append((float(value), np.format_float_positional(percent, trim="-")))
    return Axis(label, low, high, sorted(ticks) or [(low, f"{100 * NormalDist().cdf(low):.2g}")])


def _along(points: Floats, offset: float) -> Floats:
    """Some of the points, evenly spaced along the line. Lines that coincide keep theirs apart."""
    if len(points) < 2:
        return points
    distances = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    wanted = (np.arange(_MARKERS_A_LINE) + offset) / _MARKERS_A_LINE * distances[-1]
    return points[np.unique(np.abs(distances[:, None] - wanted).argmin(axis=0))]
