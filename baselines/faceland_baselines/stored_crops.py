"""Training crops, kept where they fit: on the device, or else on disk."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class StoredCrops:
    """Crops that `Faces.crops` put in a file stay there, and only each batch of them is moved."""

    def __init__(self, crops: NDArray[Any], device: str) -> None:
        self._device, self._crops = device, torch.from_numpy(crops)[:, None]
        self.are_on_device = not isinstance(crops, np.memmap)
        if self.are_on_device:
            self._crops = self._crops.to(device)

    def batch(self, rows: Tensor) -> Tensor:
        """(rows, 1, size, size) in float32, on the device."""
        return self._crops[rows.to(self._crops.device)].to(self._device).float()
