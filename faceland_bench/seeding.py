"""Seeded choices that depend on neither library versions nor row order."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def shuffled(items: Iterable[str], *seed: object) -> list[str]:
    """Order items by the SHA-256 of `seed…:item`."""
    prefix = "".join(f"{part}:" for part in seed)
    return sorted(items, key=lambda item: hashlib.sha256((prefix + item).encode()).digest())


def uniforms(items: Iterable[str], *seed: object) -> NDArray[np.float64]:
    """Eight numbers in [0, 1) for each item, from the SHA-256 of `seed…:item`."""
    prefix = "".join(f"{part}:" for part in seed)
    digests = b"".join(hashlib.sha256((prefix + item).encode()).digest() for item in items)
    return np.frombuffer(digests, ">u4").reshape(-1, 8) / 2.0**32


def integers(seed: str, count: int) -> NDArray[np.uint32]:
    """A stream of 32-bit integers: the SHAKE-128 output for `seed`."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(4 * count), "<u4")


def evenly(total: int, most: int) -> NDArray[np.intp]:
    """At most `most` of the places from 0 to `total`, evenly spread."""
    count = min(total, most)
    return np.arange(count) * total // max(count, 1)
