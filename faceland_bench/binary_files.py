"""Arrays from the files of NumPy, MATLAB and PyTorch, within the limits and without pickles."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.errors import BenchError, needs_extra

MAX_NUMBERS = 1 << 27
"""The most numbers in an array that is built from a file: 1 GiB as float64."""
MAX_STORED_NUMBERS = 1 << 29
"""The most in one that is stored as such, which is twice IJB-C's 470,000 × 512."""
MAX_ARRAY_BYTES = 1 << 32
ARRAY_FILES = (".npy", ".npz", ".mat", ".pt", ".pth")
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


def size_limit(path: Path) -> int:
    return MAX_ARRAY_BYTES if path.suffix.lower() in ARRAY_FILES else files.MAX_BYTES


def check_inflation(path: Path, size: int) -> None:
    if size > min(size_limit(path), max(_SMALL, MAX_INFLATION * path.stat().st_size)):
        raise BenchError(
            f"inflates to {size:,} bytes. The limits are {size_limit(path):,} bytes and "
            f"{MAX_INFLATION} times the file's size; give one file a fold, uncompressed."
        )


def check_zip_inflation(path: Path, archive: zipfile.ZipFile) -> None:
    check_inflation(path, sum(member.file_size for member in archive.infolist()))


def check_count(array: NDArray[Any]) -> None:
    if array.size > MAX_STORED_NUMBERS or not array.itemsize:
        raise BenchError(
            f"has an array that is empty or over the limit of {MAX_STORED_NUMBERS:,} items."
        )


def load_npy(path: Path) -> NDArray[Any]:
    with parsing(".npy"):
        files.check_size(path, path.stat().st_size, MAX_ARRAY_BYTES)
        files.note_input(path)
        check_count(np.lib.format.open_memmap(path, mode="r"))  # this reads the header alone
        array: NDArray[Any] = np.load(path)
        return array


def load_npz(path: Path) -> dict[str, NDArray[Any]]:
    with parsing(".npz"), zipfile.ZipFile(path) as archive:
        check_zip_inflation(path, archive)
        arrays = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
            for name in archive.namelist()
        }
        for array in arrays.values():
            check_count(array)
    return arrays


def _hdf5_value(file: Any, variable: Any) -> NDArray[Any]:
    """MATLAB reverses the axes, keeps text as character codes, and a cell as a reference."""
    if variable.external or variable.is_virtual:
        raise BenchError("refers to data in other files, which are not read.")
    array: NDArray[Any] = variable[()].T
    if array.dtype.kind == "O":
        return np.array([_hdf5_value(file, file[cell]).squeeze() for cell in array.ravel()])
    if variable.attrs.get("MATLAB_class") == b"char":
        return np.array(["".join(map(chr, row)).rstrip() for row in array]).squeeze()
    return array.squeeze()


def _load_hdf5(path: Path) -> dict[str, NDArray[Any]]:
    with needs_extra("formats"):
        import h5py

    with h5py.File(path, "r") as file:
        variables = {}

        def note(name: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset):
                variables[name] = item

        file.visititems(note)  # this follows no link to another file
        check_inflation(path, sum(variable.nbytes for variable in variables.values()))
        return {
            name.rpartition("/")[2]: _hdf5_value(file, variable)
            for name, variable in variables.items()
            if not name.startswith("#")
        }


def load_mat(path: Path) -> dict[str, NDArray[Any]]:
    from scipy.io import loadmat, whosmat

    with parsing("MATLAB"):
        if files.read_bytes(path, MAX_ARRAY_BYTES, head=10) == b"MATLAB 7.3":
            arrays = _load_hdf5(path)
        else:
            check_inflation(path, sum(4 * int(np.prod(shape)) for _, shape, _ in whosmat(path)))
            content = loadmat(path, squeeze_me=True)
            arrays = {key: np.asarray(value) for key, value in content.items() if key[:2] != "__"}
        for array in arrays.values():
            check_count(array)
    return arrays


def load_tensors(path: Path) -> Any:
    """What `torch.save` wrote, if that is only tensors and plain containers."""
    with needs_extra("baselines"):
        import torch

    files.note_input(path)
    with parsing("PyTorch"), zipfile.ZipFile(path) as archive:
        check_zip_inflation(path, archive)
        content = torch.load(path, map_location="cpu", weights_only=True)
    for item in content.values() if isinstance(content, dict) else [content]:
        if isinstance(item, torch.Tensor):  # an expanded view is far larger than its storage
            check_inflation(path, item.numel() * item.element_size())
    return content
