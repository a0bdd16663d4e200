"""A Table as booktabs floats that fit a two-column paper.

A narrow table takes one column and any other takes both. If that is too little, intervals and
units go under their figures and names, and then the table is cut into blocks of columns. A long
table is continued in further floats.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from faceland_bench.display.escaping import latex

if TYPE_CHECKING:
    from faceland_bench.display.table import Cell, Table

# In points, for the standard article class in two columns, which is narrower than most templates.
_COLUMN, _PAGE, _LONGEST_TEXT, _GAP, _CITATION = 225, 465, 130, 8, 20
_MOST_LINES = 46
_INTERVAL_SCALE = 0.87
_UNIT = re.compile(r" \([^()]*\)( [↑↓])?$")
_SHRINK = r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi"


def _width(text: str) -> float:
    """About what the text takes in a small Computer Modern."""
    wide = sum(mark.isupper() or mark in "mw%@±=#&<>≈−" for mark in text)
    narrow = sum(mark in " .,:;il[]" for mark in text)
    return 4.7 * len(text) + 2.6 * wide - 2.0 * narrow


def _wraps(text: str) -> bool:
    return _width(text) > _LONGEST_TEXT


def _extra_lines(text: str, width: float) -> float:
    """About how many lines it takes after its first. Ragged lines are not full."""
    return _width(text) // (0.8 * width) if _width(text) > width else 0


def _text(text: str) -> str:
    if _wraps(text):
        return rf"\parbox[t]{{{_LONGEST_TEXT}pt}}{{\raggedright {latex(text)}\strut}}"
    return latex(text)


def _cell_width(cell: Cell, stacked: bool) -> float:
    own = min(_width(cell.text), _LONGEST_TEXT) * (1.15 if cell.is_best else 1)
    bounds = _INTERVAL_SCALE * _width(cell.bounds)
    return (max(own, bounds) if stacked else own + bounds) + (_CITATION if cell.cite else 0)


def _heading_rows(table: Table, stacked: bool) -> list[list[str]]:
    """When stacked, units and arrows go under the names."""
    if not (stacked and any(_UNIT.search(heading) for heading in table.columns)):
        return [table.columns]
    names = [_UNIT.sub("", heading) for heading in table.columns]
    return [names, [h[len(name) :].strip() for h, name in zip(table.columns, names, strict=True)]]


def _widths(table: Table, stacked: bool) -> list[float]:
    widths, headings = [], _heading_rows(table, stacked)
    for place in range(len(table.columns)):
        above = (min(_width(row[place]), _LONGEST_TEXT) for row in headings)
        cells = (_cell_width(row[place], stacked) for row in table.rows)
        widths.append(_GAP + max([*above, *cells]))
    return widths


def _bounds(cell: Cell) -> str:
    return rf"{{\scriptsize {cell.bounds}}}" if cell.interval else ""


def _figure(cell: Cell) -> str:
    text = _text(cell.text) or "--"
    text = rf"\textbf{{{text}}}" if cell.is_best else text
    return text + (rf"~\cite{{{cell.cite}}}" if cell.cite else "")


def _row(row: list[Cell], stacked: bool) -> list[str]:
    if stacked and any(cell.interval for cell in row):
        return [
            " & ".join(map(_figure, row)) + r" \\[-2pt]",
            " & ".join(map(_bounds, row)) + r" \\",
        ]
    return [" & ".join(f"{_figure(cell)} {_bounds(cell)}".rstrip() for cell in row) + r" \\"]


def _tabulars(block: Table, stacked: bool, most: float) -> Iterator[tuple[list[str], float]]:
    """The block as one or more tabulars, each with its height, of `most` lines at most."""
    head = [
        rf"\sbox0{{\begin{{tabular}}{{{''.join('r' if n else 'l' for n in block.numeric)}}}",
        r"\toprule",
        *(" & ".join(map(_text, row)) + r" \\" for row in _heading_rows(block, stacked)),
        r"\midrule",
    ]
    foot = [r"\bottomrule", r"\end{tabular}}", _SHRINK + r"\par\smallskip"]
    body: list[str] = []
    height = 3.0
    for row in block.rows:
        lines = _row(row, stacked)
        own_height = len(lines) + max(_extra_lines(cell.text, _LONGEST_TEXT) for cell in row)
        if body and height + own_height > most:
            yield [*head, *body, *foot], height
            body, height = [], 3.0
        body += lines
        height += own_height
    yield [*head, *body, *foot], height


def render(table: Table) -> str:
    stacked = sum(_widths(table, stacked=False)) > _PAGE
    widths = _widths(table, stacked)
    kind = "table" if sum(widths) <= _COLUMN else "table*"
    page = _COLUMN if kind == "table" else _PAGE
    around = sum(1 + _extra_lines(text, page) for text in (table.title, *table.notes))
    most = max(_MOST_LINES - around, _MOST_LINES / 3)
    floats: list[list[str]] = [[]]
    height = 0.0
    for block in table.blocks(widths, _PAGE):
        for tabular, own_height in _tabulars(block, stacked, most):
            if floats[-1] and height + own_height > most:
                floats.append([])
                height = 0.0
            floats[-1] += tabular
            height += own_height
    floats[-1] += [rf"{{\footnotesize\raggedright {latex(note)}\par}}" for note in table.notes]
    lines = [r"% Needs \usepackage{booktabs}. With graphicx, it also shrinks to a narrower page."]
    label = "-".join(re.findall(r"[a-z0-9]+", table.title.lower()))
    for number, body in enumerate(floats):
        continued = " (continued)" if number else ""
        lines += [
            rf"\begin{{{kind}}}",
            r"\centering\small\setlength{\tabcolsep}{4pt}\providecommand{\resizebox}[3]{#3}",
            rf"\caption{{{latex(table.title)}{continued}}}"
            + ("" if number else rf"\label{{tab:{label}}}"),
            *body,
            rf"\end{{{kind}}}",
        ]
    return "\n".join(lines) + "\n"
