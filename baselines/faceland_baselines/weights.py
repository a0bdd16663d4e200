"""Weights on disk: safetensors, loaded strictly."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save

from faceland_baselines import MARKS
from faceland_bench import files
from faceland_bench.errors import BenchError, some

FILE_NAME = "model.safetensors"
State = dict[str, torch.Tensor]


def write(path: Path, state: Mapping[str, torch.Tensor], seen: Sequence[str] = ()) -> None:
    """`seen` are the marks of what the weights were trained on."""
    copies = {
        k: v.detach().cpu().clone(memory_format=torch.contiguous_format) for k, v in state.items()
    }
    files.write(path, save(copies, {MARKS: " ".join(seen)} if seen else None))


def read(path: Path) -> State:
    """Not mapped into memory, since Windows cannot replace a file that is."""
    try:
        return load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise BenchError(f"{path}: is not a readable safetensors file ({error}).") from error


def marks(path: str) -> list[str]:
    """What `write` was told that these weights have seen; nothing for any other file."""
    with suppress(SafetensorError), safe_open(path, "pt") as file:
        return str((file.metadata() or {}).get(MARKS, "")).split()
    return []


def restore(module: torch.nn.Module, state: Mapping[str, torch.Tensor], source: object) -> None:
    """Load every tensor, or refuse and name those that do not fit."""
    own = module.state_dict()
    problems = [f"{key} is missing" for key in own if key not in state]
    problems += [f"{key} is unexpected" for key in state if key not in own]
    problems += [
        f"{key} is {tuple(state[key].shape)}, not {tuple(own[key].shape)}"
        for key in own
        if key in state and state[key].shape != own[key].shape
    ]
    if problems:
        raise BenchError(f"{source}: does not fit {type(module).__name__}: {some(problems, 3)}.")
    module.load_state_dict(state)
