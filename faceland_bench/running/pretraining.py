"""`fbench pretrain`: LightCNN on the visible identities of any manifest."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from faceland_bench import files
from faceland_bench.datasets import store
from faceland_bench.protocol.spec import Protocol, Test
from faceland_bench.protocol.subset import Subset
from faceland_bench.running import feeding, models, registry
from faceland_bench.running.anchors import Anchors
from faceland_bench.running.entrant import Monitor
from faceland_bench.running.faces import Training


def pretrain(
    manifest: files.PathLike,
    output: files.PathLike,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    align: str = "auto",
    monitor: Monitor | None = None,
) -> Path:
    """`manifest` is a path or an imported dataset's name. Pass the folder on as `init`."""
    data, monitor = store.named_or_at(manifest), monitor or Monitor()
    data.column("subject")
    rows = np.arange(len(data))
    if (
        "modality" in data.table.columns
        and (visible := data.column("modality").is_in(["visible", "photo"])).any()
    ):
        rows = np.flatnonzero(visible)
    protocol = Protocol(name="pretrain", task="recognition", test=Test("pretrain"))
    subset = Subset(protocol, data, rows, np.ones(len(rows), bool))
    anchors = Anchors.choose(align, None, [subset])
    points = anchors.of(subset, 1, tested=False)
    choice = registry.choose("pretrain", preset, settings, seed, device)
    name = data.folder.resolve().name
    card = models.Card(
        entrant=choice.name,
        settings=msgspec.to_builtins(choice.settings),
        seed=seed,
        device=choice.device,
        fingerprint=hashlib.sha256(
            choice.identity() + feeding.fingerprint(subset, points, True)
        ).hexdigest()[:24],
        trained_on=name,
        fold=None,
        training_data=[f"{len(rows):,} {'synthetic ' * data.synthetic}images of {name}"],
        synthetic=data.synthetic,
        alignment=anchors.mode,
        seen=feeding.subject_marks(subset),
    )
    if models.is_finished(Path(output), card.fingerprint):
        monitor.say("Finished earlier.")
    else:
        monitor.say(
            f"Pre-training on {len(card.seen):,} subjects: preset "
            f"{choice.preset}, on {choice.device}."
        )
        training = Training(feeding.labelled(subset, points), None, "random", subset.scheme)
        models.train(choice, training, card, Path(output), monitor)
    return Path(output)
