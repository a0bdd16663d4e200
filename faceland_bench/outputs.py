"""The one guard that writes every output.

It never replaces an input of the command, a file that fbench did not write, or one that has been
edited since. It knows these from a hidden ledger in each folder that it writes to, which lists
each file's hash and origin. A file of another origin is replaced only with `overwrite`.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from faceland_bench import files
from faceland_bench.errors import BenchError

LEDGER = ".fbench-written"
Ledger = dict[str, dict[str, str]]
"""For each file name, the origin of each content that was written under it."""


def _read_ledger(folder: Path) -> Ledger:
    ledger: Ledger = {}
    if (folder / LEDGER).is_file():
        for line in (folder / LEDGER).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a line cut short protects its file all the more
                name, digest, origin = json.loads(line)
                ledger.setdefault(name, {})[digest] = origin
    return ledger


def recorded(paths: Iterable[Path], origin: str) -> list[Path]:
    """Those of the paths under which something of this origin was once written."""
    return [p for p in paths if origin in _read_ledger(p.parent).get(p.name, {}).values()]


def locked(folder: Path) -> AbstractContextManager[Any]:
    """Wait until no other process is changing this folder. One thread may nest these."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.resolve() / ".fbench-lock", is_singleton=True)


class Guard:
    """Writes one command's outputs.

    An `origin` says what a file is, in words that fit after "holds", such as "a result".
    """

    def __init__(self, overwrite: bool = False) -> None:
        self.overwrite = overwrite
        self.inputs: set[files.PathLike] = set()
        self._adopted: dict[Path, str] = {}

    def reading(self) -> AbstractContextManager[None]:
        """Every file that is read inside this block counts as an input."""
        return files.recording(self.inputs)

    def adopt(self, paths: Iterable[Path], origin: str) -> None:
        """Take files that have no ledger entry as fbench's own, where their format proves it."""
        self._adopted |= {path.resolve(): origin for path in paths}

    def origin_of(self, path: Path, ledger: Ledger | None = None) -> str | None:
        """What an existing file was written as; None if it is foreign or edited."""
        path = path.resolve()
        ledger = _read_ledger(path.parent) if ledger is None else ledger
        if path.name in ledger:
            return ledger[path.name].get(files.sha256(path))
        return self._adopted.get(path)

    def check(self, targets: Iterable[files.PathLike], origin: str) -> None:
        """Refuse unless each of these may be written. Call it before long work."""
        existing = [Path(target) for target in targets if os.path.exists(target)]
        self._refuse_inputs(existing)
        ledgers = {p: _read_ledger(p) for p in {target.resolve().parent for target in existing}}
        for target in existing:
            if not target.is_file():
                raise BenchError(f"{target}: is not an ordinary file. Name another output.")
            ledger = ledgers[target.resolve().parent]
            found = self.origin_of(target, ledger) if target.stat().st_size else origin
            if found is None:
                known = target.resolve().name in ledger
                why = "was edited after fbench wrote it" if known else "was not written by fbench"
                raise BenchError(
                    f"{target}: {why}, so it is never replaced. Move it, or name another output."
                )
            if found != origin and not self.overwrite:
                raise BenchError(
                    f"{target}: holds {found}. Name another output, or pass --overwrite."
                )

    def _refuse_inputs(self, targets: list[Path]) -> None:
        by_identity = {_identity(target): target for target in targets}
        for path in self.inputs if targets else ():
            if os.path.exists(path) and (target := by_identity.get(_identity(path))):
                raise BenchError(
                    f"{target}: is an input, and would be overwritten. Name another output."
                )

    def write(self, path: files.PathLike, content: str | bytes, origin: str) -> None:
        with self.file(path, origin) as scratch:
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)

    @contextmanager
    def file(self, path: files.PathLike, origin: str) -> Iterator[Path]:
        """Yield a scratch path that becomes `path` only if the block succeeds."""
        if os.path.exists(path) and not os.path.isfile(path):
            self.check([path], origin)
        scratch = files.scratch_beside(Path(path).resolve()).with_suffix(Path(path).suffix)
        try:
            yield scratch
            self._commit({Path(path): scratch}, origin)
        finally:
            scratch.unlink(missing_ok=True)

    @contextmanager
    def folder(
        self,
        folder: files.PathLike,
        origin: str,
        *,
        obsolete: Iterable[Path] = (),
        marker: str | None = None,
        precious: bool = False,
    ) -> Iterator[Path]:
        """Yield a scratch folder whose files move into `folder`: all of them, or none.

        `obsolete` files that are not written again are removed. The `marker` is the file whose
        presence means that the folder is complete: it goes first and comes back last. The files of
        `precious` work are kept aside if they cannot go in.
        """
        target = Path(folder)
        scratch = files.scratch_beside(target / "staged")
        scratch.mkdir()
        try:
            yield scratch
            names = sorted(_everything(scratch), key=lambda name: name == marker)
            moves = {target / name: scratch / name for name in names}
            leaving = [path for path in obsolete if path not in moves]
            try:
                with locked(target):
                    self._refuse_inputs([path for path in leaving if path.exists()])
                    self._commit(moves, origin, target / marker if marker else None)
                    self.remove(leaving)
            except BenchError as error:
                if not precious:
                    raise
                aside = scratch.rename(target / f"new-{scratch.name[1:]}")
                raise BenchError(f"{error} The new files are in {aside}.") from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def remove(self, paths: Iterable[Path]) -> None:
        """Remove those of the files that fbench wrote and nobody has edited."""
        ordinary = [path for path in set(paths) if path.is_file() and not path.is_symlink()]
        self._refuse_inputs(ordinary)
        for path in ordinary:
            if self.origin_of(path):
                path.unlink()

    def _commit(self, moves: dict[Path, Path], origin: str, marker: Path | None = None) -> None:
        digests = {target: files.sha256(scratch) for target, scratch in moves.items()}
        changed = [t for t in moves if not (t.is_file() and files.sha256(t) == digests[t])]
        self.check(changed, origin)
        for folder in {target.resolve().parent for target in moves}:
            folder.mkdir(parents=True, exist_ok=True)
        _record(digests, origin, set(changed))
        if marker and changed:
            marker.unlink(missing_ok=True)
            changed = [*(target for target in changed if target != marker), marker]
        for target in changed:
            moves[target].replace(target.resolve())


def _record(digests: dict[Path, str], origin: str, changed: set[Path]) -> None:
    """Append to the ledgers before any file moves, so that a crash leaves none unrecorded."""
    by_folder: dict[Path, list[Path]] = {}
    for target in digests:
        by_folder.setdefault(target.resolve().parent, []).append(target)
    for folder, targets in by_folder.items():
        ledger, lines = _read_ledger(folder), []
        for target in targets:
            name = target.resolve().name
            recorded = ledger.get(name, {}).get(digests[target])
            if recorded is None or (recorded != origin and target in changed):
                lines.append(json.dumps([name, digests[target], origin]) + "\n")
        with open(folder / LEDGER, "ab", buffering=0) as file:
            file.write("".join(lines).encode())


def _identity(path: files.PathLike) -> tuple[int, int]:
    """The same for every spelling of a path and every link to its file."""
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _everything(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())
