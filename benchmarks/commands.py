"""Commands and functions at small, usual and ten-times sizes: python benchmarks/commands.py
[CASE...].
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path

import inputs
import numpy as np
import polars as pl
from timing import FBENCH, best, process, processes, run, show

import faceland_bench as fb
from faceland_bench.datasets.manifest import Manifest, with_numbers
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.reading import read_submission
from faceland_bench.protocol.benchmark import Benchmark

_LIST_AND_READ = """
import os, sys
for parent, _, names in os.walk(sys.argv[1]):
    for name in names:
        if name.endswith(".pts"):
            with open(os.path.join(parent, name)) as file:
                file.read()
"""


def _put(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def _pts(points: np.ndarray) -> str:
    return (
        f"version: 1\nn_points: {len(points)}\n{{\n"
        + "".join(f"{x} {y}\n" for x, y in points.tolist())
        + "}\n"
    )


def importing() -> None:
    frames = [(kind, n) for kind, count in (("B", 96), ("E", 288)) for n in range(count)]
    names = [
        f"A{s:02}/A{s:02}_R{r}_{k}_{n:04}"
        for s, r, (k, n) in product(range(1, 61), (1, 2, 3), frames)
    ]
    for name, points in zip(names, inputs.shapes(len(names))[0], strict=True):
        _put(Path(f"arl/{name}.pts"), _pts(points))
        Path(f"arl/{name}.png").touch()
    pattern = "{subject}_{range}_{sequence}_{frame}"
    commands = {
        "list and read the .pts files": [sys.executable, "-c", _LIST_AND_READ, "arl"],
        "fbench data import arl": [
            *FBENCH,
            "data",
            "import",
            "arl",
            "arl",
            "-o",
            "out",
            "--pattern",
            pattern,
        ],
    }
    show(f"Importing {len(names):,} frames", *processes(commands, 4))


def _writers(folder: Path, count: int) -> dict[str, Callable[[], tuple]]:
    """For each format, a function that writes it and returns what reads it."""
    points = inputs.shapes(count)[0]
    ids = [f"subject{i // 100}/frame{i}" for i in range(count)]
    pairs = list(zip(ids, points.tolist(), strict=True))

    def table(name, frame):
        frame.write_csv(folder / name)
        return folder / name

    def dlib():
        parts = (
            "".join(f"<part name='{i}' x='{x}' y='{y}'/>" for i, (x, y) in enumerate(p))
            for _, p in pairs
        )
        body = "".join(
            f"<image file='{n}'><box>{p}</box></image>\n" for n, p in zip(ids, parts, strict=True)
        )
        return _put(folder / "a.xml", f"<dataset><images>{body}</images></dataset>")

    def coco():
        images = [{"id": i, "file_name": name} for i, name in enumerate(ids)]
        faces = [
            {"image_id": i, "keypoints": [v for p in shape for v in (*p, 1)]}
            for i, (_, shape) in enumerate(pairs)
        ]
        return _put(folder / "coco.json", json.dumps({"images": images, "annotations": faces}))

    def tree(kind, text):
        return [
            _put(folder / kind / f"{n}.{kind}", text(p)) for n, p in zip(ids, points, strict=True)
        ] and folder / kind

    return {
        "preds.json": lambda: _put(folder / "a.json", json.dumps(dict(pairs))),
        "JSON Lines": lambda: _put(
            folder / "a.jsonl", "\n".join(json.dumps({"id": n, "points": p}) for n, p in pairs)
        ),
        "CSV": lambda: table("a.csv", with_numbers(pl.DataFrame({"id": ids}), points, None)),
        ".npz": lambda: np.savez(folder / "a.npz", ids=ids, points=points) or folder / "a.npz",
        "COCO": coco,
        "dlib XML": dlib,
        ".pts folder": lambda: tree("pts", _pts),
        "LJSON folder": lambda: tree(
            "ljson", lambda p: json.dumps({"version": 2, "landmarks": {"points": p.tolist()}})
        ),
    }


def _row(title: str, measured: list[tuple[float, float]]) -> None:
    print(
        f"| {title} | " + " | ".join(f"{s:.2f} s, {mb:.0f} MB" for s, mb in measured) + " |",
        flush=True,
    )


def formats() -> None:
    """The whole `fbench score` process, with ids that match only loosely."""
    sizes, rows = (170, 17_000, 170_000), {}
    for count in sizes:
        folder = Path(str(count))
        ids = [f"data/subject{i // 100}/frame{i}.png" for i in range(count)]
        truth = Manifest.of(pl.DataFrame({"id": ids}), inputs.shapes(count)[0]).write(folder)
        for name, write in _writers(folder, count).items():
            rows.setdefault(name, []).append(process([*FBENCH, "score", write(), "--truth", truth]))
        lines = (
            f"s{i % 170} s{i // 1700 % 170} p{i // 170} {i * 7919 % 10007}\n"
            for i in range(10 * count)
        )
        rows.setdefault("bob's 4 columns (×10 lines)", []).append(
            process([*FBENCH, "score", _put(folder / "s.txt", "".join(lines))])
        )
    print("| Format | " + " | ".join(f"{count:,} faces" for count in sizes) + " |")
    for name, measured in rows.items():
        _row(name, measured)


def _landmark_case(count: int, points: int, folds: int) -> dict[str, list]:
    folder = Path(f"l{count}-{points}-{folds}")
    _, predictions = inputs.flat_set(folder, count, points, "a/rather/long/folder/name/" * 4)
    rule = f'rule="partition"\nfolds={folds}' if count > 500 * folds else 'rule="none"'
    protocol = _put(
        folder / "p.toml",
        f'task="landmarks"\nscheme="{points}"\n[test]\nmanifest="manifest.csv"\n[split]\n{rule}',
    )
    result = folder / "result.json"
    return {
        "score": ["score", predictions, "-p", protocol, "-o", result],
        "score --report": ["score", predictions, "-p", protocol, "--report", folder / "r.html"],
        "check": ["check", predictions, "-p", protocol],
        "export": ["export", protocol, "-o", folder / "out"],
        "compare": ["compare", result, result],
        "leaderboard": ["leaderboard", result, "-o", folder / "site"],
    }


def _gallery_case(gallery: int, noise: float) -> list:
    folder, subjects = Path(f"r{gallery}-{noise}"), np.arange(4 * gallery) % gallery
    kinds = np.where(np.arange(len(subjects)) < gallery, "visible", "nir")
    ids = np.arange(len(subjects)).astype(str)
    Manifest.of(
        pl.DataFrame({"id": ids, "subject": subjects.astype(str), "modality": kinds})
    ).write(folder)
    np.savez(folder / "e.npz", ids=ids, embeddings=inputs.embeddings(subjects, noise, 0, 512))
    text = (
        'task="recognition"\n[test]\nmanifest="manifest.csv"\n[gallery]\nwhere={modality="visible"}'
    )
    return ["score", folder / "e.npz", "-p", _put(folder / "p.toml", text)]


def commands() -> None:
    print("| Command: 68 points, long ids, 10 folds | 1,000 faces | 6,000 | 60,000 |")
    cases = [_landmark_case(count, 68, 10) for count in (1000, 6000, 60_000)]
    for name in cases[0]:
        _row(name, [process([*FBENCH, *case[name]]) for case in cases])
    print("| 512-d embeddings, 3 probes a subject | gallery of 50 | 700 | 7,000 |")
    for title, noise in (("score", 1.8), ("score, weak model", 6)):
        _row(title, [process([*FBENCH, *_gallery_case(count, noise)]) for count in (50, 700, 7000)])


def functions() -> None:
    os.environ["FBENCH_HOME"] = "home"
    fold = fb.load("demo-landmarks").fold(1)
    points, test = (
        Benchmark("demo-landmarks").val(1).points + 0.5,
        Benchmark("demo-landmarks").test(1),
    )
    calls = {
        "load(...).fold(1).train": lambda: fb.load("demo-landmarks").fold(1).train,
        "100 items": lambda: [fold.train[index] for index in range(100)],
        "fold.val.score": lambda: fold.val.score(points),
        "score, with intervals": lambda: fb.score(
            (test.ids, test.points + 0.4), "demo-landmarks", fold=1
        ),
    }
    show("Python calls on the demo set", best(calls))
    for command in (
        "protocols",
        "data list",
        "data check demo",
        "data show demo",
        "table --like wu2018:2",
        "study",
        "entrants",
        "demo",
    ):
        _row(command, [process([*FBENCH, *command.split()])])


def board() -> None:
    benchmark = Benchmark("arl-p1", inputs.arl_manifest(Path("data")))
    write_json("preds.json", inputs.arl_predictions(benchmark))
    for seed in range(100):
        submission = read_submission(inputs.arl_predictions(benchmark, seed), "landmarks")
        fb.score(submission, "arl-p1", data=benchmark.manifest, name=f"entry {seed}").save(
            f"results/{seed}.json"
        )
    commands = {
        "one fbench score": [*FBENCH, "score", "preds.json", "-p", "arl-p1", "--data", "data"],
        "fbench leaderboard": [*FBENCH, "leaderboard", "results", "-o", "site"],
    }
    show("A board of 100 ARL-size results", *processes(commands, 2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        run({case.__name__: case for case in (importing, formats, commands, functions, board)})
