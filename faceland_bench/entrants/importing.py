"""Importing an entrant so that the code which runs is the code now on disk."""

import os
import sys
import time
from dataclasses import dataclass, field
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source
from operator import attrgetter
from pathlib import Path

from faceland_bench.entrants import code
from faceland_bench.entrants.interface import Entrant
from faceland_bench.entrants.opened_files import Opened, watching
from faceland_bench.errors import BenchError

_STARTED = time.time_ns()


@dataclass
class ImportedEntrant:
    kind: type[Entrant]
    folder: Path | None
    """Where its module was looked for first."""
    modules: dict[str, Path]
    code: str
    """The hash of its code."""
    loaded: dict[bytes, set[str]] = field(default_factory=dict)
    """The other files that it has loaded in this process, under the settings that it had.

    The empty key holds those that it loads when it is imported.
    """
    stamps: dict[str, int | None] = field(default_factory=dict)

    @property
    def home(self) -> Path:
        path = self.modules.get(self.kind.__module__)
        return path.absolute().parent if path else Path.cwd()

    def remember(self, opened: Opened, ignored: set[str], settings: bytes = b"") -> None:
        """Add to `loaded`. The ignored paths are absolute."""
        ignored = ignored | {os.path.abspath(path) for path in self.modules.values()}
        opened.read = {name for name in opened.read if os.path.abspath(name) not in ignored}
        names = {n for n in opened.loaded(self.home) if os.path.abspath(n) not in ignored}
        self.loaded.setdefault(settings, set()).update(names)
        for name in (*map(str, self.modules.values()), *names):
            path = os.path.abspath(name)
            self.stamps.setdefault(path, _stamp(path))

    def is_stale(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())

    def forget(self) -> None:
        """Drop its own modules, so that they are imported again. Installed ones stay."""
        for name, module in list(sys.modules.items()):
            path = vars(module).get("__file__") if hasattr(module, "__dict__") else None
            if path in self.stamps and name != "__main__" and not code.is_library(Path(path)):
                if _stamp(path) != self.stamps[path] and os.access(Path(path).parent, os.W_OK):
                    # Python trusts bytecode whose source has the same size and second.
                    Path(cache_from_source(path)).unlink(missing_ok=True)
                del sys.modules[name]


_IMPORTED: dict[tuple[str, str], ImportedEntrant] = {}


def _stamp(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


def _import(module: str, attribute: str, folder: Path | None) -> ImportedEntrant:
    if folder:
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
        invalidate_caches()
    with watching(opened := Opened()):
        kind = attrgetter(attribute)(import_module(module))
    if not (isinstance(kind, type) and issubclass(kind, Entrant) and hasattr(kind, "task")):
        raise BenchError(
            f"{attribute} must subclass faceland_bench.running.Entrant and set its task."
        )
    found = ImportedEntrant(kind, folder, code.source_files(kind), code.code_hash(kind))
    found.remember(opened, set())
    return found


def _belongs_elsewhere(earlier: ImportedEntrant, folder: Path | None) -> bool:
    """Whether another folder has its own modules under the names of this entrant's."""
    for name, path in earlier.modules.items() if folder else ():
        stem = Path(folder or "", *name.split("."))
        for rival in (stem.with_suffix(".py"), stem / "__init__.py"):
            if rival.is_file() and rival.resolve() != path.resolve():
                return True
    return False


def import_entrant(module: str, attribute: str, folder: Path | None = None) -> ImportedEntrant:
    """Import it again if its files were edited, or if a namesake was imported in its place."""
    for key, earlier in list(_IMPORTED.items()):
        if (key[0] == module and earlier.is_stale()) or _belongs_elsewhere(earlier, folder):
            earlier.forget()
            del _IMPORTED[key]
    known = _IMPORTED.get((module, attribute))
    if known and attrgetter(attribute)(import_module(module)) is known.kind:
        return known
    imported_before, found = module in sys.modules, _import(module, attribute, folder)
    edited = any((stamp or 0) > _STARTED for stamp in found.stamps.values())
    if module != "__main__" and imported_before and (edited or _belongs_elsewhere(found, folder)):
        found.forget()
        found = _import(module, attribute, folder)
    _IMPORTED[module, attribute] = found
    return found
