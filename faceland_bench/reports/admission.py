"""Which entries a site takes, when some are new and some are there already."""

from collections import Counter
from pathlib import Path

from faceland_bench.errors import BenchError, warn
from faceland_bench.reports.entries import Entry


def _place(entry: Entry) -> tuple[str, str]:
    return entry.result.signature, entry.result.name


def _identity(entry: Entry) -> tuple[object, ...]:
    result = entry.result
    return *_place(entry), entry.predictions, str(result.provenance.training_data), result.unranked


def _distinct(entries: list[Entry]) -> list[Entry]:
    """The same predictions under one name are one entry: the best attested, or else the first."""
    best: dict[tuple[object, ...], Entry] = {}
    for entry in entries:
        rivals = (best.get(_identity(entry), entry), entry)
        best[_identity(entry)] = max(rivals, key=lambda e: (e.rescored, len(e.result.metrics)))
    return list(best.values())


def admit(given: list[Entry], earlier: list[Entry], site: Path, overwrite: bool) -> list[Entry]:
    """The earlier entries stay. With `overwrite`, only those that are given again and have no
    newer entry under their name do.
    """
    known = set(map(_identity, earlier))
    new = [entry for entry in given if _identity(entry) not in known]
    taken = set(map(_place, new))
    if overwrite:
        again = {_identity(entry) for entry in given if _place(entry) not in taken}
        entries = _distinct([*(e for e in (*earlier, *given) if _identity(e) in again), *new])
    else:
        for entry in (entry for entry in earlier if _place(entry) in taken):
            raise BenchError(
                f"{site}: has another entry named {entry.result.name} on {entry.result.protocol}. "
                "Score the new one with another --name, or replace the old one with: fbench "
                f"leaderboard {site} NEW -o {site} --overwrite"
            )
        entries = _distinct([*earlier, *given])
    for (_, name), count in Counter(map(_place, entries)).items():
        if count > 1:
            warn(f"{count} different entries are named {name}, so they are numbered.")
    return entries
