"""Finding and reading protocol files, bundled or the user's own."""

import os
import tomllib
from pathlib import Path
from typing import Any

import msgspec

import faceland_protocols
from faceland_bench import files
from faceland_bench.errors import BenchError, located, unknown
from faceland_bench.protocol.spec import Protocol

FOLDER = Path(faceland_protocols.__file__).parent
MAX_BYTES = 1 << 20
_MOST_PARENTS = 16


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(files.read_text(path, MAX_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BenchError(f"{path}: is not valid TOML ({error}).") from error


def resolve(name: str, beside: Path) -> str:
    """A bundled name as it is, or a file's path taken from the folder `beside`."""
    return str((beside / name).absolute()) if name.lower().endswith(".toml") else name


def _path(name: str) -> Path:
    if name.lower().endswith(".toml"):
        return Path(name)
    if name.lower() not in names():
        raise unknown("protocol", name, names())
    return FOLDER / f"{name.lower()}.toml"


def _fields(path: Path, depth: int = 0) -> dict[str, Any]:
    """A file's fields over those of the protocol it extends, section by section."""
    if depth > _MOST_PARENTS:
        raise BenchError(f"{path}: extends itself, or over {_MOST_PARENTS} other protocols.")
    own = {"name": path.stem} | read_toml(path)
    sections = {key: value for key, value in own.items() if isinstance(value, dict)}
    for section in sections.values():
        if isinstance(section.get("manifest"), str):
            section["manifest"] = str((path.parent / section["manifest"]).absolute())
        elif "dataset" in section:
            section["manifest"] = None
        if isinstance(section.get("protocol"), str):
            section["protocol"] = resolve(section["protocol"], path.parent)
    if "extends" not in own:
        return own
    parent = _fields(_path(resolve(str(own.pop("extends")), path.parent)), depth + 1)
    if own.keys() & {"test", "split", "gallery", "probes"}:
        parent |= {"expect": {}, "folds": "reconstructed"}  # they described the parent's folds
    shared = sections.keys() & {key for key, value in parent.items() if isinstance(value, dict)}
    return parent | own | {key: parent[key] | own[key] for key in shared}


def get(protocol: files.PathLike | Protocol) -> Protocol:
    """A bundled protocol by name, or a `.toml` file by path."""
    if isinstance(protocol, Protocol):
        return protocol
    path = _path(os.fspath(protocol))
    with located(path):
        try:
            found = msgspec.convert(_fields(path), Protocol)
        except msgspec.ValidationError as error:
            raise BenchError(f"{error}.") from error
        if path.parent != FOLDER and found.name in names() and found != get(found.name):
            raise BenchError(f"differs from the bundled {found.name}, so give it another name.")
    return found


def datasets_of(protocol: Protocol) -> list[str]:
    """The named datasets that it tests and trains on, as far as its files are at hand."""
    other = protocol.train.protocol
    trainer = get(other) if other and (other in names() or os.path.isfile(other)) else protocol
    sections = (protocol.test, trainer.test, trainer.auxiliary)
    return list(dict.fromkeys(s.dataset for s in sections if s and s.dataset and not s.manifest))


def as_toml(protocol: Protocol) -> bytes:
    """The protocol as one self-contained file."""

    def given(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: given(item) for key, item in value.items() if item is not None}

    return msgspec.toml.encode(given(msgspec.to_builtins(protocol)))
