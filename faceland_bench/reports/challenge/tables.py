"""The tables that participants see. They hold the public figures, and nothing else."""

from faceland_bench.display.table import Cell, Table
from faceland_bench.reports import board_tables, columns, summary
from faceland_bench.reports.board import Board, Track
from faceland_bench.reports.challenge.judging import DIGITS, Verdict, public_figures
from faceland_bench.reports.rows import Row
from faceland_bench.scoring.result import Metric


def _cell(figure: Metric | None) -> Cell:
    return Cell.number(figure.value, figure.ci, DIGITS) if figure else Cell("")


def _coverage(verdict: Verdict) -> Cell:
    text = summary.coverage_cell(verdict.coverage).text
    return Cell(text, float(text))


def of_one(verdict: Verdict) -> Table:
    result = verdict.result
    rows = [[Cell(summary.column(result, k)), _cell(m)] for k, m in verdict.figures.items()]
    rows.append([Cell(summary.COVERAGE), _coverage(verdict)])
    notes = [*summary.caution(result), *summary.how_to_read([Row.of(result)]), *verdict.warnings]
    return Table(f"{result.name} on {result.protocol}", ["Metric", "Value"], rows, notes)


def ranking(board: Board, track: Track, verdicts: dict[str, Verdict]) -> Table:
    figures = [public_figures(row.first) for row in track.rows]
    keys = list(dict.fromkeys(key for own in figures for key in own))
    by_key = [
        columns.with_best_marked(track.rows, key, [_cell(own.get(key)) for own in figures])
        for key in keys
    ]
    lines = [
        [
            board_tables.rank(track, row),
            Cell(row.name),
            *cells,
            _coverage(verdicts[row.name]),
            Cell(board_tables.training_data(row)),
        ]
        for row, *cells in zip(track.rows, *by_key, strict=True)
    ]
    headings = [board_tables.RANK, board_tables.ENTRY]
    headings += [*(summary.column(board.first, key) for key in keys), summary.COVERAGE]
    notes = [*summary.caution(board.first), *summary.how_to_read(track.rows)]
    notes += [f"{row.name}: {row.first.unranked}." for row in track.rows if row.first.unranked]
    return Table(
        f"{board.first.protocol}: {track.name}",
        [*headings, board_tables.TRAINING],
        lines,
        notes,
        ["rank", "name", *keys, "coverage", "training_data"],
        labels=2,
    )
