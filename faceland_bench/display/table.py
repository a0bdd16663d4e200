"""One table that renders as terminal text, Markdown, CSV or LaTeX. Users' text stays text."""

import csv
import io
import re
from dataclasses import dataclass, field
from itertools import chain

from faceland_bench.errors import unknown

FORMATS = ("table", "csv", "markdown", "latex")
_PAGE_CHARACTERS = 115  # of a small font, across both columns of a paper
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*`"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}\allowbreak{}", '"': "''",
    "±": r"$\pm$", "×": r"$\times$", "≈": r"$\approx$", "−": "$-$", "–": "--", "†": r"$^\dagger$",
    "‡": r"$^\ddagger$", "α": r"$\alpha$", "λ": r"$\lambda$",
}  # fmt: skip


def one_line(text: str) -> str:
    """Without line breaks, terminal escapes or marks that reverse the text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+", " ", text)


def latex(text: str) -> str:
    return "".join(
        _LATEX.get(mark, mark) for mark in re.sub(r"-(?=-)", "-\0", one_line(text))
    ).replace("\0", "{}")


def markdown(text: str) -> str:
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", text)


def spreadsheet(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from reading text as a formula."""
    text = one_line(text)
    return "'" + text if re.match(r"\s*[=+@-].", text) else text


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    interval: tuple[float, float] | None = None
    digits: int = 2
    cite: str = ""

    @classmethod
    def number(
        cls, value: float | None, interval: tuple[float, float] | None = None, digits: int = 2
    ) -> "Cell":
        return cls("" if value is None else f"{value:,.{digits}f}", value, interval, digits)

    @property
    def bounds(self) -> str:
        return "[{:.{d}f}, {:.{d}f}]".format(*self.interval, d=self.digits) if self.interval else ""

    def csv_fields(self, with_bounds: bool) -> list[str]:
        is_text = self.value is None or self.digits < 0
        own = spreadsheet(self.text) if is_text else f"{self.value:.10g}"
        if self.interval:
            return [own, *(f"{bound:.10g}" for bound in self.interval)]
        return [own, "", ""] if with_bounds else [own]

    def __str__(self) -> str:
        return f"{self.text or '-'} {self.bounds}".strip()


@dataclass
class Table:
    """A table that renders as terminal text, CSV, Markdown or LaTeX.

    Attributes
    ----------
    title : str
        The caption.
    columns : list of str
        The headings.
    rows : list of list of Cell
        Each cell has its `text`, and if it is a number, its `value` and `interval`.
    notes : list of str
        The lines under the table.

    Examples
    --------
    >>> Table("Errors", ["Name", "NME"], [[Cell("mine"), Cell.number(2.5)]]).render("csv").split()
    ['Name,NME', 'mine,2.5']
    """

    title: str
    columns: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    keys: list[str] | None = None
    """Column names for CSV, where they differ."""

    def render(self, form: str = "table") -> str:
        """The table as "table" (plain text), "csv", "markdown" or "latex"."""
        if form not in FORMATS:
            raise unknown("format", form, FORMATS)
        return {
            "table": self._text,
            "csv": self._csv,
            "markdown": self._markdown,
            "latex": self._latex,
        }[form]()

    def __str__(self) -> str:
        return self.render()

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        return [
            any(row[i].value is not None for row in self.rows) for i in range(len(self.columns))
        ]

    def _text(self) -> str:
        rows = [self.columns, *([str(cell) for cell in row] for row in self.rows)]
        lines = [[one_line(text) for text in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        pads = [str.rjust if numeric else str.ljust for numeric in self.numeric]
        body = [
            "  ".join(pad(c, w) for pad, c, w in zip(pads, line, widths, strict=True)).rstrip()
            for line in lines
        ]
        return "\n".join([one_line(self.title), *body, *map(one_line, self.notes)]) + "\n"

    def _markdown(self) -> str:
        lines = [
            [markdown(name) for name in self.columns],
            ["--:" if numeric else "---" for numeric in self.numeric],
            *([f"{markdown(c.text) or '-'} {c.bounds}".strip() for c in row] for row in self.rows),
        ]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return (
            "\n\n".join([f"**{markdown(self.title).strip()}**", body, *map(markdown, self.notes)])
            + "\n"
        )

    def _csv(self) -> str:
        """Numbers in full, with two more columns for each that has intervals."""
        bounded = [any(row[i].interval for row in self.rows) for i in range(len(self.columns))]
        header: list[str] = []
        for name, has_bounds in zip(self.keys or self.columns, bounded, strict=True):
            header += [name, f"{name}_low", f"{name}_high"] if has_bounds else [name]
        out = io.StringIO()
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(map(spreadsheet, header))
        for row in self.rows:
            writer.writerow(chain.from_iterable(map(Cell.csv_fields, row, bounded)))
        return out.getvalue()

    def _latex(self) -> str:
        def show(cell: Cell) -> str:
            bounds = rf" {{\scriptsize {cell.bounds}}}" if cell.interval else ""
            return (
                (latex(cell.text) or "--")
                + bounds
                + (rf"~\cite{{{cell.cite}}}" if cell.cite else "")
            )

        tabular = [
            rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in self.numeric)}}}",
            r"\toprule",
            " & ".join(map(latex, self.columns)) + r" \\",
            r"\midrule",
            *(" & ".join(map(show, row)) + r" \\" for row in self.rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        needs = r"% Needs \usepackage{booktabs}."
        if len(self._text().splitlines()[2]) > _PAGE_CHARACTERS:
            needs += " With graphicx, it shrinks to fit."
            tabular.insert(0, r"\providecommand{\resizebox}[3]{#3}\resizebox{\linewidth}{!}{%")
            tabular[-1] += "}"
        lines = [
            needs,
            r"\begin{table*}",
            r"\centering\small",
            rf"\caption{{{latex(self.title)}}}",
            *tabular,
            *(rf"\par{{\footnotesize\raggedright {latex(note)}\par}}" for note in self.notes),
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"
