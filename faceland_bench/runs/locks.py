"""Letting processes share a run's folder only while they work on the same thing."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from faceland_bench import outputs
from faceland_bench.errors import BenchError

_PREFIX = ".fbench-busy-"


def _is_held(path: Path) -> bool:
    """A killed process leaves its file behind, but not its lock."""
    try:
        with FileLock(path, blocking=False):
            pass
    except Timeout:
        return True
    path.unlink(missing_ok=True)
    return False


@contextmanager
def sharing(folder: Path, recipe: str) -> Iterator[None]:
    """Work in `folder`, unless a process with another recipe is doing so."""
    path = folder / f"{_PREFIX}{recipe}-{uuid.uuid4().hex[:12]}"
    with outputs.locked(folder):
        others = [p for p in folder.glob(f"{_PREFIX}*") if not p.name.startswith(_PREFIX + recipe)]
        if any(map(_is_held, others)):
            raise BenchError(
                f"{folder}: another process is running something else there. Wait for it, or "
                "choose another --name or output."
            )
        lock = FileLock(path)
        lock.acquire()
    try:
        yield
    finally:
        with outputs.locked(folder):
            lock.release()
            path.unlink(missing_ok=True)
