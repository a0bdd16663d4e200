"""The transfer modules that tie a visible convolution to its thermal twin (Eqs. 11 to 20).

Each maps the visible kernel (K, C_in, 3, 3) to the thermal one and a sum of squares.
"""

import torch
from torch import Tensor, nn

from faceland_baselines.layers import scaled

RPT_SIZES = (
    (None, 32),
    (32, 32),
    (32, 64),
    (64, 64),
    (64, 128),
    (128, 128),
    (128, 256),
    (256, 256),
)
"""Table 2: P and Q of conv1 to conv8."""


class LinearTransfer(nn.Module):
    """LLR (Eq. 11) with one scale and bias a layer, or LKR (Eq. 15) with one a kernel."""

    def __init__(self, visible: Tensor, per_kernel: bool) -> None:
        super().__init__()
        count = len(visible) if per_kernel else 1
        self.thermal = nn.Parameter(visible.detach().clone())
        self.scale = nn.Parameter(torch.ones(count))
        self.bias = nn.Parameter(torch.zeros(count))

    def forward(self, visible: Tensor) -> tuple[Tensor, Tensor]:
        mapped = self.scale.view(-1, 1, 1, 1) * visible + self.bias.view(-1, 1, 1, 1)
        return self.thermal, (mapped - self.thermal).square().sum()


class ResidualTransfer(nn.Module):
    """RPT (Eqs. 17, 18 and 20). With P of None, the input side is neither encoded nor decoded."""

    def __init__(self, visible: Tensor, p: int | None, q: int) -> None:
        super().__init__()
        k, c = visible.flatten(1).shape

        def matrix(rows: int, columns: int, spread: float) -> nn.Parameter:
            return nn.Parameter(torch.randn(rows, columns) * spread)

        self.a_encode = None if p is None else matrix(p, c, c**-0.5)
        self.b_encode = matrix(k, q, k**-0.5)
        self.u = nn.Parameter(torch.zeros(p or c, q))
        self.a_decode = None if p is None else matrix(c, p, p**-0.5)
        self.b_decode = matrix(q, k, q**-0.5)
        with torch.no_grad():  # Eq. 19 is infinite at zero, so start small but not there
            self.b_decode.mul_(0.1 / self.residual(visible).norm().clamp_min(1e-6))

    def residual(self, visible: Tensor) -> Tensor:
        theta = visible.flatten(1).T
        encoded = (theta if self.a_encode is None else self.a_encode @ theta) @ self.b_encode
        decoded = (encoded + self.u).relu() @ self.b_decode
        return decoded if self.a_decode is None else self.a_decode @ decoded

    def forward(self, visible: Tensor) -> tuple[Tensor, Tensor]:
        residual = self.residual(visible)
        return visible + residual.T.reshape(visible.shape), residual.square().sum()


def make_transfers(method: str, kernels: list[Tensor], width: float) -> nn.ModuleList:
    if method == "rpt":
        return nn.ModuleList(
            ResidualTransfer(kernel, p and scaled(p, width), scaled(q, width))
            for kernel, (p, q) in zip(kernels, RPT_SIZES, strict=True)
        )
    return nn.ModuleList(LinearTransfer(kernel, method == "lkr") for kernel in kernels)


def penalty(method: str, squares: Tensor) -> Tensor:
    """The transfer loss from the modules' summed squares: Eq. 19 for RPT."""
    return squares - squares.log() if method == "rpt" else squares
