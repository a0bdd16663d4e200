"""Where imported datasets live, and what to tell someone who lacks one."""

import os
from dataclasses import replace
from pathlib import Path

from faceland_bench import files
from faceland_bench.datasets.dataset import find
from faceland_bench.datasets.manifest import FILE_NAME, Manifest, read_manifest
from faceland_bench.errors import BenchError


def how_to_get(dataset: str) -> str:
    known = find(dataset)
    if known is None or known.is_generic:
        return f"Run: fbench data import folder FOLDER --pattern PATTERN --name {dataset}"
    if known.generate:
        return "This synthetic set is generated on first use."
    command = f"fbench data import {dataset} FOLDER {known.needs}".rstrip()
    return f"It is the {known.title}. {known.how_to_get}\nThen run: {command}"


def is_at_hand(dataset: str) -> bool:
    return holds(files.home(), dataset) or bool((known := find(dataset)) and known.generate)


def locate(dataset: str, data: files.PathLike | None = None) -> Path:
    """The manifest of an imported dataset, or the one that `data` names."""
    if data is not None:
        choices = (Path(data), Path(data, FILE_NAME), Path(data, dataset, FILE_NAME))
        if found := next((path for path in choices if path.is_file()), None):
            return found
        raise BenchError(f"{data}: holds no {FILE_NAME}. {how_to_get(dataset)} -o {data}")
    path = files.home() / dataset / FILE_NAME
    if not path.is_file():
        if (known := find(dataset)) is None or known.generate is None:
            raise BenchError(f"The dataset '{dataset}' is not imported. {how_to_get(dataset)}")
        known.generate(path.parent)
    return path


def holds(folder: files.PathLike, dataset: str) -> bool:
    return bool(dataset) and Path(folder, dataset, FILE_NAME).is_file()


def load(dataset: str, data: files.PathLike | None = None) -> Manifest:
    return replace(read_manifest(locate(dataset, data)), dataset=dataset)


def named_or_at(name: files.PathLike) -> Manifest:
    """A manifest by its path, or else an imported dataset by its name."""
    is_name = not os.path.exists(name) and Path(name).name == str(name) and not Path(name).suffix
    return load(str(name)) if is_name else read_manifest(name)


def imported() -> list[str]:
    return sorted(path.parent.name for path in files.home().glob(f"*/{FILE_NAME}"))
