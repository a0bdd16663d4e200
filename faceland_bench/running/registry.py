"""Finding entrants, and settling their presets and settings."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import msgspec

from faceland_bench import files
from faceland_bench.errors import BenchError, needs_extra, unknown
from faceland_bench.running.entrant import Context, Entrant, Settings

GROUP = "faceland_bench.entrants"
_PRETRAINERS = "faceland_bench.pretrainers"
PRESETS = ("paper", "cpu", "smoke")


def names() -> list[str]:
    return list(dict.fromkeys(point.name for point in entry_points(group=GROUP)))


def find(name: str) -> type[Entrant]:
    """An installed entrant by name, or `module:Class` from the working folder or the path."""
    if ":" in name:
        module, _, attribute = name.rpartition(":")
        path = Path(module).absolute()
        folder, module = (
            (path.parent, path.stem) if module.endswith(".py") else (Path.cwd(), module)
        )
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        try:
            found = getattr(import_module(module), attribute)
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            raise BenchError(f"{name} cannot be loaded: {error}.") from error
    elif points := [
        *entry_points(group=GROUP, name=name),
        *entry_points(group=_PRETRAINERS, name=name),
    ]:
        with needs_extra("baselines"):
            found = points[0].load()
    else:
        raise unknown("entrant", name, names())
    if not (isinstance(found, type) and issubclass(found, Entrant) and hasattr(found, "task")):
        raise BenchError(f"{name} must subclass faceland_bench.running.Entrant and set its task.")
    return found


@dataclass(frozen=True)
class Choice:
    """An entrant with everything that decides its training, bar the data."""

    name: str
    kind: type[Entrant]
    preset: str | None
    changes: dict[str, Any]
    settings: Settings
    seed: int
    device: str

    @property
    def label(self) -> str:
        return self.name.rpartition(":")[2]

    def make(self, context: Context | None = None) -> Entrant:
        return self.kind(self.settings, context or Context(self.seed, self.device))

    def identity(self) -> bytes:
        inputs = [files.sha256(path) for path in self.make().inputs]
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


def choose(
    name: str,
    preset: str | None = None,
    changes: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Choice:
    """The default preset is `paper` on a GPU and `cpu` otherwise."""
    kind = find(name)
    device = kind.choose_device(device)
    if preset not in (None, *PRESETS, *kind.presets):
        raise unknown("preset", str(preset), {*PRESETS, *kind.presets})
    usual = "paper" if device.startswith("cuda") else "cpu"
    preset = next((p for p in (preset or usual, usual, *kind.presets) if p in kind.presets), None)
    base = kind.presets[preset] if preset else {}
    settings = settle(kind, base | kind.implied(dict(changes or {})) | dict(changes or {}))
    before, after = (msgspec.to_builtins(s) for s in (settle(kind, base), settings))
    changed = {key: value for key, value in after.items() if value != before[key]}
    return Choice(name, kind, preset, changed, settings, seed, device)
