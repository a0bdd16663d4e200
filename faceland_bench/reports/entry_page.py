"""An entry's own page on a site."""

import re
from collections.abc import Mapping
from dataclasses import replace

from faceland_bench.display.escaping import web_address
from faceland_bench.display.table import Cell, Table
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports import board_tables, columns, commands, pages, plotting, summary
from faceland_bench.reports.board import Board, Track
from faceland_bench.reports.comparison import p_cell, seed_notes
from faceland_bench.reports.entries import Entry
from faceland_bench.reports.rows import Row

_NEIGHBOURS = 5
"""On each side in the ranking, the entries that an entry is shown against, besides the leader."""


def _facts(row: Row, track: Track) -> dict[str, str]:
    about, speed = row.first.provenance, board_tables.speed(row)
    facts = {
        "Track": track.name,
        "Training data": board_tables.training_data(row),
        "Seeds": str(row.seeds),
        "Preset": board_tables.preset(row),
        "Speed": speed.text and f"{speed.text} images/s on {speed.tags[0]}",
        "Source": board_tables.source(row),
        "Scored with": f"faceland-bench {about.fbench_version}",
    }
    return {name: text for name, text in facts.items() if text}


def _seeds(row: Row, downloads: Mapping[Entry, str]) -> Table:
    keys, lines = columns.usual_metrics([row]), []
    for entry in row.every_entry:
        seed, path = entry.result.seed, downloads.get(entry, "")
        name = Cell("not given") if seed is None else Cell(str(seed), seed)
        if entry in row.repeats:
            name = replace(name, tags=("a repeat, not counted",))
        file = Cell("JSON" if path else "", link=path)
        lines.append([name, *map(Row([entry]).metric, keys), file])
    headings = ["Seed", *(summary.column(row.first, key) for key in keys), "Result"]
    return Table("Each seed", headings, lines)


def _against_others(row: Row, track: Track, links: Mapping[Row, str]) -> Table | None:
    place = track.rows.index(row)
    neighbours = track.rows[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS + 1]
    near = dict.fromkeys([track.rows[0], *neighbours])
    lines = []
    for other in near:
        if test := track.test_between(row, other):
            verdict = {None: "not separable", row.name: "this entry"}.get(test.better, other.name)
            figures = Cell.number(test.difference, test.ci), p_cell(test.p_holm)
            lines.append([Cell(other.name, link=links[other]), *figures, Cell(verdict)])
    if not lines:
        return None
    notes = [
        f"This entry's {summary.title(row.first, track.key)} minus the other's, in percentage "
        "points, with its uncorrected 95% interval. p is Holm-corrected over all pairs of the "
        "track.",
        *seed_notes(list(near)),
    ]
    return Table("Paired tests", ["Against", "Difference", "p", "Better"], lines, notes)


def _settings(row: Row) -> dict[str, tuple[str, bool]]:
    """Each setting's value, and whether it differs from the preset's."""
    return {
        key: (commands.setting_text(value), key in row.of_run("changes"))
        for key, value in row.of_run("settings").items()
    }


def entry_page(
    row: Row,
    board: Board,
    protocol: Protocol | None,
    board_link: str,
    links: Mapping[Row, str],
    downloads: Mapping[Entry, str],
) -> str:
    """The links are from the site's root, and the page is one folder below it."""
    track, result, about = board.track_of[row], row.first, row.first.provenance
    shown = list(dict.fromkeys([row, track.rows[0]]))
    headline = [(summary.column(result, k), row.metric(k)) for k in columns.headline_first([row])]
    if row.missing:
        headline.append((summary.COVERAGE, summary.coverage_cell(row.coverage)))
    command = commands.to_reproduce(row, protocol)
    return pages.render(
        "entry.html",
        root="../",
        title=row.name,
        row=row,
        board_name=summary.heading(result),
        board_link=board_link,
        track=track,
        rank=board_tables.rank(track, row),
        url=about.url,
        address=web_address(about.url),
        facts=_facts(row, track),
        headline=headline,
        diagnosis=dict.fromkeys(line for own in row.results for line in own.diagnosis),
        figures=summary.with_meanings(row),
        charts=plotting.charts(shown, summary.heading(result), links).values(),
        seeds=_seeds(row, downloads),
        tests=_against_others(row, track, links),
        breakdowns=summary.breakdowns(row),
        settings=_settings(row),
        environment=row.of_run("environment") or about.environment,
        command=command,
        has_placeholders=bool(re.search(r" [A-Z]{3,}\b", command)),
    )
