"""One network in onnxruntime. Nothing here imports torch."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.binary_files import load_npz, parsing
from faceland_bench.errors import located

BUNDLED = Path(__file__).with_name("bundled")
NETWORKS = ("finder", "landmarker")
SOURCES = ["rendered heads (ICT-FaceKit)", "ImageNet"]
"""What the bundled weights were trained on."""
Weights = Mapping[str, NDArray[Any]]


def read_weights(name: str, folder: Path) -> Weights:
    with located(path := folder / f"{name}.npz"):
        return load_npz(path)


def write_weights(name: str, weights: Weights, folder: Path) -> None:
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **weights)
    files.write(folder / f"{name}.npz", buffer.getvalue())


class Network:
    """A graph from the package, filled with the bundled weights or with fine-tuned ones."""

    def __init__(self, name: str, weights: Weights) -> None:
        # The session reads these arrays in place, so they must live as long as it does.
        self._arrays = [np.ascontiguousarray(value, np.float32) for value in weights.values()]
        self._values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, self._arrays))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # frames are spread over the cores instead
        options.add_external_initializers(list(weights), self._values)
        with parsing(f"{name}'s weights"):
            graph = BUNDLED / f"{name}.onnx"
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def __call__(self, picture: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """The outputs for one (channels, height, width) picture."""
        return [output[0] for output in self._session.run(None, {"pictures": picture[None]})]


def probability(logits: Any) -> Any:
    return (1 + np.tanh(logits / 2)) / 2
