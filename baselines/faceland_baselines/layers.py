"""Small tensor operations that several networks use."""

import copy
from itertools import pairwise
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)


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


def folded(network: Network) -> Network:
    """A copy for inference, with each batch norm merged into the layer declared just before it."""
    twin = copy.deepcopy(network).eval()
    for parent in list(twin.modules()):
        for (first, layer), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                parent.add_module(first, fuse_conv_bn_eval(layer, norm))
                parent.add_module(second, nn.Identity())
    return twin
