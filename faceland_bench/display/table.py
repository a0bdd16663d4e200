"""One table that renders as terminal text, Markdown, CSV or LaTeX. Users' text stays text."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from faceland_bench.display import latex_table
from faceland_bench.display.escaping import markdown, one_line, spreadsheet
from faceland_bench.errors import unknown

FORMATS = ("table", "csv", "markdown", "latex")


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    interval: tuple[float, float] | None = None
    digits: int = 2
    """Negative for a figure that keeps its own text, even in CSV."""
    cite: str = ""
    spread: float | None = None
    """The standard deviation that its text gives after a ±."""
    is_best: bool = False
    link: str = ""
    tags: tuple[str, ...] = ()
    """These two are shown on web pages only."""

    @classmethod
    def number(
        cls,
        value: float | None,
        interval: tuple[float, float] | None = None,
        digits: int = 2,
        spread: float | None = None,
    ) -> Cell:
        parts = (f"{part:,.{digits}f}" for part in (value, spread) if part is not None)
        return cls(" ± ".join(parts), value, interval, digits, spread=spread)

    @property
    def bounds(self) -> str:
        return "[{:.{d}f}, {:.{d}f}]".format(*self.interval, d=self.digits) if self.interval else ""

    def csv_fields(self) -> dict[str, str]:
        """Its plain values, by what each adds to the column's name."""
        is_text = self.value is None or self.digits < 0
        fields = {"": spreadsheet(self.text) if is_text else f"{self.value:.10g}"}
        if self.spread is not None:
            fields["_std"] = f"{self.spread:.10g}"
        if self.interval:
            fields |= {"_low": f"{self.interval[0]:.10g}", "_high": f"{self.interval[1]:.10g}"}
        return fields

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
        Each cell has its `text`, and if it is a number, its `value`, its `interval` and any
        `spread` over seeds.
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
    labels: int = 1
    """How many of the first columns say which row it is."""

    def render(self, form: str = "table") -> str:
        """The table as "table" (plain text), "csv", "markdown" or "latex"."""
        if form not in FORMATS:
            raise unknown("format", form, FORMATS)
        return {
            "table": self._text,
            "csv": self._csv,
            "markdown": self._markdown,
            "latex": lambda: latex_table.render(self),
        }[form]()

    def __str__(self) -> str:
        return self.render()

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        return [
            any(row[i].value is not None for row in self.rows) for i in range(len(self.columns))
        ]

    def with_columns(self, places: Sequence[int]) -> Table:
        """The table with only the columns at these places."""
        return replace(
            self,
            columns=[self.columns[place] for place in places],
            rows=[[row[place] for place in places] for row in self.rows],
            keys=self.keys and [self.keys[place] for place in places],
        )

    def blocks(self, widths: Sequence[float], limit: float) -> list[Table]:
        """The table cut into parts no wider than `limit`, which each repeat the rows' labels."""
        labels = list(range(min(self.labels, len(self.columns))))
        parts = [[*labels]]
        for place in range(len(labels), len(self.columns)):
            if parts[-1] != labels and sum(widths[p] for p in (*parts[-1], place)) > limit:
                parts.append([*labels])
            parts[-1].append(place)
        return list(map(self.with_columns, parts))

    def _text(self) -> str:
        rows = [self.columns, *([f"{'*' if c.is_best else ''}{c}" for c in r] for r in self.rows)]
        has_best = any(cell.is_best for row in self.rows for cell in row)
        notes = ["* The best of its column.", *self.notes] if has_best else self.notes
        lines = [[one_line(text) for text in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        pads = [str.rjust if numeric else str.ljust for numeric in self.numeric]
        body = [
            "  ".join(pad(c, w) for pad, c, w in zip(pads, line, widths, strict=True)).rstrip()
            for line in lines
        ]
        return "\n".join([one_line(self.title), *body, *map(one_line, notes)]) + "\n"

    def _markdown(self) -> str:
        def show(cell: Cell) -> str:
            text = markdown(cell.text) or "-"
            return f"{f'**{text}**' if cell.is_best else text} {cell.bounds}".strip()

        lines = [
            [markdown(name) for name in self.columns],
            ["--:" if numeric else "---" for numeric in self.numeric],
            *(list(map(show, row)) for row in self.rows),
        ]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return (
            "\n\n".join([f"**{markdown(self.title).strip()}**", body, *map(markdown, self.notes)])
            + "\n"
        )

    def _csv(self) -> str:
        """Numbers in full, with further columns for their spreads and intervals."""
        names, rows = self.keys or self.columns, [[c.csv_fields() for c in r] for r in self.rows]
        fields = [
            (place, suffix)
            for place in range(len(names))
            for suffix in ("", "_std", "_low", "_high")
            if not suffix or any(suffix in row[place] for row in rows)
        ]
        out = io.StringIO()
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(spreadsheet(names[place] + suffix) for place, suffix in fields)
        writer.writerows([row[place].get(suffix, "") for place, suffix in fields] for row in rows)
        return out.getvalue()
