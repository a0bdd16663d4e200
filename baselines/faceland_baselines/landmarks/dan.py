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
LEAN_ABOVE = 1 << 26
"""Past this size of the first feature map, a CPU keeps only the convolutions' outputs."""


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
        """What follows convolution `index` - 1, and then convolution `index` if there is one."""
        if index:
            x = self.norms[index - 1](x)
            # Pooling and ReLU commute, and ReLU costs a quarter as much afterwards.
            x = (x if index % 2 else F.max_pool2d(x, 2)).relu_()
        if index == len(self.convs):
            return x
        return self.convs[index](x) if kernels is None else F.conv2d(x, kernels[index], padding=1)

    def offsets(self, crops: Tensor, kernels: Sequence[Tensor] | None = None) -> Tensor:
        """The update to the mean shape. `kernels` stand in for the convolutions' own."""
        x = self._stage(0, standardise(crops), kernels)
        lean = self.training and x.is_cpu and x.numel() > LEAN_ABOVE
        for index, norm in enumerate(self.norms, 1):
            stage = partial(self._stage, index, kernels=kernels)
            x = recomputed(stage, x, norm) if lean else stage(x)
        x = self.fc1_norm(self.fc1(self.dropout(x.flatten(1)))).relu()
        with devices.full_precision(x):
            return self.fc2(x.float()).unflatten(1, (-1, 2))

    def forward(self, crops: Tensor, kernels: Sequence[Tensor] | None = None) -> Tensor:
        return self.mean_shape + self.offsets(crops, kernels)

    def folded(self) -> "Dan":
        pairs = {f"convs.{index}": f"norms.{index}" for index in range(len(self.convs))}
        return folded(self, pairs | {"fc1": "fc1_norm"})
