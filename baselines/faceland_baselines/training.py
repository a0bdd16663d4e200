"""The one training loop.

Every step seeds torch from (seed, step, process), so a run that resumes from a checkpoint ends
exactly where an unbroken one would.
"""

import atexit
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import torch
import torch.distributed as dist
from msgspec import Meta
from torch import Tensor, nn

from faceland_baselines import devices, graphs, optimisers, weights
from faceland_baselines.limits import NonNegative, Positive
from faceland_bench import seeding
from faceland_bench.entrants.interface import rank
from faceland_bench.errors import BenchError
from faceland_bench.running import Context, Settings

Batches = Callable[[int], Sequence[Any]]
"""Draws the arguments of the objective for a batch of the given size."""

_LOG_ROWS = 200
_TIMED_STEPS = 3


class Recipe(Settings, frozen=True, kw_only=True):
    steps: Annotated[int, Meta(ge=1)] = 10_000
    batch: Annotated[int, Meta(ge=2)] = 128
    """Over all processes."""
    optimiser: optimisers.Name = "adam"
    rate: Positive = 1e-3
    schedule: Literal["constant", "geometric", "cosine"] = "constant"
    final_rate: Positive = 1e-6
    decay: NonNegative = 0.0
    """The optimiser's own weight decay."""
    precision: devices.Precision = "auto"
    compile: bool = False
    """Use torch.compile, and on a GPU replay each whole step as one CUDA graph."""
    checkpoint_seconds: NonNegative = 60.0


class Objective(nn.Module):
    """`forward(*batch)` returns the loss terms by name; their weighted sum is under "loss"."""

    def before_step(self, progress: Tensor) -> None:
        """Update what is held fixed during a step. `progress` runs from 0 to 1."""


def seed_step(seed: int, step: int, process: int = 0) -> None:
    torch.manual_seed(int(seeding.integers(f"{seed}:{step}:{process}", 1)[0]))


def rate_at(recipe: Recipe, progress: float) -> float:
    if recipe.schedule == "geometric":
        return float(recipe.rate * (recipe.final_rate / recipe.rate) ** progress)
    if recipe.schedule == "cosine":  # with a short warm-up
        share = min(1.0, 0.05 + progress / 0.04) * (1 + math.cos(math.pi * progress)) / 2
        return max(recipe.final_rate, recipe.rate * share)
    return recipe.rate


def _processes(device: torch.device) -> int:
    """Join torchrun's process group, if there is one."""
    count = int(os.environ.get("WORLD_SIZE", "1"))
    if count > 1 and not dist.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(dist.destroy_process_group)
    return count


class Trainer:
    def __init__(
        self,
        objective: Objective,
        batches: Batches,
        recipe: Recipe,
        context: Context,
        draws_on_device: bool = False,
    ) -> None:
        """`draws_on_device` says that drawing a batch needs nothing from the host."""
        self.objective = objective
        self.batches = batches
        self.recipe = recipe
        self.context = context
        self.device = torch.device(context.device)
        devices.channels_last(objective.to(self.device)).train()
        torch.backends.cudnn.benchmark = True
        self.parameters = [p for p in objective.parameters() if p.requires_grad]
        self.processes = _processes(self.device)
        fits_a_graph = draws_on_device and self.processes == 1 and graphs.are_available(self.device)
        is_replayed = recipe.compile and fits_a_graph
        rate = torch.tensor(recipe.rate, device=self.device) if is_replayed else recipe.rate
        self.optimiser = optimisers.make(recipe.optimiser, self.parameters, rate, recipe.decay)
        self.progress = torch.zeros((), device=self.device)
        self.forward: Callable[..., dict[str, Tensor]] = objective
        if self.processes > 1:
            self.forward = nn.parallel.DistributedDataParallel(objective)
        if recipe.compile:
            self.forward = torch.compile(self.forward)
        self.update = graphs.Replayed(self._update, self.device) if is_replayed else self._update

    def step(self, number: int) -> dict[str, Tensor]:
        seed_step(self.context.seed, number, rank())
        progress = number / max(self.recipe.steps - 1, 1)
        self.progress.fill_(progress)
        optimisers.set_rate(self.optimiser, rate_at(self.recipe, progress))
        return self.update()

    def _update(self) -> dict[str, Tensor]:
        """All that the device does in a step, from drawing the batch to changing the weights."""
        batch = self.batches(max(2, self.recipe.batch // self.processes))
        self.objective.before_step(self.progress)
        with devices.autocast(self.device, self.recipe.precision):
            terms = self.forward(*batch)
        self.optimiser.zero_grad()
        terms["loss"].backward()
        self.optimiser.step()
        return {name: term.detach() for name, term in terms.items()}

    def run(self) -> None:
        context, steps = self.context, self.recipe.steps
        first = self._resume()
        every, saved, clock = max(1, steps // _LOG_ROWS), time.monotonic(), time.monotonic()
        for number in range(first, steps):
            terms, done = self.step(number), number + 1
            if done == first + 1:
                clock = time.monotonic()
            elif done == first + 1 + _TIMED_STEPS:
                terms["loss"].item()
                minutes = (time.monotonic() - clock) / _TIMED_STEPS * (steps - done) / 60
                context.monitor.say(f"{steps:,} steps: about {minutes:,.1f} min.")
            if done % every == 0 or done == steps:
                row = {name: term.item() for name, term in terms.items()}
                self._refuse_divergence(row["loss"], done)
                context.losses.append({"step": done} | row)
                context.monitor.step(done, steps, row["loss"])
                if done < steps and time.monotonic() - saved >= self.recipe.checkpoint_seconds:
                    self._save()
                    saved = time.monotonic()
        total = torch.stack([p.detach().cpu().double().sum() for p in self.parameters]).sum()
        self._refuse_divergence(0 * total.item(), steps)
        if self.processes > 1:
            total = total.to(self.device)
            totals = [torch.empty_like(total) for _ in range(self.processes)]
            dist.all_gather(totals, total)
            if any(other != total for other in totals):
                raise BenchError("the processes ended with different weights.")
            context.notes.append(
                f"Trained by {self.processes} processes, which ended with equal weights."
            )
        self.objective.eval()

    def _refuse_divergence(self, loss: float, step: int) -> None:
        start = abs(self.context.losses[0]["loss"]) if self.context.losses else math.inf
        if not (math.isfinite(loss) and loss < 1000 * (start + 1) and loss < 1e12):
            if self.context.checkpoint and rank() == 0:
                self.context.checkpoint.unlink(missing_ok=True)
            raise BenchError(
                f"training diverged by step {step} (loss {loss:.3g}). Lower the rate, as in "
                f"--set rate={self.recipe.rate / 10:g}."
            )

    def _save(self) -> None:
        if self.context.checkpoint is None or rank() > 0:
            return
        state = {f"model/{key}": value for key, value in self.objective.state_dict().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            state |= {f"optimiser/{index}/{key}": value for key, value in moments.items()}
        for place, name in enumerate(self.context.losses[0]):
            values = [row[name] for row in self.context.losses]
            state[f"log/{place:02}/{name}"] = torch.tensor(values, dtype=torch.float64)
        weights.write(self.context.checkpoint, state)

    def _resume(self) -> int:
        path = self.context.checkpoint
        if path is None or not path.is_file():
            return 0
        parts: dict[str, weights.State] = {"model": {}, "optimiser": {}, "log": {}}
        for key, value in sorted(weights.read(path).items()):
            parts[key.partition("/")[0]][key.partition("/")[2]] = value
        weights.restore(self.objective, parts["model"], path)
        moments: dict[int, weights.State] = {}
        for key, value in parts["optimiser"].items():
            index, _, name = key.partition("/")
            # Fused optimisers need each moment laid out in memory as its parameter is.
            like = self.parameters[int(index)]
            same = value.shape == like.shape and name != "step"
            moments.setdefault(int(index), {})[name] = (
                torch.empty_like(like).copy_(value) if same else value
            )
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        log = {key.partition("/")[2]: values.tolist() for key, values in parts["log"].items()}
        self.context.losses[:] = [
            dict(zip(log, row, strict=True)) for row in zip(*log.values(), strict=True)
        ]
        self.context.monitor.say(f"Resuming after step {int(log['step'][-1]):,}.")
        return int(log["step"][-1])
