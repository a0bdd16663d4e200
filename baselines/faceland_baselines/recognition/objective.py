"""LightCNN under any mix of the paper's loss terms: Eq. 16 and Algorithm 1."""

from collections.abc import Collection
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from msgspec import Meta
from torch import Tensor, nn

from faceland_baselines import devices, graphs, optimisers
from faceland_baselines.limits import Chance, NonNegative, Positive, Width
from faceland_baselines.recognition import losses
from faceland_baselines.recognition.lightcnn import LightCnn
from faceland_baselines.training import Objective, Recipe


class CdlSettings(Recipe, frozen=True, kw_only=True):
    """The defaults are the paper's fine-tuning recipe."""

    steps: Annotated[int, Meta(ge=1)] = 200_000
    optimiser: optimisers.Name = "sgd"
    rate: Positive = 1e-4
    schedule: Literal["constant", "geometric", "cosine"] = "geometric"
    decay: NonNegative = 5e-4
    init: str = ""
    """The official checkpoint, or a folder from `fbench pretrain`."""
    width: Width = 1.0
    size: Annotated[int, Meta(ge=16, le=512, multiple_of=16)] = 128
    standardise: bool = False
    """Standardise each crop, in place of the official values from 0 to 1."""
    dropout: Chance = 0.7
    per_subject: Annotated[int, Meta(ge=1)] = 2
    """Images of each domain that a subject brings to a batch."""
    shift: Annotated[float, Meta(ge=0, le=1)] = 1.0
    """How much of the paper's random crop, ±8 of 128 px, is used."""
    mirror: bool = True
    joint: bool = False
    """Crop, turn and mirror a subject's images of the two domains alike."""
    distort: NonNegative = 0.0
    """Random turning and scaling, which the paper does without; 1 is ±6° and ±8%."""
    tone: NonNegative = 0.0
    """Likewise, a random gamma between exp(-tone) and exp(tone)."""
    lambda_1: NonNegative = 1.0
    lambda_2: NonNegative = 1.0
    lambda_trace: NonNegative = 1e-3
    lambda_moments: NonNegative = 1.0
    margin: Positive = 0.5
    mu: Positive = 1e-2


class Supervised(Objective):
    """Terms are any of softmax, trace, ranking, mmd and cmd.

    With `trace`, each domain has its own classifier, W_N and W_V. A batch has one domain in its
    first half and the other in its second.
    """

    def __init__(
        self, network: LightCnn, start: Tensor, terms: Collection[str], settings: CdlSettings
    ) -> None:
        super().__init__()
        self.network, self.terms, self.settings = network, terms, settings
        heads = 2 if "trace" in terms else 1
        self.classifiers = nn.Parameter(start.repeat(heads, 1, 1), requires_grad="softmax" in terms)
        """(heads, classes, features)"""
        self.register_buffer("ramp", torch.zeros(()), persistent=False)

    def joined(self) -> Tensor:
        return self.classifiers.flatten(0, 1).T

    def before_step(self, progress: Tensor) -> None:
        self.get_buffer("ramp").copy_(
            progress if "softmax" in self.terms else torch.ones_like(progress)
        )
        if "trace" in self.terms:
            gamma = losses.iterated_gamma if graphs.are_available(progress.device) else losses.gamma
            self.gamma = gamma(self.joined().nan_to_num(), self.settings.mu)

    def forward(self, crops: Tensor, labels: Tensor) -> dict[str, Tensor]:
        features = self.network(crops).float()
        with devices.full_precision(features):
            return self.losses(features, labels)

    def losses(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        s, terms = self.settings, {}
        if "softmax" in self.terms:
            kept = F.dropout(features, s.dropout, self.training)
            logits = kept.unflatten(0, (len(self.classifiers), -1)) @ self.classifiers.mT
            terms["softmax"] = F.cross_entropy(logits.flatten(0, 1), labels)
        if "trace" in self.terms:
            terms["trace"] = losses.trace_norm(self.joined(), *self.gamma)
        if "ranking" in self.terms:
            domains = torch.arange(len(labels), device=labels.device) < len(labels) // 2
            terms["ranking"] = losses.ranking(features, labels, domains, s.margin)
        for name, discrepancy in (("mmd", losses.mmd), ("cmd", losses.cmd)):
            if name in self.terms:
                first, second = F.normalize(features, dim=1).chunk(2)
                terms[name] = discrepancy(first, second)
        factors: dict[str, float | Tensor] = {
            "softmax": s.lambda_1,
            "trace": s.lambda_1 * s.lambda_trace,
            "ranking": s.lambda_2 * self.get_buffer("ramp"),
            "mmd": s.lambda_moments,
            "cmd": s.lambda_moments,
        }
        return {"loss": torch.stack([factors[k] * v for k, v in terms.items()]).sum()} | terms
