"""Any pretrained embedder, from an ONNX file, run without training."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from faceland_baselines import MARKS
from faceland_baselines.recognition.floors import unit_range
from faceland_bench.errors import BenchError, needs_extra
from faceland_bench.running import Entrant, Faces, Settings, TrainingData

_INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}


def _external_files(message: Any) -> Iterator[str]:
    """The files that hold a model's weights, wherever in its graphs they are named."""
    for field, value in message.ListFields():
        if field.name == "external_data":
            yield from (item.value for item in value if item.key == "location")
        elif field.message_type:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from _external_files(item)


def _scales_its_input(graph: Any) -> bool:
    """Whether it first shifts or scales pixels of 0 to 255, as ArcFace models from MXNet do.

    insightface goes by the names of the first nodes. Here the constant itself is read.
    """
    from onnx.numpy_helper import to_array

    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    flowing = {item.name for item in graph.input} - constants.keys()
    for node in (node for node in graph.node if flowing.intersection(node.input)):
        if node.op_type in ("Identity", "Cast", "Transpose"):
            flowing.update(node.output)
            continue
        given = [constants[name] for name in node.input if name in constants]
        if (
            not given
            or not given[0].data_type
            or given[0].external_data
            or node.op_type not in ("Sub", "Add", "Mul", "Div")
        ):
            return False
        size = float(np.abs(to_array(given[0])).mean())
        return size < 1 / 16 if node.op_type == "Mul" else size > 16
    return False


class OnnxSettings(Settings, frozen=True, kw_only=True):
    model: str = ""
    template: Literal["auto", "arcface", "lightcnn-128", "lightcnn-144"] = "auto"
    """By default LightCNN's for one channel, and ArcFace's for three."""
    mean: float | None = None
    std: float | None = None
    """On a scale of 0 to 255. By default 0 and 255 for one channel, 127.5 and 127.5 for three,
    and 0 and 1 for a model that scales its own input.
    """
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
        folder = Path(self.settings.model).parent
        names = sorted(set(_external_files(self._graph)))
        if absent := [name for name in names if not (folder / name).is_file()]:
            raise BenchError(f"{self.settings.model}: its weights {absent[0]} are not beside it.")
        return [self.settings.model, *(str(folder / name) for name in names)]

    @cached_property
    def _graph(self) -> Any:
        with needs_extra("onnx"):
            import onnx
            from google.protobuf.message import DecodeError

        try:
            return onnx.load(self.settings.model, "protobuf", load_external_data=False)
        except DecodeError as error:
            raise BenchError(f"{self.settings.model}: is not an ONNX model.") from error

    def stored_marks(self, path: str) -> list[str]:
        stored = {item.key: item.value for item in self._graph.metadata_props}
        return str(stored.get(MARKS, "")).split() if path == self.settings.model else []

    def _scaling(self, colour: bool) -> tuple[float, float]:
        """The mean and std, on a scale of 0 to 255."""
        s, usual = self.settings, (127.5, 127.5) if colour else (0.0, 255.0)
        if _scales_its_input(self._graph.graph):
            usual = (0.0, 1.0)
        return usual[0] if s.mean is None else s.mean, s.std or usual[1]

    @property
    def training_data(self) -> list[str]:
        return [
            self.settings.trained_on or f"whatever {Path(self.settings.model).name} was trained on"
        ]

    def fit(self, training: TrainingData) -> None:
        pass

    def load(self, folder: Path) -> None:
        pass

    def predict(self, faces: Faces) -> NDArray[Any]:
        with needs_extra("onnx"):
            import onnxruntime

        s = self.settings
        try:
            session = onnxruntime.InferenceSession(s.model, providers=["CPUExecutionProvider"])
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
        if feed.type not in _INPUT_TYPES:
            raise BenchError(f"{s.model}: expected an input of floats or bytes, found {feed.type}.")
        kind = _INPUT_TYPES[feed.type]
        mean, std = (0.0, 1.0) if kind is np.uint8 else self._scaling(colour)
        step, outputs = batch if isinstance(batch, int) and batch > 0 else 32, []
        for some in faces.batches(step):
            crops, _ = some.crops(size, some.aligned(template, size), unit_range, colour=colour)
            images = (crops.reshape(len(some), size, size, channels) * 255 - mean) / std
            images = np.resize(images[..., ::-1] if s.bgr else images, (step, *images.shape[1:]))
            images = (images.round() if kind is np.uint8 else images).astype(kind)
            try:
                output = session.run(
                    None, {feed.name: images if last else images.transpose(0, 3, 1, 2)}
                )
            except Exception as error:  # as above
                raise BenchError(
                    f"{s.model}: does not run on {size} px crops ({error})."
                ) from error
            # LightCNN gives class scores before the embedding, which is the smaller output.
            outputs.append(
                min(output, key=lambda o: (o.size <= step, o.size)).reshape(step, -1)[: len(some)]
            )
        return np.concatenate(outputs)
