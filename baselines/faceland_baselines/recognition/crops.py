"""Aligned crops for LightCNN, and training batches drawn by subject."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from faceland_baselines.layers import resample, rotations, uniform
from faceland_baselines.recognition.floors import unit_range
from faceland_baselines.recognition.objective import CdlSettings
from faceland_baselines.stored_crops import StoredCrops
from faceland_bench.errors import BenchError
from faceland_bench.running import Faces, LabelledFaces


def wide_crops(faces: Faces, size: int, dtype: Any = np.float32) -> NDArray[Any]:
    """The 144 px crops for a 128 px network, in proportion for any other size."""
    wide = size * 9 // 8
    return faces.crops(wide, faces.aligned("lightcnn-144", wide), unit_range, dtype)[0]


def centre(crops: Any, size: int) -> Any:
    """The middle of a 144 px alignment is the official 128 px one."""
    edge = size // 16
    return crops[..., edge:-edge, edge:-edge]


class SubjectSampler:
    """With `by_domain`, each drawn subject is in both halves of the batch, one half a domain."""

    def __init__(
        self, faces: LabelledFaces, settings: CdlSettings, by_domain: bool, device: str
    ) -> None:
        size = self.size = settings.size
        self.settings, self.device = settings, torch.device(device)
        self.images = StoredCrops(wide_crops(faces, size, np.float16), device)
        labels = np.unique(faces.subjects, return_inverse=True)[1]
        self.labels, self.classes = torch.from_numpy(labels).to(device), int(labels.max()) + 1
        sides = 2 if by_domain else 1
        cells = 2 * labels + faces.in_gallery if by_domain else labels
        counts = np.bincount(cells, minlength=self.classes * sides).reshape(-1, sides)
        usable = counts.all(axis=1)
        if usable.sum() < 2:
            wanted = "subjects seen in both domains" if by_domain else "subjects"
            raise BenchError(f"training needs two or more {wanted}.")
        starts = (np.cumsum(counts) - counts.ravel()).reshape(counts.shape)
        self.order, self.starts, self.counts = (
            torch.from_numpy(array).to(device)
            for array in (np.argsort(cells, kind="stable"), starts[usable].T, counts[usable].T)
        )
        self.per_subject = min(settings.per_subject, int(np.median(counts[usable])))

    def __call__(self, count: int) -> tuple[Tensor, Tensor]:
        sides, subjects = self.counts.shape
        each = max(count // sides, 2)
        drawn = torch.randperm(subjects, device=self.device)
        drawn = drawn[torch.arange(each, device=self.device) // self.per_subject % subjects]
        within = (torch.rand(sides, each, device=self.device) * self.counts[:, drawn]).long()
        rows = self.order[self.starts[:, drawn] + within].flatten()
        return self._augmented(self.images.batch(rows)), self.labels[rows]

    def _augmented(self, images: Tensor) -> Tensor:
        s, wide, device = self.settings, images.shape[-1], self.device
        copies = len(self.counts) if s.joint else 1
        count, slack = len(images) // copies, round(s.shift * self.size / 16)
        shift = torch.randint(-slack, slack + 1, (count, 2), device=device) * (2 / wide)
        scale = self.size / wide * (1 + 0.08 * s.distort * uniform(count, 2, device=device))
        if s.mirror:
            scale[:, 0] *= torch.randint(2, (count,), device=device) * 2 - 1
        linear = rotations(0.1 * s.distort * uniform(count, device=device)) * scale[:, None]
        crops = resample(images, linear.repeat(copies, 1, 1), shift.repeat(copies, 1), self.size)
        if s.tone:
            crops = (
                crops.clamp_min(1e-4)
                ** (s.tone * uniform(len(crops), 1, 1, 1, device=device)).exp()
            )
        return crops
