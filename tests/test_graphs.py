"""A training step is fit for a CUDA graph. A recording of torch's operations stands in for one."""

import pytest
import torch
from helpers import smoke_trainer
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from faceland_baselines import graphs
from faceland_baselines.recognition import losses

WAIT_FOR_THE_HOST = ("_local_scalar_dense", "lift_fresh", "nonzero", "_linalg_check_errors", "eigh")


class Recording(TorchDispatchMode):
    """After one usual step, it repeats the second's operations on the same memory."""

    def __init__(self, step, device):
        super().__init__()
        self.step, self.calls, self.operations = step, 0, []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        assert not any(name in str(operation) for name in WAIT_FOR_THE_HOST), operation
        output = operation(*arguments, **(keywords or {}))
        if operation.namespace == "aten" and not operation.is_view:
            self.operations.append((operation, arguments, keywords or {}, output))
        return output

    def __call__(self):
        self.calls += 1
        if self.calls == 1:
            return self.step()
        if self.calls == 2:
            with self:
                self.terms = self.step()
            return self.terms
        with torch.no_grad():
            for operation, arguments, keywords, output in self.operations:
                fresh = operation(*arguments, **keywords)
                for old, new in zip(tree_leaves(output), tree_leaves(fresh), strict=True):
                    if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)
        return self.terms


@pytest.mark.parametrize(
    ("name", "optimiser"),
    [
        ("dan", "rmsprop-tf"),
        ("siamese", "adam"),
        ("llr", "adam"),
        ("rpt", "muon"),
        ("faceland", "adamw"),
        ("cdl", "sgd"),
        ("softmax-cmd", "adam"),
    ],
)
def test_replaying_a_step_trains_as_running_it_does(name, optimiser, monkeypatch):
    monkeypatch.setattr(graphs, "are_available", lambda device: True)
    monkeypatch.setattr(torch, "compile", lambda forward: forward)
    outcomes = []
    for replayed in (Recording, lambda step, device: step):
        monkeypatch.setattr(graphs, "Replayed", replayed)
        trainer = smoke_trainer(name, optimiser=optimiser, steps=5, compile=True)
        history = [trainer.step(number)["loss"].item() for number in range(5)]
        outcomes.append((history, trainer.objective.state_dict()))
    assert len(set(outcomes[0][0])) == 5
    torch.testing.assert_close(*outcomes, rtol=0, atol=0)


@pytest.mark.parametrize(("classes", "mu"), [(714, 1e-2), (40, 1e-2), (40, 1e-6)])
def test_gamma_by_iteration_is_that_of_the_eigendecomposition(classes, mu):
    weights = torch.randn(256, classes, generator=torch.Generator().manual_seed(0))
    for ours, exact in zip(
        losses.iterated_gamma(weights, mu), losses.gamma(weights, mu), strict=True
    ):
        assert (ours - exact).norm() < 1e-6 * exact.norm()
