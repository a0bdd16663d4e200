"""Random changes of shape, tone and surroundings for a batch of training crops."""

import torch
import torch.nn.functional as F
from torch import Tensor

from faceland_baselines.landmarks.crops import Batch
from faceland_baselines.landmarks.two_pass import focused
from faceland_baselines.layers import standardise, to_pixels, to_units, uniform, unit_grid


def _some(crops: Tensor, share: float) -> Tensor:
    return (torch.rand(len(crops), 1, 1, 1, device=crops.device) < share).float()


def _clouds(crops: Tensor, cells: int) -> Tensor:
    coarse = torch.randn(len(crops), 1, cells, cells, device=crops.device)
    return F.interpolate(coarse, crops.shape[-2:], mode="bicubic")


def bent(batch: Batch, amount: float) -> Batch:
    """A smooth warp that changes the face's proportions, and moves its points to match."""
    count, size, device = len(batch.crops), batch.crops.shape[-1], batch.crops.device
    waves = 2.5 * torch.randn(count, 2, 4, device=device)
    phases = 4 * uniform(count, 1, 4, device=device)
    heights = amount * uniform(count, 4, 2, device=device)

    def displacement(units: Tensor) -> Tensor:
        return (units @ waves + phases).sin() @ heights

    grid = unit_grid(size, device)
    grid = (grid + displacement(grid)).view(count, size, size, 2)
    moved = source = to_units(batch.points, size)
    for _ in range(6):
        moved = source - displacement(moved)
    crops = F.grid_sample(batch.crops, grid, padding_mode="border", align_corners=False)
    return batch._replace(crops=crops, points=to_pixels(moved, size))


def retoned(batch: Batch, amount: float, clutter: float) -> Batch:
    """Another camera and room: tone curve, uneven warmth, blur, noise and clutter."""
    crops, size, device = focused(batch.crops), batch.crops.shape[-1], batch.crops.device

    def each() -> Tensor:
        return uniform(len(crops), 1, 1, 1, device=device)

    crops = crops + amount * 0.35 * each() * (2.5 * each() * crops + 4 * each()).sin()
    crops = crops + amount * 0.4 * each() * (_clouds(crops, 4) + _clouds(crops, 9) / 2)
    soft = F.avg_pool2d(F.pad(crops, (1, 1, 1, 1), mode="replicate"), 3, 1)
    crops = (
        crops + amount * each() * (soft - crops) + amount * 0.15 * each() * torch.randn_like(crops)
    )

    centre = batch.points.mean(dim=1, keepdim=True)
    reach = (batch.points - centre).norm(dim=2).amax(dim=1).view(-1, 1, 1, 1)
    away = ((unit_grid(size, device) + 1) * (size / 2) - centre).norm(dim=2).view(
        crops.shape
    ) / reach
    outside = ((away - 1.9 - 0.3 * _clouds(crops, 4).clamp(-1.5, 3)) * 8).sigmoid() * _some(
        crops, clutter
    )
    scenery = 3 * each() - 2 + 2 * _clouds(crops, 5).sign() * each() + _clouds(crops, 12) * each()
    return batch._replace(crops=torch.lerp(crops, scenery, outside))


def thermal_like(batch: Batch) -> Batch:
    """Visible faces with their tones folded or inverted, so that only shape counts."""
    crops = standardise(batch.crops)
    pivot = 1.5 * uniform(len(crops), 1, 1, 1, device=crops.device)
    return batch._replace(crops=-(crops - pivot).abs())
