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

from faceland_bench import environment, files, tasks
from faceland_bench.entrants import models, registry
from faceland_bench.entrants.interface import Context, Entrant, Monitor, rank
from faceland_bench.entrants.opened_files import Opened, watching
from faceland_bench.entrants.training_data import LabelledFaces, TrainingData
from faceland_bench.errors import BenchError
from faceland_bench.outputs import Guard
from faceland_bench.protocol import leaks
from faceland_bench.protocol.subset import Subset
from faceland_bench.runs.fingerprints import fingerprint
from faceland_bench.tasks.model_io import ModelIO


@dataclass
class TrainingJob:
    config: registry.EntrantConfig
    main: Subset
    """Empty for an entrant that does not learn from the protocol's data."""
    auxiliary: Subset | None
    io: ModelIO
    fold: int | None
    tested: Subset | None = None
    """What the model will be scored on."""
    _written: set[str] = field(default_factory=set)

    @cached_property
    def _faces(self) -> LabelledFaces:
        return self.io.labelled_faces(self.main, self.fold)

    @cached_property
    def training(self) -> TrainingData:
        spec, unaligned = self.main.protocol.auxiliary, tasks.get(self.config.kind.task).model_io()
        return TrainingData(
            self._faces.take(self.io.usable(self._faces)),
            unaligned.labelled_faces(self.auxiliary, self.fold) if self.auxiliary else None,
            spec.pairs if spec else "random",
            self.main.scheme,
        )

    @cached_property
    def fingerprint(self) -> str:
        """Hash of the settings, the declared input files and the training data."""
        training = self.training
        parts = [self.config.identity(), training.pairs.encode()]
        if self.main:
            parts.append(fingerprint(self.main, self._faces, training.faces))
        if self.auxiliary and training.auxiliary:
            parts.append(fingerprint(self.auxiliary, training.auxiliary, training.auxiliary))
        return files.short_hash(parts, models.FINGERPRINT_LENGTH)

    @property
    def subjects(self) -> int:
        return self.main.subjects.n_unique()

    def recipe_difference(self, card: models.ModelCard) -> str | None:
        """How a finished model's entrant, settings or code differ from this one's, if they do."""
        config = self.config
        settings = msgspec.json.decode(msgspec.json.encode(config.settings))
        if card.entrant != config.name:
            return f"the entrant {card.entrant}"
        for key, value in card.settings.items():
            if settings.get(key) != value:
                return f"{key}={value}"
        return None if card.code in (None, config.imported.code) else "other code"

    def difference(self, card: models.ModelCard, folder: Path) -> str | None:
        """How a finished model differs from the one that this would train, if it does."""
        config = self.config
        if found := self.recipe_difference(card):
            return found
        if card.seed != config.seed:
            return f"seed {card.seed}"
        if card.code is None:  # an older model, whose code is the same only if no file is newer
            trained = (folder / models.CARD).stat().st_mtime_ns
            if any(path.stat().st_ctime_ns > trained for path in config.imported.modules.values()):
                return "code that may have changed since"
        for name, digest in card.loaded.items():
            if not os.path.isfile(name) or files.sha256(name) != digest:
                return f"another version of {name}"
        if card.fingerprint != self.fingerprint:
            return "other initial weights, alignment or training data, or images modified since"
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
        self.config.remember(opened, ignored)

    def loaded_files(self) -> dict[str, str]:
        declared = set(map(os.path.abspath, self.config.inputs))
        named = self.config.named_files - declared - self._written
        names = sorted(self.config.loaded | named)
        return {name: files.sha256(name) for name in names if os.path.isfile(name)}

    def _inherited(self) -> dict[str, list[str]]:
        """For each file that the entrant starts from, the marks of what that was trained on."""
        entrant, found = self.config.make(), {}
        for name in (*self.config.inputs, *self.config.named_files, *self.config.loaded):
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
        notes = []
        if left_out := sum(s.left_out for s in (self.main, self.auxiliary) if s is not None):
            notes.append(
                f"Fold {self.fold} left {left_out:,} images of held-out subjects out of training."
            )
        if protocol.train.images and self.main:
            notes.append(f"Trained on only {len(self.main):,} of the protocol's training images.")
        card = models.ModelCard(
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
            seen=self._seen(),
        )
        return self.io.with_input_form(card, self.training, self.main)

    def train(
        self, card: models.ModelCard, folder: Path, monitor: Monitor, guard: Guard
    ) -> Entrant:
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
