"""Training crops, decoded once, and the batches that are cut from them on the device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from faceland_baselines import devices
from faceland_baselines.layers import resample, to_pixels
from faceland_baselines.stored_crops import StoredCrops
from faceland_bench.imaging.geometry import box_maps
from faceland_bench.metrics.arrays import Floats
from faceland_bench.running import LabelledFaces


class Batch(NamedTuple):
    crops: Tensor
    points: Tensor
    """In crop pixels."""
    to_error: Tensor
    """(N, 2, 2): from a step in crop pixels to one in source pixels over the normaliser."""
    labelled: Tensor
    """(N, points): 1 for a labelled point, and 0 for one whose place is only estimated."""

    def errors(self, predicted: Tensor) -> Tensor:
        """Each point's error vector, which is zero for an unlabelled point."""
        with devices.full_precision(predicted):
            return ((predicted - self.points) * self.labelled[..., None]) @ self.to_error.mT

    def mean(self, values: Tensor) -> Tensor:
        """The mean over the faces of each one's mean over its labelled points."""
        return ((values * self.labelled).sum(dim=1) / self.labelled.sum(dim=1)).mean()


class CropCache:
    """Each face's box, with room to move it by `reach` pixels, standardised in float16."""

    def __init__(
        self, faces: LabelledFaces, size: int, reach: Floats, mirror: list[int] | None, device: str
    ) -> None:
        room = reach[:, None] * np.array([-1, -1, 1, 1])
        regions, extent = faces.boxes + room, faces.boxes[:, 2:] - faces.boxes[:, :2]
        stored = size
        if reach.any():  # finer than the crop, so that sampling twice does not blur
            wanted = 1.5 * size * np.median(1 + 2 * reach[:, None] / extent)
            stored = max(size, int(wanted))
        crops, _ = faces.crops(stored, box_maps(regions, stored), dtype=np.float16)
        centres = (faces.boxes[:, :2] + faces.boxes[:, 2:]) / 2

        def tensor(values: Floats) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self.size, self.device = size, torch.device(device)
        self.mirror = None if mirror is None else torch.tensor(mirror, device=device)
        self.images = StoredCrops(crops, device)
        self.points = tensor(faces.completed_points() - centres[:, None])
        self.labelled = tensor(faces.labelled.astype(np.float64))
        self.half_box, self.half_region = tensor(extent / 2), tensor(extent / 2 + reach[:, None])
        self.normalisers, self.jitter = tensor(faces.normalisers), tensor(faces.jitter)

    def __len__(self) -> int:
        return len(self.points)

    def cut(self, rows: Tensor, shifts: Tensor, flips: Tensor) -> Batch:
        """Crops of the boxes, whose corners move by `shifts` pixels."""
        half = self.half_box[rows]
        half = torch.maximum(half + (shifts[:, 2:] - shifts[:, :2]) / 2, half / 4)
        centre = (shifts[:, :2] + shifts[:, 2:]) / 2
        return self.sample(rows, centre, torch.diag_embed(half), flips, self.size)

    def sample(
        self, rows: Tensor, centre: Tensor, linear: Tensor, flips: Tensor, size: int
    ) -> Batch:
        """Crops that cover `centre + linear @ u` pixels from the box's middle, u from -1 to 1.

        Nothing is flipped where the scheme's mirror order is unknown.
        """
        points, labelled = self.points[rows], self.labelled[rows]
        if self.mirror is not None:
            linear = torch.stack(
                [torch.where(flips[:, None], -linear[..., 0], linear[..., 0]), linear[..., 1]],
                dim=2,
            )
            points = torch.where(flips[:, None, None], points[:, self.mirror], points)
            labelled = torch.where(flips[:, None], labelled[:, self.mirror], labelled)
        region = self.half_region[rows]
        crops = resample(
            self.images.batch(rows), linear / region[:, :, None], centre / region, size
        )
        units = (points - centre[:, None]) @ torch.linalg.inv_ex(linear).inverse.mT
        to_error = linear * (2 / size) / self.normalisers[rows, None, None]
        return Batch(crops, to_pixels(units, size), to_error, labelled)


def are_on_device(caches: list[CropCache]) -> bool:
    return all(cache.images.are_on_device for cache in caches)
