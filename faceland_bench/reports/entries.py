"""Verified results, slimmed to what comparisons and boards need."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from faceland_bench import files, tasks
from faceland_bench.errors import BenchError, located
from faceland_bench.metrics.arrays import Floats
from faceland_bench.scoring.audit import audit
from faceland_bench.scoring.result import Result, Samples

Source = files.PathLike | Result
Sources = Source | Iterable[Source]
SITE_INDEX = "site.json"


@dataclass(eq=False)
class Entry:
    """One result that has passed its audit."""

    result: Result
    """Without its per-sample values."""
    source: Path | Result
    replicates: dict[str, Floats]
    subject_sums: dict[str, Floats]
    predictions: str
    """A hash of its per-sample values, which is the same for the same predictions."""
    rescored: bool = False

    @classmethod
    def of(cls, source: Path | Result) -> Entry:
        result = source if isinstance(source, Result) else Result.load(source)
        with located(source if isinstance(source, Path) else result.name):
            task = tasks.get(result.task)
            evidence = audit(result, task.evidence, task.metrics)
        replicates = {
            key: np.array(values, np.float64) for key, values in result.replicates.items()
        }
        sums = {key: evidence.subject_sums(key) for key in replicates}
        folds = [replace(fold, samples=Samples()) for fold in result.folds]
        slim = replace(result, folds=folds, replicates={})
        return cls(slim, source, replicates, sums, evidence.digest())

    def content(self) -> bytes:
        """The whole result's file."""
        source = self.source
        return source.to_json() if isinstance(source, Result) else files.read_bytes(source)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of that file."""
        return hashlib.sha256(self.content()).hexdigest()


def listed(sources: Sources) -> list[Source]:
    return [sources] if isinstance(sources, str | os.PathLike | Result) else list(sources)


def _is_result(path: Path) -> bool:
    """In a folder: `result.json`, or any other JSON that says it is a result."""
    if path.name == "result.json" or (path.parent.parent / SITE_INDEX).is_file():
        return True
    with path.open("rb") as file:
        head = file.read(1 << 12)
    return b'"format_version"' in head and b'"signature"' in head


def _expanded(source: Source) -> list[Path | Result]:
    if isinstance(source, Result):
        return [source]
    if not os.path.isdir(source):
        return [Path(source)]
    paths = [Path(source, name) for name in files.walk(source) if name.lower().endswith(".json")]
    if found := [path for path in paths if path.name != SITE_INDEX and _is_result(path)]:
        return list(found)
    raise BenchError(f"{source}: holds no result.json. For submissions, pass --challenge.")


def load_entries(sources: Sources) -> list[Entry]:
    """Files, folders searched for results, or Results, in the order given."""
    entries = [Entry.of(path) for source in listed(sources) for path in _expanded(source)]
    if not entries:
        raise BenchError("no result was given.")
    return entries
