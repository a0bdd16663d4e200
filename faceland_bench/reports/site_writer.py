"""A site's pages, with the tables and plots that they link to."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from faceland_bench import files
from faceland_bench.datasets.dataset import find
from faceland_bench.display.table import Table
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports import (
    board_tables,
    columns,
    commands,
    pages,
    plotting,
    published,
    summary,
)
from faceland_bench.reports.board import Board, Track
from faceland_bench.reports.comparison import Comparison
from faceland_bench.reports.entries import Entry
from faceland_bench.reports.entry_page import entry_page
from faceland_bench.reports.pages import Names, slug
from faceland_bench.reports.rows import Row, by_signature, warn_of_namesakes

_TABLE_FORMS = {"CSV": ("csv", "csv"), "Markdown": ("md", "markdown"), "LaTeX": ("tex", "latex")}
_LEADERS = 3


@dataclass
class SiteWriter:
    folder: Path
    protocols: Mapping[str, Protocol | None]
    """By the name that results have."""
    downloads: Mapping[Entry, str]
    """The path of each result file that is published."""
    names: Names = field(default_factory=lambda: Names({"index"}))
    links: dict[Row, str] = field(default_factory=dict)
    """The path of each entry's page."""

    def write(self, rows: list[Row]) -> None:
        by_protocol = defaultdict(list)
        for own in by_signature(rows):
            warn_of_namesakes(own)
            by_protocol[own[0].first.protocol].append(Board(own))
        cards = []
        for name, boards in sorted(by_protocol.items()):
            boards.sort(key=lambda b: (-len(b.rows), b.first.signature, b.first.counts["subjects"]))
            cards.append(self._protocol_page(name, boards))
        page = pages.render(
            "index.html", root="", title="Leaderboards", cards=cards, entries=len(rows)
        )
        files.write(self.folder / "index.html", page)

    def _table_files(self, stem: str, table: Table, records: Table | None = None) -> dict[str, str]:
        """`records` stands in for the table in CSV. Gives the links."""
        stem, links = self.names.unique(f"tables/{stem}"), {}
        for label, (extension, form) in _TABLE_FORMS.items():
            links[label] = f"{stem}.{extension}"
            shown = records if records and form == "csv" else table
            files.write(self.folder / links[label], shown.render(form))
        return links

    def _track(self, stem: str, board: Board, track: Track) -> dict[str, Any]:
        stem = f"{stem}-{slug(track.name)}"
        links = self._table_files(
            stem, board_tables.for_paper(board, track), board_tables.as_records(board, track)
        )
        if track.tests:
            links["All paired tests"] = path = self.names.unique(f"tables/{stem}-pairs") + ".csv"
            files.write(self.folder / path, Comparison("", track.tests, []).table().render("csv"))
        table = board_tables.ranking_on_page(board, track, self.links)
        return {"id": slug(track.name), "track": track, "table": table, "links": links}

    def _charts(self, stem: str, board: Board) -> list[dict[str, Any]]:
        from faceland_bench.display import plots

        found, name = [], summary.heading(board.first)
        for key, chart in plotting.charts(plotting.drawn(board.rows), name, self.links).items():
            path = self.names.unique(f"plots/{stem}-{slug(key)}")
            plots.save(plots.curves(chart), self.folder / path)
            links = {form.upper(): f"{path}.{form}" for form in plots.FORMATS}
            found.append({"chart": chart, "links": links})
        return found

    def _board(self, page: str, stem: str, board: Board) -> dict[str, Any]:
        protocol = self.protocols[board.first.protocol]
        for row in board.rows:
            self.links[row] = self.names.unique(f"entries/{stem}-{slug(row.name)}") + ".html"
        for row in board.rows:
            content = entry_page(row, board, protocol, page, self.links, self.downloads)
            files.write(self.folder / self.links[row], content)
        return {
            "board": board,
            "facts": _facts(board),
            "ranked_by": summary.column(board.first, board.key),
            "unscored": summary.unscored(board.first),
            "tracks": [self._track(stem, board, track) for track in board.tracks],
            "together": board_tables.all_tracks(board, self.links),
            "charts": self._charts(stem, board),
            "breakdowns": [
                {"by": by, "table": t, "links": self._table_files(f"{stem}-by-{slug(by)}", t)}
                for by, t in board_tables.breakdowns(board, self.links)
            ],
        }

    def _reported(self, stem: str, name: str) -> list[dict[str, Any]]:
        found = []
        for like in (
            like for like in published.names() if name in published.find(like)[1].protocols
        ):
            table = published.as_published(like)
            records = published.in_plain_values(table)
            links = self._table_files(f"{stem}-{slug(like)}", table, records)
            found.append({"table": table, "links": links})
        return found

    def _protocol_page(self, name: str, boards: list[Board]) -> dict[str, Any]:
        """Gives what the front page shows of it."""
        stem, protocol, main = self.names.unique(slug(name)), self.protocols[name], boards[0]
        protocol = protocol and _without_paths(protocol)
        link, sections, protocol_file = f"{stem}.html", [], None
        if protocol:
            protocol_file = f"protocols/{slug(protocol.name)}.toml"
            files.write(self.folder / protocol_file, catalogue.as_toml(protocol))
        for board, label in zip(boards, columns.board_names([b.rows for b in boards]), strict=True):
            mark = f"-{files.short_hash([board.first.signature.encode()])[:6]}"
            section = self._board(link, stem + mark if len(boards) > 1 else stem, board)
            sections.append(section | {"name": label})
        shared = {"title": summary.heading(main.first), "protocol": protocol, "task": main.task}
        page = pages.render(
            "board.html",
            root="",
            protocol_file=protocol_file,
            is_bundled=main.first.protocol_name in catalogue.names(),
            datasets=list(filter(None, map(find, catalogue.datasets_of(protocol))))
            if protocol
            else [],
            steps=commands.to_enter(protocol) if protocol else [],
            meanings=_meanings(boards, sections),
            sections=sections,
            reported=self._reported(stem, name),
            **shared,
        )
        files.write(self.folder / link, page)
        return shared | {
            "link": link,
            "entries": sum(len(board.rows) for board in boards),
            "other_boards": len(boards) - 1,
            "ranked_by": sections[0]["ranked_by"],
            "leaders": {t.name: self._leaders(t) for t in main.tracks if t.is_ranked},
        }

    def _leaders(self, track: Track) -> list[dict[str, Any]]:
        return [
            {
                "rank": board_tables.rank(track, row),
                "name": row.name,
                "link": self.links[row],
                "figure": row.metric(track.key),
            }
            for row in track.rows[:_LEADERS]
        ]


def _facts(board: Board) -> dict[str, str]:
    result, what = board.first, board.task.count_in_words(board.first)[0]
    return {
        "Entries": f"{len(board.rows):,}",
        f"Test {what}": f"{result.counts['expected']:,}",
        "Subjects" if result.resampled in (None, "subjects") else "Independent samples": (
            f"{result.counts['subjects']:,}"
        ),
        "Folds": f"{len(result.folds)}, {result.fold_status}",
        "Ranked by": f"{summary.title(result, board.key)} {summary.arrow(result, board.key)}",
    }


def _meanings(boards: list[Board], sections: list[dict[str, Any]]) -> dict[str, str]:
    """Of the columns that the page's rankings have."""
    tables = [track["table"] for section in sections for track in section["tracks"]]
    tables += [section["together"] for section in sections if len(section["tracks"]) > 1]
    shown = {heading for table in tables for heading in table.columns}
    found: dict[str, str] = {}
    for board in boards:
        found |= board_tables.meanings(board, columns.usual_metrics(board.rows))
    return {heading: meaning for heading, meaning in found.items() if heading in shown}


def _without_paths(protocol: Protocol) -> Protocol:
    def local(section: Any, key: str) -> Any:
        value = section and getattr(section, key)
        return replace(section, **{key: Path(value).name}) if value else section

    test, auxiliary = local(protocol.test, "manifest"), local(protocol.auxiliary, "manifest")
    return replace(
        protocol, test=test, auxiliary=auxiliary, train=local(protocol.train, "protocol")
    )
