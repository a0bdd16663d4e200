"""`fbench run`: an entrant's folds become one submission and its result."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from faceland_bench import files
from faceland_bench.datasets.ids import IdIndex
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.array_files import write_npz
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.reading import read_submission
from faceland_bench.formats.submission import Declared, Parts, Predictions, Submission
from faceland_bench.outputs import Guard, locked
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.entrants import models
from faceland_bench.entrants import registry
from faceland_bench.entrants.interface import Monitor
from faceland_bench.entrants.interface import rank
from faceland_bench.runs.folds import Run
from faceland_bench.scoring.api import announced
from faceland_bench.scoring.outliers import read_clouds
from faceland_bench.scoring.result import Result
from faceland_bench.scoring.scorer import Options, Scorer

RESULT, ORIGIN = "result.json", "a finished run"
SUBMISSIONS = {"landmarks": "preds.json", "recognition": "embeddings.npz"}


def adopt_scored(folder: Path, guard: Guard) -> Result | None:
    """The result in a run's folder. It vouches for itself and its submission without a ledger."""
    try:
        result = Result.load(folder / RESULT)
    except BenchError:  # absent, or not a result, which the guard will say
        return None
    submission = folder / SUBMISSIONS[result.task]
    if submission.is_file() and files.sha256(submission) == result.provenance.submission_sha256:
        guard.adopt([submission], ORIGIN)
    if result.provenance.run or submission.is_file():
        guard.adopt([folder / RESULT], ORIGIN)
    return result


def check(job: Run, folds: list[int], annotations: files.PathLike | None) -> None:
    """Refuse what can be refused before anything is trained or replaced."""
    if annotations is not None:
        if job.benchmark.protocol.task != "landmarks":
            raise BenchError("--annotations does not apply to a recognition protocol.")
        tested = job.tested(folds[0])
        with job.guard.reading():
            read_clouds(annotations, IdIndex(tested.manifest.table), tested.scheme)
    for fold in folds:
        job.training_job(fold).refuse_leaky_weights()
    for fold in job.trained_folds():
        job.refuse_replacing(fold)
    earlier = adopt_scored(job.folder, job.guard)
    names = (RESULT, SUBMISSIONS[job.benchmark.protocol.task])
    job.guard.check([job.folder / name for name in names], ORIGIN)
    if earlier and not job.guard.overwrite:
        for fold in (part.fold for part in earlier.folds):
            if not job.is_finished(fold):
                raise BenchError(
                    f"{job.folder}: holds a result whose fold {fold} is no longer there, so it "
                    "cannot be told to be the same. Keep both with --name, or replace it with "
                    "--overwrite."
                )


def _scored(job: Run, folds: list[int], annotations: files.PathLike | None, path: Path) -> Result:
    """Write the submission of these folds to `path`, and score that file."""
    parts: Parts = {}
    seconds = 0.0
    for fold in folds:
        with np.load(job.output_file(fold)) as stored:
            parts[fold] = Predictions(job.tested(fold).ids, stored["values"])
            seconds += float(stored["seconds"])
    cards = [models.read_card(job.fold_folder(fold)) for fold in folds]
    protocol, about = job.benchmark.protocol, Declared(job.name, cards[0].training_data)
    if protocol.task == "landmarks":
        about.scheme = protocol.scheme
        write_json(path, Submission(parts, about))
    else:
        write_npz(path, Submission(parts, about))
    submission, options = read_submission(path, protocol.task), Options(annotations=annotations)
    result = Scorer(submission, job.benchmark, folds, options, job.validation).result()
    result.notes += dict.fromkeys(note for card in cards for note in card.notes)
    result.provenance.run = _provenance(job, cards, result.counts["expected"] / seconds)
    return result


def collect(job: Run, folds: list[int], annotations: files.PathLike | None) -> Result:
    """Store the result of every finished fold in the folder, and return that of `folds`."""
    with locked(job.folder):
        adopt_scored(job.folder, job.guard)
        stored = [fold for fold in job.trained_folds() if job.is_finished(fold)]
        if lost := set(folds) - set(stored):
            raise BenchError(f"{job.folder}: fold {min(lost)} changed while it ran. Run it again.")
        replaced = [fold for fold in job.trained_folds() if job.difference(fold)]
        obsolete: list[Path] = []
        for fold in replaced:
            job.refuse_replacing(fold)
            obsolete += [
                *models.written_files(job.fold_folder(fold)),
                job.fold_folder(fold) / models.CARD,
            ]
        with job.guard.folder(job.folder, ORIGIN, obsolete=obsolete, marker=RESULT) as scratch:
            path = scratch / SUBMISSIONS[job.benchmark.protocol.task]
            asked = _scored(job, folds, annotations, path)
            whole = asked if stored == folds else _scored(job, stored, annotations, path)
            files.write(scratch / RESULT, whole.to_json())
    if whole is not asked:
        job.monitor.say(f"{job.folder / RESULT} covers all finished folds: {some(stored, 20)}.")
    return announced(asked)


def _provenance(job: Run, cards: list[models.ModelCard], speed: float) -> dict[str, Any]:
    config, inputs = job.config, list(job.config.inputs)
    return {
        "entrant": config.name,
        "floor": config.kind.floor,
        "preset": config.preset,
        "changes": _without_folders(config.changes, inputs),
        "settings": _without_folders(cards[0].settings, inputs),
        "seed": config.seed,
        "code": cards[0].code,
        "inputs": {Path(n).name: digest for n, digest in (config.inputs | cards[0].loaded).items()},
        "device": cards[0].device,
        "environment": cards[0].environment,
        "train_seconds": round(float(np.mean([card.train_seconds for card in cards])), 2),
        "images_per_second": round(speed, 1),
    } | ({} if config.kind.task == "landmarks" else {"alignment": job.anchors.describe()})


def _without_folders(settings: dict[str, Any], inputs: list[str]) -> dict[str, Any]:
    """Results are published, so they name files and not where those were kept."""
    paths = {*inputs, *(str(Path(name).parent) for name in inputs)}
    return {
        k: Path(v).name
        if isinstance(v, str) and v and (str(Path(v)) in paths or Path(v).is_absolute())
        else v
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
    overwrite: bool = False,
    monitor: Monitor | None = None,
) -> Result | None:
    """Write `output/<protocol>/<entrant>/`. Under torchrun, only process 0 gets the Result."""
    guard = Guard(overwrite)
    with guard.reading():
        benchmark = Benchmark(protocol, data, splits)
        points = None if landmarks is None else read_submission(landmarks, "landmarks")
    config, folds = registry.choose(entrant, preset, settings, seed, device), benchmark.chosen(fold)
    job = Run(
        config, benchmark, Path(output), name or config.label, validation, align, points,
        monitor or Monitor(), guard,
    )  # fmt: skip
    check(job, folds, annotations)
    with job.at_work():
        for number in job.trained_folds():  # another process may have finished since the check
            job.refuse_replacing(number)
        for number in folds:
            job.fold(number)
        return collect(job, folds, annotations) if rank() == 0 else None
