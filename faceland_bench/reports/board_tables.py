"""The tables of a board: for its page, for a paper, and as plain values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from faceland_bench.display.table import Cell, Table
from faceland_bench.reports import columns, pages, summary
from faceland_bench.reports.board import Board, Track
from faceland_bench.reports.comparison import two_seed_caution
from faceland_bench.reports.rows import Row

RANK, ENTRY, TRACK, SEEDS = "Rank", "Entry", "Track", "Seeds"
TRAINING, SPEED = "Training data", "Speed (images/s) ↑"
_MEANINGS = {
    RANK: "The place within a track, which equal figures share. ≈ marks an entry that a paired "
    "test does not separate from the track's leader.",
    TRACK: "What an entry was allowed to train on. Entries are ranked within a track only.",
    TRAINING: "As the entry declares it. “protocol” is the protocol's own training data.",
    summary.COVERAGE: "The share of the test samples that the entry did not miss or fail on.",
    SPEED: "How fast it predicted, on the machine that ran it. Machines differ, so it is a rough "
    "guide.",
}


def meanings(board: Board, keys: list[str]) -> dict[str, str]:
    """What each column means, by its heading."""
    metrics = board.task.metrics
    return {summary.column(board.first, key): metrics[key].meaning for key in keys} | _MEANINGS


def preset(row: Row) -> str:
    """Only an unchanged `paper` run stands for a paper's model."""
    run = row.first.provenance.run
    if not run.get("preset"):
        return ""
    return f"{run['preset']}, changed" if run.get("changes") else str(run["preset"])


def training_data(row: Row) -> str:
    sources = row.first.provenance.training_data
    return "undeclared" if sources is None else "; ".join(sources) or "none"


def source(row: Row) -> str:
    return "rescored" if row.rescored else "self-reported"


def speed(row: Row) -> Cell:
    """That of its first seed. A floor has none worth giving."""
    run = row.first.provenance.run
    rate = run.get("images_per_second")
    if not isinstance(rate, int | float) or row.is_floor:
        return Cell("")
    return Cell(f"{rate:,.0f}", rate, tags=(str(run.get("device", "unknown")),))


def rank(track: Track, row: Row) -> Cell:
    if (place := track.ranks.get(row)) is None:
        return Cell("")
    return Cell(f"{place} ≈" if row.name in track.tied else str(place), place)


def _tags(row: Row) -> tuple[str, ...]:
    tags = ["floor"] if row.is_floor else []
    tags.append("1 seed" if row.seeds == 1 else f"{row.seeds} seeds")
    if preset(row):
        tags.append(f"preset {preset(row)}")
    return *tags, source(row)


def _figures(rows: list[Row], keys: list[str]) -> list[list[Cell]]:
    by_key = [columns.with_best_marked(rows, k, [row.metric(k) for row in rows]) for k in keys]
    return list(map(list, zip(*by_key, strict=True)))


def _title(board: Board, track: Track) -> str:
    return f"{summary.heading(board.first)}: {track.name}"


def _twins(board: Board, rows: list[Row]) -> Iterator[str]:
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for row in board.rows:
        for entry in row.entries:
            names[entry.predictions][row.name] = None
    for entry in (entry for row in rows for entry in row.entries):
        if len(twins := names[entry.predictions]) > 1:
            yield f"{' and '.join(twins)} score the same on every sample."


def _notes(board: Board, track: Track) -> list[str]:
    rows, notes = track.rows, []
    if track.is_ranked:
        notes.append(f"Ranked by {summary.title(board.first, board.key)}.")
    if len(set(track.ranks.values())) < len(track.ranks):
        notes.append("Equal figures share a rank.")
    notes += [*summary.how_to_read(rows), *summary.missing_notes(rows, columns.usual_metrics(rows))]
    if track.tied:
        notes.append(
            "≈ Not separable from the leader by a paired test. It is Holm-corrected over all "
            "pairs, whereas the intervals are not."
        )
    if track.tests:
        notes += two_seed_caution(rows)
    if any(preset(row) not in ("", "paper") for row in rows):
        notes.append("Only the unchanged paper preset stands for a paper's model.")
    notes += dict.fromkeys(_twins(board, rows))
    return notes + [f"{row.name}: {row.first.unranked}." for row in rows if row.first.unranked]


def for_paper(board: Board, track: Track) -> Table:
    keys, lines = columns.usual_metrics(track.rows), []
    for row, figures in zip(track.rows, _figures(track.rows, keys), strict=True):
        name = Cell(f"{row.name} (floor)" if row.is_floor else row.name)
        counts = summary.coverage_cell(row.coverage), Cell.number(row.seeds, digits=0)
        about = map(Cell, (preset(row), training_data(row), source(row)))
        lines.append([rank(track, row), name, *figures, *counts, *about])
    headings = [RANK, ENTRY, *(summary.column(board.first, key) for key in keys)]
    headings += [summary.COVERAGE, SEEDS, "Preset", TRAINING, "Source"]
    notes = [*summary.caution(board.first), *_notes(board, track)]
    return Table(_title(board, track), headings, lines, notes, labels=2)


def as_records(board: Board, track: Track) -> Table:
    """For CSV: one plain value in each column."""
    keys, records = columns.usual_metrics(track.rows), []
    for row in track.rows:
        test = track.test_between(row, track.rows[0])
        records.append(
            {
                "rank": rank(track, row),
                "name": Cell(row.name),
                **{key: row.metric(key) for key in keys},
                "coverage": summary.coverage_cell(row.coverage),
                "seeds": Cell.number(row.seeds),
                "separable_from_leader": Cell(str(bool(test.better)).lower() if test else ""),
                "floor": Cell(str(row.is_floor).lower()),
                "preset": Cell(preset(row)),
                "training_data": Cell(training_data(row)),
                "images_per_second": speed(row),
                "device": Cell("".join(speed(row).tags)),
                "source": Cell(source(row)),
            }
        )
    return Table(_title(board, track), list(records[0]), [list(r.values()) for r in records])


def _on_page(board: Board, rows: list[Row], track: Track | None, links: Mapping[Row, str]) -> Table:
    """A track's ranking; or without one, every entry beside its track, with no rank and no best."""
    keys, lines = columns.headline_first(rows), []
    figures = _figures(rows, keys) if track else [list(map(row.metric, keys)) for row in rows]
    for row, own in zip(rows, figures, strict=True):
        name = Cell(row.name, link=links[row], tags=_tags(row))
        labels = [rank(track, row), name] if track else [name, Cell(board.track_of[row].name)]
        about = summary.coverage_cell(row.coverage), Cell(training_data(row)), speed(row)
        lines.append([*labels, *own, *about])
    headings = [RANK, ENTRY] if track else [ENTRY, TRACK]
    headings += [*(summary.column(board.first, k) for k in keys), summary.COVERAGE, TRAINING, SPEED]
    table = Table("", headings, lines, labels=2 if track else 1)
    if not any(row.missing for row in rows):
        table = _without(table, summary.COVERAGE)
    if not any(speed(row).text for row in rows):
        table = _without(table, SPEED)
    if track and not track.is_ranked:
        table = replace(_without(table, RANK), labels=1)
    for heading in (SPEED, TRAINING):  # each entry's own page has them
        table = table if pages.fits(table) else _without(table, heading)
    return table


def _without(table: Table, heading: str) -> Table:
    return table.with_columns([i for i, own in enumerate(table.columns) if own != heading])


def ranking_on_page(board: Board, track: Track, links: Mapping[Row, str]) -> Table:
    table = _on_page(board, track.rows, track, links)
    return replace(table, title=_title(board, track), notes=_notes(board, track))


def all_tracks(board: Board, links: Mapping[Row, str]) -> Table:
    table, title = _on_page(board, board.rows, None, links), summary.heading(board.first)
    return replace(table, title=f"{title}: all tracks", notes=summary.how_to_read(board.rows))


def _breakdown(board: Board, by: str, key: str, links: Mapping[Row, str]) -> Table:
    rows, first, groups = board.rows, board.first, columns.groups_of(board.rows, by)
    lines = [
        [Cell(row.name, link=links[row]), *(columns.group_cell(row, by, g, key) for g in groups)]
        for row in rows
    ]
    headings = [ENTRY, *(summary.column(first, key, columns.group_label(by, g)) for g in groups)]
    keys = [ENTRY, *groups]
    if len(board.tracks) > 1:
        headings.insert(1, TRACK)
        keys.insert(1, TRACK)
        for line, row in zip(lines, rows, strict=True):
            line.insert(1, Cell(board.track_of[row].name))
    if key != board.key:
        headings, keys = [*headings, summary.COVERAGE], [*keys, "Coverage"]
        for line, row in zip(lines, rows, strict=True):
            line.append(summary.coverage_cell(row.coverage))
    notes = summary.how_to_read(rows, any(cell.interval for line in lines for cell in line))
    notes += [*summary.missing_notes(rows, [key]), *columns.threshold_notes(rows, [key])]
    title = f"{summary.heading(first)}: {summary.title(first, key)} by {by}"
    return Table(title, headings, lines, notes, keys)


def breakdowns(board: Board, links: Mapping[Row, str]) -> Iterator[tuple[str, Table]]:
    """Each table with its name. The first of a column has the figure that the board ranks by,
    which dropping faces cannot raise.
    """
    names = [name for row in board.rows for name in row.first.groups]
    for by in dict.fromkeys([*names, columns.BY_POINT]):
        keys = columns.metrics_by(board.rows, by) if columns.groups_of(board.rows, by) else []
        for key in keys:
            yield by if key == keys[0] else f"{by} {key}", _breakdown(board, by, key, links)
