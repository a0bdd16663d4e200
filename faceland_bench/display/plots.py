"""Curves that stay readable in greyscale and to colour-blind readers."""

import base64
import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from faceland_bench import files
from faceland_bench.display.curves import Curve
from faceland_bench.display.table import one_line

Points = dict[str, list[float]]
MOST_CURVES = 10
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe–Ito
MARKERS = "osD^vPX*<>"
_DASHES = ("-", "--", "-.", ":")
_NO_DATES = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def line_style(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 4.5,
        "linewidth": 1.4,
    }


def plain(text: str, length: int = 40) -> str:
    """Text that matplotlib will not read as mathematics."""
    return one_line(text)[:length].replace("$", r"\$")


def legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    axes.legend(handles, [" " + plain(name) for name in names], fontsize=8, framealpha=0.85)


def curves(kind: Curve, named: Sequence[tuple[str, Points]], title: str) -> Figure:
    figure = Figure((5.4, 3.9), layout="constrained")
    axes, lines = figure.subplots(), []
    for index, (_, curve) in enumerate(named):
        step = max(1, len(curve["x"]) // 8)
        marks = (index * step // len(named), step)
        lines += axes.plot(curve["x"], curve["y"], markevery=marks, **line_style(index))
    axes.set(xlabel=kind.x_label, ylabel=kind.y_label, title=plain(title, 60))
    axes.set_ylim(0 if kind.from_zero else None, 101)
    axes.margins(x=0.01)
    if kind.logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    if kind.ticks:
        axes.set_xticks(kind.ticks)
    axes.grid(alpha=0.25)
    legend(axes, lines, [name for name, _ in named])
    return figure


def encoded(figure: Figure, form: str) -> bytes:
    """PDF, SVG or PNG bytes that are the same on every run."""
    out = io.BytesIO()
    settings: Any = {"svg.hashsalt": "fbench", "svg.fonttype": "none", "pdf.fonttype": 42}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(out, format=form, dpi=150, metadata=_NO_DATES[form])
    figure.set_layout_engine("none")  # laid out once, for every format
    return out.getvalue()


def save(figure: Figure, stem: Path) -> None:
    for form in ("png", "svg", "pdf"):
        files.write(f"{stem}.{form}", encoded(figure, form))


def data_url(content: bytes, kind: str = "svg+xml") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
