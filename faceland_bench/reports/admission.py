"""Which entries a site takes, when some are new and some are there already."""

from pathlib import Path

from faceland_bench.errors import BenchError
from faceland_bench.reports.entries import Entry
from faceland_bench.reports.rows import are_seeds_of_one_entry, distinct, entry_name, identity


def _takes_the_place_of(new: Entry, old: Entry) -> bool:
    """A further seed joins its entry. Anything else under the same name would replace it."""
    a, b = new.result, old.result
    is_namesake = (a.signature, entry_name(a)) == (b.signature, entry_name(b))
    return is_namesake and not are_seeds_of_one_entry(a, b)


def admit(given: list[Entry], earlier: list[Entry], site: Path, overwrite: bool) -> list[Entry]:
    """The earlier entries stay. With `overwrite`, only those that are given again and have no
    newer entry in their place do.
    """
    known = set(map(identity, earlier))
    new = [entry for entry in given if identity(entry) not in known]
    if overwrite:
        again = {(identity(entry), entry.result.seed) for entry in given}
        earlier = [entry for entry in earlier if (identity(entry), entry.result.seed) in again]
    entries = distinct([*earlier, *given])
    replaced = [
        old
        for old in entries
        if identity(old) in known and any(_takes_the_place_of(entry, old) for entry in new)
    ]
    if replaced and not overwrite:
        result = replaced[0].result
        raise BenchError(
            f"{site}: has another entry named {entry_name(result)} on {result.protocol}. "
            "Score the new one with another --name, or replace the old one with: fbench "
            f"leaderboard {site} NEW -o {site} --overwrite"
        )
    return [entry for entry in entries if entry not in replaced]
