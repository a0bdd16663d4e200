"""`fbench pretrain`: LightCNN on the visible identities of any manifest."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from faceland_bench import files, outputs
from faceland_bench.datasets import store
from faceland_bench.errors import BenchError
from faceland_bench.protocol.spec import Protocol, Test
from faceland_bench.protocol.subset import Subset
from faceland_bench.entrants import models
from faceland_bench.entrants import registry
from faceland_bench.runs.alignment_points import AlignmentPoints
from faceland_bench.entrants.interface import Monitor
from faceland_bench.entrants.interface import rank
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
    """`manifest` is a path or an imported dataset's name. Pass the folder on as `init`."""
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
    protocol = Protocol(name="pretrain", task="recognition", test=Test("pretrain"))
    subset = Subset(protocol, data, rows, np.ones(len(rows), bool))
    config = registry.choose("pretrain", preset, settings, seed, device)
    training_job = TrainingJob(config, subset, None, AlignmentPoints.choose(align, None, [subset]), None)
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
        own = f"{len(rows):,} {'synthetic ' * data.synthetic}images of {name}"
        card.trained_on = name
        card.training_data = [
            own if source == "protocol" else source for source in card.training_data
        ]
        training_job.train(card, folder, monitor, guard)
    return folder
