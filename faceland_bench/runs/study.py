"""Studies: a grid of entrants × columns × seeds × folds, read from a TOML file."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from faceland_bench import files, tasks
from faceland_bench.entrants import registry
from faceland_bench.entrants.interface import Monitor
from faceland_bench.errors import BenchError, located, unknown, warn
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Count, Protocol, Section
from faceland_bench.runs import executors, runner, seed_folders
from faceland_bench.runs.executors import Cell, Job
from faceland_bench.scoring.result import Result

FOLDER = catalogue.FOLDER / "studies"
MAX_JOBS = 100_000


class Column(Section, frozen=True):
    title: str = ""
    settings: dict[str, Any] = {}
    paper_settings: dict[str, Any] = {}
    """Added under the `paper` preset only."""
    skip: list[str] = []
    jitter: Annotated[float, Meta(ge=0, le=1)] | None = None
    images: Count | None = None
    """Train on only so many images."""
    align: str = "auto"
    landmarks: str | None = None


class Study(Section, frozen=True):
    entrants: Annotated[list[str], Meta(min_length=1)]
    protocols: list[str] = []
    description: str = ""
    metrics: list[str] = []
    like: list[str] = []
    """Published tables to print, on their own protocols, with these rows added."""
    seeds: list[int] = msgspec.field(default_factory=lambda: [0])
    settings: dict[str, Any] = {}
    columns: list[Column] = []


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def read_study(name: files.PathLike) -> Study:
    path = Path(name) if os.fspath(name).endswith(".toml") else FOLDER / f"{name}.toml"
    if path.parent == FOLDER and not path.is_file():
        raise unknown("study", str(name), names())
    try:
        study = msgspec.convert(catalogue.read_toml(path), Study)
    except msgspec.ValidationError as error:
        raise BenchError(f"{path}: {error}.") from error
    columns = [
        replace(c, landmarks=c.landmarks and str(path.parent / c.landmarks)) for c in study.columns
    ]
    return replace(
        study,
        columns=columns,
        protocols=[catalogue.resolve(p, path.parent) for p in study.protocols],
    )


def _changed(protocol: Protocol, column: Column) -> Protocol:
    """A column's jitter changes the test, and so the protocol's name. Its images do not."""
    has_jitter = column.jitter not in (None, protocol.box.jitter)
    if protocol.train.protocol and (has_jitter or column.images):
        raise BenchError(f"{protocol.name} trains elsewhere, so its training cannot be changed.")
    if column.images:
        protocol = replace(protocol, train=replace(protocol.train, images=column.images))
    if not has_jitter:
        return protocol
    name = f"{protocol.name}+jitter{column.jitter:g}"
    return replace(protocol, name=name, box=replace(protocol.box, jitter=column.jitter))


def _resume_under_earlier_name(cell: Cell) -> None:
    """Earlier releases kept each seed as an entry `name_seed1`. Its finished work is reused."""
    earlier = f"{cell.name}_seed{cell.seed}"
    if cell.entry_folder.with_name(earlier).is_dir():
        cell.name = earlier


@dataclass
class Plan:
    """A study's jobs and, once they have run, their results and failures.

    Attributes
    ----------
    cells : list of Cell
        One for each entrant, column and seed, with its `name`, `column` and `protocol`.
    jobs : list of Job
        One for each cell and fold.
    results : list of (Cell, Result)
        The cells whose jobs all succeeded.
    failures : list of str
        What went wrong in each of the other jobs.

    Examples
    --------
    >>> _ = Path("study.toml").write_text('entrants = ["mean-shape"]')
    >>> plan = fb.plan_study("study.toml", "runs", protocol="demo-landmarks", fold=1).run()
    >>> [result.name for _, result in plan.results], plan.failures
    (['mean-shape'], [])
    """

    study: Study
    entrants: list[str]
    cells: list[Cell]
    jobs: list[Job]
    results: list[tuple[Cell, Result]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def estimates(self) -> list[float]:
        """Seconds for each job, from timing a few steps of each entrant on this machine."""
        timed: dict[str, float] = {}
        seconds = []
        for job in self.jobs:
            config = job.cell.config(job.cell.device)
            steps = getattr(config.settings, "steps", 1)
            shape = [
                config.name,
                *(getattr(config.settings, k, 0) for k in ("batch", "width", "size")),
            ]
            if (key := str(shape)) not in timed:
                timed[key] = (
                    config.make().estimate(job.cell.run().training_job(job.fold).training) / steps
                )
            seconds.append(timed[key] * steps)
        return seconds

    def run(
        self,
        executor: str = "local",
        jobs: int = 1,
        slurm: Mapping[str, Any] | None = None,
        monitor: Monitor | None = None,
    ) -> Plan:
        """Do every job that is not yet done. A failed job is recorded, and the others go on.

        In a script, call this under `if __name__ == "__main__"`.

        Parameters
        ----------
        executor : {"local", "slurm"}
            Where the jobs run.
        jobs : int
            How many run at once.
        slurm : dict, optional
            What each job asks Slurm for, such as `partition` and `gpus_per_node`.
        monitor : Monitor, optional
            Receives messages and progress. By default nothing is shown.
        """
        monitor, failed = monitor or Monitor(), set()
        self.results, self.failures = [], []
        on_gpus = executor == "slurm" and executors.asks_for_gpus(slurm or {})
        if on_gpus and any(cell.preset_is_default and cell.preset == "cpu" for cell in self.cells):
            raise BenchError(
                'the study was planned without a GPU, and so with the preset "cpu". Give '
                "plan_study the preset that you want on the cluster's GPUs."
            )
        for cell in self.cells:
            run = cell.run()
            if run.entry_folder.exists() or cell.annotations:
                runner.check(run, cell.folds, cell.annotations)
        for cell in self.cells:  # in order, so that the first seed has the entry's own folder
            seed_folders.claim(cell.entry_folder, cell.seed)
        outcomes = executors.execute(self.jobs, executor, jobs, slurm or {})
        for count, (job, error) in enumerate(outcomes, 1):
            monitor.say(
                f"[{count}/{len(self.jobs)}] {job}: {'FAILED: ' + error if error else 'done'}"
            )
            if error:
                self.failures.append(f"{job}: {error}")
                failed.add(id(job.cell))
        for cell in (cell for cell in self.cells if id(cell) not in failed):
            run = cell.run()
            with run.at_work():
                self.results.append((cell, runner.collect(run, cell.folds, cell.annotations)))
        for cell, result in self.results:
            usual = registry.usual_preset(result.provenance.run["device"])
            if cell.preset_is_default and usual == "paper" and cell.preset == "cpu":
                warn(f"{cell.name} found a GPU but ran with the cpu preset. See --preset paper.")
        return self


def plan_study(
    study: files.PathLike,
    output: files.PathLike,
    *,
    protocol: files.PathLike | Sequence[files.PathLike] = (),
    entrants: Sequence[str] = (),
    columns: Sequence[str] = (),
    seeds: Sequence[int] = (),
    fold: int | Iterable[int] | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    landmarks: Sequence[files.PathLike] = (),
    device: str = "auto",
    data: files.PathLike | None = None,
    splits: files.PathLike | None = None,
    annotations: files.PathLike | None = None,
    validation: bool = False,
    overwrite: bool = False,
) -> Plan:
    """Lay out a grid of entrants, columns, seeds and folds, without running it.

    Parameters
    ----------
    study : str or path
        A bundled study's name, or a `.toml` file.
    output : path
        The folder of the runs.
    protocol : str, path or a list of them
        In place of the study's protocols.
    entrants : list of str
        In place of the study's entrants.
    columns : list of str
        Only the columns with these titles.
    seeds : list of int
        In place of the study's seeds.
    preset : {"paper", "cpu", "smoke"}, optional
        How much training. By default "paper" on a GPU, and otherwise "cpu".
    settings : dict, optional
        Changes to the preset.
    landmarks : list of path
        Recognition: a further column for each of these files of points to align by.
    device : str
        "auto", "cpu", "cuda", "cuda:1" or "mps".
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
    overwrite : bool
        Replace finished work that differs from this, and files that the benchmark did not write.

    Returns
    -------
    Plan
        Its `run` does the work.

    Examples
    --------
    >>> _ = Path("study.toml").write_text('entrants = ["mean-shape"]')
    >>> plan = fb.plan_study("study.toml", "runs", protocol="demo-landmarks", fold=1, seeds=[0, 1])
    >>> len(plan.jobs)
    2
    """
    spec = read_study(study)
    if preset is None and device != "auto":
        preset = registry.usual_preset(device)
    protocols = [catalogue.get(name) for name in files.several(protocol) or spec.protocols]
    if not protocols:
        raise BenchError(f"{study}: names no protocol. Pass --protocol.")
    every = [
        *(spec.columns or [Column()]),
        *(Column(title=str(p), landmarks=str(p)) for p in landmarks),
    ]
    for title in set(columns) - {column.title for column in every}:
        raise unknown("column", title, (column.title for column in every))
    chosen = [column for column in every if not columns or column.title in columns]
    paths = {"output": output, "data": data, "splits": splits, "annotations": annotations}
    absolute: dict[str, Any] = {k: v and Path(v).absolute() for k, v in paths.items()}
    seeds = list(dict.fromkeys(seeds or spec.seeds))
    plan = Plan(spec, list(entrants or spec.entrants), [], [])
    shares = registry.share_out(plan.entrants, settings or {})
    for base in protocols:
        folds = tasks.open_benchmark(base, data, splits).chosen(fold)
        for column, entrant, seed in product(chosen, plan.entrants, seeds):
            if entrant in column.skip:
                continue
            shared = spec.settings | column.settings
            with located(study):
                settled = registry.choose(entrant, preset, None, seed)
                changes = shared | (column.paper_settings if settled.preset == "paper" else {})
                changes |= shares[entrant]
                slug = re.sub(r"[^\w.+±-]+", "-", column.title).strip("-")
                parts = (settled.label, slug)
                titles = (base.name if len(protocols) > 1 else "", column.title)
                cell = Cell(
                    entrant, "_".join(filter(None, parts)), " ".join(filter(None, titles)),
                    _changed(base, column), settled.preset, changes, seed, device,
                    column.align, column.landmarks and Path(column.landmarks).absolute() or None,
                    validation=validation, folds=folds, overwrite=overwrite,
                    preset_is_default=preset is None, **absolute,
                )  # fmt: skip
                cell.config()
            _resume_under_earlier_name(cell)
            plan.cells.append(cell)
            plan.jobs += [Job(cell, number) for number in folds]
            if len(plan.jobs) > MAX_JOBS:
                raise BenchError(f"{study}: has over {MAX_JOBS:,} jobs, which is the limit.")
    if len({(cell.entry_folder, cell.seed) for cell in plan.cells}) < len(plan.cells):
        raise BenchError(
            f"{study}: two cells would share a folder. Give each column its own title."
        )
    return plan
