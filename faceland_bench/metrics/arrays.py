"""Turning what callers pass (lists, arrays, tensors) into plain arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.errors import BenchError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Numbers = NDArray[np.integer[Any]]
"""Whole numbers of any width, for lists that are long enough for the width to matter."""
Mask = NDArray[np.bool_]


def plain(values: Any) -> NDArray[Any]:
    """An array from anything array-like, torch tensors on any device included."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
    return np.asarray(values)


def numeric(values: Any, what: str) -> NDArray[Any]:
    try:
        array = plain(values)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (ValueError, TypeError, RuntimeError) as error:
        raise BenchError(f"{what} must be a regular array of numbers ({error}).") from error
    if array.dtype.kind not in "biuf":
        raise BenchError(f"{what} must be real numbers, found {array.dtype}.")
    return array


def shared_codes(first: Any, second: Any) -> tuple[Ints, Ints]:
    """Number two lists of labels so that equal labels get equal numbers."""
    a, b = plain(first).ravel(), plain(second).ravel()
    both = np.concatenate([a, b])
    codes = np.unique(both.astype(str) if both.dtype.kind == "O" else both, return_inverse=True)[1]
    return codes[: len(a)], codes[len(a) :]


def complete(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which rows have only finite numbers."""
    return np.asarray(np.isfinite(values).all(axis=tuple(range(1, values.ndim))))


def distinct(numbers: Numbers) -> tuple[Ints, Ints]:
    """The distinct ones of some small numbers, and each given one's place among them."""
    present = np.bincount(numbers) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[numbers]


def grouped(numbers: Numbers) -> list[Ints]:
    """The places that hold each number, in the order of the numbers."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else []
