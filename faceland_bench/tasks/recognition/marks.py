"""Hashes of who is in a set of pairs, which tell whether a threshold was fixed on the same."""

from collections.abc import Iterable

from faceland_bench import files

_MOST_STORED = 1000


def marks_of(kind: str, names: Iterable[str]) -> set[str]:
    return {files.short_hash([f"{kind}:{name}".encode()]) for name in names}


def stored(marks: set[str]) -> list[str]:
    """What a result keeps. Hashes are in no order, so the lowest are a random sample."""
    return sorted(marks)[:_MOST_STORED]
