"""`fbench table`: a paper's table with measured and newly reported rows added."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from faceland_bench import files
from faceland_bench.display.table import Cell, Table
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.headers import open_table
from faceland_bench.formats.tables import column_name
from faceland_bench.protocol import catalogue
from faceland_bench.reports import summary
from faceland_bench.reports.entries import Sources, listed, load_entries
from faceland_bench.reports.published import Column, Published, as_published, find, printed
from faceland_bench.scoring import signature
from faceland_bench.scoring.result import Result

_CITE_KEY = re.compile(r"[\w:.,/+-]*", re.ASCII)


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
    return (
        result.protocol_name == source.protocol_of(column)
        and not result.validation
        and all(settings.get(key) == value for key, value in column.settings.items())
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
    return printed(
        text + (f" ± {spread:.{column.digits}f}" if column.spread and spread >= 0 else "")
    )


def _caveats(result: Result) -> list[str]:
    """How a measured row's conditions differ from the paper's."""
    protocol = catalogue.get(result.protocol_name)
    fields, run = signature.fields(result.signature), result.provenance.run
    normaliser = fields.get("normaliser", protocol.normaliser)
    if normaliser != protocol.normaliser or result.threshold not in (None, 10):
        raise BenchError(
            f"{result.name} was scored with another normaliser or threshold than the paper's."
        )
    checks = {
        "on synthetic data": result.synthetic,
        "on a partial copy of the dataset": result.partial,
        "on its authors' own folds, which differ from the paper's": result.fold_status == "own",
        "on reconstructed folds, which differ from the paper's unpublished ones": result.fold_status
        == "reconstructed",
        f"on fold {fields['folds']} only": len(result.folds) < protocol.fold_count,
        f"with {summary.coverage_cell(result)}% coverage": result.counts["missing"],
        f"with the {run.get('preset')} preset, not the paper's recipe": run.get("preset")
        not in (None, "paper"),
        f"with the settings {some(run.get('changes', ()), 20)} changed": run.get("changes"),
        f"but not ranked, since {result.unranked}": result.unranked,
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
        figures = list(map(printed, texts))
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
    """Put results into a published table, in its own columns and units.

    Parameters
    ----------
    results : path, Result or a list of them
        Result files, or folders that hold them at any depth. Those of one name share a row.
    like : str
        The paper and the number of its table.
    reported : path, optional
        A CSV file of further rows, as other authors reported them.

    Returns
    -------
    Table
        The published rows, and then yours.

    Examples
    --------
    >>> print(fb.table(like="poster2021:5").render("latex").splitlines()[1])
    \\begin{table*}
    """
    built, source = as_published(like), find(like)[1]
    if reported is not None:
        built.rows += _reported(reported, source)
        built.notes.append("‡ Reported by their own authors.")
    ablation = any(column.settings for column in source.columns)
    rows = defaultdict(list)
    for entry in load_entries(results) if (results := listed(results)) else ():
        result = entry.result
        if not takes(like, result):
            wanted = " or ".join(source.protocols) or "no protocol"
            if ablation:
                wanted += " from its study"
            raise BenchError(
                f"{result.name} on {result.protocol} fits no column of {like}, "
                f"which takes results on {wanted}."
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
