"""Seeded crowded scenes in COCO's form, and what pycocotools makes of them."""

import contextlib
import copy
import io
import json

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def crowded(seed, frames=25, crowds=True, ties=True):
    """Boxes on a coarse grid, so that IoUs tie with each other and with the thresholds."""
    rng = np.random.default_rng(seed)
    numbers = rng.permutation(10 * frames)[:frames].tolist()
    images = [{"id": n, "file_name": f"f{rng.integers(1e6)}_{n}.png"} for n in numbers]
    step, annotations, results = rng.choice([1, 4, 0.1]), [], []

    def snapped(box):
        return (np.round(np.maximum(box, step) / step) * step).round(1).tolist()

    def detect(number, box):
        score = round(rng.random(), 1 if ties else 12)
        results.append({"image_id": number, "category_id": 1, "bbox": snapped(box), "score": score})

    for number in numbers:
        side = rng.choice([12, 32, 96])
        for _ in range(rng.choice([0, 1, 3, 14])):
            box = snapped([*rng.uniform(0, 2 * side, 2), *rng.choice([0.75, 1, 1, 1.5], 2) * side])
            face = {"id": len(annotations) + 1, "image_id": number, "category_id": 1, "bbox": box}
            face["area"] = box[2] * box[3] * (rng.choice([1, 0.7]) if crowds else 1)
            annotations.append(face | {"iscrowd": int(crowds and rng.random() < 0.1)})
            for _ in range(rng.integers(4)):
                detect(number, box + rng.normal(0, side * rng.choice([0, 0.04, 0.15]), 4))
        for _ in range(rng.choice([0, 2, 10, 130], p=[0.3, 0.4, 0.25, 0.05])):
            detect(number, [*rng.uniform(0, 2 * side, 2), *rng.uniform(0.5, 1.5, 2) * side])
    rng.shuffle(results)
    categories = [{"id": 1, "name": "face"}]
    return {"images": images, "annotations": annotations, "categories": categories}, results


def by_pycocotools(truth, results):
    """AP, AP50, AP75 and the AP of small, medium and large faces, in percent."""
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = copy.deepcopy(truth) | {"info": {}}
        labels.createIndex()
        evaluation = COCOeval(labels, labels.loadRes(copy.deepcopy(results)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return [None if value < 0 else 100 * value for value in evaluation.stats[:6]]


def figures(result):
    """The same six figures of a Result."""
    sizes = {name.partition(",")[0]: row["ap"] for name, row in result.groups["face size"].items()}
    return [
        *map(result.__getitem__, ("ap", "ap50", "ap75")),
        *map(sizes.get, ("small", "medium", "large")),
    ]


def saved(folder, truth, results):
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "results.json").write_text(json.dumps(results))
    return folder / "results.json", folder / "truth.json"


def corners(box):
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]
