"""Challenges, biometrics, boards and detection, as commands and from Python, at two sizes:
python benchmarks/features.py [CASE...].
"""

import shutil
import warnings
from collections.abc import Callable
from pathlib import Path

import cv2
import inputs
import numpy as np
import polars as pl
from timing import FBENCH, best, markdown, process, run

import faceland_bench as fb

Work = dict[str, tuple[str, Callable[[], object]]]
"""By title: a command line, if there is one, and the call that does the same."""


def _timed(title: str, sizes: tuple[int, int], prepare: Callable[[Path, int], Work]) -> None:
    rows: dict[str, list[str]] = {}
    for size in sizes:
        with warnings.catch_warnings(action="ignore"):
            for name, (line, call) in prepare(Path(f"{prepare.__name__}{size}"), size).items():
                called = best({name: call}, 2)[name]
                whole = f"{process([*FBENCH, *line.split()])[0]:.2f}" if line else "-"
                rows.setdefault(name, []).append(f"{whole} / {called:.2f}")
    markdown(f"{title}: seconds as a command / from Python", sizes, rows)


def _images(at: Path, count: int) -> Work:
    inputs.image_tree(at / "raw", count)
    fb.import_dataset("folder", at / "raw", at, pattern="{subject}/{modality}_{frame}")
    protocol, contest, entries = at / "protocol.toml", at / "contest", at / "entries"
    fb.run("mean-shape", fb.challenge(protocol, contest) / "public/protocol.toml", at / "runs")
    entries.mkdir()
    for team in range(20):
        shutil.copy(next(at.glob("runs/*/*/preds.json")), entries / f"{team}.json")
    paths = sorted(map(str, at.glob("raw/*/*.png")))
    return {
        "`challenge`": (
            f"challenge {protocol} -o {contest}",
            lambda: fb.challenge(protocol, contest),
        ),
        "Floor: decode every image, on one core": (
            "",
            lambda: [cv2.imread(path, cv2.IMREAD_ANYDEPTH) for path in paths],
        ),
        "`leaderboard --challenge`, 20 submissions": (
            f"leaderboard {entries} --challenge {contest} -o {at}/site",
            lambda: fb.leaderboard(entries, at / "site", challenge=contest),
        ),
        "`detect`, one subject's 20 images": (
            f"detect {at}/raw/s0000 -o {at}/faces.csv",
            lambda: [fb.detect(path) for path in paths[:20]],
        ),
    }


def _scores(at: Path, count: int) -> Work:
    at.mkdir()
    random, pair = np.random.default_rng(0), np.arange(count)
    gallery = round((count / 4) ** 0.5)
    reference, probe = pair % gallery, pair // gallery
    subject = probe % (gallery * 5 // 4)  # a fifth of the probes have no mate
    for name in ("dev", "eval"):
        table = {
            "reference_subject": [f"{name}{n}" for n in reference],
            "probe_subject": [f"{name}{n}" for n in subject],
            "probe": probe,
            "group": subject % 4,
            "score": (random.normal(size=count) + 4 * (reference == subject)).round(5),
        }
        pl.DataFrame(table)[: count // gallery * gallery].write_csv(at / f"{name}.csv")
    folded = {"label": pair % 2, "score": random.normal(size=count) + 3 * (pair % 2)}
    pl.DataFrame(folded | {"fold": pair * 10 // count + 1}).write_csv(at / "folds.csv")
    scores, dev, folds = at / "eval.csv", at / "dev.csv", at / "folds.csv"
    return {
        "`score`, an open set with four groups": (f"score {scores}", lambda: fb.score(scores)),
        "The same with `--dev`": (f"score {scores} --dev {dev}", lambda: fb.score(scores, dev=dev)),
        "`score`, ten folds with `accuracy`": (f"score {folds}", lambda: fb.score(folds)),
        "Floor: read one file and sort its scores": (
            "",
            lambda: pl.read_csv(scores)["score"].sort(),
        ),
    }


def _results(at: Path, count: int) -> Work:
    truth, _ = inputs.flat_set(at, 5000, 68, frames=50)
    ids, true = pl.read_csv(truth)["id"].to_list(), inputs.shapes(5000, points=68)[0]
    for number in range(count):
        points = true + np.random.default_rng(number).normal(0, 2 + number / 50, true.shape)
        result = fb.score((ids, points), truth=truth, name=f"entry {number // 3}", seed=number % 3)
        result.save(at / f"results/{number}.json")
    results = at / "results"
    return {
        "`table`": (f"table {results}", lambda: fb.table(results).render()),
        "`compare`": (f"compare {results}", lambda: fb.compare(results)),
        "`plot`": (f"plot {results} -o {at}/plots", lambda: fb.plot(results, at / "plots")),
        "`leaderboard`": (
            f"leaderboard {results} -o {at}/site",
            lambda: fb.leaderboard(results, at / "site"),
        ),
    }


def images() -> None:
    _timed("16-bit images of 160 × 144", (400, 4000), _images)


def scores() -> None:
    _timed("Lines of a score file", (6000, 4_000_000), _scores)


def results() -> None:
    _timed("Results of 5,000 faces, three seeds an entry", (6, 120), _results)


if __name__ == "__main__":
    run({case.__name__: case for case in (images, scores, results)})
