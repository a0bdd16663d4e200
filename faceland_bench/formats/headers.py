"""Finding where a table starts, in files as spreadsheets and scripts save them.

The header is the first line that has the expected columns under any common separator. Title
lines above it, empty rows, padding, letter case and an index column make no difference.
"""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.formats import column_lists
from faceland_bench.formats.containers import table_text
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.tables import (
    MAX_COLUMNS,
    NOT_A_NUMBER,
    Cells,
    Table,
    column_name,
    split_line,
)

_HEADER_LINES = 30
_SEPARATORS = ",;\t|"
_INDEX_NAMES = ("", "index", "unnamed:_0", "__index_level_0__")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, or one of the ways to write that there is none."""
    return not cell or bool(_NUMBER.fullmatch(cell)) or cell.lower() in NOT_A_NUMBER


class TableFile:
    """A table's text, whose header and separator are yet to be found."""

    def __init__(self, path: files.PathLike, head: int = -1) -> None:
        self.path, self.data = path, table_text(path, head)

    def lines(self) -> Iterator[tuple[int, str]]:
        """The first lines that are not empty, with their numbers."""
        for number, line in enumerate(islice(_LINE.finditer(self.data), _HEADER_LINES), 1):
            place = f"{self.path}, line {number}"
            files.check_size(place, line.end() - line.start(), 64 * MAX_COLUMNS)
            if line[0].strip():
                yield number, line[0].decode().rstrip("\r\n")

    def _as_header(self, number: int, text: str, separator: str) -> Table:
        cells = split_line(text, separator)
        if len(cells) > MAX_COLUMNS:
            raise BenchError(f"{self.path}: has over {MAX_COLUMNS:,} columns, which is the limit.")
        names = ["" if name in _INDEX_NAMES else name for name in map(column_name, cells)]
        return Table(self.path, cells, names, self.data, separator, number + 1)

    def candidates(self) -> Iterator[Table]:
        """Each of the first lines as the header, under each separator. Spaces come last."""
        for number, text in self.lines():
            present = [mark for mark in _SEPARATORS if mark in text] or [","]
            for separator in sorted(present, key=lambda mark: (mark == ",", -text.count(mark))):
                yield self._as_header(number, text, separator)
        for number, text in self.lines():
            if not re.search(r"[;|]|\D,|,\D", text):
                yield self._as_header(number, text, " ")

    def find(self, fits: Callable[[Table], bool]) -> Table | None:
        return next(filter(fits, self.candidates()), None)

    def row_after(self, table: Table) -> list[str]:
        later = (text for number, text in self.lines() if number >= table.first_line)
        return next(filter(any, (split_line(text, table.separator) for text in later)), [])

    def described(self, options: ReadOptions) -> Table:
        """The table under the names of `--columns`, from the first line that fits them."""
        names = column_lists.expanded(options.columns or "")
        numbers = [place for place, name in enumerate(names) if column_lists.is_numeric(name)]

        def fits(table: Table) -> bool:
            cells, extra = table.header[: len(names)], table.header[len(names) :]
            is_header = any(
                name and name == column_name(cell) for name, cell in zip(names, cells, strict=False)
            )
            if len(cells) < len(names) or any(extra) or is_header or counts_columns(cells):
                return False
            return all(is_number(cells[place]) for place in numbers)

        if table := self.find(fits):
            return table.from_this_line(names)
        raise self.refusal(f"rows of the {len(names)} cells that {options.columns_flag} describes")

    def refusal(self, expected: str, fix: str = "") -> BenchError:
        first = next((text.strip()[:100] for _, text in self.lines()), None)
        found = "the file is empty" if first is None else f"the file starts {first!r}"
        return BenchError(f"{self.path}: expected {expected}, but {found}. {fix}".strip())


def counts_columns(cells: list[str]) -> bool:
    """Whether this is the header that pandas gives an array: `,0,1,2` or `id,0,1,2`."""
    numbers = list(map(str, range(len(cells) - 1)))
    return len(cells) > 3 and cells[1:] == numbers and cells[0].lower() in ("", "0", "id", "index")


def open_table(
    path: files.PathLike, is_header: Callable[[list[str]], bool], expected: str
) -> Table:
    file = TableFile(path)
    if table := file.find(lambda table: is_header(table.names)):
        return table
    raise file.refusal(f"a header line with {expected}")


def read_columns(path: files.PathLike, *wanted: str) -> Cells:
    """A table of which only these text columns matter."""
    table = open_table(path, set(wanted).issubset, f"the columns {', '.join(wanted)}")
    return table.read({name: table.place(name) for name in wanted})
