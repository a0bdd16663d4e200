"""Outside embedders as they are really exported."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from lab import MATCH
from onnx import TensorProto, helper, numpy_helper
from pytest import approx

import faceland_bench as fb


def embedder(path, scales=False, kind=TensorProto.FLOAT, seed=0, **saving):
    """It takes 112 px colour crops from -1 to 1, or with `scales` from 0 to 255."""
    node = helper.make_node
    values = {"weights": np.random.default_rng(seed).normal(0, 0.1, (192, 32))}
    nodes = [node("Cast", ["data"], ["floats" if scales else "scaled"], to=TensorProto.FLOAT)]
    if scales:
        values |= {"mean": np.array([127.5]), "scale": np.array([1 / 127.5])}
        nodes += [
            node("Sub", ["floats", "mean"], ["centred"]),
            node("Mul", ["centred", "scale"], ["scaled"]),
        ]
    nodes += [
        node("Relu", ["scaled"], ["active"]),
        node("AveragePool", ["active"], ["pooled"], kernel_shape=[14, 14], strides=[14, 14]),
        node("Flatten", ["pooled"], ["flat"]),
        node("MatMul", ["flat", "weights"], ["embedding"]),
    ]
    graph = helper.make_graph(
        nodes,
        "embedder",
        [helper.make_tensor_value_info("data", kind, ["N", 3, 112, 112])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["N", 32])],
        [numpy_helper.from_array(v.astype(np.float32), name) for name, v in values.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, path, **saving)
    return path


def embeddings(model, output, **options):
    fb.run("onnx", MATCH, output, align="none", settings={"model": model}, **options)
    return np.load(f"{output}/match/onnx/embeddings.npz")["embeddings_1"]


@pytest.mark.parametrize(
    "form",
    [{"scales": True}, {"kind": TensorProto.FLOAT16}, {"scales": True, "kind": TensorProto.UINT8}],
)
def test_each_model_gets_the_input_that_it_expects(lab, form):
    plain = embeddings(embedder("plain.onnx"), "plain")
    assert embeddings(embedder("other.onnx", **form), "other") == approx(plain, abs=0.01)


def test_external_weights_are_part_of_the_run(lab):
    apart = {"save_as_external_data": True, "location": "weights.bin"}
    first = embeddings(embedder("model.onnx", **apart), "runs")
    Path("weights.bin").unlink()
    embedder("model.onnx", seed=1, **apart)
    with pytest.raises(fb.BenchError, match="finished run"):
        embeddings("model.onnx", "runs")
    assert embeddings("model.onnx", "runs", overwrite=True) != approx(first, abs=0.01)
