import shutil
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from pytest import approx

import faceland_bench as fb
from faceland_baselines.recognition import losses
from faceland_baselines.recognition.lightcnn import LightCnn, MaxFeatureMap
from faceland_baselines.training import rate_at
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.entrants import registry
from faceland_bench.entrants.models import read_card
from faceland_bench.outputs import Guard

OFFICIAL = {
    "features.0.filter": (96, 1, 5, 5), "features.2.conv_a.filter": (96, 48, 1, 1),
    "features.2.conv.filter": (192, 48, 3, 3), "features.4.conv_a.filter": (192, 96, 1, 1),
    "features.4.conv.filter": (384, 96, 3, 3), "features.6.conv_a.filter": (384, 192, 1, 1),
    "features.6.conv.filter": (256, 192, 3, 3), "features.7.conv_a.filter": (256, 128, 1, 1),
    "features.7.conv.filter": (256, 128, 3, 3), "fc1.filter": (512, 8192), "fc2": (100, 256),
}  # fmt: skip


def test_parameter_count():
    assert sum(p.numel() for p in LightCnn().parameters()) == 5_480_864


def test_official_checkpoints_load_strictly(fbench):
    state = {
        f"module.{k}.{p}": torch.randn(s[: 1 if p == "bias" else 4]) / 30
        for k, s in OFFICIAL.items()
        for p in ("weight", "bias")
    }
    torch.save({"epoch": 80, "arch": "LightCNN", "state_dict": state, "prec1": 98.0}, "a.pth.tar")
    entrant = registry.choose("lightcnn", "cpu", {"init": "a.pth.tar"}).make()
    entrant.fit(None)
    assert torch.equal(entrant.network.fc1.filter.bias, state["module.fc1.filter.bias"])
    assert (
        entrant.training_data == ["the pre-training of a.pth.tar"]
        and not entrant.settings.standardise
    )
    command = ("run", "cdl", "-p", "demo-recognition", "-o", "runs", "--set", "init=a.pth.tar")
    torch.save(
        {"state_dict": state | {"module.features.0.filter.weight": torch.zeros(96, 3, 5, 5)}},
        "a.pth.tar",
    )
    fbench(*command, fails="features.0.filter.weight is (96, 3, 5, 5), not (96, 1, 5, 5)")
    torch.save({"state_dict": state, "code": fb.BenchError()}, "a.pth.tar")
    fbench(*command, fails="more than tensors")


def test_max_feature_map_and_its_gradient():
    layer = MaxFeatureMap(torch.nn.Conv2d(2, 6, 1)).double()
    x = torch.randn(2, 2, 3, 3, dtype=torch.float64, requires_grad=True)
    assert torch.equal(layer(x), torch.max(layer.filter(x)[:, :3], layer.filter(x)[:, 3:]))
    assert torch.autograd.gradcheck(layer, x)


def test_the_variational_term_is_the_nuclear_norm():
    weights = torch.randn(16, 40, requires_grad=True)
    ours = losses.trace_norm(weights, *losses.gamma(weights, 1e-8))
    theirs = torch.linalg.matrix_norm(weights, "nuc")
    assert ours.item() == approx(theirs.item(), rel=1e-5)
    assert torch.allclose(
        *(torch.autograd.grad(value, weights)[0] for value in (ours, theirs)), atol=1e-5
    )
    thin = torch.randn(16, 3).repeat(1, 2).requires_grad_()
    assert (
        torch.autograd.grad(losses.trace_norm(thin, *losses.gamma(thin, 1e-8)), thin)[0]
        .isfinite()
        .all()
    )


@pytest.mark.parametrize("seed", range(5))
def test_mined_triplets_are_those_of_eq_15(seed):
    torch.manual_seed(seed)
    features = torch.randn(14, 3).double()
    labels = torch.randint(4, (14,))
    domains = torch.rand(14) < 0.5
    unit, expected = (features / features.norm(dim=1, keepdim=True)).numpy(), {}
    for a, p, n in product(range(14), repeat=3):
        near, far = np.sum((unit[a] - unit[p]) ** 2), np.sum((unit[a] - unit[n]) ** 2)
        roles = labels[a] == labels[p] != labels[n] and domains[a] == domains[n] != domains[p]
        if roles and near < far < near + 0.8:
            expected[a, p, n] = 0.8 + near - far
    assert set(
        map(tuple, losses.semi_hard(features, labels, domains, 0.8)[0].nonzero().tolist())
    ) == set(expected)
    assert losses.ranking(features, labels, domains, 0.8).item() == approx(
        np.mean(list(expected.values()))
    )
    assert losses.ranking(features, labels, domains, 1e-12) == 0


def test_discrepancies_by_hand():
    first, second = torch.tensor([[0.0, 0], [2, 0]]), torch.tensor([[4.0, 4], [4, 4]])
    assert losses.mmd(first, second) == 25
    assert losses.cmd(first, second).item() == approx(5 / 2 + 1 / 4 + 0 + 1 / 16 + 0)


def test_the_papers_schedule():
    settings = registry.choose("cdl", "paper").settings
    assert [rate_at(settings, p) for p in (0, 0.5, 1)] == approx([1e-4, 1e-5, 1e-6])
    assert (settings.steps, settings.batch, settings.lambda_trace) == (200_000, 128, 1e-3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_after_pretraining_every_loss_learns_and_cdl_beats_the_untuned_network(fbench):
    fbench("pretrain", "demo-pretrain", "-o", "start", "--preset", "smoke")
    common = ("-p", "demo-recognition", "-o", "runs", "--preset", "smoke", "--fold", 1)
    printed = fbench("study", "losses", *common, "--set", "init=start").stdout
    results = {
        name: fb.Result.load(f"runs/demo-recognition/{name}/result.json")
        for name in fb.plan_study("losses", "runs", protocol="demo-recognition").study.entrants
    }
    untuned = results.pop("lightcnn")
    assert len(results) == 7 and "softmax-cmd" in printed
    assert all(result["rank1"] > untuned["rank1"] + 8 for result in results.values()), results
    [test] = fb.compare([results["cdl"], untuned], "rank1").differences
    assert test.better == "cdl" and untuned.track == "outside data"
    fbench(
        "plot",
        "runs/demo-recognition/cdl/embeddings.npz",
        "-p",
        "demo-recognition",
        "--fold",
        1,
        "-o",
        "figures",
    )
    assert Path("figures/variance.pdf").read_bytes()[:4] == b"%PDF"


def test_a_start_that_has_seen_the_test_subjects_is_refused(fbench, demo):
    def refused(start):
        arguments = "run cdl -p demo-recognition -o runs --preset smoke --set steps=1 --set"
        fbench(*arguments.split(), f"init={start}", fails="trained on 30 test subjects")

    quick = {"preset": "smoke", "settings": {"steps": 1}}
    refused(fb.pretrain("demo", "start", **quick))

    shutil.copytree(demo.manifest.folder, "moved")
    renamed = demo.manifest.table.with_columns(
        pl.col("id", "subject").str.replace("synthetic", "other")
    )
    Manifest.of(renamed, demo.manifest.points, folder="moved").write("moved", Guard(overwrite=True))
    refused(fb.pretrain("moved", "from-a-copy", **quick))

    quick["settings"] |= {"init": "start"}
    refused(fb.pretrain("demo-pretrain", "second-hand", **quick))
    assert [source.split()[-1] for source in read_card("second-hand").sources] == [
        "demo-pretrain",
        "demo",
    ]
