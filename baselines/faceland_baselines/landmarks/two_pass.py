"""The `faceland` network: a coarse look finds the face, and a close, levelled one measures it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from faceland_baselines import devices
from faceland_baselines.layers import resample, scaled, standardise, to_pixels, unit_grid
from faceland_baselines.resnet import Trunk


def similarity(template: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """The rotation with scale (N, 2, 2) and shift (N, 2) that best put a centred template on
    points.
    """
    x, y = template.unbind(dim=1)
    cos = (points[..., 0] * x + points[..., 1] * y).sum(dim=1)
    sin = (points[..., 1] * x - points[..., 0] * y).sum(dim=1)
    linear = torch.stack([cos, -sin, sin, cos], dim=1).view(-1, 2, 2) / template.square().sum()
    return linear, points.mean(dim=1)


def focused(crops: Tensor) -> Tensor:
    """Standardised by the middle of each crop, so that a cold background takes none of the
    contrast.
    """
    edge = crops.shape[-1] // 4
    middle = crops[:, :, edge:-edge, edge:-edge]
    mean = middle.mean(dim=(2, 3), keepdim=True)
    return (crops - mean) / ((middle - mean).square().mean(dim=(2, 3), keepdim=True) + 1e-6).sqrt()


class Locator(nn.Module):
    """Each cell at stride 8 votes for each point: a weight, an offset, and an expected error."""

    def __init__(self, points: int, width: float) -> None:
        super().__init__()
        self.trunk = Trunk(width)
        hidden = max(32, scaled(64, width))
        self.deep = nn.Conv2d(self.trunk.channels[2], hidden, 1)
        self.shallow = nn.Conv2d(self.trunk.channels[1], hidden, 1)
        self.mix = nn.Sequential(
            nn.Conv2d(hidden, hidden, 3, padding=1, bias=False), nn.BatchNorm2d(hidden), nn.ReLU()
        )
        self.votes = nn.Conv2d(hidden, 4 * points, 1)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Log weights (N, L, cells), positions (N, L, cells, 2) from -1 to 1, and log errors (N,
        L).
        """
        second, third = self.trunk(4 * F.softsign(focused(crops) / 3))
        x = self.mix(
            self.shallow(second)
            + F.interpolate(self.deep(third), scale_factor=2.0, mode="bilinear")
        )
        with devices.full_precision(x):
            cells = x.shape[-1]
            logits, dx, dy, spread = self.votes(x.float()).flatten(2).chunk(4, dim=1)
            positions = unit_grid(cells, x.device) + torch.stack([dx, dy], dim=-1) * (2 / cells)
            weights = (3 * logits).log_softmax(dim=2)
            return weights, positions, (weights.detach().exp() * spread).sum(dim=2) - 3


def consensus(weights: Tensor, positions: Tensor) -> Tensor:
    return (weights.exp()[..., None] * positions).sum(dim=2)


class TwoPass(nn.Module):
    """Square crops to (x, y, expected error) for each point, in crop pixels."""

    template: Tensor
    """The mean shape in the close look's frame."""
    mirror: Tensor
    """The points' mirror order; empty to do without the mirrored look."""

    def __init__(
        self, points: int, mirrored: int, width: float, coarse_size: int, fine_size: int
    ) -> None:
        super().__init__()
        self.coarse, self.fine = Locator(points, width), Locator(points, width)
        self.coarse_size, self.fine_size = coarse_size, fine_size
        self.register_buffer("template", torch.zeros(points, 2))
        self.register_buffer("mirror", torch.zeros(mirrored, dtype=torch.long))

    def forward(self, crops: Tensor) -> Tensor:
        crops, size = standardise(crops), crops.shape[-1]
        small = F.interpolate(crops, (2 * self.coarse_size,) * 2, mode="bilinear")
        rough = consensus(*self.coarse(F.avg_pool2d(small, 2))[:2])
        with devices.full_precision(crops):
            linear, shift = similarity(self.template, rough)
            close = resample(crops, linear, shift, self.fine_size)
        looks = self.fine(torch.cat([close, close.flip(3)]) if len(self.mirror) else close)
        with devices.full_precision(crops):
            points, spread = consensus(*looks[:2]), looks[2].exp()
            if len(self.mirror):
                points, spread = points.unflatten(0, (2, -1)), spread.unflatten(0, (2, -1))
                other = points[1][:, self.mirror] * points.new_tensor([-1, 1])
                disagreement = (points[0] - other).square().sum(dim=2) / 4
                spread = (
                    ((spread[0] + spread[1][:, self.mirror]) / 2).square() + disagreement
                ).sqrt()
                points = (points[0] + other) / 2
            points = points @ linear.mT + shift[:, None]
            spread = spread * linear[:, :, 0].square().sum(dim=1, keepdim=True).sqrt()
            return torch.cat([to_pixels(points, size), spread[..., None] * (size / 2)], dim=2)
