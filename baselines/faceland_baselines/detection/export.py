"""Between the torch networks and the files that `Model` runs."""

import io
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

from faceland_baselines import weights
from faceland_baselines.detection.inputs import CROP
from faceland_baselines.detection.networks import Finder
from faceland_baselines.detection.runtime import Weights
from faceland_bench import files
from faceland_bench.errors import needs_extra


def _is_stored(key: str) -> bool:
    return not key.endswith("num_batches_tracked")


def weights_of(network: nn.Module) -> Weights:
    """Convolutions are rounded to 16 bits, which halves the file."""
    return {
        key: value.cpu().contiguous().numpy().astype(np.float16 if value.ndim == 4 else np.float32)
        for key, value in network.state_dict().items()
        if _is_stored(key)
    }


def restore(network: nn.Module, stored: Weights, source: object) -> None:
    counters = {key: value for key, value in network.state_dict().items() if not _is_stored(key)}
    weights.restore(network, counters | {k: torch.tensor(v) for k, v in stored.items()}, source)


def write_graph(name: str, network: nn.Module, folder: Path) -> None:
    """Write the network's ONNX graph, with its weights named but left out."""
    with needs_extra("onnx"):
        import onnx
    is_finder = isinstance(network, Finder)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval().cpu().to(memory_format=torch.contiguous_format),
            (torch.zeros(1, 1 if is_finder else 2, CROP, CROP),),
            buffer,  # type: ignore[arg-type]
            input_names=["pictures"],
            dynamic_axes={"pictures": {2: "height", 3: "width"}} if is_finder else None,
            # These three keep every weight apart and under its own name.
            dynamo=False,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
            opset_version=17,
        )
    model = onnx.load_from_string(buffer.getvalue())
    del model.graph.input[1:]
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, "supplied-by-the-caller")
        tensor.ClearField("raw_data")
    files.write(folder / f"{name}.onnx", model.SerializeToString())
