"""`fbench table`: results as a paper's table, with metrics, groups or protocols as its columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from faceland_bench import files
from faceland_bench.display.table import Cell, Table
from faceland_bench.errors import BenchError, unknown
from faceland_bench.reports import paper_tables, summary
from faceland_bench.reports.columns import (
    BY_POINT,
    board_names,
    group_cell,
    group_label,
    groups_of,
    metrics_by,
    threshold_notes,
    usual_metrics,
    with_best_marked,
)
from faceland_bench.reports.entries import Sources, listed
from faceland_bench.reports.rows import (
    Row,
    by_signature,
    load_rows,
    name_with_tracks,
    namesakes,
    seed_counts,
    tell_apart,
    warn_of_namesakes,
)

BY_PROTOCOL = "protocol"


@dataclass
class Column:
    heading: str
    key: str
    """Its name in CSV."""
    cells: dict[Row, Cell]


def _columns(
    rows: list[Row], keys: list[str], board: str, by: str | None, digits: int
) -> list[Column]:
    """The columns of one signature. `board` is its name, where the table has several."""
    first, columns = rows[0].first, []

    def add(key: str, group: str, cell: Callable[[Row], Cell]) -> None:
        metric = summary.title(first, key) if len(keys) > 1 or board or not by else ""
        words = (board, group_label(by or "", group), metric)
        heading = summary.column(first, key, " ".join(filter(None, words)))
        cells = list(map(cell, rows))
        if by and key in rows[0].task.compared_by_group:  # each entry has a threshold of its own
            if all(own.value is None for own in cells):
                return
        else:
            cells = with_best_marked(rows, key, cells)
        name = " ".join(filter(None, (board, group, key)))
        columns.append(Column(heading, name, dict(zip(rows, cells, strict=True))))

    for key in keys:
        for group in groups_of(rows, by) if by else ():
            add(key, group, partial(group_cell, by=str(by), group=group, key=key, digits=digits))
        add(key, "All" if by else "", partial(Row.metric, key=key, digits=digits))
    if any(row.missing for row in rows):
        cells = {row: summary.coverage_cell(row.coverage) for row in rows}
        columns.append(
            Column(f"{board} {summary.COVERAGE}".lstrip(), f"{board} coverage".lstrip(), cells)
        )
    return columns


def _chosen_metrics(
    boards: list[list[Row]], metrics: list[str], by: str | None, is_by_protocol: bool
) -> list[list[str]]:
    """Each signature's metrics. One that is asked for goes wherever there are results with it."""
    present = [{key for row in rows for key in row.metrics} for rows in boards]
    for key in (key for key in metrics if key not in set().union(*present)):
        raise unknown("metric in these results named", key, set().union(*present))
    if metrics:
        return [[key for key in metrics if key in own] for own in present]
    if by:
        return [metrics_by(rows, by) for rows in boards]
    if is_by_protocol:
        return [[rows[0].task.ranking_metric(rows[0].first)] for rows in boards]
    return list(map(usual_metrics, boards))


def _notes(
    boards: list[list[Row]],
    names: list[str],
    metrics: list[list[str]],
    by: str | None,
    has_intervals: bool,
) -> list[str]:
    rows = [row for board in boards for row in board]
    notes = [note for row in rows for note in summary.caution(row.first)]
    notes += summary.how_to_read(rows, has_intervals)
    for board, keys in zip(boards, metrics, strict=True):
        notes += [*summary.missing_notes(board, keys), *threshold_notes(board, keys if by else [])]
    tracks = sorted({row.first.track for row in rows})
    for track in tracks if len(tracks) > 1 else ():
        members = dict.fromkeys(row.name for row in rows if row.first.track == track)
        notes.append(f"Track “{track}”: {'; '.join(members)}.")
    notes += [
        f"{row.name} is not ranked: {row.first.unranked}." for row in rows if row.first.unranked
    ]
    for name, (row, *_) in zip(names, boards, strict=True):
        notes += [f"Not scored: {note}" for note in summary.unscored(row.first)]
        notes.append(f"Signature{f' of {name}' if len(boards) > 1 else ''}: {row.first.signature}")
    return list(dict.fromkeys(notes))


def _name_rows(boards: list[list[Row]]) -> None:
    """Across protocols, a name says which results share a line, so it must be unambiguous."""
    if len(boards) == 1:
        warn_of_namesakes(boards[0])
        tell_apart(boards[0])
        return
    for board in boards:
        for name, number in namesakes(board).items():
            raise BenchError(
                f"{number} different entries on {board[0].first.protocol} are named {name}, so it "
                "is unclear which shares a row with the other protocols' results. Leave one out, "
                "or score it with another --name or --seed."
            )
    name_with_tracks([row for board in boards for row in board])


def _plain_table(
    rows: list[Row], metrics: list[str], by: str | None, intervals: bool, digits: int
) -> Table:
    boards = by_signature(rows)
    _name_rows(boards)
    known = {name for row in rows for name in row.first.groups if row.first.groups[name]}
    is_by_protocol = len(boards) > 1 or (by == BY_PROTOCOL and by not in known)
    by = None if by == BY_PROTOCOL and by not in known else by
    if by and not groups_of(rows, by):
        others = [BY_PROTOCOL, *([BY_POINT] if groups_of(rows, BY_POINT) else [])]
        raise unknown("group in these results named", by, [*known, *others])
    names, chosen = board_names(boards), _chosen_metrics(boards, metrics, by, is_by_protocol)
    columns = [
        column
        for board, keys, name in zip(boards, chosen, names, strict=True)
        for column in _columns(board, keys, name if is_by_protocol else "", by, digits)
    ]
    lines: dict[str, list[Row]] = {row.name: [] for row in rows}
    for board in boards:
        for row in board:
            lines[row.name].append(row)

    def cell(column: Column, own: list[Row]) -> Cell:
        found = next((column.cells[row] for row in own if row in column.cells), Cell(""))
        return found if intervals else replace(found, interval=None)

    body = [[Cell(name), *(cell(c, own) for c in columns)] for name, own in lines.items()]
    headings, keys = [c.heading for c in columns], [c.key for c in columns]
    if any(row.seeds > 1 for row in rows):
        headings, keys = [*headings, "Seeds"], [*keys, "seeds"]
        for cells, own in zip(body, lines.values(), strict=True):
            cells.append(
                Cell(seed_counts(own), own[0].seeds if seed_counts(own).isdigit() else None)
            )
    title = "Results by protocol" if is_by_protocol else names[0]
    if by:
        first = boards[0][0].first
        shown = "" if is_by_protocol else ", ".join(summary.title(first, k) for k in chosen[0])
        title = f"{title} and {by}" if is_by_protocol else f"{title}: {shown} by {by}"
    notes = _notes(
        boards, names, chosen, by, any(cell.interval for cells in body for cell in cells)
    )
    return Table(title, ["Method", *headings], body, notes, ["name", *keys])


def table(
    results: Sources = (),
    like: str | None = None,
    reported: files.PathLike | None = None,
    *,
    metrics: str | Sequence[str] = (),
    by: str | None = None,
    intervals: bool = True,
    digits: int = 2,
) -> Table:
    """Make a paper's table of results: a plain one, or a published one with your rows added.

    The seeds of one entry are one row, with their mean and sample standard deviation.

    Parameters
    ----------
    results : path, Result or a list of them
        Result files, or folders that hold them at any depth. Results on several protocols get a
        column for each protocol, and those of one name share a row.
    like : str, optional
        A paper and the number of its table, such as "poster2021:5", whose columns, units and rows
        are then used.
    reported : path, optional
        With `like`: a CSV file of further rows, as other authors reported them.
    metrics : str or list of str
        The metrics to show. By default those of a board, or by group or protocol the one that a
        board ranks by.
    by : str, optional
        A column for each value of this group of the protocol; or "point", or "protocol".
    intervals : bool
        Whether to give the 95% intervals.
    digits : int
        The number of decimals.

    Returns
    -------
    Table
        With the best figure of each column marked, unless it is a published table.

    Examples
    --------
    >>> results = [fb.run(e, "demo-recognition", "runs") for e in ("pixels", "hog")]
    >>> fb.table(results, metrics=["rank1", "eer"]).columns
    ['Method', 'Rank-1 (%) ↑', 'EER (%) ↓']
    >>> print(fb.table(like="poster2021:5").render("latex").splitlines()[1])
    \\begin{table*}
    """
    sources = listed(results)
    keys = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    if like is not None:
        if keys or by or not intervals or digits != 2:
            raise BenchError(
                "--like takes its columns from the paper, so --metric, --by, --no-intervals and "
                "--digits do not apply."
            )
        return paper_tables.with_rows(like, load_rows(sources) if sources else [], reported)
    if reported is not None:
        raise BenchError("--reported adds rows to a published table. Name one with --like.")
    if not sources:
        raise BenchError("give results, or a published table as --like, such as poster2021:5.")
    if not 0 <= digits <= 10:
        raise BenchError(f"expected 0 to 10 digits, found {digits}.")
    return _plain_table(load_rows(sources), keys, by, intervals, digits)
