"""Each file format at several sizes, and a large import: python benchmarks/readers.py [CASE...]."""

import json
import sys
from itertools import product
from pathlib import Path

import cv2
import face_files
import inputs
import numpy as np
import polars as pl
from scipy.io import savemat
from timing import FBENCH, growth, processes, run, show

import faceland_bench as fb
from faceland_bench.datasets.manifest import Manifest

_LIST_AND_READ = """
import os, sys
for parent, _, names in os.walk(sys.argv[1]):
    for name in names:
        if name.endswith(".pts"):
            with open(os.path.join(parent, name)) as file:
                file.read()
"""
_READ_ALL = [sys.executable, "-c", _LIST_AND_READ]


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
        inputs.put(Path(f"arl/{name}.pts"), _pts(points))
        Path(f"arl/{name}.png").touch()
    pattern = "{subject}_{range}_{sequence}_{frame}"
    commands = {
        "list and read the .pts files": [*_READ_ALL, "arl"],
        "fbench data import arl": [
            *FBENCH,
            *f"data import arl arl -o out --pattern {pattern}".split(),
        ],
    }
    show(f"Importing {len(names):,} frames", *processes(commands, 4))


def _landmark_commands(count: int) -> dict[str, list]:
    folder, points = Path(f"l{count}"), inputs.shapes(count)[0]
    ids = [f"subject{i // 100}/frame{i}.png" for i in range(count)]
    table = pl.DataFrame({"id": [name.removesuffix(".png") for name in ids]})
    truth, commands = Manifest.of(table, points).write(folder), {}
    for name, write in face_files.WRITERS.items():
        (folder / name).mkdir()
        path = write(folder / name, ids, points)
        commands[name] = [*FBENCH, "score", path, "--truth", truth]
        commands[name] += ["--image-size", face_files.IMAGE_SIZE]
    return commands | {"Floor: list and read the .pts files": [*_READ_ALL, folder / "pts folder"]}


def landmarks() -> None:
    """With ids that match only loosely."""
    growth("`score --truth`, five-point faces", (2000, 20_000), _landmark_commands, repeats=1)


def _trial_commands(count: int) -> dict[str, list]:
    folder, random = Path(f"t{count}"), np.random.default_rng(0)
    ids = np.array([f"s{i // 10}/s{i // 10}_{i % 10:04}.jpg" for i in range(count // 5)])
    first = random.integers(len(ids), size=count)
    near = first // 10 * 10 + (first + 1) % 10
    second = np.where(np.arange(count) % 2, near, (first + 10 + np.arange(count) // 99) % len(ids))
    pairs = pl.DataFrame({"a": ids[first], "b": ids[second], "same": first // 10 == second // 10})
    pairs = pairs.with_columns(score=random.normal(size=count)).unique(["a", "b"])
    folder.mkdir()
    np.savez(folder / "e.npz", ids=ids, embeddings=random.normal(size=(len(ids), 256)))
    for name, columns in {
        "trials": "a b same",
        "scores": "score a b",
        "both": "a b same score",
    }.items():
        pairs[columns.split()].write_csv(
            folder / f"{name}.txt", include_header=False, separator=" "
        )
    truth = ["--truth", folder / "trials.txt"]
    return {
        "Scores with labels": [*FBENCH, "score", folder / "both.txt"],
        "Scores against a trial list": [*FBENCH, "score", folder / "scores.txt", *truth],
        "256-d embeddings against it": [*FBENCH, "score", folder / "e.npz", *truth],
    }


def trials() -> None:
    growth("`score`, pairs", (50_000, 500_000), _trial_commands, repeats=1)


def _frame_commands(count: int) -> dict[str, list]:
    folder, (rows, columns) = Path(f"f{count}"), np.mgrid[:120, :160]
    warmth = np.uint8(255 * np.exp(-(((columns - 70) / 60) ** 2) - ((rows - 50) / 50) ** 2))
    frames = [np.roll(warmth, number, axis=1) for number in range(count)]
    for kind in ("grey", "jet", "tiff", "video"):
        (folder / kind).mkdir(parents=True)
    video = cv2.VideoWriter(
        f"{folder}/video/s_0.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 9, (160, 120)
    )
    for number, frame in enumerate(frames):
        cv2.imwrite(f"{folder}/grey/s_{number}.jpg", frame)
        cv2.imwrite(f"{folder}/jet/s_{number}.jpg", cv2.applyColorMap(frame, cv2.COLORMAP_JET))
        video.write(np.dstack([frame] * 3))
    video.release()
    cv2.imwritemulti(f"{folder}/tiff/s_0.tif", frames)
    names = {
        "Grey JPEGs": "grey",
        "False-colour JPEGs": "jet",
        "One TIFF": "tiff",
        "One MP4": "video",
    }
    model = "runs/demo-landmarks/mean-shape/fold-1"
    return {
        name: [
            *FBENCH,
            "predict",
            "--assume-faces",
            model,
            folder / kind,
            "-o",
            folder / f"{kind}.csv",
        ]
        for name, kind in names.items()
    }


def frames() -> None:
    """`mean-shape` reads each frame and does next to nothing with it."""
    fb.run("mean-shape", "demo-landmarks", "runs", fold=1)
    growth("`predict`, frames of 160 × 120", (500, 5000), _frame_commands, repeats=1)


def _recognition_commands(count: int) -> dict[str, list]:
    """A gallery of 100, so that the work grows as the file does."""
    folder = Path(f"r{count}")
    ids, vectors, protocol = inputs.gallery_set(folder, 100, count - 100, 1.5, 256)
    np.save(folder / "a.npy", vectors)
    inputs.put(folder / "ids.txt", "\n".join(ids))
    savemat(folder / "a.mat", {"ids": ids, "embeddings": vectors})
    pl.DataFrame(vectors).insert_column(0, pl.Series("id", ids)).write_csv(folder / "a.csv")
    inputs.put(folder / "a.json", json.dumps(dict(zip(ids, vectors.tolist(), strict=True))))
    (folder / "feat").mkdir()
    for name, vector in zip(ids, vectors, strict=True):
        vector.tofile(folder / f"feat/{name}.feat")
    scores = vectors[100:] @ vectors[:100].T
    np.savez(folder / "m.npz", scores=scores, probe_ids=ids[100:], gallery_ids=ids[:100])
    matrix = pl.DataFrame(scores, ids[:100], orient="row")
    matrix.insert_column(0, pl.Series("probe", ids[100:])).write_csv(folder / "m.csv")
    names = {"`.npy`": "a.npy", "`.mat`": "a.mat"}
    names |= {"`.npz`": "e.npz", "CSV": "a.csv", "JSON": "a.json", "`.feat` folder": "feat"}
    names |= {"Score matrix, `.npz`": "m.npz", "Score matrix, CSV": "m.csv"}
    found = {k: [*FBENCH, "score", folder / name, "-p", protocol] for k, name in names.items()}
    lines = (
        f"s{i % 170} s{i // 1700 % 170} p{i // 170} {i * 7919 % 10007}\n"
        for i in range(100 * count)
    )
    listed = inputs.put(folder / "s.txt", "".join(lines))
    return found | {"bob's four columns, 100 lines an image": [*FBENCH, "score", listed]}


def recognition() -> None:
    growth("`score`, 256-d embeddings", (400, 6500, 65_000), _recognition_commands)


if __name__ == "__main__":
    run({case.__name__: case for case in (importing, landmarks, trials, frames, recognition)})
