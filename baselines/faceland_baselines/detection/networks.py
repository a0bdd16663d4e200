"""The finder and the landmarker, in torch. Users run their ONNX form."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from faceland_baselines import devices
from faceland_baselines.detection.inputs import CROP, STRIDE
from faceland_baselines.layers import unit_grid
from faceland_baselines.resnet import Trunk

PLACES = 70
"""iBUG's 68 points, then the top left and the bottom right of the face's box."""


def _convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = _convolution(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)


class Finder(nn.Module):
    """(N, 1, H, W) local contrast -> (N, 5, H / 8, W / 8).

    At each place: the logit of a face, the offset of its box's centre in strides, and the
    logarithms of the box's width and height in strides.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_convolution(1, 32, 4, 7), _convolution(32, 32, 2), _Residual(32))
        self.middle = nn.Sequential(_convolution(32, 64, 2), _Residual(64), _Residual(64))
        self.coarse = nn.Sequential(
            _convolution(64, 96, 2), _Residual(96), _Residual(96), nn.Conv2d(96, 64, 1)
        )
        self.merge_middle, self.merge_fine = _convolution(64, 32), _convolution(32, 32)
        self.output = nn.Conv2d(32, 5, 1)
        self.output.bias = nn.Parameter(torch.tensor([-5.0, 0, 0, 1, 1]))

    def forward(self, pictures: Tensor) -> Tensor:
        fine = self.fine(pictures)
        middle = self.middle(fine)
        middle = self.merge_middle(middle + _doubled(self.coarse(middle)))
        return self.output(self.merge_fine(fine + _doubled(middle)))


class Landmarker(nn.Module):
    """(N, 2, CROP, CROP) exposures -> (N, PLACES, 3) places and (N, 3) judgements.

    A place is x, y and the logarithm of its expected error, in the crop's pixels. The judgements
    are the logit of a face, and the head's yaw and pitch in radians.
    """

    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk(inputs=2)
        _, fine, coarse = self.trunk.channels
        self.narrow, self.merge = nn.Conv2d(coarse, fine, 1), _convolution(fine, fine)
        self.maps = nn.Conv2d(fine, 4 * PLACES, 1)
        self.maps.weight.data *= 0.1
        self.judge = nn.Linear(coarse, 3)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        fine, coarse = self.trunk(crops)
        maps = self.maps(self.merge(fine + _doubled(self.narrow(coarse))))
        judgements = self.judge(coarse.mean(dim=(2, 3)))
        with devices.full_precision(maps):
            # Every cell votes for each place, with a weight, an offset and an error.
            votes = maps.float().permute(0, 2, 3, 1).flatten(1, 2)
            logits, *values = votes.chunk(4, dim=2)
            weights = logits.softmax(dim=1)
            right, down, error = ((value * weights).sum(dim=1) for value in values)
            cells = (unit_grid(CROP // STRIDE, maps.device) + 1) * (CROP / 2)
            places = weights.transpose(1, 2) @ cells + torch.stack([right, down], dim=-1) * STRIDE
            return torch.cat([places, error[..., None]], dim=-1), judgements.float()
