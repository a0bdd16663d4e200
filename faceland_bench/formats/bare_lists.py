"""Splitting a list of pairs or scores that has no header into its fields."""

import re

import polars as pl

from faceland_bench.errors import BenchError
from faceland_bench.formats.headers import TableFile

_MOST_FIELDS = 8


def _separator(line: str) -> str:
    """Beside another separator, a comma between digits is a decimal mark."""
    if marks := [mark for mark in ";\t|" if mark in line]:
        return marks[0]
    return "," if re.search(r"\D,|,\D", line) or ("," in line and " " not in line) else " "


def fields(file: TableFile) -> pl.DataFrame:
    """The fields of each line that is neither empty nor a # comment, and last its `line` number."""
    if b"\x1f" in file.data:
        raise BenchError(f"{file.path}: holds control characters. Is it a binary file?")
    text = pl.col("text")
    lines = pl.scan_csv(
        file.data,
        has_header=False,
        separator="\x1f",  # so that each line is one cell
        quote_char=None,
        schema={"text": pl.String},
        raise_if_empty=False,
    )
    lines = lines.with_row_index("line", 1).filter(text.str.contains(r"^\s*[^#\s,;]"))
    first = lines.head(1).collect(engine="streaming")["text"]
    if first.is_empty():
        raise BenchError(f"{file.path}: is empty, or holds no scores.")
    separator = _separator(first[0].strip())
    if separator != "," and b"," in file.data:
        text = text.str.replace_all(r"(\d),(\d)", "$1.$2")
    if separator == " " and (others := [m for m in "\t\r\xa0" if m.encode() in file.data]):
        text = text.str.replace_many(others, [" "] * len(others))
    cells = text.str.split(separator)
    if separator != " " or b'"' in file.data:
        cells = cells.list.eval(pl.element().str.strip_chars(' \t\r\xa0"'))
    split = lines.select("line", cells=cells.list.filter(pl.element() != ""))
    table = split.collect(engine="streaming")
    widths = table["cells"].list.len()
    if (odd := (widths != widths[0]).arg_true()).len():
        raise BenchError(
            f"{file.path}, line {table['line'][odd[0]]}: has {widths[odd[0]]} fields where line "
            f"{table['line'][0]} has {widths[0]}. Start a title line with #."
        )
    if widths[0] > _MOST_FIELDS:
        raise BenchError(
            f"{file.path}: has {widths[0]:,} columns, and so is no list of scores. For "
            "predictions, add --protocol or --truth."
        )
    columns = (pl.col("cells").list.get(place).alias(str(place)) for place in range(widths[0]))
    return table.select(*columns, "line")
