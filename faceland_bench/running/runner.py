"""`fbench run`: train, predict and score an entrant, fold by fold.

Each fold leaves its model and its output under a fingerprint, so that finished work is reused
exactly when the settings and the data are the same.
"""

import glob
import hashlib
import shutil
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.array_files import write_npz
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.reading import read_submission
from faceland_bench.formats.submission import Declared, Parts, Rows, Submission
from faceland_bench.metrics.arrays import numeric
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.subset import Subset
from faceland_bench.running import feeding, models, registry
from faceland_bench.running.anchors import Anchors
from faceland_bench.running.entrant import Entrant, Monitor, rank
from faceland_bench.running.faces import Training
from faceland_bench.scoring.api import announced
from faceland_bench.scoring.result import Result
from faceland_bench.scoring.scorer import Options, Scorer


def _hash(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:24]


@dataclass
class Run:
    choice: registry.Choice
    benchmark: Benchmark
    output: Path
    name: str
    validation: bool = False
    """Train without the validation subjects and score on them."""
    align: str = "auto"
    landmarks: Submission | None = None
    monitor: Monitor = field(default_factory=Monitor)
    annotations: files.PathLike | None = None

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
        self.folder = self.output / (protocol.name + "+val" * self.validation) / self.name
        self._roles = ("train",) if self.validation else ("train", "val")
        self._learns = "protocol" in self.choice.make().training_data

    def _tested(self, fold: int) -> Subset:
        return self.benchmark.val(fold) if self.validation else self.benchmark.test(fold)

    @cached_property
    def anchors(self) -> Anchors:
        if self.benchmark.protocol.task == "landmarks":
            return Anchors("none")
        subsets = [self.benchmark.test(fold) for fold in self.benchmark.folds]
        subsets += [self.benchmark.train(fold) for fold in self.benchmark.folds if self._learns]
        return Anchors.choose(self.align, self.landmarks, subsets)

    def training(self, fold: int) -> tuple[Training, str]:
        """The training data, and a fingerprint of it and of the settings."""
        source = self.benchmark if self._learns else None
        tested = self._tested(fold)
        empty = Subset(tested.protocol, tested.manifest, tested.rows[:0], tested.in_gallery[:0])
        main = source.train(fold, self._roles) if source else empty
        if source and len(main) == 0:
            raise BenchError(
                f"{tested.protocol.name} has no training images here. Train on another protocol "
                "and use fbench predict, or import a copy with its training part."
            )
        extra = (
            self.benchmark.auxiliary(fold, self._roles)
            if self.choice.make().uses_auxiliary
            else None
        )
        for start in (Path(name).parent for name in self.choice.make().inputs):
            seen = models.read_card(start).seen if (start / models.CARD).is_file() else []
            if shared := set(seen) & set(feeding.subject_marks(tested)):
                raise BenchError(
                    f"{start} was trained on {len(shared)} test subjects of fold {fold}."
                )
        anchors = self.anchors.of(main, fold, tested=False)
        spec = main.protocol.auxiliary
        training = Training(
            feeding.labelled(main, anchors),
            feeding.labelled(extra, None) if extra else None,
            spec.pairs if spec else "random",
            main.scheme,
        )
        prints = [feeding.fingerprint(s, a, True) for s, a in ((main, anchors), (extra, None)) if s]
        return training, _hash(self.choice.identity(), training.pairs.encode(), *prints)

    def _finished_model(self, folder: Path, fingerprint: str) -> Path | None:
        """This fold's model, here or from another protocol with the same training side."""
        others = sorted(self.output.glob(f"*/{glob.escape(self.name)}/{folder.name}"))
        return next((f for f in (folder, *others) if models.is_finished(f, fingerprint)), None)

    def _fit(self, training: Training, fold: int, folder: Path, fingerprint: str) -> Entrant:
        choice, trainer = (
            self.choice,
            self.benchmark.trainer.protocol if self._learns else self.benchmark.protocol,
        )
        card = models.Card(
            entrant=choice.name,
            settings=msgspec.to_builtins(choice.settings),
            seed=choice.seed,
            device=choice.device,
            fingerprint=fingerprint,
            trained_on=trainer.name,
            fold=fold if self._learns else None,
            training_data=choice.make().training_data,
            synthetic=self.benchmark.manifest.synthetic,
            alignment=self.anchors.mode,
            gallery=trainer.gallery.where,
        )
        if self._learns:
            card.seen = feeding.subject_marks(self.benchmark.train(fold, self._roles))
            wanted = (
                None if self.validation or self.benchmark.splits else trainer.expect.train_subjects
            )
            if wanted and len(card.seen) != wanted:
                card.notes.append(
                    f"Trained on {len(card.seen)} subjects, not the protocol's {wanted}."
                )
            if trainer.task == "landmarks":
                margin = trainer.box.margin if trainer.box.source == "points" else None
                card.crop = models.Crop.of(training, margin)
        return models.train(choice, training, card, folder, self.monitor)

    def _predict(self, entrant: Entrant, fold: int) -> tuple[NDArray[Any], float]:
        subset = self._tested(fold)
        faces, order = feeding.anonymous(
            subset, self.anchors.of(subset, fold, True), self.choice.seed
        )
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
        values = np.full(
            (len(subset), *output.shape[1:]), np.nan, float if landmarks else np.float32
        )
        values[order] = output
        return values[..., :2].round(4) if landmarks else values, seconds

    def fold(self, fold: int) -> Path:
        """Train and predict whatever of a fold is not yet done. Returns its output file."""
        folder, subset = self.folder / f"fold-{fold}", self._tested(fold)
        training, fingerprint = self.training(fold)
        test_print = feeding.fingerprint(subset, self.anchors.of(subset, fold, True), False)
        output = folder / f"output-{_hash(fingerprint.encode(), test_print)}.npz"
        done = self._finished_model(folder, fingerprint)
        title = f"{self.name}, fold {fold} of {self.benchmark.protocol.name}"
        if done == folder and output.is_file():
            self.monitor.say(f"{title}: finished earlier.")
            return output
        reusable = done is not None and self.choice.kind.load is not Entrant.load
        if rank() > 0 and (reusable or not self.choice.kind.distributed):
            return output
        with located(title):
            if done and reusable:
                self.monitor.say(f"{title}: using the model in {done}.")
                if done != folder:
                    with files.staged(folder) as scratch:
                        skip = shutil.ignore_patterns("output-*", "checkpoint-*", models.CARD)
                        shutil.copytree(done, scratch, ignore=skip, dirs_exist_ok=True)
                        (folder / models.CARD).unlink(missing_ok=True)
                    files.write(folder / models.CARD, files.read_bytes(done / models.CARD))
                entrant, _ = models.load(folder, self.choice.device, self.choice.name)
            else:
                self.monitor.say(
                    f"{title}: preset {self.choice.preset or 'none'}, on {self.choice.device}."
                )
                entrant = self._fit(training, fold, folder, fingerprint)
            if rank() == 0:
                values, seconds = self._predict(entrant, fold)
                for stale in {*folder.glob("output-*.npz"), *folder.glob("checkpoint-*")} - {
                    output
                }:
                    stale.unlink(missing_ok=True)
                with files.atomic(output) as scratch:
                    np.savez(scratch, values=values, seconds=seconds)
        return output

    def finish(self, folds: list[int]) -> Result | None:
        """Run the folds, then write the submission and its result. None in a helper process."""
        outputs = {fold: self.fold(fold) for fold in folds}
        if rank() > 0:
            return None
        parts: Parts = {}
        seconds = 0.0
        for fold, path in outputs.items():
            with np.load(path) as stored:
                parts[fold] = Rows(self._tested(fold).ids, stored["values"])
                seconds += float(stored["seconds"])
        cards = [models.read_card(path.parent) for path in outputs.values()]
        task, choice = self.benchmark.protocol.task, self.choice
        path = self.folder / ("preds.json" if task == "landmarks" else "embeddings.npz")
        (self.folder / "result.json").unlink(missing_ok=True)
        write = write_json if task == "landmarks" else write_npz
        scheme = self.benchmark.protocol.scheme if task == "landmarks" else None
        write(path, Submission(parts, Declared(self.name, cards[0].training_data, scheme=scheme)))
        result = Scorer(
            read_submission(path, task),
            self.benchmark,
            folds,
            Options(annotations=self.annotations),
            self.validation,
        ).result()
        result.notes += dict.fromkeys(note for card in cards for note in card.notes)
        result.provenance.run = {
            "entrant": choice.name,
            "floor": choice.kind.floor,
            "preset": choice.preset,
            "changes": _without_folders(choice.changes, choice.make().inputs),
            "settings": _without_folders(cards[0].settings, choice.make().inputs),
            "seed": choice.seed,
            "device": cards[0].device,
            "train_seconds": round(float(np.mean([card.train_seconds for card in cards])), 2),
            "images_per_second": round(result.counts["expected"] / seconds, 1),
        } | ({} if task == "landmarks" else {"alignment": self.anchors.describe()})
        result.save(self.folder / "result.json")
        return announced(result)


def _without_folders(settings: dict[str, Any], inputs: list[str]) -> dict[str, Any]:
    """Results are published, so they name files and not where those were kept."""
    paths = {*inputs, *(str(Path(name).parent) for name in inputs)}
    return {
        k: Path(v).name if isinstance(v, str) and v and str(Path(v)) in paths else v
        for k, v in settings.items()
    }


def run(
    entrant: str,
    protocol: files.PathLike,
    output: files.PathLike,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    fold: int | Iterable[int] | None = None,
    seed: int = 0,
    device: str = "auto",
    data: files.PathLike | None = None,
    splits: files.PathLike | None = None,
    name: str | None = None,
    validation: bool = False,
    align: str = "auto",
    landmarks: files.PathLike | None = None,
    annotations: files.PathLike | None = None,
    monitor: Monitor | None = None,
) -> Result | None:
    """Write `output/<protocol>/<entrant>/`. Under torchrun, only process 0 gets the Result."""
    benchmark = Benchmark(protocol, data, splits)
    choice = registry.choose(entrant, preset, settings, seed, device)
    points = None if landmarks is None else read_submission(landmarks, "landmarks")
    job = Run(
        choice, benchmark, Path(output), name or choice.label, validation, align, points,
        monitor or Monitor(), annotations,
    )  # fmt: skip
    return job.finish(benchmark.chosen(fold))
