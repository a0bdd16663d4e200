"""Bounded reads and atomic writes. What a user names as an output goes through `outputs`."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from faceland_bench.errors import BenchError

PathLike = str | os.PathLike[str]
MAX_BYTES = 1 << 30
_HEAD = 4096
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1251", "gb18030", "cp932"]
_INPUTS: ContextVar[set[PathLike] | None] = ContextVar("inputs", default=None)


@contextmanager
def recording(inputs: set[PathLike]) -> Iterator[None]:
    """Add every file that is read inside the block to `inputs`."""
    token = _INPUTS.set(inputs)
    try:
        yield
    finally:
        _INPUTS.reset(token)


def note_input(path: PathLike) -> None:
    if (inputs := _INPUTS.get()) is not None:
        inputs.add(path)


def several(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def read_bytes(path: PathLike, limit: int = MAX_BYTES, head: int = -1) -> bytes:
    """The whole file, or its first `head` bytes."""
    note_input(path)
    try:
        with open(path, "rb", buffering=0) as file:
            check_size(path, os.fstat(file.fileno()).st_size, limit)
            return file.read(head)
    except OSError as error:
        raise BenchError(f"{path}: cannot be read ({error.strerror}).") from error


def check_size(path: PathLike, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise BenchError(f"{path}: holds {size:,} bytes, over the limit of {limit:,} for one file.")


def decode(data: bytes, path: PathLike) -> str:
    """UTF-8, or else UTF-16 or one of the Windows code pages."""
    if b"\0" not in data[:_HEAD]:
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    from charset_normalizer import from_bytes

    text = str(from_bytes(data, threshold=1.0, cp_isolation=_ENCODINGS).best() or "\0")
    if re.search(r"[\x00-\x08]", text[:_HEAD]):
        raise BenchError(f"{path}: is a binary file, where text was expected.")
    return text.removeprefix("\ufeff")


def as_utf8(data: bytes, path: PathLike) -> bytes:
    return data if data.isascii() and b"\0" not in data[:_HEAD] else decode(data, path).encode()


def read_text(path: PathLike, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def walk(folder: PathLike) -> list[str]:
    """Every visible file below `folder`, as sorted relative paths with forward slashes."""
    if not os.path.isdir(folder):
        raise BenchError(f"{folder}: is not a folder. Unpack an archive before using it.")
    found = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        prefix = (Path(parent).relative_to(folder).as_posix() + "/").removeprefix("./")
        found += [prefix + name for name in names if not name.startswith(".")]
    return sorted(found)


def scratch_beside(path: Path) -> Path:
    """An unused hidden name in the same folder, from which a rename is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex[:12]}{path.suffix}")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    scratch = scratch_beside(Path(path))
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write(path: PathLike, content: str | bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def sha256(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_hash(parts: Iterable[bytes], length: int = 10) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:length]


def home() -> Path:
    """Where imported datasets and caches are kept."""
    if folder := os.environ.get("FBENCH_HOME"):
        return Path(folder).expanduser()
    from platformdirs import user_data_path

    return user_data_path("faceland-bench", appauthor=False)
