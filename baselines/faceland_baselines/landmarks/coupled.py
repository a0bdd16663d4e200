"""The training objectives of Poster et al. (2021): Eq. 2 alone, and the coupled network."""

import copy
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from faceland_baselines import devices
from faceland_baselines.landmarks.crops import Batch
from faceland_baselines.landmarks.dan import Dan
from faceland_baselines.landmarks.transfer import make_transfers, penalty
from faceland_baselines.layers import recomputed
from faceland_baselines.training import Objective


@dataclass(frozen=True)
class Lambdas:
    thermal: float = 1.0
    visible: float = 0.0
    weights: float = 0.0
    transfer: float = 0.0


def shape_loss(predicted: Tensor, batch: Batch) -> Tensor:
    """Eqs. 3 and 5: the norm of the whole shape's error in source pixels, over the eye distance."""
    return batch.errors(predicted).flatten(1).norm(dim=1).mean()


def _kernels(network: Dan) -> list[Tensor]:
    return [conv.get_parameter("weight") for conv in network.convs]


def _total(terms: dict[str, Tensor], lambdas: Lambdas, weights: list[Tensor]) -> dict[str, Tensor]:
    if lambdas.weights:
        terms["weights"] = torch.stack([weight.square().sum() for weight in weights]).sum()
    return {"loss": torch.stack([getattr(lambdas, k) * v for k, v in terms.items()]).sum()} | terms


class Single(Objective):
    """The baseline, which sees thermal images only."""

    def __init__(self, network: Dan, lambdas: Lambdas) -> None:
        super().__init__()
        self.thermal, self.lambdas = network, lambdas

    def forward(self, thermal: Batch) -> dict[str, Tensor]:
        terms = {"thermal": shape_loss(self.thermal(thermal.crops), thermal)}
        weights = [*_kernels(self.thermal), self.thermal.fc1.weight, self.thermal.fc2.weight]
        return _total(terms, self.lambdas, weights)

    def decoupled(self) -> Dan:
        return self.thermal


class Coupled(Objective):
    """A visible and a thermal DAN that share their fully connected layers.

    Siamese shares everything but the mean shape. The other methods keep batch norm per domain,
    and their thermal kernels come from the transfer modules.
    """

    def __init__(
        self, network: Dan, visible_shape: Tensor, method: str, width: float, lambdas: Lambdas
    ) -> None:
        super().__init__()
        self.method, self.lambdas = method, lambdas
        shared: list[nn.Module] = [network.convs, network.fc1, network.fc2]
        if method == "siamese":
            shared += [network.norms, network.fc1_norm]
        self.thermal = network
        self.visible = copy.deepcopy(network, {id(module): module for module in shared})
        self.visible.mean_shape.copy_(visible_shape)
        self.transfers = (
            None if method == "siamese" else make_transfers(method, _kernels(network), width)
        )

    def thermal_kernels(self) -> tuple[list[Tensor], Tensor | None]:
        visible = _kernels(self.visible)
        if self.transfers is None:
            return visible, None
        with devices.full_precision(visible[0]):
            pairs = [
                transfer(kernel) for transfer, kernel in zip(self.transfers, visible, strict=True)
            ]
        squares = torch.stack([square for _, square in pairs]).sum()
        return [kernel for kernel, _ in pairs], penalty(self.method, squares)

    def forward(self, thermal: Batch, visible: Batch) -> dict[str, Tensor]:
        kernels, transfer = self.thermal_kernels()
        weights = [*_kernels(self.visible), self.visible.fc1.weight, self.visible.fc2.weight]
        if transfer is None:  # one batch, so that the shared statistics are those used in training
            first, second = self.thermal.offsets(torch.cat([thermal.crops, visible.crops])).chunk(2)
        else:
            stream, crops = partial(self.thermal.offsets, kernels=kernels), thermal.crops
            lean = self.thermal.is_lean(crops)  # then one stream's feature maps are held at a time
            first = recomputed(stream, crops, self.thermal) if lean else stream(crops)
            second = self.visible.offsets(visible.crops)
        terms = {
            "thermal": shape_loss(self.thermal.mean_shape + first, thermal),
            "visible": shape_loss(self.visible.mean_shape + second, visible),
        }
        if transfer is not None:
            terms["transfer"] = transfer
        if self.method in ("llr", "lkr"):
            weights += kernels
        return _total(terms, self.lambdas, weights)

    @torch.no_grad()
    def decoupled(self) -> Dan:
        """The thermal half as a plain DAN."""
        network = copy.deepcopy(self.thermal)
        for own, kernel in zip(_kernels(network), self.thermal_kernels()[0], strict=True):
            own.copy_(kernel)
        return network
