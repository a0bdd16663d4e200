"""A challenge's board, from a folder of submissions. It publishes no result files."""

from collections import Counter
from pathlib import Path
from typing import Any

from faceland_bench import files
from faceland_bench.errors import BenchError, warn
from faceland_bench.formats.containers import ARCHIVES
from faceland_bench.outputs import Guard, recorded
from faceland_bench.reports import board_tables, pages, summary
from faceland_bench.reports.board import Board
from faceland_bench.reports.challenge import judging, tables
from faceland_bench.reports.challenge.judging import Judge, Verdict
from faceland_bench.reports.challenge.names import FEEDBACK, FINAL
from faceland_bench.reports.entries import Entry
from faceland_bench.reports.rows import Row

_ORIGIN = "a challenge's board"


def _private_folder(challenge: Path) -> Path:
    for folder in (challenge / "private", challenge):
        if (folder / judging.CHECK).is_file():
            return folder
    raise BenchError(f"{challenge}: has no folder 'private'. Name the output of fbench challenge.")


def _submissions(folder: Path) -> list[Path]:
    """Each file, archive or folder in it is one entry."""
    if not folder.is_dir():
        raise BenchError(f"{folder}: is not a folder. Put each team's submission into one.")
    visible = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    if found := sorted(p for p in visible if not judging.is_beside_a_submission(p.name)):
        return found
    raise BenchError(f"{folder}: holds no submissions.")


def _names(paths: list[Path]) -> list[str]:
    """The organiser names the files, whereas a name inside one could be anyone's."""

    def stem(path: Path) -> str:
        if path.is_dir():
            return path.name
        return Path(path.stem).stem if path.suffix.lower() == ARCHIVES[0] else path.stem

    counts = Counter(map(stem, paths))
    return [stem(path) if counts[stem(path)] == 1 else path.name for path in paths]


def _judged(judge: Judge, paths: list[Path]) -> tuple[list[Verdict], dict[str, str]]:
    verdicts, refused = [], {}
    for path, name in zip(paths, _names(paths), strict=True):
        try:
            verdicts.append(judge.judge(path, name))
        except BenchError as error:
            refused[path.name] = str(error).removeprefix(f"{path.name}: ")
    return verdicts, refused


def _section(part: str, verdicts: list[Verdict], site: Path) -> dict[str, Any]:
    if not verdicts:
        return {"part": part, "tracks": [], "meanings": {}}
    board = Board([Row([Entry.of(verdict.result)]) for verdict in verdicts])
    tracks: list[dict[str, Any]] = []
    for track in board.tracks:
        table = tables.ranking(board, track, {v.result.name: v for v in verdicts})
        link = f"{part}-{pages.slug(track.name)}.csv"
        files.write(site / link, table.render("csv"))
        tracks.append({"track": track, "table": table, "links": {"CSV": link}})
    shown = {heading for track in tracks for heading in track["table"].columns}
    keys = [key for verdict in verdicts for key in verdict.figures]
    meanings = {k: v for k, v in board_tables.meanings(board, keys).items() if k in shown}
    ranked_by = summary.column(board.first, board.key)
    return {"part": part, "tracks": tracks, "meanings": meanings, "ranked_by": ranked_by}


def challenge_board(
    submissions: Path, challenge: Path, site: Path, final: bool, overwrite: bool
) -> Path:
    """The final part is not even scored unless `final` is set."""
    guard, private = Guard(overwrite), _private_folder(challenge)
    for secret in (private, submissions):
        if secret.resolve().is_relative_to(site.resolve()):
            raise BenchError(f"{site}: holds {secret}, which is not for publishing. Name another.")
    paths = [path for path in _submissions(submissions) if path.resolve() != site.resolve()]
    guard.check([site / "index.html"], _ORIGIN)
    with guard.reading():
        judges = {
            part: Judge(private, part) for part in ([FINAL, FEEDBACK] if final else [FEEDBACK])
        }
        judged = {part: _judged(judge, paths) for part, judge in judges.items()}
    refused = {name: why for _, reasons in judged.values() for name, why in reasons.items()}
    for name, reason in refused.items():
        warn(f"{name} is refused: {reason}")
    mistakes = {v.result.name: " ".join(v.warnings) for v in judged[FEEDBACK][0] if v.warnings}
    protocol = judges[FEEDBACK].public.protocol
    with guard.folder(site, _ORIGIN, obsolete=recorded(site.glob("*.csv"), _ORIGIN)) as scratch:
        page = pages.render(
            "challenge-board.html",
            root=None,
            title=protocol.name,
            protocol=protocol,
            task=judges[FEEDBACK].task,
            sections=[_section(part, found[0], scratch) for part, found in judged.items()],
            lists={"Refused submissions": refused, "Likely mistakes": mistakes},
        )
        files.write(scratch / "index.html", page)
    return site / "index.html"
