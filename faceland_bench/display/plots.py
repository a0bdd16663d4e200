"""Figures for a paper, drawn with matplotlib."""

import base64
import io
import textwrap
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path as Outline

from faceland_bench import files
from faceland_bench.display.charts import COLUMN_WIDTH, Chart
from faceland_bench.display.escaping import one_line
from faceland_bench.display.line_styles import COLOURS, LineStyle

FORMATS = ("pdf", "svg", "png")

_NO_DATES = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_FONT, _SMALL_FONT = 8, 7
# In inches: the margins of the axes, a line of text, a digit, and a line's sample in the legend.
_LEFT, _RIGHT, _BELOW, _LINE, _DIGIT, _SAMPLE = 0.52, 0.14, 0.42, 0.135, 0.065, 0.46


def _keywords(style: LineStyle) -> dict[str, Any]:
    colour = COLOURS[style.colour]
    return {
        "color": colour,
        "linestyle": (0, style.dashes) if style.dashes else "-",
        "linewidth": 1.1,
        "marker": Outline([*style.marker, style.marker[0]], closed=True),
        "markersize": 4.4 * np.abs(style.marker).max(),
        "markeredgewidth": 0.8,
        "markerfacecolor": colour if style.is_filled else "white",
    }


def line_style(index: int) -> dict[str, Any]:
    """The keywords of `Axes.plot` for the curve with this number."""
    return _keywords(LineStyle.number(index))


def plain(text: str, width: int) -> str:
    """Lines of at most `width` characters, which matplotlib will not read as mathematics."""
    return textwrap.fill(one_line(text), width).replace("$", r"\$")


def _fitted(text: str, inches: float, font: float) -> str:
    """The text wrapped to a width, as far as its share of wide letters tells that."""
    wide = sum(mark.isupper() or mark in "mw@%" or ord(mark) > 0x2FF for mark in text)
    ems = 0.6 + 0.42 * wide / max(len(text), 1)
    return plain(text, max(4, int(72 * inches / (ems * font))))


def _height(text: str) -> float:
    return _LINE * (text.count("\n") + 1)


def _draw_legend(figure: Figure, chart: Chart, names: list[str], top: float) -> None:
    """A row for each curve, with the figures aligned on the right. `top` is in inches."""
    inches, right = figure.dpi_scale_trans, figure.get_figwidth() - _RIGHT
    text: dict[str, Any] = {"transform": inches, "fontsize": _SMALL_FONT, "va": "baseline"}
    if chart.legend_title:
        top -= _LINE
        figure.text(right, top, plain(chart.legend_title, 100), ha="right", **text)
    for line, name in zip(chart.lines, names, strict=True):
        baseline, top = top - _LINE, top - _height(name)
        across, level = np.linspace(0.08, _SAMPLE, 3), np.full(3, baseline + 0.035)
        figure.add_artist(
            Line2D(across, level, markevery=[1], transform=inches, **_keywords(line.style))
        )
        for number, part in enumerate(name.splitlines()):
            figure.text(_LEFT, baseline - number * _LINE, part, **text)
        figure.text(right, baseline, line.series.figure, ha="right", **text)


def curves(chart: Chart, width: float = COLUMN_WIDTH) -> Figure:
    """The legend stands below the axes, and the figure grows to hold every name in full."""
    left = _LEFT + _DIGIT * chart.y.extra_digits
    inner = width - left - _RIGHT
    figures = _DIGIT * max(len(line.series.figure) for line in chart.lines)
    names = [_fitted(line.series.name, inner - figures, _SMALL_FONT) for line in chart.lines]
    title = _fitted(chart.title, inner, _FONT)
    legend = sum(map(_height, names)) + (_LINE if chart.legend_title else 0) + 0.08
    tall = min(0.72 * inner, 3.0)
    height = legend + _BELOW + tall + _height(title) + 0.12
    figure = Figure((width, height))
    axes = figure.add_axes((left / width, (legend + _BELOW) / height, inner / width, tall / height))
    for order, line in enumerate(chart.lines):
        style = _keywords(line.style)
        style.update(zorder=3 - order / 100, clip_on=False)
        if line.band is not None:
            axes.fill(*line.band.T, color=style["color"], alpha=0.15, linewidth=0)
        axes.plot(*line.points.T, **style)[0].set_marker("")
        axes.plot(*line.markers.T, **style)[0].set_linestyle("")
    for drawn, axis in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        drawn.set_ticks(*zip(*axis.marks, strict=True))
        drawn.set_label_text(axis.label, fontsize=_FONT)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_title(title, fontsize=_FONT, y=1, pad=4)
    axes.tick_params(labelsize=_SMALL_FONT, length=2.5, pad=2)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.9", linewidth=0.5)
    _draw_legend(figure, chart, names, legend)
    return figure


def encoded(figure: Figure, form: str) -> bytes:
    """PDF, SVG or PNG bytes that are the same on every run."""
    out = io.BytesIO()
    settings: Any = {"svg.hashsalt": "fbench", "svg.fonttype": "none", "pdf.fonttype": 42}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(out, format=form, dpi=300, metadata=_NO_DATES[form])
    figure.set_layout_engine("none")  # laid out once, for every format
    return out.getvalue()


def save(figure: Figure, stem: Path) -> None:
    for form in FORMATS:
        files.write(f"{stem}.{form}", encoded(figure, form))


def data_url(content: bytes, kind: str = "svg+xml") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
