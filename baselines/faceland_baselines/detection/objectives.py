"""What the finder and the landmarker learn, from rendered pictures or from a user's."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from faceland_baselines.detection.inputs import LARGEST_FACE, STRIDE
from faceland_baselines.detection.networks import Finder, Landmarker
from faceland_baselines.training import Objective
from faceland_bench.imaging.crops import Pixels
from faceland_bench.metrics.arrays import Floats


def finder_targets(boxes: Floats, size: int, ignored: Floats | None = None) -> Pixels:
    """(6, cells, cells): what `Finder` should give at each place, then the place's weight.

    Places near a face's centre should find it. Those a little further off, and those in an
    `ignored` box, may say either.
    """
    cells = np.arange(size // STRIDE, dtype=np.float32)
    places = np.array(np.meshgrid(cells, cells))
    targets = np.zeros((6, *places.shape[1:]), np.float32)
    targets[5] = 1
    for box in [] if ignored is None else ignored:
        left, top, right, bottom = np.ceil(box / STRIDE - 0.5).clip(0).astype(int)
        targets[5, top:bottom, left:right] = 0
    for box in boxes:
        extent = (box[2:] - box[:2])[:, None, None] / STRIDE
        offsets = (box[:2] + box[2:])[:, None, None] / (2 * STRIDE) - 0.5 - places
        reach = (np.abs(offsets) / np.maximum(0.55, 0.18 * extent)).max(axis=0)
        targets[5, (reach < 2) & (targets[0] == 0)] = 0
        central = reach <= 1
        if extent.max() * STRIDE <= LARGEST_FACE and central.any():
            targets[0, central] = 1
            targets[1:3, central] = offsets[:, central]
            targets[3:5, central] = np.log(extent[:, 0])
            targets[5, central] = 2 / central.sum()
    return targets


class FinderObjective(Objective):
    def __init__(self, network: Finder) -> None:
        super().__init__()
        self.network = network

    def forward(self, pictures: Tensor, targets: Tensor) -> dict[str, Tensor]:
        output, is_face, weights = self.network(pictures).float(), targets[:, 0], targets[:, 5]
        faces = len(pictures) * 2
        found = F.binary_cross_entropy_with_logits(output[:, 0], is_face, weights, reduction="sum")
        gaps = (output[:, 1:] - targets[:, 1:5]).abs()
        misfit = (gaps[:, :2] / targets[:, 3:5].exp() * 2 + gaps[:, 2:]).sum(dim=1)
        box = (misfit * is_face * weights).sum()
        return {"loss": (found + box) / faces, "found": found / faces, "box": box / faces}


class LandmarkerObjective(Objective):
    """`mixing` makes the labelled places from the network's, and `weights` weigh their errors."""

    mixing: Tensor
    weights: Tensor

    def __init__(self, network: Landmarker, mixing: Floats, weights: Floats) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mixing", torch.tensor(mixing, dtype=torch.float32))
        self.register_buffer("weights", torch.tensor(weights / weights.sum(), dtype=torch.float32))

    def forward(self, crops: Tensor, places: Tensor, judgements: Tensor) -> dict[str, Tensor]:
        """The labels are laid out as the network's output, with NaN for what is not known."""
        predicted, judged = self.network(crops)
        predicted = (self.mixing[..., None] * predicted[:, None]).sum(dim=2)
        weights = self.weights * places[..., 0].isfinite() / len(crops)
        errors = ((predicted[..., :2] - places.nan_to_num()).square().sum(dim=-1) + 1e-4).sqrt()
        # The logarithm keeps points that cannot be seen from drowning those that can.
        points = (weights * errors.log1p()).sum()
        # This is least where the expected error is the mean of the true one.
        expected = predicted[..., 2].clamp(-3, 5)
        doubt = (weights * (errors.detach() * (-expected).exp() + expected)).sum()
        face = F.binary_cross_entropy_with_logits(judged[:, 0], judgements[:, 0])
        turn = judgements[:, 1:]
        pose = ((judged[:, 1:] - turn.nan_to_num()).abs() * turn.isfinite()).mean()
        loss = points + 0.1 * doubt + 0.5 * face + 0.2 * pose
        return {"loss": loss, "points": points, "face": face, "pose": pose}
