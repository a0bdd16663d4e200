"""Choosing a device, and the quickest safe way to compute on it."""

import os
from contextlib import AbstractContextManager
from typing import Any, Literal

import torch

from faceland_bench.errors import BenchError

Precision = Literal["auto", "float32", "bfloat16"]


def choose(requested: str) -> str:
    if requested == "auto":
        requested = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.empty(0, device=requested)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise BenchError(f"the device '{requested}' is not available. Try --device cpu.") from error
    if requested == "cuda" and "LOCAL_RANK" in os.environ:
        return f"cuda:{os.environ['LOCAL_RANK']}"
    return requested


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it; emulation is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, precision: Precision) -> AbstractContextManager[Any]:
    low = has_bfloat16(device) if precision == "auto" else precision == "bfloat16"
    return torch.autocast(device.type, torch.bfloat16, enabled=low)


def full_precision(tensor: torch.Tensor) -> AbstractContextManager[Any]:
    """For coordinates and losses, which bfloat16 would round by half a pixel."""
    return torch.autocast(tensor.device.type, enabled=False)


def channels_last(module: torch.nn.Module) -> torch.nn.Module:
    return module.to(memory_format=torch.channels_last)
