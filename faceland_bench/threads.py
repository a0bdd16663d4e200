"""Spreading work that releases the GIL, such as decoding and filtering images, over the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from numpy.typing import NDArray

Item = TypeVar("Item")
Output = TypeVar("Output")
_MOST_THREADS = 8
_CHUNK = 16


def mapped(
    work: Callable[[Item], Output], items: Sequence[Item] | NDArray[Any]
) -> Iterator[Output]:
    """As `map` does, and in the same order."""
    chunks = (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        for outputs in pool.map(lambda chunk: [work(item) for item in chunk], chunks):
            yield from outputs
