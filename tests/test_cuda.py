"""Training and predicting on a GPU. These tests are skipped where there is none."""

from pathlib import Path

import pytest
import torch
from helpers import smoke_trainer
from pytest import approx

import faceland_bench as fb
from faceland_baselines import graphs

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"),
    pytest.mark.filterwarnings("ignore::faceland_bench.BenchWarning"),
]
LANDMARK_NETWORKS = ["dan", "siamese", "llr", "lkr", "rpt", "faceland"]
MATCHING_NETWORKS = [
    "lightcnn",
    "softmax",
    "relevance",
    "ranking",
    "softmax-mmd",
    "softmax-cmd",
    "softmax-ranking",
    "cdl",
]


@pytest.mark.parametrize("name", LANDMARK_NETWORKS)
def test_a_landmark_network_learns_on_the_gpu(name):
    floor = fb.run("mean-shape", "demo-landmarks", "runs", fold=1)
    result = fb.run(name, "demo-landmarks", "runs", preset="smoke", fold=1)
    assert result.provenance.run["device"].startswith("cuda")
    assert result["median"] < 0.8 * floor["median"]


@pytest.mark.parametrize("name", MATCHING_NETWORKS)
def test_a_matcher_trained_on_the_gpu_scores_the_same_on_a_cpu(name, demo):
    settings = {"precision": "float32"}
    result = fb.run(name, "demo-recognition", "runs", preset="smoke", fold=1, settings=settings)
    model = f"runs/demo-recognition/{name}/fold-1"
    fb.predict(model, demo.manifest.folder, "again.npz", device="cpu")
    again = fb.score("again.npz", "demo-recognition", fold=1)
    assert result.provenance.run["device"].startswith("cuda")
    assert result["roc_auc"] > 55 and again["roc_auc"] == approx(result["roc_auc"], abs=0.2)


@pytest.mark.parametrize(
    ("name", "optimiser"),
    [
        ("dan", "rmsprop-tf"),
        ("dan", "rmsprop"),
        ("siamese", "adam"),
        ("llr", "adam"),
        ("lkr", "adam"),
        ("rpt", "muon"),
        ("faceland", "adamw"),
        ("cdl", "sgd"),
        ("softmax-mmd", "adam"),
        ("softmax-cmd", "adam"),
    ],
)
def test_a_cuda_graph_trains_as_the_usual_steps_do(name, optimiser, monkeypatch):
    """The GPU adds in no fixed order, so a gentle rate keeps the two trainings close."""
    monkeypatch.setattr(torch, "compile", lambda forward: forward)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    histories = []
    for is_replayed in (True, False):
        trainer = smoke_trainer(name, optimiser=optimiser, steps=8, rate=1e-4, compile=is_replayed)
        assert isinstance(trainer.update, graphs.Replayed) == is_replayed
        histories.append([trainer.step(number)["loss"].item() for number in range(8)])
    assert len(set(histories[0])) == 8 and histories[0] == approx(histories[1], rel=5e-3)


@pytest.mark.parametrize("name", ["lkr", "cdl"])
def test_a_compiled_training_resumes_from_its_checkpoint(name):
    settings = {"steps": 12, "rate": 1e-4, "compile": True, "checkpoint_seconds": 0}
    whole = smoke_trainer(name, Path("checkpoint"), **settings)
    whole.run()
    resumed = smoke_trainer(name, Path("checkpoint"), **settings)
    resumed.run()
    assert resumed.context.losses[:-1] == whole.context.losses[:-1]
    assert resumed.context.losses[-1] == approx(whole.context.losses[-1], rel=5e-3)
