"""`fbench leaderboard`: a static site that publishes all it was built from."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from faceland_bench import files
from faceland_bench.errors import BenchError, located, warn
from faceland_bench.formats.json_text import decode
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports import pages
from faceland_bench.reports.board import Board
from faceland_bench.reports.entries import SITE_INDEX, Entry, Sources, listed, load_entries
from faceland_bench.reports.rescoring import rescore as rescored
from faceland_bench.reports.site_writer import SiteWriter
from faceland_bench.scoring.result import Result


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


def _protocol_of(result: Result, own: dict[str, Protocol]) -> Protocol | None:
    name = result.protocol_name
    return catalogue.get(name) if name in catalogue.names() else own.get(name)


def leaderboard(
    results: Sources,
    output: files.PathLike,
    *,
    protocols: files.PathLike | Sequence[files.PathLike] = (),
    rescore: bool = False,
    data: files.PathLike | None = None,
    splits: files.PathLike | Sequence[files.PathLike] = (),
) -> Path:
    """Build a site from results, folders of them, or an earlier site. Returns its index page.

    Files that an earlier build wrote and this one does not are removed; others are left alone.
    """
    output, sources = Path(output), listed(results)
    splits = files.several(splits)
    if not rescore and (data or splits):
        warn("--data and --splits are for --rescore, and do nothing without it.")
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
    paths = [
        *(path for path in stored if path.stem not in catalogue.names()),
        *files.several(protocols),
    ]
    own = {protocol.name: protocol for protocol in map(catalogue.get, paths)}
    grouped: dict[str, dict[tuple[str, int], list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        result = entry.result
        entry.rescored = entry.digest in confirmed or (
            rescore and rescored(entry, _protocol_of(result, own), data, splits)
        )
        grouped[result.protocol][result.signature, result.counts["subjects"]].append(entry)

    with files.staged(output) as scratch:
        writer, links = SiteWriter(scratch), []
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
