"""Verified results, slimmed to what comparisons and boards need."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from faceland_bench import files, tasks
from faceland_bench.errors import BenchError, located
from faceland_bench.metrics.arrays import Floats
from faceland_bench.scoring.audit import audit
from faceland_bench.scoring.result import Result, Samples
from faceland_bench.scoring.scored import unlinked

Source = files.PathLike | Result
Sources = Source | Iterable[Source]
SITE_INDEX = "site.json"


@dataclass(eq=False)
class Entry:
    result: Result
    """Without its per-sample values."""
    source: Path | Result
    digest: str
    replicates: dict[str, Floats]
    subject_sums: dict[str, Floats]
    name: str
    predictions: str
    """A hash of its per-sample values, which is the same for the same predictions."""
    rescored: bool = False

    @classmethod
    def of(cls, source: Path | Result) -> "Entry":
        content = _content(source)
        result = source if isinstance(source, Result) else Result.from_json(content, source)
        with located(source if isinstance(source, Path) else result.name):
            task = tasks.get(result.task)
            evidence = audit(result, task.evidence, task.metrics)
        digest = hashlib.sha256(content).hexdigest()
        replicates = {
            key: np.array(values, np.float64) for key, values in result.replicates.items()
        }
        sums = {key: evidence.subject_sums(key) for key in replicates}
        folds = [replace(fold, samples=Samples()) for fold in result.folds]
        slim = replace(result, folds=folds, replicates={})
        return cls(slim, source, digest, replicates, sums, result.name, evidence.digest())

    def content(self) -> bytes:
        """The file to publish. An older result's samples follow the ids, and are reordered."""
        content = _content(self.source)
        if self.result.provenance.environment:
            return content
        result = Result.from_json(content, self.name)
        folds = [replace(fold, samples=_unlinked(fold.samples)) for fold in result.folds]
        return content if folds == result.folds else replace(result, folds=folds).to_json()


def _unlinked(samples: Samples) -> Samples:
    key = "errors" if samples.errors else "ranks"
    values = getattr(samples, key)
    order = unlinked(np.array(samples.subjects), np.array(values, float if samples.errors else int))
    subjects = [samples.subjects[place] for place in order]
    return replace(samples, subjects=subjects, **{key: [values[place] for place in order]})


def _content(source: Path | Result) -> bytes:
    return source.to_json() if isinstance(source, Result) else files.read_bytes(source)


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
    raise BenchError(f"{source}: holds no result.json.")


def load_entries(sources: Sources) -> list[Entry]:
    """Files, folders searched for results, or Results, in the order given."""
    entries = [Entry.of(path) for source in listed(sources) for path in _expanded(source)]
    if not entries:
        raise BenchError("no result was given.")
    return entries


def tell_apart(entries: list[Entry]) -> None:
    """Number the entries that share a name."""
    taken = {entry.result.name for entry in entries}
    seen: set[str] = set()
    for entry in entries:
        name = entry.name = entry.result.name
        if name in seen:
            numbered = (f"{name} ({number})" for number in count(2))
            entry.name = next(other for other in numbered if other not in taken)
            taken.add(entry.name)
        seen.add(name)
