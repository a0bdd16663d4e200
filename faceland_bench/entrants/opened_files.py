"""Noticing the files that an entrant's code opens, through Python's audit events."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from faceland_bench.entrants.code import is_library

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib")
_METADATA = (".egg-info", ".dist-info")


@dataclass(eq=False)
class Opened:
    """Paths as the code gave them, so that a relative one stays relative."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)

    def loaded(self, home: Path) -> set[str]:
        """What it only read, apart from libraries, caches and the system's own files.

        `home` is the folder of the entrant's code.
        """
        written = set(map(os.path.abspath, self.written))
        names = {_source_of(name) for name in self.read if os.path.abspath(name) not in written}
        return {name for name in names if _may_decide_a_model(Path(name), home)}


def _source_of(name: str) -> str:
    with suppress(ValueError):
        return source_from_cache(name)
    return name


def _may_decide_a_model(path: Path, home: Path) -> bool:
    if not path.is_file() or is_library(path) or path.parent.name.endswith(_METADATA):
        return False
    path = Path(os.path.abspath(path))
    if any(path.is_relative_to(folder) for folder in _SYSTEM):
        return False
    for folder in (Path.cwd(), home):
        if path.is_relative_to(folder):
            return not any(part.startswith(".") for part in path.relative_to(folder).parent.parts)
    hidden = any(part.startswith(".") or part == "Caches" for part in path.parent.parts)
    return not (hidden or path.is_relative_to(tempfile.gettempdir()))


_WATCHERS: list[Opened] = []


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _WATCHERS and isinstance(arguments[0], str | os.PathLike):
        path, _, flags = arguments
        for opened in _WATCHERS:
            side = opened.written if flags & (os.O_WRONLY | os.O_RDWR) else opened.read
            side.add(os.fsdecode(path))


@cache
def _listen() -> None:
    """An audit hook cannot be removed, so one serves the whole process."""
    sys.addaudithook(_hear)


@contextmanager
def watching(opened: Opened) -> Iterator[None]:
    _listen()
    _WATCHERS.append(opened)
    try:
        yield
    finally:
        _WATCHERS.remove(opened)
