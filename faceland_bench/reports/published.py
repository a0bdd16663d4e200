"""The papers' tables as data, and those tables with the user's rows added."""

import re
from collections import defaultdict
from functools import cache
from typing import Any

import msgspec
import numpy as np

from faceland_bench import files
from faceland_bench.errors import BenchError, some, unknown
from faceland_bench.formats.tables import column_name, open_table
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Section
from faceland_bench.reports import summary
from faceland_bench.reports.entries import Sources, listed, load_entries
from faceland_bench.reports.table import Cell, Table
from faceland_bench.scoring import signature
from faceland_bench.scoring.result import Result

_CITE_KEY = re.compile(r"[\w:.,/+-]*", re.ASCII)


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


def _printed(text: str, cite: str = "") -> Cell:
    """A figure that keeps its digits in every format, yet sorts as a number."""
    number = re.fullmatch(r"(\d+(?:\.\d+)?)(?: ± [\d.]+)?", text)
    return Cell(
        "" if text == "-" else text, float(number[1]) if number else None, digits=-1, cite=cite
    )


def as_published(like: str) -> Table:
    paper, source = find(like)
    rows = [
        [
            Cell(name, cite=paper.cites.get(name, paper.key) * bool(source.protocols)),
            *map(_printed, values),
        ]
        for name, *values in source.rows
    ]
    number = like.partition(":")[2]
    title = f"{source.title} ({paper.short}, {'Table ' * number.isdecimal()}{number})"
    notes = [f"Reported by the authors, not measured here. {paper.citation}", *source.notes]
    return Table(title, [column.title for column in source.columns], rows, notes)


def _group(parts: dict[str, Any], wanted: str) -> Any:
    number = re.compile(
        rf"{re.escape(wanted)}(\.0+)?m?" if wanted.isdecimal() else rf"{re.escape(wanted)}m?"
    )
    return next((figures for name, figures in parts.items() if number.fullmatch(name)), {})


def _figure(result: Result, column: Column, key: str) -> tuple[float | None, float | None]:
    if column.point:
        return result.points.get(column.point, {}).get(key), None
    if column.group:
        return _group(result.groups.get(column.group[0], {}), column.group[1]).get(key), None
    if key == "dimension":
        return result.counts.get(key), None
    metric = result.metrics.get(key)
    return (
        (metric.value, metric.fold_std if len(result.folds) > 1 else None)
        if metric
        else (None, None)
    )


def _fits(result: Result, source: Published, column: Column) -> bool:
    settings = result.provenance.run.get("settings", {})
    return result.protocol.removesuffix("+partial") == source.protocol_of(column) and all(
        settings.get(key) == value for key, value in column.settings.items()
    )


def takes(like: str, result: Result) -> bool:
    source = find(like)[1]
    return any(_fits(result, source, column) for column in source.columns[1:])


def _measured(results: list[Result], source: Published, column: Column) -> Cell:
    fitting = [result for result in results if _fits(result, source, column)]
    if len(fitting) > 1 and len({r.provenance.run.get("seed") for r in fitting}) < len(fitting):
        raise BenchError(
            f"two results named {fitting[0].name} fit '{column.title}'. Score them with --name."
        )
    figures = np.array([_figure(r, column, column.metric or source.metric) for r in fitting], float)
    value, spread = figures.mean(axis=0) * column.scale if fitting else (np.nan, np.nan)
    text = "-" if np.isnan(value) else f"{value:.{column.digits}f}"
    return _printed(
        text + (f" ± {spread:.{column.digits}f}" if column.spread and spread >= 0 else "")
    )


def _caveats(result: Result) -> list[str]:
    """How a measured row's conditions differ from the paper's."""
    protocol = catalogue.get(result.protocol.removesuffix("+partial"))
    fields, run = signature.fields(result.signature), result.provenance.run
    if result.task == "landmarks" and (fields["normaliser"], result.threshold) != ("pupils", 10):
        raise BenchError(
            f"{result.name} was scored with another normaliser or threshold than the paper's."
        )
    checks = {
        "on synthetic data": result.synthetic,
        "on a partial copy of the dataset": "+partial" in result.protocol,
        "on its authors' own folds, which differ from the paper's": result.fold_status == "own",
        "on reconstructed folds, which differ from the paper's unpublished ones": result.fold_status
        == "reconstructed",
        f"on fold {fields['folds']} only": len(result.folds) < protocol.fold_count,
        f"with {summary.coverage_cell(result)}% coverage": result.counts["missing"],
        f"with the {run.get('preset')} preset, not the paper's recipe": run.get("preset")
        not in (None, "paper"),
        "with one model for all folds, which may have seen their subjects": result.unranked,
    }
    return [text for text, applies in checks.items() if applies]


def _reported(path: files.PathLike, source: Published) -> list[list[Cell]]:
    """Rows of `name,cite` and the table's own column titles or metric keys."""
    expected = f"name, cite and any of {some((c.title for c in source.columns[1:]), 9)}"
    table = open_table(path, lambda names: bool({"name", "model", "method"} & set(names)), expected)
    places = {name: table.place(name) for name in table.names if name}
    label = next(name for name in ("name", "model", "method") if name in places)
    keys = [
        next((key for key in (column_name(c.title), column_name(c.metric)) if key in places), None)
        for c in source.columns[1:]
    ]
    if extra := places.keys() - {label, "cite", *keys}:
        raise BenchError(
            f"{path}: the column '{min(extra)}' is not in this table. Expected {expected}."
        )
    cells, rows = table.read(places), []
    for line, row in zip(cells.lines, cells.text.iter_rows(named=True), strict=True):
        if not _CITE_KEY.fullmatch(row.get("cite", "")):
            raise BenchError(f"{path}, line {line}: '{row['cite']}' is not a citation key.")
        texts = [
            re.sub(r"\s*(±|\+/?-)\s*", " ± ", row[key] if key else "").replace(",", ".")
            for key in keys
        ]
        figures = list(map(_printed, texts))
        if bad := [cell.text for cell in figures if cell.text and cell.value is None]:
            raise BenchError(
                f"{path}, line {line}: expected a figure such as 98.6 ± 0.2, found '{bad[0]}'."
            )
        if not (row[label] and any(cell.text for cell in figures)):
            raise BenchError(f"{path}, line {line}: a row needs a name and a figure.")
        rows.append([Cell(row[label] + "‡", cite=row.get("cite", "")), *figures])
    return rows


def table(
    results: Sources = (), like: str = "poster2021:5", reported: files.PathLike | None = None
) -> Table:
    """A paper's table in its own columns and units. Results that share a name share a row."""
    built, source = as_published(like), find(like)[1]
    if reported is not None:
        built.rows += _reported(reported, source)
        built.notes.append("‡ Reported by their own authors.")
    ablation = any(column.settings for column in source.columns)
    rows = defaultdict(list)
    for entry in load_entries(results) if (results := listed(results)) else ():
        result = entry.result
        if not takes(like, result):
            raise BenchError(
                f"{result.name} on {result.protocol} fits no column of {like}, "
                "which takes results on "
                f"{' or '.join(source.protocols) or 'no protocol'}{' from its study' * ablation}."
            )
        name = result.provenance.run.get("entrant") if ablation else None
        rows[name or re.sub(r"_seed\d+$", "", result.name)].append(result)
    caveats = defaultdict(list)
    for name, own in rows.items():
        built.rows.append(
            [Cell(name + "†"), *(_measured(own, source, c) for c in source.columns[1:])]
        )
        caveats[
            "; ".join(dict.fromkeys(text for result in own for text in _caveats(result)))
        ].append(name)
    if rows:
        built.notes[0] = "Unmarked rows: " + built.notes[0][0].lower() + built.notes[0][1:]
    for text, which in caveats.items():
        built.notes.append(
            f"† {', '.join(which)}: measured with faceland-bench {text}".rstrip() + "."
        )
    return built
