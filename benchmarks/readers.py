"""Each file format at three sizes, and a large import: python benchmarks/readers.py [CASE...]."""

import json
import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path

import inputs
import numpy as np
import polars as pl
from scipy.io import savemat
from timing import FBENCH, growth, processes, run, show

from faceland_bench.datasets.manifest import Manifest
from faceland_bench.formats.face_tables import with_numbers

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


def _writers(folder: Path, count: int) -> dict[str, Callable[[], Path]]:
    """For each format, a function that writes it."""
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
        return inputs.put(folder / "a.xml", f"<dataset><images>{body}</images></dataset>")

    def coco():
        images = [{"id": i, "file_name": name} for i, name in enumerate(ids)]
        faces = [
            {"image_id": i, "keypoints": [v for p in shape for v in (*p, 1)]}
            for i, (_, shape) in enumerate(pairs)
        ]
        return inputs.put(
            folder / "coco.json", json.dumps({"images": images, "annotations": faces})
        )

    def tree(kind, text):
        return [
            inputs.put(folder / kind / f"{n}.{kind}", text(p))
            for n, p in zip(ids, points, strict=True)
        ] and folder / kind

    return {
        "preds.json": lambda: inputs.put(folder / "a.json", json.dumps(dict(pairs))),
        "JSON Lines": lambda: inputs.put(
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


def _landmark_commands(count: int) -> dict[str, list]:
    folder = Path(f"l{count}")
    ids = [f"data/subject{i // 100}/frame{i}.png" for i in range(count)]
    truth = Manifest.of(pl.DataFrame({"id": ids}), inputs.shapes(count)[0]).write(folder)
    found = {
        name: [*FBENCH, "score", write(), "--truth", truth]
        for name, write in _writers(folder, count).items()
    }
    return found | {"Floor: list and read the .pts files": [*_READ_ALL, folder / "pts"]}


def landmarks() -> None:
    """With ids that match only loosely."""
    growth("`score --truth`, five-point faces", (170, 17_000, 170_000), _landmark_commands)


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
    run({case.__name__: case for case in (importing, landmarks, recognition)})
