"""Training and predicting one fold at a time.

Finished work is reused exactly when the settings, the code and the data are the same. Other
finished work in the same folder is replaced only with `overwrite`.
"""

import glob
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from faceland_bench import files, outputs, seeding, tasks
from faceland_bench.entrants import models, registry
from faceland_bench.entrants.interface import Entrant, Monitor, rank
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.submission import Submission
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.subset import Subset
from faceland_bench.runs import locks, seed_folders
from faceland_bench.runs.fingerprints import fingerprint
from faceland_bench.runs.training_job import TrainingJob
from faceland_bench.scoring.result import VALIDATION
from faceland_bench.tasks.model_io import spread


def with_seed(name: str, seed: int) -> str:
    """A run's name in messages, which leave out the default seed."""
    return f"{name}, seed {seed}" if seed else name


def entry_folder(output: Path, protocol: str, validation: bool, name: str) -> Path:
    return output / (protocol + (VALIDATION if validation else "")) / name


@dataclass
class Run:
    """One entrant with one seed on one benchmark."""

    config: registry.EntrantConfig
    benchmark: Benchmark
    output: Path
    name: str
    validation: bool = False
    """Train without the validation subjects and score on them."""
    align: str = "auto"
    landmarks: Submission | None = None
    monitor: Monitor = field(default_factory=Monitor)
    guard: outputs.Guard = field(default_factory=outputs.Guard)

    def __post_init__(self) -> None:
        protocol = self.benchmark.protocol
        if self.config.kind.task != protocol.task:
            raise BenchError(
                f"{self.config.name} does {self.config.kind.task}, but {protocol.name} is a "
                f"{protocol.task} protocol."
            )
        if self.name.startswith(".") or set(self.name) & set("/\\:"):
            raise BenchError(f"'{self.name}' cannot name a run's folder; leave out / \\ and :.")
        self.entry_folder = entry_folder(self.output, protocol.name, self.validation, self.name)
        self.folder = seed_folders.folder_of(self.entry_folder, self.config.seed)
        self._roles = ("train",) if self.validation else ("train", "val")
        self._learns = "protocol" in self.config.make().training_data
        self._training_jobs: dict[int, TrainingJob] = {}
        self.io = tasks.get(protocol.task).model_io()
        self.io.set_alignment(self.align, self.landmarks, self._all_subsets())
        self.guard.inputs.update(self.config.inputs, self.config.named_files)

    def tested(self, fold: int) -> Subset:
        """What the model is asked about in a fold."""
        subset = self.benchmark.val(fold) if self.validation else self.benchmark.test(fold)
        return tasks.get(subset.protocol.task).items(subset)

    def _all_subsets(self) -> Iterator[Subset]:
        for fold in self.benchmark.folds:
            yield self.benchmark.test(fold)
            if self._learns:
                yield self.benchmark.train(fold)

    def training_job(self, fold: int) -> TrainingJob:
        if fold in self._training_jobs:
            return self._training_jobs[fold]
        tested, entrant = self.tested(fold), self.config.make()
        main = Subset(tested.protocol, tested.manifest, tested.rows[:0], tested.in_gallery[:0])
        if self._learns and not (main := self.benchmark.train(fold, self._roles)):
            raise BenchError(
                f"{tested.protocol.name} has no training images here. Train on another protocol "
                "and use fbench predict, or import a copy with its training part."
            )
        extra = self.benchmark.auxiliary(fold, self._roles) if entrant.uses_auxiliary else None
        self._training_jobs[fold] = TrainingJob(self.config, main, extra, self.io, fold, tested)
        return self._training_jobs[fold]

    def claim_folder(self) -> None:
        self.folder = seed_folders.claim(self.entry_folder, self.config.seed)

    def refuse_joining_another_recipe(self, fold: int) -> None:
        """A new seed must be a seed of the entry that is in the folder already."""
        if self.guard.overwrite or self.trained_folds():
            return
        for card in seed_folders.cards_of_other_seeds(self.entry_folder, self.config.seed):
            if difference := self.training_job(fold).recipe_difference(card):
                raise BenchError(
                    f"{self.entry_folder}: its seed {card.seed} was run with {difference}. Keep "
                    "both with --name, or run all its seeds again with --overwrite."
                )

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Keep out processes with another recipe. Those with this one may add other folds."""
        config, benchmark = self.config, self.benchmark
        about = [config.imported.code, benchmark.protocol, benchmark.splits, self.align]
        about += [str(benchmark.manifest.folder), self.landmarks and self.landmarks.sha256]
        recipe = files.short_hash([config.identity(), msgspec.json.encode(about)])
        if rank() == 0:
            self.claim_folder()
        with locks.sharing(self.folder, recipe) if rank() == 0 else nullcontext():
            yield

    def fold_folder(self, fold: int) -> Path:
        return self.folder / f"fold-{fold}"

    def output_file(self, fold: int) -> Path:
        """Named after the model and the test images, so that no other output is taken for it."""
        subset = self.tested(fold)
        faces = self.io.unlabelled_faces(subset, fold)
        parts = self.training_job(fold).fingerprint.encode(), fingerprint(subset, faces)
        name = files.short_hash(parts, models.FINGERPRINT_LENGTH)
        return self.fold_folder(fold) / f"output-{name}.npz"

    def trained_folds(self) -> list[int]:
        """The folds in the folder that hold a model, of this recipe or another."""
        numbers = (path.parent.name[5:] for path in self.folder.glob(f"fold-*/{models.CARD}"))
        return sorted(int(number) for number in numbers if number.isdecimal())

    def _model_difference(self, fold: int) -> str | None:
        folder = self.fold_folder(fold)
        if (card := models.card_in(folder)) is None:
            return None
        if fold not in self.benchmark.folds:
            return "other folds"
        if found := self.training_job(fold).difference(card, folder):
            return found
        for other in self.trained_folds():
            sibling = models.read_card(self.fold_folder(other))
            is_alike = (sibling.code, sibling.settings) == (card.code, card.settings)
            if is_alike and (
                unread := sorted(filter(os.path.isfile, sibling.loaded.keys() - card.loaded.keys()))
            ):
                return f"a fold {fold} that, unlike fold {other}, did not load {unread[0]}"
        return None

    def difference(self, fold: int) -> str | None:
        """How the finished work in a fold's folder differs from this run's, if it does."""
        if found := self._model_difference(fold):
            return found
        if (
            any(self.fold_folder(fold).glob("output-*.npz"))
            and not self.output_file(fold).is_file()
        ):
            return "other test images, boxes or alignment"
        return None

    def is_finished(self, fold: int) -> bool:
        trained = (self.fold_folder(fold) / models.CARD).is_file()
        return trained and not self.difference(fold) and self.output_file(fold).is_file()

    def refuse_replacing(self, fold: int) -> None:
        folder, difference = self.fold_folder(fold), self.difference(fold)
        if difference and not self.guard.overwrite:
            raise BenchError(
                f"{self.folder}: holds a finished run with {difference}. Replace it with "
                "--overwrite, or keep both with another output or the run's --name."
            )
        if difference:
            models.protect(folder, self.guard)

    def _finished_model(self, fold: int) -> Path | None:
        """This fold's model, here or from another protocol with the same training side."""
        entries = sorted(self.output.glob(f"*/{glob.escape(self.name)}"))
        others = [
            folder / f"fold-{fold}"
            for entry in entries
            for folder in (entry, seed_folders.below(entry, self.config.seed))
        ]
        for folder in (self.fold_folder(fold), *others):
            card = models.card_in(folder)
            if folder == self.fold_folder(fold) and self._model_difference(fold):
                continue
            if card and not self.training_job(fold).difference(card, folder):
                return folder
        return None

    def _fit(self, training_job: TrainingJob, folder: Path) -> Entrant:
        card, wanted = training_job.card(), training_job.main.protocol.expect.train_subjects
        usual_folds = self._learns and not (self.validation or self.benchmark.splits)
        if usual_folds and wanted not in (None, training_job.subjects):
            card.notes.append(
                f"Trained on {training_job.subjects} subjects, not the protocol's {wanted}."
            )
        return training_job.train(card, folder, self.monitor, self.guard)

    def fold(self, fold: int) -> None:
        """Train and predict whatever of a fold is not yet done."""
        self.training_job(fold).refuse_leaky_weights()
        folder = self.fold_folder(fold)
        name = with_seed(self.name, self.config.seed)
        title = f"{name}, fold {fold} of {self.benchmark.protocol.name}"
        with outputs.locked(folder) if rank() == 0 else nullcontext():
            self.refuse_replacing(fold)
            if self.is_finished(fold):
                self.monitor.say(f"{title}: finished earlier.")
                return
            with located(title):
                if (entrant := self._model(fold, title)) and rank() == 0:
                    self._write_output(entrant, fold)

    def _model(self, fold: int, title: str) -> Entrant | None:
        """Load the fold's model, or else train it. A helper process may have no part in either."""
        config, folder = self.config, self.fold_folder(fold)
        reusable = self._finished_model(fold) if config.kind.load is not Entrant.load else None
        if rank() > 0 and (reusable or not config.kind.distributed):
            return None
        if reusable is None:
            models.protect(folder, self.guard)
            self.monitor.say(f"{title}: preset {config.preset or 'none'}, on {config.device}.")
            return self._fit(self.training_job(fold), folder)
        self.monitor.say(f"{title}: using the model in {reusable}.")
        if reusable != folder:
            models.copy(reusable, folder, self.guard)
        return models.load(folder, config.device, config.name)[0]

    def _write_output(self, entrant: Entrant, fold: int) -> None:
        training_job, subset, folder = (
            self.training_job(fold),
            self.tested(fold),
            self.fold_folder(fold),
        )
        with training_job.watched(folder):
            values, seconds = self._predict(entrant, subset, fold)
        training_job.refuse_leaky_weights()
        card = models.read_card(folder)
        if not (loaded := training_job.loaded_files()).keys() <= card.loaded.keys():
            card.loaded |= loaded
            models.write_card(card, folder, self.guard)
        earlier = list(folder.glob("output-*.npz"))
        with self.guard.folder(folder, models.ORIGIN, obsolete=earlier) as scratch:
            np.savez(scratch / self.output_file(fold).name, values=values, seconds=seconds)

    def _predict(self, entrant: Entrant, subset: Subset, fold: int) -> tuple[NDArray[Any], float]:
        """The output in the subset's order, and the seconds that it took.

        The entrant gets the images in a shuffled order, with each one's faces together.
        """
        faces = self.io.unlabelled_faces(subset, fold)
        usable = self.io.usable(faces)
        keys = seeding.uniforms(
            subset.manifest.images.gather(subset.rows[usable]), self.config.seed, "order"
        )
        order = usable[np.argsort(keys[:, 0], kind="stable")]
        started = time.perf_counter()
        output = entrant.predict(faces.take(order))
        seconds = time.perf_counter() - started
        return spread(
            self.io.stored_output(output, len(order), subset), order, len(subset)
        ), seconds
