"""The optimisers that a recipe can name."""

from typing import Any, Literal

import torch
from torch import nn

Name = Literal["adam", "adamw", "rmsprop", "rmsprop-tf", "sgd"]


class TensorFlowRmsProp(torch.optim.Optimizer):
    """RMSProp as in TensorFlow 1.14, which Poster et al. used.

    Unlike torch's, its mean square starts at one and its epsilon lies inside the root.
    """

    def __init__(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> None:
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
                parameter.addcdiv_(gradient, root, value=-group["lr"])


def make(
    name: Name, parameters: list[nn.Parameter], rate: float, decay: float
) -> torch.optim.Optimizer:
    shared: dict[str, Any] = {"lr": rate, "weight_decay": decay}
    if name == "rmsprop-tf":
        return TensorFlowRmsProp(parameters, **shared)
    if name == "rmsprop":
        return torch.optim.RMSprop(parameters, alpha=0.9, **shared)
    if name == "sgd":
        return torch.optim.SGD(parameters, momentum=0.9, **shared)
    kind = torch.optim.AdamW if name == "adamw" else torch.optim.Adam
    return kind(parameters, fused=True, **shared)
