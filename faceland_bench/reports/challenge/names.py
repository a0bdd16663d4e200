"""A challenge's secret, and the names that come from it."""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from faceland_bench import files
from faceland_bench.errors import BenchError

SECRET, NAMES = "secret.txt", "names.csv"
TRAINING, FEEDBACK, FINAL = "training", "feedback", "final"


@dataclass(frozen=True)
class Secret:
    key: str

    @classmethod
    def kept_in(cls, private: Path) -> Secret:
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
