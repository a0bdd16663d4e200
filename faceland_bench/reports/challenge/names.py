"""A challenge's secret, the names that come from it, and the record of who is in which part."""

import hmac
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from faceland_bench import files
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.headers import read_columns

SECRET, NAMES = "secret.txt", "names.csv"
TRAINING, FEEDBACK, FINAL = "training", "feedback", "final"


@dataclass(frozen=True)
class Secret:
    key: str

    @classmethod
    def kept_in(cls, private: Path) -> "Secret":
        """The secret of an earlier build, or else a new one."""
        if not (private / SECRET).is_file():
            return cls(secrets.token_hex(32))
        key = files.read_text(private / SECRET).strip()
        if len(key) < 32:
            raise BenchError(f"{private / SECRET}: is too short to be the secret. Restore it.")
        return cls(key)

    def digest(self, kind: str, name: str) -> str:
        return hmac.digest(self.key.encode(), f"{kind}:{name}".encode(), "sha256").hex()

    def names(self, kind: str, originals: pl.Series) -> pl.Series:
        """An opaque name for each. It starts with a letter, so no spreadsheet reads a number."""
        opaque = {name: "x" + self.digest(kind, name)[:15] for name in originals.unique()}
        return originals.replace_strict(opaque, return_dtype=pl.String)


def earlier_parts(private: Path) -> dict[str, str]:
    """The part of each subject of an earlier build, by the subject's opaque name."""
    if not (private / NAMES).is_file():
        return {}
    table = read_columns(private / NAMES, "subject", "part").text
    return dict(table.filter(pl.col("part") != "").select("subject", "part").iter_rows())


def divided(
    subjects: Iterable[str], trained_on: Iterable[str], earlier: dict[str, str]
) -> dict[str, str]:
    """Deal the test subjects to the two parts, in the order of their opaque names.

    Those of an earlier build stay where they were.
    """
    subjects = sorted(set(subjects))
    moved = [name for name in subjects if earlier.get(name) == TRAINING]
    moved += [name for name in trained_on if earlier.get(name, TRAINING) != TRAINING]
    if moved:
        raise BenchError(
            f"{len(moved):,} subjects ({some(moved)} in {NAMES}) would change between training and "
            "test, so the two builds together would give test labels away. If the earlier one was "
            "never handed out, name another folder."
        )
    if len(subjects) < 2:
        raise BenchError("a challenge needs two or more test subjects, to have two parts.")
    parts = {name: earlier[name] for name in subjects if name in earlier}
    lead = sum(1 if part == FINAL else -1 for part in parts.values())
    for name in (name for name in subjects if name not in earlier):
        parts[name] = FEEDBACK if lead > 0 else FINAL
        lead += 1 if parts[name] == FINAL else -1
    return parts
