"""The optimisers that a recipe can name."""

from typing import Any, Literal

import torch
from torch import nn

from faceland_baselines import devices

Name = Literal["adam", "adamw", "muon", "rmsprop", "rmsprop-tf", "sgd"]
Rate = float | torch.Tensor
"""A tensor is for a step that is replayed as a CUDA graph."""


class TensorFlowRmsProp(torch.optim.Optimizer):
    """RMSProp as in TensorFlow 1.14, which Poster et al. used.

    Unlike torch's, its mean square starts at one and its epsilon lies inside the root.
    """

    def __init__(self, parameters: list[nn.Parameter], lr: Rate, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                gradient, state = parameter.grad, self.state[parameter]
                if group["weight_decay"]:
                    gradient = gradient.add(parameter, alpha=group["weight_decay"])
                if not state:
                    state["mean_square"] = torch.ones_like(parameter)
                state["mean_square"].mul_(0.9).addcmul_(gradient, gradient, value=0.1)
                root = state["mean_square"].add(1e-10).sqrt_()
                parameter.addcdiv_(gradient * -group["lr"], root)


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for 3×3 convolutions (Jordan et al. 2024), and AdamW for the rest.

    Its steps are scaled to the size of AdamW's (Liu et al. 2025), so one rate serves both.
    """

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None or parameter.shape[2:] != (3, 3):
                    continue
                state = self.state[parameter]
                if not state:
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(parameter))
                momentum = state["momentum"].lerp_(parameter.grad, 0.05)
                direction = parameter.grad.lerp_(momentum, 0.95).flatten(1)
                size = 0.2 * group["lr"] * max(direction.shape) ** 0.5
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(size * _orthogonalised(direction).view(parameter.shape).float())
                parameter.grad = None  # so that AdamW passes over it
        super().step()


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """The wide matrix with its singular values brought near one, by Newton-Schulz steps."""
    if devices.has_bfloat16(matrix.device):
        matrix = matrix.bfloat16()
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, 2.0315 * gram @ gram - 4.775 * gram, matrix, beta=3.4445)
    return matrix


def make(
    name: Name, parameters: list[nn.Parameter], rate: Rate, decay: float
) -> torch.optim.Optimizer:
    shared: dict[str, Any] = {"lr": rate, "weight_decay": decay}
    if name == "rmsprop-tf":
        return TensorFlowRmsProp(parameters, **shared)
    is_replayed = isinstance(rate, torch.Tensor)
    if name == "sgd":
        return torch.optim.SGD(parameters, momentum=0.9, fused=is_replayed or None, **shared)
    shared["capturable"] = is_replayed and parameters[0].is_cuda
    if name == "rmsprop":
        return torch.optim.RMSprop(parameters, alpha=0.9, **shared)
    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "muon": Muon}[name]
    return kind(parameters, fused=True, **shared)


def set_rate(optimiser: torch.optim.Optimizer, rate: float) -> None:
    for group in optimiser.param_groups:
        if isinstance(group["lr"], torch.Tensor):
            group["lr"].fill_(rate)
        else:
            group["lr"] = rate
