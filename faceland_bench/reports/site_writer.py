"""One protocol's page of a site, with the tables, plots and results that it links to."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from faceland_bench import files
from faceland_bench.display import plots
from faceland_bench.display.table import Table
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports import pages, published, summary
from faceland_bench.reports.board import Board
from faceland_bench.scoring.metric_table import MetricInfo

_TABLE_FORMS = {"md": "markdown", "csv": "csv", "tex": "latex"}


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "entry"


@dataclass
class SiteWriter:
    folder: Path
    used: set[str] = field(default_factory=lambda: {"index"})
    rescored: list[str] = field(default_factory=list)
    """The hashes of the published results that were rescored."""

    def unique(self, stem: str) -> str:
        names = (
            f"{stem}-{number}" if number > 1 else stem for number in range(1, len(self.used) + 2)
        )
        self.used.add(name := next(name for name in names if name not in self.used))
        return name

    def table(self, stem: str, table: Table) -> dict[str, Any]:
        stem = self.unique(f"tables/{stem}")
        for extension, form in _TABLE_FORMS.items():
            files.write(self.folder / f"{stem}.{extension}", table.render(form))
        return {
            "table": table,
            "links": {extension: f"{stem}.{extension}" for extension in _TABLE_FORMS},
        }

    def curves(self, stem: str, board: Board) -> list[dict[str, str]]:
        floors = [
            e for e in board.entries[plots.MOST_CURVES :] if e.result.provenance.run.get("floor")
        ][:1]
        shown, found = board.entries[: plots.MOST_CURVES - len(floors)] + floors, []
        for kind in (k for k in board.task.curves if any(k in e.result.curves for e in shown)):
            named = [(e.name, e.result.curves[kind]) for e in shown if kind in e.result.curves]
            name = self.unique(f"plots/{stem}-{kind}")
            plots.save(
                plots.curves(board.task.curves[kind], named, summary.heading(board.first)),
                self.folder / name,
            )
            found.append(
                {
                    "stem": name,
                    "caption": f"{kind.upper()} of {len(named)} of {len(board.entries)} entries",
                }
            )
        return found

    def board(self, stem: str, board: Board) -> dict[str, Any]:
        rankings = []
        for track, entries in board.tracks().items():
            table, tests = board.ranking(track, entries)
            rankings.append(self.table(f"{stem}-{slug(track)}", table))
            if tests:
                name = rankings[-1]["links"]["all pairs"] = (
                    self.unique(f"tables/{stem}-{slug(track)}-pairs") + ".csv"
                )
                files.write(self.folder / name, tests.table().render("csv"))
        downloads = {}
        for entry in board.entries:
            content = entry.content()
            digest = hashlib.sha256(content).hexdigest()
            downloads[entry.name] = f"results/{slug(entry.result.name)}-{digest[:10]}.json"
            files.write(self.folder / downloads[entry.name], content)
            if entry.rescored:
                self.rescored.append(digest)
        return {
            "board": board,
            "unscored": summary.unscored(board.first),
            "rankings": rankings,
            "curves": self.curves(stem, board),
            "breakdowns": [
                self.table(f"{stem}-by-{slug(name)}", table) for name, table in board.breakdowns()
            ],
            "downloads": downloads,
        }

    def page(self, name: str, boards: list[Board], protocol: Protocol | None) -> dict[str, Any]:
        stem = self.unique(slug(name))
        marks = [
            f"-{files.short_hash([b.first.signature.encode()])[:6]}" if len(boards) > 1 else ""
            for b in boards
        ]
        likes = [like for like in published.names() if name in published.find(like)[1].protocols]
        protocol_file = protocol and f"protocols/{slug(protocol.name)}.toml"
        if protocol:
            files.write(
                self.folder / str(protocol_file), catalogue.as_toml(_without_paths(protocol))
            )
        title = summary.heading(boards[0].first)
        page = pages.render(
            "board.html",
            title=title,
            protocol=protocol,
            protocol_file=protocol_file,
            glossary=_glossary(boards[0]),
            sections=[
                self.board(stem + mark, board) for board, mark in zip(boards, marks, strict=True)
            ],
            reported=[
                self.table(f"{stem}-{slug(like)}", published.as_published(like)) for like in likes
            ],
        )
        files.write(self.folder / f"{stem}.html", page)
        count = sum(len(board.entries) for board in boards)
        return {"link": f"{stem}.html", "title": title, "protocol": protocol, "entries": count}


def _glossary(board: Board) -> list[tuple[str, MetricInfo]]:
    metrics, first = board.task.metrics, board.first
    present = dict.fromkeys(key for entry in board.entries for key in entry.result.metrics)
    shown = [k for k in metrics.in_order(present) if metrics[k].on_board or k == board.key]
    return [(metrics.label(key, first.threshold), metrics[key]) for key in shown]


def _without_paths(protocol: Protocol) -> Protocol:
    def local(section: Any, key: str) -> Any:
        value = section and getattr(section, key)
        return replace(section, **{key: Path(value).name}) if value else section

    test, auxiliary = local(protocol.test, "manifest"), local(protocol.auxiliary, "manifest")
    return replace(
        protocol, test=test, auxiliary=auxiliary, train=local(protocol.train, "protocol")
    )
