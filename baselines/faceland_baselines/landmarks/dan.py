"""The single-stage Deep Alignment Network of Poster et al. (2021), Table 1 and Eq. 1."""

import copy
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval

from faceland_baselines import devices
from faceland_baselines.layers import scaled, standardise

CHANNELS = (64, 64, 128, 128, 256, 256, 512, 512)
HIDDEN = 256
MOMENTUM = 0.2  # TensorFlow's 0.8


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
        self.fc1_norm: nn.Module = nn.BatchNorm1d(hidden, momentum=MOMENTUM)
        self.fc2 = nn.Linear(hidden, 2 * points)
        self.register_buffer("mean_shape", torch.zeros(points, 2))

    def offsets(self, crops: Tensor, kernels: Sequence[Tensor] | None = None) -> Tensor:
        """The update to the mean shape. `kernels` stand in for the convolutions' own."""
        x = standardise(crops)
        for index, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            x = norm(conv(x) if kernels is None else F.conv2d(x, kernels[index], padding=1))
            # Pooling and ReLU commute, and ReLU costs a quarter as much afterwards.
            x = (F.max_pool2d(x, 2) if index % 2 else x).relu_()
        x = self.fc1_norm(self.fc1(self.dropout(x.flatten(1)))).relu()
        with devices.full_precision(x):
            return self.fc2(x.float()).unflatten(1, (-1, 2))

    def forward(self, crops: Tensor, kernels: Sequence[Tensor] | None = None) -> Tensor:
        return self.mean_shape + self.offsets(crops, kernels)

    def folded(self) -> "Dan":
        """A copy for inference, with each batch norm merged into the layer before it."""
        twin = copy.deepcopy(self).eval()
        pairs = zip(twin.convs, twin.norms, strict=True)
        twin.convs = nn.ModuleList(fuse_conv_bn_eval(conv, norm) for conv, norm in pairs)  # type: ignore
        twin.norms = nn.ModuleList(nn.Identity() for _ in twin.convs)
        twin.fc1, twin.fc1_norm = fuse_linear_bn_eval(twin.fc1, twin.fc1_norm), nn.Identity()  # type: ignore
        return twin
