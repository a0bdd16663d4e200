"""What every entrant that is one torch network shares: devices, files, inference and ONNX."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from faceland_baselines import devices, weights
from faceland_baselines.training import Trainer
from faceland_bench.errors import needs_extra
from faceland_bench.running import Entrant, Faces, TrainingData

_DECODED_AT_ONCE = 512


class NetworkEntrant(Entrant):
    """`network` maps (N, 1, size, size) crops, in any range of values, to the output."""

    distributed = True
    network: nn.Module
    cpu_batch = 8
    """Few enough crops at a time for their feature maps to stay in cache."""
    description = ""
    """What the exported network takes and gives."""

    @classmethod
    def choose_device(cls, requested: str) -> str:
        return devices.choose(requested)

    def build(self, state: weights.State) -> nn.Module:
        """An untrained network that these weights fit."""
        raise NotImplementedError

    def trainer(self, training: TrainingData) -> Trainer:
        """Set up `network` and all that trains it."""
        raise NotImplementedError

    def fit(self, training: TrainingData) -> None:
        self.trainer(training).run()

    def estimate(self, training: TrainingData) -> float:
        trainer = self.trainer(training)
        trainer.step(0)["loss"].item()
        started = time.perf_counter()
        for number in (1, 2):
            trainer.step(number)["loss"].item()
        return float((time.perf_counter() - started) / 2 * self.settings.steps)

    def crop(self, faces: Faces) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The network's input for some faces, and the maps back to their images."""
        raise NotImplementedError

    def finish(self, output: NDArray[Any], maps: NDArray[np.float64]) -> NDArray[Any]:
        return output

    def for_inference(self) -> nn.Module:
        """The network in its quickest form."""
        return self.network.eval()

    def inference(self) -> Callable[[NDArray[Any]], NDArray[Any]]:
        """A function from (N, size, size) crops to the network's output."""
        device = torch.device(self.context.device)
        network = devices.channels_last(self.for_inference().to(device))
        batch = 256 if device.type == "cuda" else self.cpu_batch

        def infer(crops: NDArray[Any]) -> NDArray[Any]:
            with torch.no_grad(), devices.autocast(device, self.settings.precision):
                chunks = torch.from_numpy(crops)[:, None].to(device).split(batch)
                return torch.cat([network(chunk).float() for chunk in chunks]).cpu().numpy()

        return infer

    def predict(self, faces: Faces) -> NDArray[Any]:
        infer = self.inference()
        parts = map(self.crop, faces.batches(_DECODED_AT_ONCE))
        return np.concatenate([self.finish(infer(crops), maps) for crops, maps in parts])

    def stored_marks(self, path: str) -> list[str]:
        return weights.marks(path)

    def save(self, folder: Path) -> None:
        weights.write(folder / weights.FILE_NAME, self.network.state_dict(), self.context.seen)

    def load(self, folder: Path) -> None:
        state = weights.read(folder / weights.FILE_NAME)
        self.network = self.build(state)
        weights.restore(self.network, state, folder)

    def export(self, path: Path, int8: Faces | None = None) -> None:
        with needs_extra("onnx"):
            from faceland_baselines.onnx_export import export

            calibration = None if int8 is None else self.crop(int8)[0][:, None]
            export(
                self.for_inference().cpu(),
                self.settings.size,
                self.description,
                path,
                calibration,
                self.context.seen,
            )
