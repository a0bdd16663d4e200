"""The single-stage Deep Alignment Network of Poster et al. (2021), Table 1 and Eq. 1."""

from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from faceland_baselines import devices
from faceland_baselines.layers import folded, recomputed, scaled, standardise

CHANNELS = (64, 64, 128, 128, 256, 256, 512, 512)
HIDDEN = 256
MOMENTUM = 0.2  # TensorFlow's 0.8
LEAN_ABOVE = 1 << 26  # numbers in the first feature map


class Dan(nn.Module):
    """Crops to points in crop pixels. Batch norm follows each convolution and fc1."""

    mean_shape: Tensor

    def __init__(
        self, points: int = 5, width: float = 1.0, size: int = 112, dropout: float = 0.5
    ) -> None:
        super().__init__()
        channels = [1, *(scaled(count, width) for count in CHANNELS)]
        hidden = max(scaled(HIDDEN, width), min(HIDDEN, 2 * points), 32)
        pairs = zip(channels, channels[1:], strict=False)
        self.convs = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1, bias=False) for a, b in pairs)
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(count, momentum=MOMENTUM) for count in channels[1:]
        )
        self.dropout = nn.Dropout(dropout)
        self.fc1 = nn.Linear(channels[-1] * (size // 16) ** 2, hidden, bias=False)
        self.fc1_norm = nn.BatchNorm1d(hidden, momentum=MOMENTUM)
        self.fc2 = nn.Linear(hidden, 2 * points)
        self.register_buffer("mean_shape", torch.zeros(points, 2))

    def _stage(self, index: int, x: Tensor, kernels: Sequence[Tensor] | None) -> Tensor:
        """From one convolution's output to the next one's. The first stage starts at the crops."""

        def conv(number: int, x: Tensor) -> Tensor:
            if kernels is None:
                return self.convs[number](x)
            return F.conv2d(x, kernels[number], padding=1)

        x = self.norms[index](x if index else conv(0, x))
        # Pooling and ReLU commute, and ReLU costs a quarter as much afterwards.
        x = (F.max_pool2d(x, 2) if index % 2 else x).relu_()
        return conv(index + 1, x) if index + 1 < len(self.convs) else x

    def is_lean(self, crops: Tensor) -> bool:
        """Whether this batch is large enough to trade some recomputing for memory."""
        if not (self.training and crops.is_cpu):
            return False
        return crops.numel() * len(self.convs[0].get_parameter("weight")) > LEAN_ABOVE

    def offsets(self, crops: Tensor, kernels: Sequence[Tensor] | None = None) -> Tensor:
        """The update to the mean shape. `kernels` stand in for the convolutions' own."""
        x, lean = standardise(crops), self.is_lean(crops)
        for index in range(len(self.convs)):
            stage = partial(self._stage, index, kernels=kernels)
            x = recomputed(stage, x, self) if lean else stage(x)
        x = self.fc1_norm(self.fc1(self.dropout(x.flatten(1)))).relu()
        with devices.full_precision(x):
            return self.fc2(x.float()).unflatten(1, (-1, 2))

    def forward(self, crops: Tensor, kernels: Sequence[Tensor] | None = None) -> Tensor:
        return self.mean_shape + self.offsets(crops, kernels)

    def folded(self) -> Dan:
        pairs = {f"convs.{index}": f"norms.{index}" for index in range(len(self.convs))}
        return folded(self, pairs | {"fc1": "fc1_norm"})
