"""Arrays from NumPy's files, within the limits and without pickles."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.errors import BenchError

MAX_NUMBERS = 1 << 27
"""The most numbers in one array: 1 GiB as float64."""
MAX_INFLATION = 200
_SMALL = 1 << 26


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """The binary parsers raise all manner of errors on a damaged file."""
    try:
        yield
    except BenchError:
        raise
    except Exception as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise BenchError(
                f"holds pickled objects, or is no {kind} file; pickles are never loaded. Save "
                "plain arrays, with ids as text: np.array(ids, dtype=str)."
            ) from error
        raise BenchError(f"is not a readable {kind} file ({str(error)[:200]}).") from error


def check_inflation(path: Path, size: int) -> None:
    if size > min(files.MAX_BYTES, max(_SMALL, MAX_INFLATION * path.stat().st_size)):
        raise BenchError(
            f"inflates to {size:,} bytes. The limits are {files.MAX_BYTES:,} bytes and "
            f"{MAX_INFLATION} times the file's size; give one file a fold, uncompressed."
        )


def check_count(array: NDArray[Any]) -> None:
    if array.size > MAX_NUMBERS or not array.itemsize:
        raise BenchError(f"has an array that is empty or over the limit of {MAX_NUMBERS:,} items.")


def load_npy(path: Path) -> NDArray[Any]:
    with parsing(".npy"):
        files.check_size(path, path.stat().st_size)
        files.note_input(path)
        array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
        check_count(array)
        return np.array(array)


def load_npz(path: Path) -> dict[str, NDArray[Any]]:
    with parsing(".npz"), zipfile.ZipFile(path) as archive:
        check_inflation(path, sum(entry.file_size for entry in archive.infolist()))
        arrays = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
            for name in archive.namelist()
        }
        for array in arrays.values():
            check_count(array)
    return arrays
