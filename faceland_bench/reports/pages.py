"""Filling the HTML templates, with everything escaped, and naming the files of a site."""

import re
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, count
from typing import Any

import jinja2
import numpy as np

from faceland_bench import __version__
from faceland_bench.display.table import Cell, Table
from faceland_bench.metrics.arrays import Floats

_NOT_HTML = ("md", "txt", "yaml")
"""Users' text is escaped for these where it is filled in."""
_PAGE_PIXELS = 1200
"""What a table may take in a window of 1280 px."""
_NAME_PIXELS, _TEXT_PIXELS, _LEAST_PIXELS, _PADDING = 220, 120, 62, 22


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "entry"


@dataclass
class Names:
    """Hands out each name once."""

    used: set[str] = field(default_factory=set)

    def unique(self, stem: str) -> str:
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        self.used.add(name := next(name for name in names if name not in self.used))
        return name


def heading_parts(heading: str) -> tuple[str, str, str]:
    """The name, the unit and the arrow of a heading such as "NME (%) ↓"."""
    found = re.fullmatch(r"(.*?)(?: \(([^()]*)\))? ([↑↓])", heading)
    return (found[1], found[2] or "", found[3]) if found else (heading, "", "")


def _figure_pixels(cell: Cell) -> float:
    value, _, spread = cell.text.partition(" ± ")
    return max(9.6 * len(value) + (7 * (len(spread) + 3) if spread else 0), 6.3 * len(cell.bounds))


def _widths(table: Table) -> list[float]:
    """In pixels, for a wide font. Figures stay on one line, and all else may wrap."""
    widths: list[float] = []
    for place, is_numeric in enumerate(table.numeric):
        words = re.split(r"[ @-]", heading_parts(table.columns[place])[0])
        heading = min(9 * max(map(len, words)), _TEXT_PIXELS)
        if is_numeric:
            figures = (_figure_pixels(row[place]) for row in table.rows)
            widths.append(_PADDING + max([_LEAST_PIXELS, heading, *figures]))
        else:
            widths.append(_NAME_PIXELS if place < table.labels else _TEXT_PIXELS)
    return widths


def fits(table: Table) -> bool:
    return sum(_widths(table)) <= _PAGE_PIXELS


def _blocks(table: Table) -> list[Table]:
    return table.blocks(_widths(table), _PAGE_PIXELS)


def _svg_points(points: Floats, width: float, height: float) -> str:
    """Points of the unit square, with y upwards, as SVG's `points` in a box of this size."""
    placed = (np.asarray(points) - (0, 1)) * (width, -height)
    return " ".join(f"{x:.1f},{y + 0:.1f}" for x, y in placed.tolist())


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("faceland_bench.reports"),
        autoescape=jinja2.select_autoescape(disabled_extensions=_NOT_HTML, default=True),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
    )
    environment.filters |= {
        "blocks": _blocks,
        "heading_parts": heading_parts,
        "svg_points": _svg_points,
    }
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(version=__version__, **values)
