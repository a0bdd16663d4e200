"""Finding entrants, and settling their presets and settings."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import msgspec

from faceland_bench import files
from faceland_bench.entrants.importing import ImportedEntrant, import_entrant
from faceland_bench.entrants.interface import Context, Entrant, Settings
from faceland_bench.entrants.opened_files import Opened, watching
from faceland_bench.errors import BenchError, needs_extra, unknown

GROUP = "faceland_bench.entrants"
_PRETRAINERS = "faceland_bench.pretrainers"
PRESETS = ("paper", "cpu", "smoke")


def names() -> list[str]:
    return list(dict.fromkeys(point.name for point in entry_points(group=GROUP)))


def _imported(name: str) -> ImportedEntrant:
    """An installed entrant by name, or `module:Class` from the working folder or the path."""
    if ":" in name:
        module, _, attribute = name.rpartition(":")
        folder = Path.cwd()
        if module.endswith(".py"):
            if not os.path.isfile(module):
                raise BenchError(f"{name} cannot be loaded: there is no file {module}.")
            folder, module = Path(module).absolute().parent, Path(module).stem
        try:
            return import_entrant(module, attribute, folder)
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            raise BenchError(f"{name} cannot be loaded: {str(error).rstrip('.')}.") from error
    for point in (
        *entry_points(group=GROUP, name=name),
        *entry_points(group=_PRETRAINERS, name=name),
    ):
        with needs_extra("baselines"):
            return import_entrant(point.module, point.attr)
    raise unknown("entrant", name, names())


def without_folder(name: str) -> str:
    """An entrant's name as results give it: `file.py:Class` without the place of the file."""
    return re.split(r"[/\\]", name)[-1]


def find(name: str) -> type[Entrant]:
    return _imported(name).kind


@dataclass(frozen=True)
class EntrantConfig:
    """An entrant with everything that decides its training, bar the data."""

    name: str
    imported: ImportedEntrant
    preset: str | None
    changes: dict[str, Any]
    settings: Settings
    seed: int
    device: str

    @property
    def kind(self) -> type[Entrant]:
        return self.imported.kind

    @property
    def label(self) -> str:
        return self.name.rpartition(":")[2]

    def make(self, context: Context | None = None) -> Entrant:
        return self.kind(self.settings, context or Context(self.seed, self.device))

    @cached_property
    def inputs(self) -> dict[str, str]:
        """The hash of each file that the entrant declares."""
        with watching(opened := Opened()):
            declared = list(map(os.fspath, self.make().inputs))
        self.remember(opened, set(map(os.path.abspath, declared)))
        return {path: files.sha256(path) for path in declared}

    def remember(self, opened: Opened, ignored: set[str]) -> None:
        self.imported.remember(
            opened, ignored | self.named_files, msgspec.json.encode(self.settings)
        )

    @property
    def loaded(self) -> set[str]:
        """The files that it was seen to load, besides those that it or its settings name."""
        known = self.imported.loaded
        return known[b""] | known.get(msgspec.json.encode(self.settings), set())

    @property
    def named_files(self) -> set[str]:
        """The files that its settings name."""
        values = msgspec.structs.astuple(self.settings)
        items = [i for v in values for i in (v if isinstance(v, list | tuple) else [v])]
        return {os.path.abspath(i) for i in items if isinstance(i, str) and os.path.isfile(i)}

    def identity(self) -> bytes:
        inputs = list(self.inputs.values())
        return msgspec.json.encode([self.name, self.settings, self.seed, inputs])


def settle(kind: type[Entrant], values: Mapping[str, Any]) -> Settings:
    fields = msgspec.to_builtins(kind.defaults)
    for key in values.keys() - fields.keys():
        raise unknown(f"setting of {kind.__name__} named", key, fields)
    try:
        return msgspec.convert(fields | dict(values), type(kind.defaults), strict=False)
    except msgspec.ValidationError as error:
        raise BenchError(f"a setting of {kind.__name__} is not valid: {error}.") from error


def share_out(entrants: Iterable[str], changes: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Give each entrant the changes that it has settings for. One that none has is an error."""
    fields = {name: find(name).defaults.__struct_fields__ for name in entrants}
    known = {key for keys in fields.values() for key in keys}
    for key in changes.keys() - known:
        raise unknown("setting", key, known)
    return {name: {k: v for k, v in changes.items() if k in keys} for name, keys in fields.items()}


def usual_preset(device: str) -> str:
    return "paper" if device.startswith("cuda") else "cpu"


def choose(
    name: str,
    preset: str | None = None,
    changes: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> EntrantConfig:
    """The default preset is `paper` on a GPU and `cpu` otherwise."""
    imported = _imported(name)
    kind = imported.kind
    device = kind.choose_device(device)
    if preset not in (None, *PRESETS, *kind.presets):
        raise unknown("preset", str(preset), {*PRESETS, *kind.presets})
    usual = usual_preset(device)
    preset = next((p for p in (preset or usual, usual, *kind.presets) if p in kind.presets), None)
    base = kind.presets[preset] if preset else {}
    settings = settle(kind, base | kind.implied(dict(changes or {})) | dict(changes or {}))
    before, after = (msgspec.to_builtins(s) for s in (settle(kind, base), settings))
    changed = {key: value for key, value in after.items() if value != before[key]}
    return EntrantConfig(name, imported, preset, changed, settings, seed, device)
