"""LightCNN-9 (Wu et al.), with the layer names of its official checkpoint."""

import pickle
from pathlib import Path

import torch
from torch import Tensor, nn

from faceland_baselines import weights
from faceland_baselines.layers import scaled, standardise
from faceland_bench.errors import BenchError


class _MaxOfHalves(torch.autograd.Function):
    """The element-wise maximum of the two halves of the channels.

    Autograd's own rule for `maximum` makes eight passes over the feature map; this makes three.
    """

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, x: Tensor) -> Tensor:
        first, second = x.chunk(2, dim=1)
        ctx.save_for_backward(torch.ge(first, second, out=torch.empty_like(first)))
        return torch.maximum(first, second)

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, grad: Tensor) -> Tensor:
        (first_won,) = ctx.saved_tensors  # type: ignore[attr-defined]
        layout = torch.channels_last if grad.dim() == 4 else torch.contiguous_format
        shape = (len(grad), 2 * grad.shape[1], *grad.shape[2:])
        both = torch.empty(shape, dtype=grad.dtype, device=grad.device, memory_format=layout)
        first, second = both.chunk(2, dim=1)
        torch.sub(grad, torch.mul(grad, first_won, out=first), out=second)
        return both


class MaxFeatureMap(nn.Module):
    def __init__(self, layer: nn.Conv2d | nn.Linear) -> None:
        super().__init__()
        self.filter = layer

    def forward(self, x: Tensor) -> Tensor:
        x = self.filter(x)
        if x.requires_grad and not torch.compiler.is_compiling():
            return _MaxOfHalves.apply(x)
        return torch.maximum(*x.chunk(2, dim=1))


def _conv(inputs: int, outputs: int, kernel: int) -> MaxFeatureMap:
    return MaxFeatureMap(nn.Conv2d(inputs, 2 * outputs, kernel, padding=kernel // 2))


class Group(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv_a, self.conv = _conv(inputs, inputs, 1), _conv(inputs, outputs, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(self.conv_a(x))


class LightCnn(nn.Module):
    """Grey crops with values from 0 to 1 to unnormalised embeddings."""

    def __init__(self, width: float = 1.0, size: int = 128, standardised: bool = False) -> None:
        super().__init__()
        a, b, c, d = (scaled(count, width) for count in (48, 96, 192, 128))
        pool = nn.MaxPool2d(2, ceil_mode=True)
        self.features = nn.Sequential(
            _conv(1, a, 5),
            pool,
            Group(a, b),
            pool,
            Group(b, c),
            pool,
            Group(c, d),
            Group(d, d),
            pool,
        )
        self.dimension, self.standardised = scaled(256, max(width, 0.5)), standardised
        self.fc1 = MaxFeatureMap(nn.Linear(d * (-(-size // 16)) ** 2, 2 * self.dimension))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                # Xavier by fan-in for convolutions and a Gaussian for fc1, of the same variance.
                start = (
                    nn.init.kaiming_uniform_
                    if isinstance(layer, nn.Conv2d)
                    else nn.init.kaiming_normal_
                )
                start(layer.weight, nonlinearity="linear")
                nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, crops: Tensor) -> Tensor:
        return self.fc1(
            self.features(standardise(crops) if self.standardised else crops).flatten(1)
        )


def read_checkpoint(path: Path) -> weights.State:
    """The official `.pth.tar`, or safetensors, without the classifier. No code in it is run."""
    if path.suffix == ".safetensors":
        state = weights.read(path)
    else:
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
            state = dict(content.get("state_dict", content))
        except pickle.UnpicklingError as error:
            raise BenchError(f"{path}: holds more than tensors, so it is not loaded.") from error
        except Exception as error:  # torch raises all manner of errors on a damaged file
            raise BenchError(
                f"{path}: is not a PyTorch checkpoint ({str(error)[:100]})."
            ) from error
    named = {str(key).removeprefix("module."): value for key, value in state.items()}
    return {k: v for k, v in named.items() if isinstance(v, Tensor) and not k.startswith("fc2.")}
