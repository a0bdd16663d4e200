"""Small tensor operations that several networks use."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval
from torch.utils.checkpoint import checkpoint


def standardise(crops: Tensor) -> Tensor:
    """(x - mean) / std for each crop; zeros for a flat one.

    Taking off one pixel first keeps a narrow band of 16-bit values exact in float32.
    """
    centred = crops - crops[:, :, :1, :1]
    centred = centred - centred.mean(dim=(1, 2, 3), keepdim=True)
    spread = centred.square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
    flat = spread <= 3e-7 * crops[:, :, :1, :1].abs()
    return torch.where(flat, 0.0, centred / spread.clamp_min(1e-20))


def unit_grid(size: int, device: torch.device) -> Tensor:
    """(size × size, 2): the (x, y) of each pixel's centre, in a square from -1 to 1."""
    steps = (torch.arange(size, device=device) * 2 + 1) / size - 1
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1).flatten(0, 1)


def to_units(pixels: Tensor, size: int) -> Tensor:
    """From a crop's pixel coordinates to those that run from -1 to 1."""
    return (pixels + 0.5) * (2 / size) - 1


def to_pixels(units: Tensor, size: int) -> Tensor:
    return (units + 1) * (size / 2) - 0.5


def resample(images: Tensor, linear: Tensor, shift: Tensor, size: int) -> Tensor:
    """Sample each image at `linear @ u + shift`, with u and the image both running from -1 to 1."""
    grid = unit_grid(size, images.device) @ linear.mT + shift[:, None]
    return F.grid_sample(
        images, grid.view(-1, size, size, 2), padding_mode="border", align_corners=False
    )


def rotations(angles: Tensor) -> Tensor:
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([cos, -sin, sin, cos], dim=-1).view(-1, 2, 2)


def uniform(*shape: int, device: torch.device) -> Tensor:
    """Random numbers from -1 to 1."""
    return torch.rand(*shape, device=device) * 2 - 1


def scaled(channels: int, width: float) -> int:
    return max(2, round(channels * width))


def recomputed(stage: Callable[[Tensor], Tensor], x: Tensor, network: nn.Module) -> Tensor:
    """Keep only `x` for the backward pass, which runs `stage` again with the norms held still."""

    @contextmanager
    def still() -> Iterator[None]:
        kinds = nn.BatchNorm1d | nn.BatchNorm2d
        momenta = {norm: norm.momentum for norm in network.modules() if isinstance(norm, kinds)}
        try:
            for norm in momenta:
                norm.momentum = 0.0
            yield
        finally:
            for norm, momentum in momenta.items():
                norm.momentum = momentum

    if torch.compiler.is_compiling():  # the compiler makes its own choice of what to keep
        return stage(x)
    return checkpoint(stage, x, use_reentrant=False, context_fn=lambda: (nullcontext(), still()))


def folded[Network: nn.Module](network: Network, pairs: Mapping[str, str] | None = None) -> Network:
    """A copy for inference, with each batch norm merged into the layer that feeds it.

    `pairs` names each layer's norm. By default, that is the one declared just after a convolution.
    """
    twin = copy.deepcopy(network).eval()
    adjacent = {
        first: second
        for (first, layer), (second, norm) in pairwise(twin.named_modules())
        if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
    }
    for first, second in (pairs or adjacent).items():
        layer, norm = twin.get_submodule(first), twin.get_submodule(second)
        fuse: Any = fuse_linear_bn_eval if isinstance(layer, nn.Linear) else fuse_conv_bn_eval
        twin.set_submodule(first, fuse(layer, norm))
        twin.set_submodule(second, nn.Identity())
    return twin
