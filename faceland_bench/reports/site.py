"""`fbench leaderboard`: a static site that publishes all it was built from."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from faceland_bench import files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.json_text import decode
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports import pages, plots, published, summary
from faceland_bench.reports.board import Board
from faceland_bench.reports.entries import SITE_INDEX, Entry, Sources, listed, load_entries
from faceland_bench.reports.rescoring import rescore as rescored
from faceland_bench.reports.table import Table
from faceland_bench.scoring.result import Result
from faceland_bench.scoring.signature import short_hash

_TABLE_FORMS = {"md": "markdown", "csv": "csv", "tex": "latex"}


class Index(msgspec.Struct):
    """What a build wrote, and the hashes of the results that it rescored."""

    files: list[str] = []
    rescored: list[str] = []
    format_version: Literal[1] = 1


def _read_index(folder: Path) -> Index:
    if not (folder / SITE_INDEX).is_file():
        return Index()
    with located(folder / SITE_INDEX):
        index: Index = decode(files.read_bytes(folder / SITE_INDEX), Index)
    return index


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "entry"


@dataclass
class _Writer:
    folder: Path
    used: set[str] = field(default_factory=lambda: {"index"})

    def unique(self, stem: str) -> str:
        names = (stem + f"-{number}" * (number > 1) for number in range(1, len(self.used) + 2))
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
        for kind in (kind for kind in ("ced", "roc", "cmc") if kind in board.first.curves):
            named = [(e.name, e.result.curves[kind]) for e in shown if kind in e.result.curves]
            figure, name = (
                plots.curves(kind, named, summary.heading(board.first)),
                self.unique(f"plots/{stem}-{kind}"),
            )
            for form in ("png", "svg", "pdf"):
                files.write(self.folder / f"{name}.{form}", plots.encoded(figure, form))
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
            downloads[entry.name] = f"results/{slug(entry.result.name)}-{entry.digest[:10]}.json"
            files.write(self.folder / downloads[entry.name], entry.content())
        return {
            "board": board,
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
            f"-{short_hash([b.first.signature.encode()])[:6]}" * (len(boards) > 1) for b in boards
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


def _without_paths(protocol: Protocol) -> Protocol:
    def local(section: Any, key: str) -> Any:
        value = section and getattr(section, key)
        return replace(section, **{key: Path(value).name}) if value else section

    test, auxiliary = local(protocol.test, "manifest"), local(protocol.auxiliary, "manifest")
    return replace(
        protocol, test=test, auxiliary=auxiliary, train=local(protocol.train, "protocol")
    )


def _protocol_of(result: Result, own: dict[str, Protocol]) -> Protocol | None:
    name = result.protocol.removesuffix("+partial").removesuffix("+val")
    return catalogue.get(name) if name in catalogue.names() else own.get(name)


def leaderboard(
    results: Sources,
    output: files.PathLike,
    *,
    protocols: Sequence[files.PathLike] = (),
    rescore: bool = False,
    data: files.PathLike | None = None,
) -> Path:
    """Build a site from results, folders of them, or an earlier site. Returns its index page.

    Files that an earlier build wrote and this one does not are removed; others are left alone.
    """
    output, sources = Path(output), listed(results)
    earlier = _read_index(output)
    if (output / "index.html").exists() and not earlier.files:
        raise BenchError(
            f"{output}: has an index.html that is not a leaderboard's. Choose another folder."
        )
    entries = list({entry.digest: entry for entry in load_entries(sources)}.values())
    folders = [
        Path(source)
        for source in sources
        if not isinstance(source, Result) and Path(source).is_dir()
    ]
    sites = [
        site
        for folder in folders
        for site in (folder, folder.parent)
        if (site / SITE_INDEX).is_file()
    ]
    confirmed = {digest for site in sites for digest in _read_index(site).rescored}
    stored = [path for site in sites for path in sorted(site.glob("protocols/*.toml"))]
    paths = [*(path for path in stored if path.stem not in catalogue.names()), *protocols]
    own = {protocol.name: protocol for protocol in map(catalogue.get, paths)}
    grouped: dict[str, dict[tuple[str, int], list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        result = entry.result
        entry.rescored = entry.digest in confirmed or (
            rescore and rescored(entry, _protocol_of(result, own), data)
        )
        grouped[result.protocol][result.signature, result.counts["subjects"]].append(entry)

    with files.staged(output) as scratch:
        writer, links = _Writer(scratch), []
        for name, signatures in sorted(grouped.items()):
            boards = [
                Board(signatures[key])
                for key in sorted(signatures, key=lambda k: (-len(signatures[k]), k))
            ]
            links.append(writer.page(name, boards, _protocol_of(boards[0].first, own)))
        files.write(
            scratch / "index.html", pages.render("index.html", title="Leaderboards", links=links)
        )
        index = Index(
            files.walk(scratch), sorted(entry.digest for entry in entries if entry.rescored)
        )
        files.write(scratch / SITE_INDEX, msgspec.json.format(msgspec.json.encode(index)))
    for name in set(earlier.files) & set(files.walk(output)) - set(index.files):
        if (output / name).resolve().is_relative_to(output.resolve()):
            (output / name).unlink()
    return output / "index.html"
