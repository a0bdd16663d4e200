from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx

from faceland_baselines import optimisers, weights
from faceland_baselines.landmarks import dan, distortions, pairs
from faceland_baselines.landmarks.coupled import Coupled, Lambdas, Single, shape_loss
from faceland_baselines.landmarks.crops import Batch, CropCache
from faceland_baselines.landmarks.dan import Dan
from faceland_baselines.landmarks.transfer import (
    LinearTransfer,
    ResidualTransfer,
    make_transfers,
    penalty,
)
from faceland_baselines.layers import standardise
from faceland_bench import BenchError
from faceland_bench.entrants import registry
from faceland_bench.imaging.faces import Faces
from faceland_bench.running import LabelledFaces

METHODS = ["siamese", "llr", "lkr", "rpt"]


def test_table_1():
    network, shapes = Dan().eval(), []
    for conv in network.convs:
        conv.register_forward_hook(
            lambda layer, given, output: shapes.append(tuple(output.shape[1:]))
        )
    assert network(torch.rand(1, 1, 112, 112)).shape == (1, 5, 2)
    assert shapes == [
        (c, s, s) for c, s in ((64, 112), (128, 56), (256, 28), (512, 14)) for _ in range(2)
    ]
    assert (network.fc1.weight.shape, network.fc2.weight.shape) == ((256, 7 * 7 * 512), (10, 256))


def test_table_2():
    transfers = make_transfers("rpt", [conv.weight for conv in Dan().convs], 1.0)
    assert transfers[0].a_encode is None and transfers[0].u.shape == (9, 32)
    sizes = [(t.a_encode.shape[1], *t.b_encode.shape[:1], *t.u.shape) for t in transfers[1:]]
    assert sizes == [
        (576, 64, 32, 32), (576, 128, 32, 64), (1152, 128, 64, 64), (1152, 256, 64, 128),
        (2304, 256, 128, 128), (2304, 512, 128, 256), (4608, 512, 256, 256),
    ]  # fmt: skip


def test_table_3():
    chosen = [registry.choose(name, "paper").settings for name in ["dan", *METHODS]]
    keys = ("optimiser", "rate", "lambda_t", "lambda_v", "lambda_w", "steps", "batch")
    assert [tuple(getattr(settings, key) for key in keys) for settings in chosen] == [
        ("rmsprop-tf", 1e-3, 1, 0, 0, 10_000, 128), ("adam", 5e-4, 5, 1, 0, 10_000, 128),
        ("adam", 5e-4, 5, 1, 5e-4, 10_000, 128), ("adam", 5e-4, 8, 1, 5e-4, 10_000, 128),
        ("adam", 1e-4, 10, 1, 1e-3, 25_000, 128),
    ]  # fmt: skip


def _set(module, **values):
    for name, value in values.items():
        getattr(module, name).data = torch.tensor(value).view_as(getattr(module, name))
    return module


def test_regularisers_by_hand():
    visible, thermal = torch.tensor([1.0, 2, 3, 4]).view(2, 1, 1, 2), [2.0, 5, 6, 6]
    llr = _set(LinearTransfer(visible, False), thermal=thermal, scale=[2.0], bias=[1.0])
    assert llr(visible)[1].item() == 1 + 0 + 1 + 9  # 3 5 7 9 against the thermal weights
    lkr = _set(LinearTransfer(visible, True), thermal=thermal, scale=[2.0, 1], bias=[1.0, 0])
    assert lkr(visible)[1].item() == 1 + 0 + 9 + 4  # 3 5 3 4
    # θ = [[1, 3], [2, 4]]; A θ B + U = [3, 7]·[1, -1] + 6 = 2; Δθ = [1, 2]ᵀ 2 [0.5, 1]
    rpt = _set(
        ResidualTransfer(visible, 1, 1),
        a_encode=[1.0, 1],
        b_encode=[1.0, -1],
        u=[6.0],
        a_decode=[1.0, 2],
        b_decode=[0.5, 1],
    )
    kernel, squares = rpt(visible)
    assert kernel.flatten().tolist() == [2, 4, 5, 8] and penalty("rpt", squares).item() == approx(
        25 - np.log(25)
    )
    assert _set(rpt, u=[3.0])(visible)[1] == 0


def _batch(points=5):
    return Batch(
        torch.rand(4, 1, 32, 32),
        torch.rand(4, points, 2),
        torch.eye(2).repeat(4, 1, 1),
        torch.ones(4, points),
    )


def test_losses_by_hand():
    batch = Batch(
        None, torch.zeros(1, 2, 2), torch.diag(torch.tensor([2.0, 1]))[None] / 10, torch.ones(1, 2)
    )
    assert shape_loss(torch.tensor([[[1.5, 0], [0, 4]]]), batch).item() == approx(0.5)
    network = Dan(5, 0.05, 32)
    terms = Single(network, Lambdas(2, 0, 0.1))(_batch())
    squares = sum(p.square().sum() for p in network.parameters() if p.dim() > 1)
    assert terms["loss"].item() == approx((2 * terms["thermal"] + 0.1 * squares).item())


@pytest.mark.parametrize("method", METHODS)
def test_gradients_reach_both_streams_and_the_thermal_half_decouples(method):
    torch.manual_seed(0)
    coupled = Coupled(Dan(7, 0.1, 32, 0.0), torch.ones(7, 2), method, 0.1, Lambdas(1, 1, 1e-3, 1))
    optimiser, thermal = torch.optim.Adam(coupled.parameters(), 0.01), _batch(7)
    for _ in range(3):
        optimiser.zero_grad()
        coupled(thermal, _batch(7))["loss"].backward()
        optimiser.step()
    assert all(p.grad.abs().sum() > 0 for p in coupled.parameters())
    assert coupled.visible.fc1 is coupled.thermal.fc1
    assert (coupled.visible.fc1_norm is coupled.thermal.fc1_norm) == (method == "siamese")
    alone = coupled.eval().decoupled()
    assert shape_loss(alone(thermal.crops), thermal).item() == approx(
        coupled(thermal, thermal)["thermal"].item()
    )
    assert torch.allclose(alone.folded()(thermal.crops), alone(thermal.crops), atol=1e-4)
    assert torch.equal(alone.convs[3].weight, coupled.visible.convs[3].weight) == (
        method == "siamese"
    )


@pytest.mark.parametrize("method", METHODS)
def test_recomputing_to_save_memory_changes_nothing(method, monkeypatch):
    def step():
        torch.manual_seed(0)
        coupled = Coupled(Dan(5, 0.1, 32), torch.ones(5, 2), method, 0.1, Lambdas(1, 1, 1e-3, 1))
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t: kept.append(t.numel()) or t, lambda t: t
        ):
            loss = coupled(_batch(), _batch())["loss"]
        loss.backward()
        statistics = [buffer for buffer in coupled.buffers() if buffer.is_floating_point()]
        return [p.grad for p in coupled.parameters()] + statistics, sum(kept)

    usual, more = step()
    monkeypatch.setattr(dan, "LEAN_ABOVE", 0)
    lean, less = step()
    assert all(map(torch.equal, usual, lean, strict=True)) and less < more / 2


def test_standardising_flat_and_narrow_crops():
    crops = torch.stack(
        [torch.full((1, 8, 8), 51_000.0), 51_000 + torch.arange(64.0).view(1, 8, 8)]
    )
    flat, narrow = standardise(crops)
    assert not flat.any() and narrow.std(correction=0).item() == approx(1)


def _labelled(count, **given):
    blank = dict.fromkeys(("subjects", "ranges", "cameras"), np.full(count, "a"))
    zeros = dict.fromkeys(("boxes", "in_gallery", "points", "jitter", "hidden"), np.zeros(count))
    rest = {
        "read": None,
        "anchors": None,
        "frames": np.arange(count),
        "normalisers": np.ones(count),
    }
    return LabelledFaces(**(blank | zeros | rest | given))


def test_augmented_points_stay_on_their_pixels():
    points, (y, x) = np.array([[[40.0, 50], [83, 46]]]), np.mgrid[:130, :130]
    image = sum(
        (k + 1) * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 8) for k, (a, b) in enumerate(points[0])
    )
    faces = _labelled(
        1, read=Faces.of([image]).read, boxes=np.array([[20.0, 15, 110, 95]]), points=points
    )
    cache = CropCache(faces, 96, np.array([10.0]), [1, 0], "cpu")
    batch = cache.cut(
        torch.tensor([0, 0]), torch.tensor([[-9.0, 4, 2, 10]] * 2), torch.tensor([False, True])
    )
    assert torch.allclose(batch.crops[0].flip(2), batch.crops[1], atol=1e-3)
    for each in (batch, distortions.bent(batch, 0.03)):
        for crop, shape, brighter in zip(each.crops, each.points, (1, 0), strict=True):
            assert divmod(crop.argmax().item(), 96)[::-1] == approx(
                shape[brighter].tolist(), abs=0.75
            )
    assert batch.errors(batch.points + 1)[0, 0].tolist() == approx([101 / 96, 86 / 96], abs=1e-4)


def test_pairs_cycle_through_the_nearest_camera():
    thermal = _labelled(6, normalisers=np.full(6, 90.0), frames=np.array([1, 11, 3, 5, 7, 9]))
    visible = _labelled(
        8, cameras=np.array(["mono", "rgb"] * 4), normalisers=np.array([40.0, 87] * 4)
    )
    left, right = pairs.same_subject(thermal, visible, None)
    assert (left.tolist(), right.tolist()) == ([0, 2, 3, 4, 5, 1], [1, 3, 5, 7, 1, 3])
    left, right = pairs.same_subject(thermal, visible, 0.5)
    assert (left.tolist(), right.tolist()) == ([0, 4, 0, 4], [1, 3, 5, 7])
    with pytest.raises(BenchError, match="pairs=random"):
        pairs.same_subject(thermal, _labelled(1, subjects=np.array(["b"])), None)


def test_tensorflows_rmsprop_by_hand():
    """The mean square goes 1, 0.9 + 0.1 × 4 = 1.3, 0.9 × 1.3 + 0.1 × 4 = 1.57."""
    weight = torch.nn.Parameter(torch.zeros(1, dtype=torch.float64))
    optimiser = optimisers.make("rmsprop-tf", [weight], 0.1, 0.0)
    for gradient in (2, 2):
        weight.grad = torch.full_like(weight, gradient)
        optimiser.step()
    assert weight.item() == approx(-0.2 / 1.3**0.5 - 0.2 / 1.57**0.5)
    optimiser.state[weight]["mean_square"].zero_()
    weight.data.zero_()
    weight.grad.fill_(1e-9)
    optimiser.step()
    assert weight.item() == approx(-0.1 * 1e-9 / 1e-10**0.5)


def test_weights_that_were_read_do_not_map_their_file():
    weights.write(Path("a.safetensors"), {"a": torch.ones(1000)})
    state = weights.read(Path("a.safetensors"))
    with open("a.safetensors", "r+b") as file:
        file.write(bytes(4000))
    assert state["a"].sum() == 1000
