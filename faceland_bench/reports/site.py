"""`fbench leaderboard`: a static site that publishes all it was built from."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from faceland_bench import files
from faceland_bench.errors import BenchError, located, warn
from faceland_bench.formats.json_text import decode
from faceland_bench.outputs import Guard, locked
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports import publishing
from faceland_bench.reports.admission import admit
from faceland_bench.reports.challenge.board import challenge_board
from faceland_bench.reports.entries import SITE_INDEX, Entry, Source, Sources, listed, load_entries
from faceland_bench.reports.rescoring import rescore as rescored
from faceland_bench.reports.rows import rows_of
from faceland_bench.reports.site_writer import SiteWriter
from faceland_bench.scoring.result import Result

_ORIGIN = "a site"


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


def _rescored_here(digest: str) -> Path:
    """The note that this installation rescored a result. An entry's files cannot forge it."""
    return files.home() / ".rescored" / digest


def _earlier_build(site: Path, guard: Guard) -> tuple[Index, list[Entry]]:
    """What is in the site's folder now. Its index vouches for a site that has no ledger."""
    index = _read_index(site)
    present = set(files.walk(site)) & set(index.files) if index.files else set()
    index.files = sorted(n for n in present if (site / n).resolve().is_relative_to(site.resolve()))
    if index.files:
        guard.adopt((site / name for name in (*index.files, SITE_INDEX)), _ORIGIN)
    guard.check([site / SITE_INDEX, site / "index.html"], _ORIGIN)
    return index, [
        Entry.of(site / name) for name in index.files if name.startswith(publishing.FOLDER)
    ]


def _sites_among(sources: list[Source]) -> list[Path]:
    folders = [Path(s) for s in sources if not isinstance(s, Result) and Path(s).is_dir()]
    return [site for f in folders for site in (f, f.parent) if (site / SITE_INDEX).is_file()]


def _own_protocols(sites: list[Path], given: list[files.PathLike]) -> dict[str, Protocol]:
    stored = [path for site in sites for path in sorted(site.glob("protocols/*.toml"))]
    paths = [*(path for path in stored if path.stem not in catalogue.names()), *given]
    return {protocol.name: protocol for protocol in map(catalogue.get, paths)}


def _write_site(folder: Path, entries: list[Entry], own: dict[str, Protocol]) -> None:
    downloads, rescored_hashes = publishing.publish(entries, folder)
    results = {entry.result.protocol: entry.result for entry in entries}
    protocols = {name: _protocol_of(result, own) for name, result in results.items()}
    SiteWriter(folder, protocols, downloads).write(rows_of(entries))
    index = Index(files.walk(folder), rescored_hashes)
    files.write(folder / SITE_INDEX, msgspec.json.format(msgspec.json.encode(index)))


def leaderboard(
    results: Sources,
    output: files.PathLike,
    *,
    protocols: files.PathLike | Sequence[files.PathLike] = (),
    rescore: bool = False,
    data: files.PathLike | None = None,
    splits: files.PathLike | Sequence[files.PathLike] = (),
    challenge: files.PathLike | None = None,
    final: bool = False,
    overwrite: bool = False,
) -> Path:
    """Build a static site with a board for each protocol and a page for each entry.

    Parameters
    ----------
    results : path, Result or a list of them
        Result files, or folders that hold them at any depth. An earlier site will do.
    output : path
        The site's folder. The entries that are in it already stay.
    protocols : path or list of path
        The files of protocols that are not bundled.
    rescore : bool
        Score each submission again, and refuse a result that differs.
    data : path, optional
        For `rescore`: a folder with `manifest.csv`, in place of the imported dataset.
    splits : path or list of path
        For `rescore`: the files of users' own folds.
    challenge : path, optional
        The folder that `challenge` made. `results` is then one folder of submissions, which are
        scored on its feedback part, and the site holds their main figures alone.
    final : bool
        With `challenge`: score and show the final part too.
    overwrite : bool
        Drop the entries that are in `output` already.

    Returns
    -------
    Path
        The site's index page.

    Examples
    --------
    >>> fb.leaderboard([fb.run("mean-shape", "demo-landmarks", "runs")], "site").name
    'index.html'
    """
    site, sources, guard = Path(output), listed(results), Guard(overwrite)
    if challenge is not None:
        if (
            protocols
            or rescore
            or data
            or splits
            or len(sources) > 1
            or isinstance(sources[0], Result)
        ):
            raise BenchError("--challenge takes one folder of submissions, and no other source.")
        return challenge_board(Path(sources[0]), Path(challenge), site, final, overwrite)
    if final:
        raise BenchError("--final goes with --challenge.")
    if not rescore and (data or splits):
        warn("--data and --splits are for --rescore, and do nothing without it.")
    with guard.reading():
        given, others = load_entries(sources), _sites_among(sources)
    with locked(site):
        index, earlier = _earlier_build(site, guard)
        own_files = {(site / name).resolve() for name in (*index.files, SITE_INDEX)}
        guard.inputs -= {path for path in guard.inputs if Path(path).resolve() in own_files}
        own = _own_protocols([site, *others], files.several(protocols))
        claimed = {digest for other in others for digest in _read_index(other).rescored}
        for entry in (*earlier, *given) if claimed or index.rescored else ():
            is_claimed = entry.digest in claimed
            entry.rescored = entry.digest in index.rescored or (
                is_claimed and _rescored_here(entry.digest).exists()
            )
            if is_claimed and not entry.rescored:
                warn(f"{entry.result.name} was not rescored here, so it counts as self-reported.")
        for entry in given if rescore else ():
            protocol = _protocol_of(entry.result, own)
            if not entry.rescored and rescored(entry, protocol, data, files.several(splits)):
                entry.rescored = True
                with suppress(OSError):
                    digest = hashlib.sha256(publishing.public_content(entry)).hexdigest()
                    files.write(_rescored_here(digest), "")
        entries = admit(given, earlier, site, overwrite)
        with guard.folder(site, _ORIGIN, obsolete=[site / n for n in index.files]) as scratch:
            _write_site(scratch, entries, own)
    return site / "index.html"
