"""CSV files as spreadsheets and scripts save them.

The header is the first line that has the expected columns under any common separator. Title
lines above it, empty rows, padding, letter case and an index column make no difference.
"""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.errors import BenchError, some
from faceland_bench.metrics.arrays import Mask

MAX_COLUMNS = 100_000
_WIDE = 4200  # columns; a little above the longest usual embeddings
_HEADER_LINES = 30
_ROWS_AT_ONCE = 1 << 14
_SEPARATORS = ",;\t|"
_NOT_A_NUMBER = ["na", "n/a", "#n/a", "null", "none"]
_INDEX_NAMES = ("", "index", "unnamed:_0")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|\Z)")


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

    def place(self, name: str) -> int:
        if self.names.count(name) > 1:
            raise BenchError(f"{self.path}: the header has the column '{name}' twice.")
        return self.names.index(name)

    def read(
        self, text: dict[str, int], *numbers: Sequence[int], points: Sequence[int] = ()
    ) -> Cells:
        """Read columns by position: named text columns, points, and groups of other numbers.

        The points come first among the numbers. A row may leave a whole point or a whole group
        empty, which gives NaN, but not a part of one.
        """
        places = [*points, *(place for group in numbers for place in group)]
        read = self._read_by_row if len(self.header) > _WIDE else self._read_by_column
        cells, empty = read(text, places)
        if len(cells.lines) == 0:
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
        texts, separator = self.body.splitlines() if len(lines) else [], self.separator.encode()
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
        body = files.decode(self.body, self.path).splitlines()[self.first_line - 1 :]
        for number, line in enumerate(body, self.first_line):
            if not any(row := _split(line, self.separator)):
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
            self.body,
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
        absent = cell.str.to_lowercase().is_in(_NOT_A_NUMBER)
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
            files.decode(self.body, self.path)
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


def read_lines(path: files.PathLike) -> bytes:
    """A file's bytes as polars needs them: with no BOM, and with a line feed ending each line."""
    data = files.read_bytes(path).removeprefix(codecs.BOM_UTF8)
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def open_table(
    path: files.PathLike,
    is_header: Callable[[list[str]], bool],
    expected: str,
    is_data: Callable[[list[str]], bool] = lambda names: False,
) -> Table:
    """Find the header, or with `is_data` the first row of a table that has none."""
    data, seen = read_lines(path), []
    for number, line in zip(range(1, _HEADER_LINES + 1), _LINE.finditer(data), strict=False):
        files.check_size(f"{path}, line {number}", line.end() - line.start(), 64 * MAX_COLUMNS)
        text = files.decode(line[0], path).rstrip("\r\n")
        seen += [text.strip()[:100]] if text.strip() else []
        for separator in sorted(_SEPARATORS, key=lambda mark: (mark == ",", -text.count(mark))):
            cells = _split(text, separator)
            if len(cells) > MAX_COLUMNS:
                raise BenchError(f"{path}: has over {MAX_COLUMNS:,} columns, which is the limit.")
            names = [column_name(cell) for cell in cells]
            if is_data(names):
                return Table(path, names, [""] * len(names), data, separator, number)
            if is_header(names):
                names = ["" if name in _INDEX_NAMES else name for name in names]
                return Table(path, cells, names, data, separator, number + 1)
    found = f"the file starts {seen[0]!r}" if seen else "the file is empty"
    if b"\0" in data[:200]:
        found = "it has zero bytes, as UTF-16 or a binary file does. Save it as UTF-8"
    raise BenchError(f"{path}: expected a header line with {expected}, but {found}.")


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return list(map(str.strip, cells))


def read_columns(path: files.PathLike, *wanted: str) -> Cells:
    """A table of which only these text columns matter."""
    table = open_table(path, set(wanted).issubset, f"the columns {', '.join(wanted)}")
    return table.read({name: table.place(name) for name in wanted})


def point_columns(table: Table) -> list[int]:
    """The places of x0, y0, x1, y1, … (or from x1), whatever their order in the file."""
    found = [
        (int(name[2]), name[1], place)
        for place, name in enumerate(re.fullmatch(r"([xy])_?(\d{1,5})", n) for n in table.names)
        if name
    ]
    if not found:
        return []
    first, last = min(1, min(found)[0]), max(found)[0]
    counts = Counter((number, axis) for number, axis, _ in found)
    wrong = [f"{a}{n}" for n in range(first, last + 1) for a in "xy" if counts[n, a] != 1]
    if wrong:
        raise BenchError(f"{table.path}: the header must have {some(wrong, 4)} exactly once.")
    return [place for _, _, place in sorted(found)]


def write_csv(path: files.PathLike, frame: pl.DataFrame) -> None:
    with files.atomic(path) as scratch:
        frame.write_csv(scratch)
