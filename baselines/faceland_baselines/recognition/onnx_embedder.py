"""Any pretrained embedder, from an ONNX file, run without training."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from faceland_baselines.recognition.floors import unit_range
from faceland_bench.errors import BenchError, needs_extra
from faceland_bench.running import Entrant, Faces, Settings, Training


class OnnxSettings(Settings, frozen=True, kw_only=True):
    model: str = ""
    template: Literal["auto", "arcface", "lightcnn-128", "lightcnn-144"] = "auto"
    """By default LightCNN's for one channel, and ArcFace's for three."""
    mean: float | None = None
    std: float | None = None
    """On a scale of 0 to 255. By default 0 and 255 for one channel, 127.5 and 127.5 for three."""
    bgr: bool = False
    trained_on: str = ""


class Onnx(Entrant):
    """A pretrained embedder that you supply: --set model=FILE.onnx."""

    task = "recognition"
    defaults = OnnxSettings()

    @property
    def inputs(self) -> list[str]:
        if not Path(self.settings.model).is_file():
            raise BenchError(
                f"onnx needs --set model=FILE.onnx; '{self.settings.model}' is no file."
            )
        return [self.settings.model]

    @property
    def training_data(self) -> list[str]:
        return [
            self.settings.trained_on or f"whatever {Path(self.settings.model).name} was trained on"
        ]

    def fit(self, training: Training) -> None:
        pass

    def load(self, folder: Path) -> None:
        pass

    def predict(self, faces: Faces) -> NDArray[Any]:
        with needs_extra("onnx"):
            import onnxruntime

        s = self.settings
        try:
            session = onnxruntime.InferenceSession(
                self.inputs[0], providers=["CPUExecutionProvider"]
            )
            [feed] = session.get_inputs()
            batch, *shape = feed.shape
            last = shape[-1] in (1, 3)
            channels, size, width = (shape[2], *shape[:2]) if last else shape
        except Exception as error:  # onnxruntime's errors share no other base
            raise BenchError(
                f"{s.model}: is not an ONNX model with one image input ({error})."
            ) from error
        colour = channels == 3
        if not isinstance(size, int):
            size = width = 112 if colour else 128
        if channels not in (1, 3) or size != width:
            raise BenchError(
                f"{s.model}: expected square images of 1 or 3 channels, found {feed.shape}."
            )
        template = s.template if s.template != "auto" else "arcface" if colour else "lightcnn-128"
        mean = s.mean if s.mean is not None else 127.5 * colour
        std = s.std or (127.5 if colour else 255)
        step, outputs = batch if isinstance(batch, int) and batch > 0 else 32, []
        for some in faces.batches(step):
            crops, _ = some.crops(size, some.aligned(template, size), unit_range, colour=colour)
            images = (crops.reshape(len(some), size, size, channels) * 255 - mean) / std
            images = np.resize(images[..., ::-1] if s.bgr else images, (step, *images.shape[1:]))
            output = session.run(
                None, {feed.name: images if last else images.transpose(0, 3, 1, 2)}
            )
            # LightCNN gives class scores before the embedding, which is the smaller output.
            outputs.append(
                min(output, key=lambda o: (o.size <= step, o.size)).reshape(step, -1)[: len(some)]
            )
        return np.concatenate(outputs)
