"""Training and predicting one fold at a time.

Each fold leaves its model and its output under a fingerprint, so that finished work is reused
exactly when the settings and the data are the same.
"""

import glob
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.submission import Submission
from faceland_bench.metrics.arrays import Floats, numeric
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.subset import Subset
from faceland_bench.running import feeding, leaks, models, registry
from faceland_bench.running.anchors import Anchors
from faceland_bench.running.entrant import Entrant, Monitor, rank
from faceland_bench.running.lessons import Lesson
from faceland_bench.scoring.result import VALIDATION
from faceland_bench.scoring.signature import short_hash


@dataclass
class Run:
    """One entrant on one benchmark."""

    choice: registry.Choice
    benchmark: Benchmark
    output: Path
    name: str
    validation: bool = False
    """Train without the validation subjects and score on them."""
    align: str = "auto"
    landmarks: Submission | None = None
    monitor: Monitor = field(default_factory=Monitor)

    def __post_init__(self) -> None:
        protocol = self.benchmark.protocol
        if self.choice.kind.task != protocol.task:
            raise BenchError(
                f"{self.choice.name} does {self.choice.kind.task}, but {protocol.name} is a "
                f"{protocol.task} protocol."
            )
        if protocol.task == "landmarks" and (self.landmarks or self.align != "auto"):
            raise BenchError("--landmarks and --align are for recognition protocols.")
        if self.name.startswith(".") or set(self.name) & set("/\\:"):
            raise BenchError(f"'{self.name}' cannot name a run's folder; leave out / \\ and :.")
        self.folder = self.output / (protocol.name + VALIDATION * self.validation) / self.name
        self._roles = ("train",) if self.validation else ("train", "val")
        self._learns = "protocol" in self.choice.make().training_data

    def tested(self, fold: int) -> Subset:
        return self.benchmark.val(fold) if self.validation else self.benchmark.test(fold)

    @cached_property
    def anchors(self) -> Anchors:
        if self.benchmark.protocol.task == "landmarks":
            return Anchors("none")
        subsets = [self.benchmark.test(fold) for fold in self.benchmark.folds]
        subsets += [self.benchmark.train(fold) for fold in self.benchmark.folds if self._learns]
        return Anchors.choose(self.align, self.landmarks, subsets)

    def lesson(self, fold: int) -> Lesson:
        tested, entrant = self.tested(fold), self.choice.make()
        main = Subset(tested.protocol, tested.manifest, tested.rows[:0], tested.in_gallery[:0])
        if self._learns and not (main := self.benchmark.train(fold, self._roles)):
            raise BenchError(
                f"{tested.protocol.name} has no training images here. Train on another protocol "
                "and use fbench predict, or import a copy with its training part."
            )
        extra = self.benchmark.auxiliary(fold, self._roles) if entrant.uses_auxiliary else None
        return Lesson(self.choice, main, extra, self.anchors, fold)

    def _finished_model(self, folder: Path, fingerprint: str) -> Path | None:
        """This fold's model, here or from another protocol with the same training side."""
        others = sorted(self.output.glob(f"*/{glob.escape(self.name)}/{folder.name}"))
        return next((f for f in (folder, *others) if models.is_finished(f, fingerprint)), None)

    def _fit(self, lesson: Lesson, folder: Path) -> Entrant:
        card, wanted = lesson.card(), lesson.main.protocol.expect.train_subjects
        usual_folds = self._learns and not (self.validation or self.benchmark.splits)
        if usual_folds and wanted not in (None, lesson.subjects):
            card.notes = [f"Trained on {lesson.subjects} subjects, not the protocol's {wanted}."]
        return models.train(self.choice, lesson.training, card, folder, self.monitor)

    def fold(self, fold: int) -> Path:
        """Train and predict whatever of a fold is not yet done. Returns its output file."""
        folder, subset, choice = self.folder / f"fold-{fold}", self.tested(fold), self.choice
        leaks.refuse_seen(choice.make().inputs, subset, fold)
        lesson, anchors = self.lesson(fold), self.anchors.of(subset, fold, tested=True)
        prints = lesson.fingerprint.encode(), feeding.fingerprint(subset, anchors)
        output = folder / f"output-{short_hash(prints, models.FINGERPRINT_LENGTH)}.npz"
        done = self._finished_model(folder, lesson.fingerprint)
        title = f"{self.name}, fold {fold} of {self.benchmark.protocol.name}"
        if done == folder and output.is_file():
            self.monitor.say(f"{title}: finished earlier.")
            return output
        reusable = done if choice.kind.load is not Entrant.load else None
        if rank() > 0 and (reusable or not choice.kind.distributed):
            return output
        with located(title):
            if reusable:
                self.monitor.say(f"{title}: using the model in {reusable}.")
                if reusable != folder:
                    models.copy(reusable, folder)
                entrant, _ = models.load(folder, choice.device, choice.name)
            else:
                self.monitor.say(f"{title}: preset {choice.preset or 'none'}, on {choice.device}.")
                entrant = self._fit(lesson, folder)
            if rank() == 0:
                values, seconds = _predict(entrant, subset, anchors, choice.seed)
                for stale in (*folder.glob("output-*.npz"), *folder.glob("checkpoint-*")):
                    stale.unlink(missing_ok=True)
                with files.atomic(output) as scratch:
                    np.savez(scratch, values=values, seconds=seconds)
        return output


def _predict(
    entrant: Entrant, subset: Subset, anchors: Floats | None, seed: int
) -> tuple[NDArray[Any], float]:
    """The output in the subset's order, and the seconds that it took."""
    faces, order = feeding.anonymous(subset, anchors, seed)
    started = time.perf_counter()
    output = numeric(entrant.predict(faces), "the entrant's output")
    seconds = time.perf_counter() - started
    landmarks = subset.protocol.task == "landmarks"
    wanted = (len(faces), subset.scheme.count) if landmarks else (len(faces),)
    if output.shape[:-1] != wanted or (landmarks and output.shape[-1] not in (2, 3)):
        raise BenchError(
            f"expected an output of {(*wanted, 2 if landmarks else 'D')}, found {output.shape}."
        )
    if not np.isfinite(output).any():
        raise BenchError("the model's output is not finite anywhere, so training diverged.")
    values = np.full((len(subset), *output.shape[1:]), np.nan, float if landmarks else np.float32)
    values[order] = output
    return values[..., :2].round(4) if landmarks else values, seconds
