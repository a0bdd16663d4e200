"""`fbench run`: an entrant's folds become one submission and its result."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from faceland_bench import files, tasks
from faceland_bench.datasets.annotators import read_clouds
from faceland_bench.datasets.ids import IdIndex
from faceland_bench.entrants import models, registry
from faceland_bench.entrants.interface import Entrant, Monitor, rank
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.reading import POINTS, read_submission
from faceland_bench.formats.submission import Declared, Parts, Predictions, Submission
from faceland_bench.outputs import Guard, locked
from faceland_bench.runs.folds import Run
from faceland_bench.runs.seed_folders import RESULT
from faceland_bench.scoring.evaluation import announced
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import Result

ORIGIN = "a finished run"


def adopt_scored(folder: Path, guard: Guard) -> Result | None:
    """The result in a run's folder. It vouches for itself and its submission without a ledger."""
    try:
        result = Result.load(folder / RESULT)
    except BenchError:  # absent, or not a result, which the guard will say
        return None
    submission = folder / tasks.get(result.task).model_io().submission_name
    if submission.is_file() and files.sha256(submission) == result.provenance.submission_sha256:
        guard.adopt([submission], ORIGIN)
    if result.provenance.run or submission.is_file():
        guard.adopt([folder / RESULT], ORIGIN)
    return result


def check(job: Run, folds: list[int], annotations: files.PathLike | None) -> None:
    """Refuse what can be refused before anything is trained or replaced."""
    if annotations is not None:
        task, tested = tasks.get(job.benchmark.protocol.task), job.tested(folds[0])
        ScoreOptions(annotations=annotations).refuse_all_but(
            task.options, f"a protocol for {task.name}"
        )
        with job.guard.reading():
            read_clouds(
                annotations, IdIndex(tested.manifest.table, tested.manifest.dataset), tested.scheme
            )
    for fold in folds:
        job.training_job(fold).refuse_leaky_weights()
    job.refuse_joining_another_recipe(folds[0])
    for fold in job.trained_folds():
        job.refuse_replacing(fold)
    earlier = adopt_scored(job.folder, job.guard)
    names = (RESULT, job.io.submission_name)
    job.guard.check([job.folder / name for name in names], ORIGIN)
    if earlier and not job.guard.overwrite:
        for fold in (part.fold for part in earlier.folds):
            if not job.is_finished(fold):
                raise BenchError(
                    f"{job.folder}: holds a result whose fold {fold} is no longer there, so it "
                    "cannot be told to be the same. Keep both with --name, or replace it with "
                    "--overwrite."
                )


def _write_submission(job: Run, folds: list[int], path: Path) -> float:
    """Returns how many images a second were predicted."""
    parts: Parts = {}
    seconds = 0.0
    for fold in folds:
        with np.load(job.output_file(fold)) as stored:
            parts[fold] = Predictions(job.tested(fold).ids, stored["values"])
            seconds += float(stored["seconds"])
    scheme = job.benchmark.protocol.scheme if job.io.is_in_protocol_scheme else None
    sources = models.read_card(job.fold_folder(folds[0])).training_data
    job.io.write(path, Submission(parts, Declared(job.name, sources, scheme=scheme)))
    return sum(len(rows.ids) for rows in parts.values()) / seconds


def _hand_in(job: Run, folds: list[int]) -> None:
    """A challenge's test images cannot be scored here, so there is only the submission."""
    path = job.folder / job.io.submission_name
    with job.guard.file(path, ORIGIN) as scratch:
        _write_submission(job, folds, scratch)
    job.monitor.say(f"Wrote {path}. Only the organiser can score it.")


def _scored(job: Run, folds: list[int], annotations: files.PathLike | None, path: Path) -> Result:
    """Write the submission of these folds to `path`, and score that file."""
    speed = _write_submission(job, folds, path)
    cards = [models.read_card(job.fold_folder(fold)) for fold in folds]
    task = tasks.get(job.benchmark.protocol.task)
    options = ScoreOptions(fold=folds, validation=job.validation, annotations=annotations)
    result = task.evaluation(read_submission(path, task.layout), job.benchmark, options).result()
    result.notes += dict.fromkeys(note for card in cards for note in card.notes)
    result.provenance.run = _provenance(job, cards, speed)
    return result


def collect(job: Run, folds: list[int], annotations: files.PathLike | None) -> Result:
    """Store the result of every finished fold in the folder, and return that of `folds`."""
    with locked(job.folder):
        adopt_scored(job.folder, job.guard)
        stored = [fold for fold in job.trained_folds() if job.is_finished(fold)]
        if lost := set(folds) - set(stored):
            raise BenchError(
                f"{job.folder}: fold {min(lost)} differs from the others, or changed while it "
                "ran. Run it again to see how."
            )
        replaced = [fold for fold in job.trained_folds() if job.difference(fold)]
        obsolete: list[Path] = []
        for fold in replaced:
            job.refuse_replacing(fold)
            obsolete += [
                *models.written_files(job.fold_folder(fold)),
                job.fold_folder(fold) / models.CARD,
            ]
        with job.guard.folder(job.folder, ORIGIN, obsolete=obsolete, marker=RESULT) as scratch:
            path = scratch / job.io.submission_name
            asked = _scored(job, folds, annotations, path)
            whole = asked if stored == folds else _scored(job, stored, annotations, path)
            files.write(scratch / RESULT, whole.to_json())
    if whole is not asked:
        job.monitor.say(f"{job.folder / RESULT} covers all finished folds: {some(stored, 20)}.")
    return announced(asked)


def _provenance(job: Run, cards: list[models.ModelCard], speed: float) -> dict[str, Any]:
    config, inputs = job.config, list(job.config.inputs)
    return {
        "entrant": registry.without_folder(config.name),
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
    } | job.io.provenance()


def _without_folders(settings: dict[str, Any], inputs: list[str]) -> dict[str, Any]:
    """Results are published, so they name files and not where those were kept."""
    paths = {*inputs, *(str(Path(name).parent) for name in inputs)}

    def shown(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(shown, value))
        if not (isinstance(value, str) and value):
            return value
        path = Path(value)
        return path.name if str(path) in paths or path.is_absolute() else value

    return {key: shown(value) for key, value in settings.items()}


def run(
    entrant: str | type[Entrant],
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
    """Train an entrant on each fold of a protocol, and score it. Finished folds are reused.

    Parameters
    ----------
    entrant : str or Entrant subclass
        A registered name, "file.py:Class", "module:Class", or a class from an importable module.
    protocol : str or path
        A bundled protocol's name, or a `.toml` file.
    output : path
        The models, the submission and the result go in `output/<protocol>/<name>/`.
    preset : {"paper", "cpu", "smoke"}, optional
        How much training. By default "paper" on a GPU, and otherwise "cpu".
    settings : dict, optional
        Changes to the preset.
    seed : int
        For everything random in training. Call it again with another seed to add that to the
        entry: the first seed has the entry's folder, and the others have `seed-N` below it.
    device : str
        "auto", "cpu", "cuda", "cuda:1" or "mps".
    name : str, optional
        The entry's name in tables, and its folder's. By default the entrant's.
    fold : int or list of int, optional
        Only these folds.
    data : path, optional
        A folder with `manifest.csv`, in place of the imported dataset.
    splits : path, optional
        Your own folds, as rows of `fold,role,subject`.
    validation : bool
        Train without the validation subjects, and score on them.
    annotations : path, optional
        Several annotators' points, for outlier rates.
    align : {"auto", "five", "eyes", "none"}
        Recognition: the points that faces are aligned by.
    landmarks : path, optional
        Recognition: predicted points to align by, in place of the manifest's.
    overwrite : bool
        Replace finished work that differs from this, and files that the benchmark did not write.
    monitor : Monitor, optional
        Receives messages and progress. By default nothing is shown.

    Returns
    -------
    Result
        That of the chosen folds. Under torchrun, every process but the first gets None. So does a
        run on a challenge's test images, which only writes its submission.

    Examples
    --------
    >>> result = fb.run("mean-shape", "demo-landmarks", "runs")
    >>> result == fb.Result.load("runs/demo-landmarks/mean-shape/result.json")
    True
    """
    if not isinstance(entrant, str):
        entrant = f"{entrant.__module__}:{entrant.__qualname__}"
    guard = Guard(overwrite)
    with guard.reading():
        benchmark = tasks.open_benchmark(protocol, data, splits)
        points = None if landmarks is None else read_submission(landmarks, POINTS)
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
        if rank() == 0 and job.tested(folds[0]).protocol.test.withheld:
            _hand_in(job, folds)
        elif rank() == 0:
            return collect(job, folds, annotations)
    return None
