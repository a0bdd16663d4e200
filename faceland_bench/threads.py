"""Spreading work that releases the GIL, such as decoding and filtering images, over the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import Any

from numpy.typing import NDArray

_MOST_THREADS = 8
_CHUNK = 16
_COMPUTING = threading.Lock()


def _count() -> int:
    return min(os.process_cpu_count() or 1, _MOST_THREADS)


def mapped[Item, Output](
    work: Callable[[Item], Output], items: Sequence[Item] | NDArray[Any]
) -> Iterator[Output]:
    """As `map` does, and in the same order."""
    chunks = (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))
    with ThreadPoolExecutor(_count()) as pool:
        for outputs in pool.map(lambda chunk: [work(item) for item in chunk], chunks):
            yield from outputs


def streamed[Item, Output](
    work: Callable[[Item], Output], items: Iterable[Item], threads: int | None = None
) -> Iterator[Output]:
    """The same for large items, of which only a few are held at a time."""
    threads = threads or _count()
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items, buffersize=2 * threads)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def computed[Item, Output](
    work: Callable[[Item], Output], items: Iterable[Item]
) -> Iterator[Output]:
    """The same for work with matrix products, on as many threads as BLAS is allowed.

    BLAS itself gets one thread meanwhile, since the two would fight over the cores. For the same
    reason, a call made while another is at work stays on its caller's thread.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or not _COMPUTING.acquire(blocking=False):
        yield from map(work, chain(first, items))
        return
    try:
        allowed = max((library["num_threads"] for library in _blas().info()), default=_count())
        with _blas().limit(limits=1):
            yield from streamed(work, chain(first, items), min(allowed, _MOST_THREADS))
    finally:
        _COMPUTING.release()
