"""The papers' tables as data."""

import re
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec

from faceland_bench.display.table import Cell, Table
from faceland_bench.errors import unknown
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Section


class Column(Section, frozen=True):
    title: str
    protocol: str = ""
    metric: str = ""
    point: str = ""
    group: tuple[str, str] | None = None
    settings: dict[str, Any] = {}
    """For an ablation: the settings of the run that belongs in this column."""
    scale: float = 1.0
    digits: int = 2
    spread: bool = False


class Published(Section, frozen=True):
    title: str
    columns: list[Column]
    rows: list[list[str]]
    """Each figure as printed."""
    protocol: str = ""
    metric: str = "nme"
    notes: list[str] = []

    def protocol_of(self, column: Column) -> str:
        return column.protocol or self.protocol

    @property
    def protocols(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.protocol_of, self.columns[1:]))))


class Paper(Section, frozen=True):
    key: str
    short: str
    citation: str
    cites: dict[str, str]
    """For a row that names another work's method, that work's citation key."""
    tables: dict[str, Published]


@cache
def papers() -> dict[str, Paper]:
    paths = sorted((catalogue.FOLDER / "published").glob("*.toml"))
    return {path.stem: msgspec.convert(catalogue.read_toml(path), Paper) for path in paths}


def names() -> list[str]:
    return [f"{key}:{number}" for key, paper in papers().items() for number in paper.tables]


def find(like: str) -> tuple[Paper, Published]:
    if like not in names():
        raise unknown("published table", like, names())
    paper = papers()[like.partition(":")[0]]
    return paper, paper.tables[like.partition(":")[2]]


def printed(text: str, cite: str = "") -> Cell:
    """A figure that keeps its digits in every format, yet sorts as a number."""
    number = re.fullmatch(r"(\d+(?:\.\d+)?)(?: ± [\d.]+)?", text)
    return Cell(
        "" if text == "-" else text, float(number[1]) if number else None, digits=-1, cite=cite
    )


def in_plain_values(table: Table) -> Table:
    """A published table whose CSV has each ± as a column of its own."""

    def split(cell: Cell) -> Cell:
        if cell.value is None:
            return cell
        spread = cell.text.partition(" ± ")[2]
        return replace(cell, digits=2, spread=float(spread) if spread else None)

    return replace(table, rows=[list(map(split, row)) for row in table.rows])


def as_published(like: str) -> Table:
    paper, source = find(like)
    rows = [
        [
            Cell(name, cite=paper.cites.get(name, paper.key) if source.protocols else ""),
            *map(printed, values),
        ]
        for name, *values in source.rows
    ]
    number = like.partition(":")[2]
    title = f"{source.title} ({paper.short}, {'Table ' if number.isdecimal() else ''}{number})"
    notes = [f"Reported by the authors, not measured here. {paper.citation}", *source.notes]
    return Table(title, [column.title for column in source.columns], rows, notes)
