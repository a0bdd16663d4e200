"""Training crops, decoded once and kept on the device, and batches cut from them there."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from faceland_baselines import devices
from faceland_baselines.layers import resample, to_pixels
from faceland_bench.imaging.geometry import box_maps
from faceland_bench.metrics.arrays import Floats
from faceland_bench.running import LabelledFaces

_CACHE_BYTES = 1 << 30


class Batch(NamedTuple):
    crops: Tensor
    points: Tensor
    """In crop pixels."""
    to_error: Tensor
    """(N, 2, 2): from a step in crop pixels to one in source pixels over the normaliser."""

    def errors(self, predicted: Tensor) -> Tensor:
        with devices.full_precision(predicted):
            return (predicted - self.points) @ self.to_error.mT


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
            stored = max(size, int(min(wanted, math.sqrt(_CACHE_BYTES / 2 / len(faces)))))
        crops, _ = faces.crops(stored, box_maps(regions, stored), dtype=np.float16)
        centres = (faces.boxes[:, :2] + faces.boxes[:, 2:]) / 2

        def tensor(values: Floats) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self.size, self.device = size, torch.device(device)
        self.mirror = None if mirror is None else torch.tensor(mirror, device=device)
        self.images = torch.from_numpy(crops)[:, None].to(device)
        self.points = tensor(faces.points - centres[:, None])
        self.half_box, self.half_region = tensor(extent / 2), tensor(extent / 2 + reach[:, None])
        self.normalisers, self.jitter = tensor(faces.normalisers), tensor(faces.jitter)

    def __len__(self) -> int:
        return len(self.images)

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
        points = self.points[rows]
        if self.mirror is not None:
            linear = torch.stack(
                [torch.where(flips[:, None], -linear[..., 0], linear[..., 0]), linear[..., 1]],
                dim=2,
            )
            points = torch.where(flips[:, None, None], points[:, self.mirror], points)
        region = self.half_region[rows]
        crops = resample(
            self.images[rows].float(), linear / region[:, :, None], centre / region, size
        )
        units = (points - centre[:, None]) @ torch.linalg.inv_ex(linear).inverse.mT
        to_error = linear * (2 / size) / self.normalisers[rows, None, None]
        return Batch(crops, to_pixels(units, size), to_error)
