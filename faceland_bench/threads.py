"""Spreading work that releases the GIL, such as decoding and filtering images, over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from numpy.typing import NDArray

Item = TypeVar("Item")
Output = TypeVar("Output")
_MOST_THREADS = 8
_CHUNK = 16


def _count() -> int:
    return min(os.cpu_count() or 1, _MOST_THREADS)


def mapped(
    work: Callable[[Item], Output], items: Sequence[Item] | NDArray[Any]
) -> Iterator[Output]:
    """As `map` does, and in the same order."""
    chunks = (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))
    with ThreadPoolExecutor(_count()) as pool:
        for outputs in pool.map(lambda chunk: [work(item) for item in chunk], chunks):
            yield from outputs


def streamed(work: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
    """The same for large items, of which only a few are held at a time."""
    with ThreadPoolExecutor(_count()) as pool:
        waiting: deque[Future[Output]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * _count():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
