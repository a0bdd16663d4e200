"""Writing a network as ONNX, checked against torch in onnxruntime."""

import logging
import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from onnxruntime import quantization

from faceland_baselines import MARKS
from faceland_bench import files
from faceland_bench.errors import BenchError

_TOLERANCE = {"float32": 2e-3, "int8": 0.05}  # of the output's spread


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, crops: NDArray[Any]) -> None:
        self._batches = iter(crops[:, None])

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(({"crops": batch} for batch in self._batches), None)


def _quantise(path: Path, crops: NDArray[Any]) -> None:
    """Convolutions only, so that preprocessing and coordinates stay float32."""
    with TemporaryDirectory() as folder:  # onnxruntime writes more files beside its input
        quantization.quantize_static(
            shutil.copyfile(path, Path(folder, "float.onnx")),
            path,
            _Calibration(crops),
            op_types_to_quantize=["Conv", "MaxPool", "Relu"],
            per_channel=True,
            reduce_range=True,  # eight-bit weights overflow on CPUs without VNNI
            activation_type=quantization.QuantType.QUInt8,
        )


def export(
    network: torch.nn.Module,
    size: int,
    description: str,
    path: Path,
    calibration: NDArray[Any] | None,
    seen: list[str],
) -> None:
    noise = torch.rand(3, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    sample = torch.nn.functional.interpolate(noise, (size, size), mode="bicubic")
    if calibration is not None:
        sample = torch.from_numpy(calibration[:8])
    logging.disable(logging.WARNING)
    try:
        with files.atomic(path) as scratch, warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network.to(memory_format=torch.contiguous_format),
                (torch.rand(3, 1, size, size),),
                input_names=["crops"],
                output_names=["output"],
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
            assert program is not None
            model = program.model_proto
            for node in model.graph.node:  # stack traces, with this machine's paths
                del node.metadata_props[:]
            model.doc_string = f"(batch, 1, {size}, {size}) float32 {description}"
            model.metadata_props.add(key=MARKS, value=" ".join(seen))
            onnx.save(model, scratch, format="protobuf")
            if calibration is not None:
                _quantise(scratch, calibration)
            _check(network, scratch, sample, "float32" if calibration is None else "int8")
    finally:
        logging.disable(logging.NOTSET)


def _check(network: torch.nn.Module, path: Path, sample: torch.Tensor, kind: str) -> None:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    with torch.no_grad():
        expected = network(sample).numpy()
    gap = np.abs(session.run(None, {"crops": sample.numpy()})[0] - expected).mean() / expected.std()
    if not gap <= _TOLERANCE[kind]:
        raise BenchError(
            f"the {kind} export differs from torch by {gap:.2%} of the output's spread."
        )
