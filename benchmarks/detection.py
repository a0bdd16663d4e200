"""Scoring detections beside other COCO evaluators, and how often the intervals hold the true AP.

python benchmarks/detection.py [CASE...]. Needs pycocotools, faster-coco-eval and hotcoco.
"""

import contextlib
import io
import json
import sys
import warnings
from pathlib import Path

import numpy as np
from timing import FBENCH, best, processes, run, show

import faceland_bench as fb
from faceland_bench.datasets.manifest import Manifest

_PEERS = {
    "pycocotools": "from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval",
    "faster-coco-eval": "from faster_coco_eval import COCO, COCOeval_faster as COCOeval",
    "hotcoco": "from hotcoco import COCO, COCOeval",
}
_LOAD = "truth = COCO('truth.json'); found = truth.loadRes('found.json')"
_EVALUATE = "e = COCOeval(truth, found, 'bbox'); e.evaluate(); e.accumulate(); e.summarize()"


def _scenes(frames: int, each: int) -> tuple[dict, list[dict]]:
    """About three faces a frame. Half the detections are near one, and the rest anywhere."""
    random = np.random.default_rng(0)
    counts = random.integers(1, 6, frames)
    owners = np.repeat(np.arange(frames), counts)
    sides = np.exp(random.uniform(2.5, 5, (len(owners), 1))) * [1, 1.3]
    faces = np.c_[random.uniform(0, 480, (len(owners), 2)), sides].round(2)
    images = np.repeat(np.arange(frames), each)
    near = faces[(np.cumsum(counts) - counts)[images] + random.integers(counts[images])]
    noise = random.uniform(0.02, 0.5, (len(near), 1))
    boxes = np.abs(near + random.normal(0, noise, near.shape) * np.tile(near[:, 2:], 2))
    stray = random.random(len(boxes)) < 0.5
    boxes[stray, :2] = random.uniform(0, 480, (stray.sum(), 2))
    scores = (np.where(stray, 0.4, 1 - noise[:, 0]) * random.uniform(0.5, 1, len(boxes))).round(5)
    truth = {
        "info": {},
        "images": [
            {"id": n + 1, "file_name": f"{n:06}.png", "width": 640, "height": 640}
            for n in range(frames)
        ],
        "categories": [{"id": 1, "name": "face"}],
        "annotations": [
            {
                "id": n + 1,
                "image_id": owner + 1,
                "category_id": 1,
                "bbox": box,
                "iscrowd": 0,
                "area": box[2] * box[3],
            }
            for n, (owner, box) in enumerate(zip(owners.tolist(), faces.tolist(), strict=True))
        ],
    }
    rows = zip(images.tolist(), boxes.round(2).tolist(), scores.tolist(), strict=True)
    return truth, [{"image_id": n + 1, "category_id": 1, "bbox": b, "score": s} for n, b, s in rows]


def _arrays(rows: list[dict]) -> tuple[np.ndarray, np.ndarray]:
    boxes = np.array([row["bbox"] for row in rows])
    return np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], np.array([r["image_id"] for r in rows])


def _compared(frames: int, each: int) -> None:
    truth, found = _scenes(frames, each)
    Path("truth.json").write_text(json.dumps(truth))
    Path("found.json").write_text(json.dumps(found))
    title = f"{frames:,} frames, {len(found):,} detections"
    commands = {
        "fbench score, with intervals": [*FBENCH, "score", "found.json", "--truth", "truth.json"]
    }
    for name, imports in _PEERS.items():
        commands[name] = [sys.executable, "-c", f"{imports}; {_LOAD}; {_EVALUATE}"]
    show(f"{title}: whole commands", *processes(commands))

    arrays = (
        *_arrays(truth["annotations"]),
        *_arrays(found),
        np.array([r["score"] for r in found]),
    )
    peer: dict = {}
    with contextlib.redirect_stdout(io.StringIO()):
        exec(f"{_PEERS['hotcoco']}; {_LOAD}", peer)
        calls = {
            "metrics.average_precision": lambda: fb.metrics.average_precision(*arrays),
            "hotcoco, loaded already": lambda: exec(_EVALUATE, peer),
        }
        times = best(calls)
    show(f"{title}: the metric alone", times)
    gaps = np.subtract(list(calls["metrics.average_precision"]().values()), peer["e"].stats[:6])
    print(f"  The largest difference is {np.abs(gaps).max():.1e}.")


def simulated_subjects(
    random: np.random.Generator, count: int, frames: int
) -> tuple[np.ndarray, ...]:
    """One face a frame. How well and how surely it is found depends much on whose it is."""
    skill = np.repeat(random.normal(0, 1, count), frames)
    faces = np.tile([100.0, 100, 140, 150], (count * frames, 1))
    near = faces + random.normal(0, 5.5 * np.exp(-0.3 * skill)[:, None], faces.shape)
    scores = np.r_[random.normal(2 + 0.5 * skill), random.normal(-0.5 * skill)]
    return faces, np.r_[near, faces + 200], scores


def coverage(trials: int = 400, frames: int = 40) -> None:
    """Seven subjects are as many as Chips' test part has."""
    random = np.random.default_rng(0)
    faces, boxes, scores = simulated_subjects(random, 200_000, 1)
    images = np.arange(len(faces))
    true = fb.metrics.average_precision(faces, images, boxes, np.tile(images, 2), scores)
    for count in (7, 30):
        held = dict.fromkeys(("ap", "ap50"), 0)
        for _ in range(trials):
            faces, boxes, scores = simulated_subjects(random, count, frames)
            ids = [str(n) for n in range(len(faces))]
            table = {"id": ids, "subject": [str(n // frames) for n in range(len(faces))]}
            found = np.c_[boxes, scores].reshape(2, -1, 5).swapaxes(0, 1)
            with warnings.catch_warnings(action="ignore"):
                truth = Manifest.of(table, face_boxes=faces)
                result = fb.score((ids, found), truth=truth, task="detection")
            for key in held:
                held[key] += (
                    result.metrics[key].ci[0] <= 100 * true[key] <= result.metrics[key].ci[1]
                )
        print(
            f"{count} subjects:",
            {key: f"{n / trials:.1%} of {true[key]:.1%}" for key, n in held.items()},
        )


if __name__ == "__main__":
    run(
        {
            "large": lambda: _compared(10_000, 24),
            "small": lambda: _compared(300, 5),
            "coverage": coverage,
        }
    )
