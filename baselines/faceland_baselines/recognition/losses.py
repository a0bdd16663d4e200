"""The loss terms of Wu et al. (2018), which the entrants combine."""

import torch
import torch.nn.functional as F
from torch import Tensor

_ROOT_STEPS = 36
"""Enough for eigenvalues that differ by a factor of 10¹⁰."""


def _wide(weights: Tensor) -> Tensor:
    """In float64, and so on the CPU where the device lacks that type, as Apple's MPS does."""
    return (weights if weights.is_cuda else weights.cpu()).double()


@torch.no_grad()
def gamma(weights: Tensor, mu: float) -> tuple[Tensor, Tensor]:
    """Γ⁻¹ and tr Γ for W = [W_N W_V] of (features, classes): Eqs. 7 and 10, in float64."""
    wide = _wide(weights)
    values, vectors = torch.linalg.eigh(wide @ wide.T)
    roots = (values.clamp_min(0) + mu).sqrt()
    return (vectors / roots) @ vectors.T, roots.sum()


@torch.no_grad()
def iterated_gamma(weights: Tensor, mu: float) -> tuple[Tensor, Tensor]:
    """The same by Newton-Schulz steps (Higham 1997), since on a GPU `eigh` waits for the host."""
    wide = _wide(weights)
    identity = torch.eye(len(wide), dtype=wide.dtype, device=wide.device)
    squared = wide @ wide.T + mu * identity
    scale = squared.norm()
    root, inverse = squared / scale, identity
    for _ in range(_ROOT_STEPS):
        correction = torch.addmm(identity, inverse, root, beta=1.5, alpha=-0.5)
        root, inverse = root @ correction, correction @ inverse
    return inverse / scale.sqrt(), root.diagonal().sum() * scale.sqrt()


def trace_norm(weights: Tensor, inverse: Tensor, trace: Tensor) -> Tensor:
    """Eq. 5's variational form of the trace norm. With Γ fixed, its gradient is Γ⁻¹W."""
    wide = _wide(weights)
    return (((inverse @ wide) * wide).sum() + trace).to(weights.dtype).to(weights.device) / 2


def semi_hard(
    features: Tensor, labels: Tensor, domains: Tensor, margin: float
) -> tuple[Tensor, Tensor]:
    """Eq. 15 for every (anchor, positive, negative): the mask, and Eq. 14's term.

    The positive is of the other domain and the negative of the anchor's, in both directions.
    """
    unit = F.normalize(features, dim=1)
    squared = 2 - 2 * unit @ unit.T
    same_subject, same_domain = labels[:, None] == labels, domains[:, None] == domains
    gap = squared[:, None, :] - squared[:, :, None]
    roles = (same_subject & ~same_domain)[:, :, None] & (~same_subject & same_domain)[:, None, :]
    return roles & (gap > 0) & (gap < margin), margin - gap


def ranking(features: Tensor, labels: Tensor, domains: Tensor, margin: float) -> Tensor:
    """Eq. 14 as the mean over the semi-hard triplets; 0 if there are none."""
    mask, terms = semi_hard(features, labels, domains, margin)
    return (terms * mask).sum() / mask.sum().clamp_min(1)


def mmd(first: Tensor, second: Tensor) -> Tensor:
    """The squared maximum mean discrepancy with a linear kernel: first moments only."""
    return (first.mean(dim=0) - second.mean(dim=0)).square().sum()


def cmd(first: Tensor, second: Tensor, moments: int = 5, span: float = 2.0) -> Tensor:
    """Central moment discrepancy (Zellinger et al.), for values in an interval of `span`."""
    a, b = first / span, second / span
    total = (a.mean(dim=0) - b.mean(dim=0)).norm()
    a, b = a - a.mean(dim=0), b - b.mean(dim=0)
    for order in range(2, moments + 1):
        total = total + (a.pow(order).mean(dim=0) - b.pow(order).mean(dim=0)).norm()
    return total
