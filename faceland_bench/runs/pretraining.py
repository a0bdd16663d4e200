"""`fbench pretrain`: LightCNN on the visible identities of any manifest."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from faceland_bench import files, outputs, tasks
from faceland_bench.datasets import store
from faceland_bench.entrants import models, registry
from faceland_bench.entrants.interface import Monitor, rank
from faceland_bench.errors import BenchError
from faceland_bench.protocol.spec import Protocol, Test
from faceland_bench.protocol.subset import Subset
from faceland_bench.runs.training_job import TrainingJob


def pretrain(
    manifest: files.PathLike,
    output: files.PathLike,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    align: str = "auto",
    overwrite: bool = False,
    monitor: Monitor | None = None,
) -> Path:
    """Train LightCNN on the identities of a manifest, for other entrants to start from.

    Parameters
    ----------
    manifest : str or path
        An imported dataset's name, or a manifest. Only its visible images are used, if it has any.
    output : path
        The model's folder.
    preset : {"paper", "cpu", "smoke"}, optional
        How much training. By default "paper" on a GPU, and otherwise "cpu".
    settings : dict, optional
        Changes to the preset.
    seed : int
        For everything random in training.
    device : str
        "auto", "cpu", "cuda", "cuda:1" or "mps".
    align : {"auto", "five", "eyes", "none"}
        Recognition: the points that faces are aligned by.
    overwrite : bool
        Replace finished work that differs from this, and files that the benchmark did not write.
    monitor : Monitor, optional
        Receives messages and progress. By default nothing is shown.

    Returns
    -------
    Path
        The model's folder, to give to an entrant as its setting `init`.

    Examples
    --------
    >>> folder = fb.pretrain("demo-pretrain", "model", preset="smoke", settings={"steps": 2})
    >>> (folder / "model.json").is_file()
    True
    """
    guard, monitor, folder = outputs.Guard(overwrite), monitor or Monitor(), Path(output)
    with guard.reading():
        data = store.named_or_at(manifest)
    data.column("subject")
    rows = np.arange(len(data))
    if (
        "modality" in data.table.columns
        and (visible := data.column("modality").is_in(["visible", "photo"])).any()
    ):
        rows = np.flatnonzero(visible)
    config = registry.choose("pretrain", preset, settings, seed, device)
    protocol = Protocol(name="pretrain", task=config.kind.task, test=Test("pretrain"))
    subset = Subset(protocol, data, rows, np.ones(len(rows), bool))
    io = tasks.get(protocol.task).model_io()
    io.set_alignment(align, None, [subset])
    training_job = TrainingJob(config, subset, None, io, None)
    guard.inputs.update(config.inputs)
    with outputs.locked(folder) if rank() == 0 else nullcontext():
        if earlier := models.card_in(folder):
            if not (difference := training_job.difference(earlier, folder)):
                monitor.say("Finished earlier.")
                return folder
            if not overwrite:
                raise BenchError(
                    f"{folder}: holds a finished model with {difference}. Name another output, or "
                    "replace it with --overwrite."
                )
        models.protect(folder, guard)
        monitor.say(
            f"Pre-training on {training_job.subjects:,} subjects: preset {config.preset}, "
            f"on {config.device}."
        )
        card, name = training_job.card(), data.folder.resolve().name
        own = f"{len(rows):,} {'synthetic images' if data.synthetic else 'images'} of {name}"
        card.trained_on = name
        card.training_data = [
            own if source == "protocol" else source for source in card.training_data
        ]
        training_job.train(card, folder, monitor, guard)
    return folder
