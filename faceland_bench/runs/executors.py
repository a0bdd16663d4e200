"""Running a study's jobs: in local worker processes, or on Slurm through submitit."""

import multiprocessing
import os
import subprocess
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faceland_bench import tasks
from faceland_bench.entrants import registry
from faceland_bench.errors import BenchError, needs_extra, unknown
from faceland_bench.formats.reading import POINTS, read_submission
from faceland_bench.outputs import Guard
from faceland_bench.protocol.spec import Protocol
from faceland_bench.runs.folds import Run, entry_folder, with_seed

EXECUTORS = ("local", "slurm")
_LISTS = ("setup", "teardown", "srun_args")  # the parameters that submitit takes as lists
_POLL_SECONDS = 5
_GRACE_SECONDS = 30  # for a result to show on a shared file system
_ARRAY_LIMIT = 1000  # Slurm's default MaxArraySize, less one


@dataclass
class Cell:
    """One entrant under one column and seed: all that a worker needs, as plain values."""

    entrant: str
    name: str
    column: str
    protocol: Protocol
    preset: str | None
    settings: dict[str, Any]
    seed: int
    device: str
    align: str
    landmarks: Path | None
    output: Path
    data: Path | None
    splits: Path | None
    annotations: Path | None
    validation: bool
    folds: list[int]
    overwrite: bool
    preset_is_default: bool

    @property
    def entry_folder(self) -> Path:
        return entry_folder(self.output, self.protocol.name, self.validation, self.name)

    def config(self, device: str = "auto") -> registry.EntrantConfig:
        """Only a job needs the cell's own device, which the machine that plans it may lack."""
        return registry.choose(self.entrant, self.preset, self.settings, self.seed, device)

    def run(self, device: str = "auto") -> Run:
        guard = Guard(self.overwrite)
        with guard.reading():
            points = None if self.landmarks is None else read_submission(self.landmarks, POINTS)
            benchmark = tasks.open_benchmark(self.protocol, self.data, self.splits)
        return Run(
            self.config(device), benchmark, self.output, self.name, self.validation, self.align,
            points, guard=guard,
        )  # fmt: skip


@dataclass
class Job:
    cell: Cell
    fold: int

    def __str__(self) -> str:
        cell = self.cell
        return f"{cell.protocol.name}/{with_seed(cell.name, cell.seed)}, fold {self.fold}"

    def __call__(self) -> str:
        """Do the job. Returns what went wrong, or nothing."""
        try:
            run = self.cell.run(self.cell.device)
            with run.at_work():
                run.fold(self.fold)
        except BenchError as error:
            return str(error)
        except Exception:  # an entrant's own bug must not stop the other jobs
            return traceback.format_exc(limit=-3).strip()
        return ""


Outcomes = Iterator[tuple[Job, str]]


def _start_worker(workers: int) -> None:
    """Share the cores, and end with the study even if it is killed."""
    if workers > 1:
        os.environ.setdefault(
            "OMP_NUM_THREADS", str(max(1, (os.process_cpu_count() or 1) // workers))
        )

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _local(jobs: list[Job], workers: int) -> Outcomes:
    """Each worker is a pool of its own, so that one that dies takes only its job with it."""

    def new_worker() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _start_worker, (workers,)
        )

    idle, waiting = [new_worker() for _ in range(workers)], jobs[::-1]
    busy: dict[Future[str], tuple[Job, ProcessPoolExecutor]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                job, worker = waiting.pop(), idle.pop()
                try:
                    busy[worker.submit(job)] = (job, worker)
                except BrokenProcessPool:
                    waiting.append(job)
                    idle.append(new_worker())
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                job, worker = busy.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                idle.append(new_worker() if died else worker)
                yield job, "its process was killed" if died else future.result()
    finally:
        for worker in (*idle, *(worker for _, worker in busy.values())):
            worker.shutdown(wait=not busy, cancel_futures=True)


def _queued() -> set[str] | None:
    """The user's jobs, or None if Slurm does not answer.

    submitit's own watch needs job accounting, which not every cluster keeps.
    """
    command = ["squeue", "--me", "--array", "--noheader", "--format=%i"]
    done = subprocess.run(command, capture_output=True, text=True)
    return None if done.returncode else set(done.stdout.split())


def _slurm(jobs: list[Job], parameters: Mapping[str, Any]) -> Outcomes:
    with needs_extra("cluster"):
        import submitit

    try:
        executor = submitit.SlurmExecutor(jobs[0].cell.output / "slurm")
        lists = {k: [v] for k, v in parameters.items() if k in _LISTS and isinstance(v, str)}
        executor.update_parameters(**{"job_name": "fbench", "time": 24 * 60, **parameters, **lists})
        parts = (jobs[start : start + _ARRAY_LIMIT] for start in range(0, len(jobs), _ARRAY_LIMIT))
        handles = [handle for part in parts for handle in executor.submit_array(part)]
    except (RuntimeError, ValueError, TypeError, AttributeError) as error:
        raise BenchError(f"Slurm did not take the jobs: {error}") from error
    waiting = {handle.job_id: (job, handle) for job, handle in zip(jobs, handles, strict=True)}
    left_at: dict[str, float] = {}
    while waiting:
        time.sleep(_POLL_SECONDS)
        queued = _queued()
        for number, (job, handle) in list(waiting.items()):
            if handle.paths.result_pickle.exists():
                del waiting[number]
                try:
                    yield job, handle.result()
                except RuntimeError as error:
                    yield job, f"Slurm job {number} failed: {str(error).splitlines()[0]}"
            elif queued is None or number in queued:
                left_at.pop(number, None)
            elif time.monotonic() - left_at.setdefault(number, time.monotonic()) > _GRACE_SECONDS:
                del waiting[number]
                yield job, f"Slurm job {number} was killed; see {handle.paths.stderr}"


def asks_for_gpus(slurm: Mapping[str, Any]) -> bool:
    counts = (value for key, value in slurm.items() if "gpus" in key)
    return any(str(count) != "0" for count in counts) or "gpu" in str(slurm.get("gres", ""))


def execute(jobs: list[Job], executor: str, workers: int, slurm: Mapping[str, Any]) -> Outcomes:
    if executor not in EXECUTORS:
        raise unknown("executor", executor, EXECUTORS)
    return _local(jobs, workers) if executor == "local" else _slurm(jobs, slurm)
