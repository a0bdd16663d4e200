"""`fbench table --like`: a paper's table with measured and newly reported rows added."""

import re
from collections import defaultdict
from typing import Any

from faceland_bench import files
from faceland_bench.display.table import Cell, Table
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.headers import open_table
from faceland_bench.formats.tables import column_name
from faceland_bench.protocol import catalogue
from faceland_bench.reports import summary
from faceland_bench.reports.published import Column, Published, as_published, find, printed
from faceland_bench.reports.rows import Row, name_with_tracks, repeat_notes, seed_counts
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


def _measured(rows: list[Row], source: Published, column: Column) -> Cell:
    """With several seeds, the ± is their spread. Otherwise it is the paper's, over folds."""
    fitting = [row for row in rows if _fits(row.first, source, column)]
    if len(fitting) > 1:
        raise BenchError(
            f"two results named {fitting[0].name} fit '{column.title}', and are not seeds of one "
            "entry. Score them with another --name each, or with --seed."
        )
    if not fitting:
        return Cell("")
    [row], key = fitting, column.metric or source.metric
    cell = row.cell(key, lambda result: (_figure(result, column, key)[0], None))
    if cell.value is None:
        return Cell("")
    spread = _figure(row.first, column, key)[1] if column.spread else None
    if row.seeds > 1 and row.task.metrics.get(key):
        spread = cell.spread
    parts = (part * column.scale for part in (cell.value, spread) if part is not None)
    return printed(" ± ".join(f"{part:.{column.digits}f}" for part in parts))


def _caveats(row: Row) -> list[str]:
    """How a measured row's conditions differ from the paper's."""
    result = row.first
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
        f"with {summary.coverage_cell(row.coverage)}% coverage": row.missing,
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


def with_rows(like: str, measured: list[Row], reported: files.PathLike | None = None) -> Table:
    """The published rows, those in the file `reported`, and a line for each measured name."""
    built, source = as_published(like), find(like)[1]
    if reported is not None:
        built.rows += _reported(reported, source)
        built.notes.append("‡ Reported by their own authors.")
    ablation = any(column.settings for column in source.columns)
    name_with_tracks(measured)
    rows = defaultdict(list)
    for row in measured:
        result = row.first
        if not takes(like, result):
            wanted = " or ".join(source.protocols) or "no protocol"
            if ablation:
                wanted += " from its study"
            raise BenchError(
                f"{result.name} on {result.protocol} fits no column of {like}, "
                f"which takes results on {wanted}."
            )
        name = result.provenance.run.get("entrant") if ablation else None
        rows[name or row.name].append(row)
    caveats = defaultdict(list)
    for name, own in rows.items():
        built.rows.append(
            [Cell(name + "†"), *(_measured(own, source, c) for c in source.columns[1:])]
        )
        caveats["; ".join(dict.fromkeys(text for row in own for text in _caveats(row)))].append(
            name
        )
    if rows:
        built.notes[0] = "Unmarked rows: " + built.notes[0][0].lower() + built.notes[0][1:]
    for text, which in caveats.items():
        built.notes.append(
            f"† {', '.join(which)}: measured with faceland-bench {text}".rstrip() + "."
        )
    built.notes += [
        f"{name}: the mean ± sample standard deviation over {seed_counts(own)} seeds."
        for name, own in rows.items()
        if any(row.seeds > 1 for row in own)
    ]
    built.notes += repeat_notes(measured)
    return built
