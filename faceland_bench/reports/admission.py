"""Which entries a site takes, when some are new and some are there already."""

from pathlib import Path

from faceland_bench.errors import BenchError, some, warn
from faceland_bench.reports.entries import Entry
from faceland_bench.reports.rows import are_seeds_of_one_entry, distinct, entry_name, identity
from faceland_bench.scoring.result import Result


def _takes_the_place_of(new: Entry, old: Entry) -> bool:
    """A further seed joins its entry. Anything else under the same name would replace it."""
    a, b = new.result, old.result
    is_namesake = (a.signature, entry_name(a)) == (b.signature, entry_name(b))
    return is_namesake and not are_seeds_of_one_entry(a, b)


def _why_no_further_seed(new: Result, old: Result) -> str:
    if new.seed is None or old.seed is None:
        return f"the {'new' if new.seed is None else 'old'} one has no seed"
    return f"both have the seed {new.seed}" if new.seed == old.seed else "their recipes differ"


def _listed(entries: list[Entry]) -> str:
    def described(result: Result) -> str:
        seed = "" if result.seed is None else f"seed {result.seed} of "
        return f"{seed}{entry_name(result)} on {result.protocol}"

    return some([described(entry.result) for entry in entries], 10)


def admit(given: list[Entry], earlier: list[Entry], site: Path, overwrite: bool) -> list[Entry]:
    """The earlier entries stay. With `overwrite`, only those that are given again and have no
    newer entry in their place do.
    """
    before, known = earlier, set(map(identity, earlier))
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
        rival = next(entry.result for entry in new if _takes_the_place_of(entry, replaced[0]))
        raise BenchError(
            f"{site}: has another entry named {entry_name(result)} on {result.protocol}, and "
            f"{_why_no_further_seed(rival, result)}. Score the new one with another --name or "
            f"--seed, or replace {_listed(replaced)} with: fbench leaderboard {site} NEW -o {site} "
            "--overwrite"
        )
    entries = [entry for entry in entries if entry not in replaced]
    staying = set(map(identity, entries))
    if removed := [entry for entry in before if identity(entry) not in staying]:
        warn(f"Removed from the site: {_listed(removed)}.")
    return entries
