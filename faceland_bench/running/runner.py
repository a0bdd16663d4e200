"""`fbench run`: an entrant's folds become one submission and its result."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from faceland_bench import files
from faceland_bench.formats.array_files import write_npz
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.reading import read_submission
from faceland_bench.formats.submission import Declared, Parts, Rows, Submission
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.running import models, registry
from faceland_bench.running.entrant import Monitor, rank
from faceland_bench.running.folds import Run
from faceland_bench.scoring.api import announced
from faceland_bench.scoring.result import Result
from faceland_bench.scoring.scorer import Options, Scorer


def finish(job: Run, folds: list[int], annotations: files.PathLike | None) -> Result | None:
    """Run the folds, then write the submission and its result. None in a helper process."""
    outputs = {fold: job.fold(fold) for fold in folds}
    if rank() > 0:
        return None
    parts: Parts = {}
    seconds = 0.0
    for fold, path in outputs.items():
        with np.load(path) as stored:
            parts[fold] = Rows(job.tested(fold).ids, stored["values"])
            seconds += float(stored["seconds"])
    cards = [models.read_card(path.parent) for path in outputs.values()]
    protocol, about = job.benchmark.protocol, Declared(job.name, cards[0].training_data)
    (job.folder / "result.json").unlink(missing_ok=True)
    if protocol.task == "landmarks":
        about.scheme = protocol.scheme
        write_json(path := job.folder / "preds.json", Submission(parts, about))
    else:
        write_npz(path := job.folder / "embeddings.npz", Submission(parts, about))
    submission, options = read_submission(path, protocol.task), Options(annotations=annotations)
    result = Scorer(submission, job.benchmark, folds, options, job.validation).result()
    result.notes += dict.fromkeys(note for card in cards for note in card.notes)
    result.provenance.run = _provenance(job, cards, result.counts["expected"] / seconds)
    result.save(job.folder / "result.json")
    return announced(result)


def _provenance(job: Run, cards: list[models.Card], speed: float) -> dict[str, Any]:
    choice, inputs = job.choice, job.choice.make().inputs
    return {
        "entrant": choice.name,
        "floor": choice.kind.floor,
        "preset": choice.preset,
        "changes": _without_folders(choice.changes, inputs),
        "settings": _without_folders(cards[0].settings, inputs),
        "seed": choice.seed,
        "device": cards[0].device,
        "environment": cards[0].environment,
        "train_seconds": round(float(np.mean([card.train_seconds for card in cards])), 2),
        "images_per_second": round(speed, 1),
    } | ({} if choice.kind.task == "landmarks" else {"alignment": job.anchors.describe()})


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
        monitor or Monitor(),
    )  # fmt: skip
    return finish(job, benchmark.chosen(fold), annotations)
