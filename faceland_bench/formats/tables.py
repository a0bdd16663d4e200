"""The cells of a table whose header is known, as text and as numbers."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Mask

MAX_COLUMNS = 100_000
_WIDE = 4200  # columns; a little above the longest usual embeddings
_ROWS_AT_ONCE = 1 << 14
NOT_A_NUMBER = ["na", "n/a", "#n/a", "null", "none"]


def is_blank(cells: pl.Expr) -> pl.Expr:
    """Whether a text cell is empty, or says so as R and pandas do."""
    return cells.str.to_lowercase().is_in(["", "-", "nan", *NOT_A_NUMBER])


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


@dataclass(frozen=True)
class Cells:
    """The non-empty rows of a table."""

    text: pl.DataFrame
    numbers: NDArray[np.float64]
    lines: NDArray[Any]


@dataclass(frozen=True)
class Table:
    path: files.PathLike
    header: list[str]
    """The header's cells as written."""
    names: list[str]
    """The same in lower case with underscores; an index column's name is empty."""
    body: bytes
    separator: str
    first_line: int

    @cached_property
    def _lines(self) -> bytes:
        """With spaces as the separator, any run of spaces and tabs is one."""
        if self.separator != " " or not re.search(rb"\t|  |^ |\n ", self.body):
            return self.body
        return b"\n".join(b" ".join(line.split()) for line in self.body.split(b"\n"))

    def headed(self, names: Sequence[str]) -> Table:
        """The same rows under other names."""
        return replace(self, header=list(names), names=list(map(column_name, names)))

    def from_this_line(self, names: Sequence[str]) -> Table:
        """For a table without a header: what was taken for one is its first row."""
        return replace(self.headed(names), first_line=self.first_line - 1)

    def first_of(self, names: Iterable[str]) -> int | None:
        """The place of the first of these columns that the table has."""
        return next((self.place(name) for name in names if name in self.names), None)

    def place(self, name: str) -> int:
        if self.names.count(name) > 1:
            raise BenchError(f"{self.path}: the header has the column '{name}' twice.")
        return self.names.index(name)

    def read(
        self,
        text: dict[str, int],
        *numbers: Sequence[int],
        points: Sequence[int] = (),
        may_be_empty: bool = False,
    ) -> Cells:
        """Read columns by position: named text columns, points, and groups of other numbers.

        The points come first among the numbers. A row may leave a whole point or a whole group
        empty, which gives NaN, but not a part of one.
        """
        places = [*points, *(place for group in numbers for place in group)]
        read = self._read_by_row if len(self.header) > _WIDE else self._read_by_column
        cells, empty = read(text, places)
        if len(cells.lines) == 0 and not may_be_empty:
            raise BenchError(f"{self.path}: has a header but no rows.")
        if empty.any():
            sizes = [2] * (len(points) // 2) + [len(group) for group in numbers if group]
            counts = np.add.reduceat(empty, np.cumsum(sizes) - sizes, axis=1, dtype=np.intp)
            broken = np.count_nonzero((counts > 0) & (counts < sizes), axis=1) > 0
            some_points = empty[:, : len(points)].any(axis=1) & ~empty[:, : len(points)].all(axis=1)
            broken[some_points] |= self._is_cut_short(
                cells.lines[some_points], max(points, default=0)
            )
            if broken.any():
                raise BenchError(
                    f"{self.path}, line {cells.lines[broken][0]}: {empty[broken][0].sum()} of "
                    f"{len(places)} numbers are absent. Is the row cut short? Fill them in, or "
                    "leave both cells of an unlabelled point empty."
                )
        return cells

    def _is_cut_short(self, lines: NDArray[Any], last: int) -> Mask:
        """Which lines end before the column `last`, as opposed to leaving it empty."""
        texts, separator = self._lines.splitlines() if len(lines) else [], self.separator.encode()
        return np.array([texts[line - 1].count(separator) < last for line in lines], bool)

    def _read_by_column(self, text: dict[str, int], places: list[int]) -> tuple[Cells, Mask]:
        """The cells, and which of the numbers are empty."""
        columns = [f"c{place}" for place in places]
        frame = self._collect(text, columns, lambda cell: cell)
        if frame["unread"].any():
            frame = self._collect(text, columns, self._cleaned)
            self._refuse_bad_numbers(frame, columns)
        values = np.empty((len(frame), len(columns)))
        empty = np.zeros(values.shape, bool)
        for start in range(0, len(frame) if columns else 0, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            part = frame[rows].select(columns)
            values[rows] = part.to_numpy()
            if any(column.has_nulls() for column in part):
                empty[rows] = part.select(pl.all().is_null()).to_numpy()
        labels = {name: frame[f"t{place}"] for name, place in text.items()}
        return Cells(pl.DataFrame(labels), values, frame["line"].to_numpy()), empty

    def _read_by_row(self, text: dict[str, int], places: list[int]) -> tuple[Cells, Mask]:
        """The same for a very wide table, where polars would take some 20 kB for each column."""
        width, labels, lines, values, empty, marks = len(self.header), [], [], [], [], set()
        wanted = pl.Series(places, dtype=pl.UInt32)
        body = self._lines.decode().splitlines()[self.first_line - 1 :]
        for number, line in enumerate(body, self.first_line):
            if not any(row := split_line(line, self.separator)):
                continue
            if any(row[width:]):
                raise self._too_long(number)
            row += [""] * (width - len(row))
            written = pl.Series("cell", row, pl.String).gather(wanted)
            if (found := written.cast(pl.Float64, strict=False)).has_nulls():
                cleaned = pl.select(self._cleaned(pl.lit(written))).to_series()
                found = cleaned.cast(pl.Float64, strict=False)
                if (bad := (found.is_null() & cleaned.is_not_null()).arg_true()).len():
                    raise self._not_a_number(number, places[bad[0]], written[bad[0]])
            marks |= {mark for mark in ",." if written.str.contains(mark, literal=True).any()}
            labels.append([row[place] for place in text.values()])
            lines.append(number)
            values.append(found.to_numpy())
            empty.append(found.is_null().to_numpy())
        if len(marks) == 2:
            raise self._mixed_marks()
        table = pl.DataFrame(labels, dict.fromkeys(text, pl.String), orient="row")
        return Cells(table, np.array(values), np.array(lines)), np.array(empty)

    def _too_long(self, line: int) -> BenchError:
        return BenchError(
            f"{self.path}, line {line}: has more cells than the header's {len(self.header)}. "
            f"Look for a stray '{self.separator}' or a decimal comma."
        )

    def _not_a_number(self, line: int, place: int, cell: str) -> BenchError:
        return BenchError(
            f"{self.path}, line {line}: expected a number in column '{self.header[place]}', found "
            f"'{cell[:40]}'. Write plain numbers such as 1234.5, with no units or thousands "
            "separators."
        )

    def _mixed_marks(self) -> BenchError:
        return BenchError(
            f"{self.path}: some numbers have a comma and some a point, so either may be a "
            "thousands separator. Save them with one decimal mark and no grouping."
        )

    def _scan(self) -> pl.LazyFrame:
        """Every cell as text, with one spare column to catch rows that are too long."""
        return pl.scan_csv(
            self._lines,
            has_header=False,
            skip_lines=self.first_line - 1,
            separator=self.separator,
            schema={f"c{place}": pl.String for place in range(len(self.header) + 1)},
            missing_columns="insert",
            raise_if_empty=False,
        ).with_row_index("line", self.first_line)

    def _cleaned(self, cell: pl.Expr) -> pl.Expr:
        cell = cell.str.strip_chars().str.replace("\u2212", "-", literal=True)
        if self.separator != ",":
            cell = cell.str.replace(",", ".", literal=True)
        absent = cell.str.to_lowercase().is_in(NOT_A_NUMBER)
        return pl.when(~absent & (cell != "")).then(cell).when(absent).then(pl.lit("nan"))

    def _collect(
        self, text: dict[str, int], columns: list[str], clean: Callable[[pl.Expr], pl.Expr]
    ) -> pl.DataFrame:
        labels = {f"t{i}": pl.col(f"c{i}").fill_null("").str.strip_chars() for i in text.values()}
        cells = clean(pl.col(columns))
        values = cells.cast(pl.Float64, strict=False)
        spare = pl.col(f"c{len(self.header)}").str.strip_chars() != ""
        unread = pl.any_horizontal(cells.is_not_null() & values.is_null(), False)
        filled = pl.any_horizontal(*(pl.col(name) != "" for name in labels), "unread", False)
        query = (
            self._scan()
            .select("line", values, unread=unread, spare=spare.fill_null(False), **labels)
            .filter(filled | pl.any_horizontal(pl.col(columns).is_not_null(), False))
        )
        try:
            frame = query.collect(engine="streaming")
        except pl.exceptions.PolarsError as error:
            raise BenchError(
                f"{self.path}: is not a regular table of {len(self.header)} columns "
                f"({str(error).splitlines()[0][:160]}). Look for a stray "
                f"'{self.separator}' or quote."
            ) from error
        if frame["spare"].any():
            raise self._too_long(frame.filter("spare")["line"][0])
        return frame

    def _refuse_bad_numbers(self, frame: pl.DataFrame, columns: list[str]) -> None:
        if frame["unread"].any():
            row = frame.filter("unread").row(0, named=True)
            cells = self._scan().filter(pl.col("line") == row["line"]).collect().row(0, named=True)
            bad = next(c for c in columns if row[c] is None and (cells[c] or "").strip())
            raise self._not_a_number(row["line"], int(bad[1:]), cells[bad])
        marks = self._scan().select(
            pl.any_horizontal(pl.col(columns).str.contains(mark, literal=True)).any().alias(mark)
            for mark in ",."
        )
        if all(marks.collect(engine="streaming").row(0)):
            raise self._mixed_marks()


def split_line(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return list(map(str.strip, cells))


def write_csv(path: files.PathLike, frame: pl.DataFrame) -> None:
    with files.atomic(path) as scratch:
        frame.write_csv(scratch)
