"""Timing helpers. Every ratio comes from contenders timed in turn within one run."""

import compileall
import contextlib
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence

import faceland_bench

FBENCH = [sys.executable, "-m", "faceland_bench"]

# A child's peak memory starts from its parent's, so a small go-between starts and measures it.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best(calls: dict[str, Callable[[], object]], repeats: int = 5) -> dict[str, float]:
    """The least wall time of each call, in seconds."""
    times = dict.fromkeys(calls, float("inf"))
    for _ in range(repeats):
        for name, call in calls.items():
            started = time.perf_counter()
            call()
            times[name] = min(times[name], time.perf_counter() - started)
    return times


def process(command: Sequence[object]) -> tuple[float, float]:
    """A whole process's wall time in seconds and peak memory in MB."""
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1024


def processes(
    commands: dict[str, Sequence[object]], repeats: int = 3
) -> tuple[dict[str, float], dict[str, float]]:
    runs = [{name: process(command) for name, command in commands.items()} for _ in range(repeats)]
    times = {name: min(run[name][0] for run in runs) for name in commands}
    return times, {name: max(run[name][1] for run in runs) for name in commands}


def show(title: str, times: dict[str, float], memory: dict[str, float] | None = None) -> None:
    """Each contender's time, and that as a multiple of the first's."""
    print(title)
    first = next(iter(times.values()))
    for name, seconds in times.items():
        peak = f"{memory[name]:7.0f} MB" if memory else ""
        print(f"  {name:42}{seconds:9.4f} s{seconds / first:7.2f}x{peak}", flush=True)


def markdown(title: str, sizes: Sequence[int], rows: dict[str, list[str]]) -> None:
    print(f"\n| {title} | " + " | ".join(f"{size:,}" for size in sizes) + " |")
    print("|---|" + "--:|" * len(sizes))
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def growth(
    title: str, sizes: Sequence[int], commands: Callable[[int], dict], repeats: int = 2
) -> None:
    """Seconds and peak MB of the same commands, run in order, at each size."""
    columns = [processes(commands(size), repeats) for size in sizes]
    rows = {
        name: [f"{times[name]:.1f} s, {memory[name]:,.0f} MB" for times, memory in columns]
        for name in columns[0][0]
    }
    markdown(title, sizes, rows)


def run(cases: dict[str, Callable[[], None]]) -> None:
    """Run the cases named on the command line, or all, in a scratch folder."""
    print(
        f"{os.process_cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    )
    compileall.compile_dir(os.path.dirname(faceland_bench.__file__), quiet=1)  # as pip would
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["FBENCH_HOME"] = os.path.join(scratch, "home")
        for name in sys.argv[1:] or cases:
            cases[name]()
