"""Weights on disk: safetensors, loaded strictly."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from faceland_bench import files
from faceland_bench.errors import BenchError, some

FILE_NAME = "model.safetensors"
State = dict[str, torch.Tensor]


def write(path: Path, state: Mapping[str, torch.Tensor]) -> None:
    copies = {
        k: v.detach().cpu().clone(memory_format=torch.contiguous_format) for k, v in state.items()
    }
    files.write(path, save(copies))


def read(path: Path) -> State:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise BenchError(f"{path}: is not a readable safetensors file ({error}).") from error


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
