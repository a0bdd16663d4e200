"""One training: what the entrant is shown, how its model is recognised later, and doing it."""

import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from faceland_bench import environment, files
from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats
from faceland_bench.outputs import Guard
from faceland_bench.protocol import leaks
from faceland_bench.protocol.subset import Subset
from faceland_bench.runs import labelled_faces
from faceland_bench.entrants import models
from faceland_bench.entrants import registry
from faceland_bench.runs.alignment_points import AlignmentPoints
from faceland_bench.entrants.interface import Context
from faceland_bench.entrants.interface import Entrant
from faceland_bench.entrants.interface import Monitor
from faceland_bench.entrants.interface import rank
from faceland_bench.entrants.training_data import TrainingData
from faceland_bench.entrants.opened_files import Opened
from faceland_bench.entrants.opened_files import watching


@dataclass
class TrainingJob:
    config: registry.EntrantConfig
    main: Subset
    """Empty for an entrant that does not learn from the protocol's data."""
    auxiliary: Subset | None
    anchors: AlignmentPoints
    fold: int | None
    tested: Subset | None = None
    """What the model will be scored on."""
    _written: set[str] = field(default_factory=set)

    @cached_property
    def _points(self) -> Floats | None:
        return self.anchors.of(self.main, self.fold, tested=False)

    @cached_property
    def training(self) -> TrainingData:
        spec = self.main.protocol.auxiliary
        return TrainingData(
            labelled_faces.labelled(self.main, self._points),
            labelled_faces.labelled(self.auxiliary, None) if self.auxiliary else None,
            spec.pairs if spec else "random",
            self.main.scheme,
        )

    @cached_property
    def fingerprint(self) -> str:
        """Hash of the settings, the declared input files and the training data."""
        training = self.training
        sides = (
            (self.main, self._points, training.faces),
            (self.auxiliary, None, training.auxiliary),
        )
        prints = [labelled_faces.fingerprint(s, points, faces) for s, points, faces in sides if s]
        parts = self.config.identity(), training.pairs.encode(), *prints
        return files.short_hash(parts, models.FINGERPRINT_LENGTH)

    @property
    def subjects(self) -> int:
        return self.main.subjects.n_unique()

    def difference(self, card: models.ModelCard, folder: Path) -> str | None:
        """How a finished model differs from the one that this would train, if it does."""
        config, settings = (
            self.config,
            msgspec.json.decode(msgspec.json.encode(self.config.settings)),
        )
        if card.entrant != config.name:
            return f"the entrant {card.entrant}"
        if card.seed != config.seed:
            return f"seed {card.seed}"
        for key, value in card.settings.items():
            if settings.get(key) != value:
                return f"{key}={value}"
        if card.code is None:  # an older model, whose code is the same only if no file is newer
            trained = (folder / models.CARD).stat().st_mtime_ns
            if any(path.stat().st_ctime_ns > trained for path in config.imported.modules.values()):
                return "code that may have changed since"
        elif card.code != config.imported.code:
            return "other code"
        for name, digest in card.loaded.items():
            if not os.path.isfile(name) or files.sha256(name) != digest:
                return f"another version of {name}"
        if card.fingerprint != self.fingerprint:
            return "other training data or initial weights"
        return None

    @contextmanager
    def watched(self, folder: Path) -> Iterator[None]:
        """Note the files that the entrant loads, besides its images and its model's own."""
        with watching(opened := Opened()):
            yield
        manifests = {s.manifest for s in (self.main, self.auxiliary, self.tested) if s is not None}
        ignored = {path for manifest in manifests for path in manifest.path_texts}
        ignored = set(map(os.path.abspath, (ignored & opened.read) | set(self.config.inputs)))
        own = os.path.join(os.path.abspath(folder), "")
        ignored |= {path for path in map(os.path.abspath, opened.read) if path.startswith(own)}
        self._written |= set(map(os.path.abspath, opened.written))
        self.config.imported.remember(opened, ignored | self.config.named_files)

    def loaded_files(self) -> dict[str, str]:
        declared = set(map(os.path.abspath, self.config.inputs))
        named = self.config.named_files - declared - self._written
        names = sorted(self.config.imported.loaded | named)
        return {name: files.sha256(name) for name in names if os.path.isfile(name)}

    def _inherited(self) -> dict[str, list[str]]:
        """For each file that the entrant starts from, the marks of what that was trained on."""
        entrant, found = self.config.make(), {}
        for name in (*self.config.inputs, *self.config.named_files, *self.config.imported.loaded):
            card = models.card_beside(Path(name))
            stored = entrant.stored_marks(name) if name in self.config.inputs else []
            found[name] = [*(card.seen if card else ()), *stored]
        return {name: marks for name, marks in found.items() if marks}

    def refuse_leaky_weights(self) -> None:
        if (tested := self.tested) is None:
            return
        for name, marks in self._inherited().items():
            rows = tested.rows[leaks.recognised(tested.manifest, marks)[tested.rows]]
            if count := leaks.count_subjects(tested.manifest, rows):
                raise BenchError(
                    f"{name} was trained on {count} test subjects of fold {self.fold}."
                )

    def _seen(self) -> list[str]:
        own = [leaks.marks(s.manifest, s.rows) for s in (self.main, self.auxiliary) if s]
        return sorted(set().union(*own, *self._inherited().values()))

    def card(self) -> models.ModelCard:
        config, protocol = self.config, self.main.protocol
        crop, notes = None, []
        if protocol.task == "landmarks" and self.main:
            margin = protocol.box.margin if protocol.box.source == "points" else None
            crop = models.Crop.of(self.training, margin)
        if left_out := sum(s.left_out for s in (self.main, self.auxiliary) if s is not None):
            notes.append(
                f"Fold {self.fold} left {left_out:,} images of held-out subjects out of training."
            )
        return models.ModelCard(
            entrant=config.name,
            settings=msgspec.to_builtins(config.settings),
            seed=config.seed,
            device=config.device,
            fingerprint=self.fingerprint,
            code=config.imported.code,
            trained_on=protocol.name,
            fold=self.fold if self.main else None,
            training_data=config.make().training_data,
            synthetic=self.main.manifest.synthetic,
            environment=environment.of_training(config.device),
            notes=notes,
            crop=crop,
            alignment=self.anchors.mode,
            gallery=protocol.gallery.where,
            seen=self._seen(),
        )

    def train(self, card: models.ModelCard, folder: Path, monitor: Monitor, guard: Guard) -> Entrant:
        """Fit, resuming from any checkpoint of the same training, and save."""
        config, training = self.config, self.training
        known = str([card.fingerprint, card.code]).encode()
        checkpoint = folder / f"checkpoint-{files.short_hash([known], models.FINGERPRINT_LENGTH)}"
        random.seed(config.seed)
        np.random.seed(config.seed)
        started = time.perf_counter()
        with self.watched(folder):
            context = Context(config.seed, config.device, checkpoint, monitor, seen=card.seen)
            entrant = config.make(context)
            entrant.fit(training)
        card.train_seconds = round(time.perf_counter() - started, 2)
        self.refuse_leaky_weights()  # again, now that all it loads is known
        if rank() == 0:
            card.notes = [*card.notes, *context.notes]
            card.loaded, card.seen = self.loaded_files(), self._seen()
            context.seen = card.seen
            guard.inputs.update(card.loaded)
            models.save(entrant, card, folder, guard)
            checkpoint.unlink(missing_ok=True)
        return entrant
