"""Small builders and slow, obvious oracles."""

import json
from pathlib import Path

import numpy as np

from faceland_bench.entrants import registry
from faceland_bench.running import Context
from faceland_bench.runs.folds import Run
from faceland_bench.tasks import open_benchmark

FACE = np.array([[-30, -20], [30, -20], [0, 15], [-22, 40], [22, 40]], float)
ROOT = Path(__file__).parent.parent


def faces(count, seed=0):
    random = np.random.default_rng(seed)
    shapes = FACE * random.uniform(0.7, 1.3, (count, 1, 1)) + random.normal(0, 2.5, (count, 5, 2))
    return (shapes + random.uniform(150, 400, (count, 1, 2))).round(2)


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def csv_text(ids, values, header=None, **columns):
    values = np.asarray(values).reshape(len(ids), -1)
    header = header or [f"{axis}{i}" for i in range(values.shape[1] // 2) for axis in "xy"]
    rows = zip(ids, *columns.values(), *values.T.tolist(), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in [("id", *columns, *header), *rows])


def pts_text(points, origin=1):
    body = "".join(f"{x + origin} {y + origin}\n" for x, y in points)
    return f"version: 1\nn_points:  {len(points)}\n{{\n{body}}}\n"


def ljson(points):
    return {"version": 2, "labels": [], "landmarks": {"points": np.array(points)[:, ::-1].tolist()}}


def values_of(result):
    return {key: metric.value for key, metric in result.metrics.items()}


def brute_force(scores, gallery, probes, fars, weights=None):
    """Ranks, VRs, EER and ROC area by trying every threshold."""
    weights = np.ones(max(*gallery, *probes) + 1) if weights is None else weights
    same = probes[:, None] == gallery
    valid = ~same & ~np.isnan(scores)
    genuine, impostor = scores[same], scores[valid]
    mate = np.broadcast_to(weights[probes][:, None], same.shape)[same]
    rival = np.outer(weights[probes], weights[gallery])[valid]
    cuts = np.unique(scores[~np.isnan(scores)])
    far = np.array([rival[impostor >= cut].sum() / rival.sum() for cut in cuts] + [0])
    vr = np.array([mate[genuine >= cut].sum() / mate.sum() for cut in cuts] + [0])
    ranks = []
    for row, subject in zip(scores, probes, strict=True):
        best = {s: np.fmax.reduce(row[gallery == s]) for s in set(gallery)}
        if subject in best:
            own = best[subject]
            ranks.append(np.inf if np.isnan(own) else sum(score >= own for score in best.values()))
    wins = (genuine[:, None] > impostor) + (genuine[:, None] == impostor) / 2
    return {
        "ranks": np.array(ranks),
        "vr": [vr[far <= target + 1e-12].max() for target in fars],
        "eer": np.maximum(far, 1 - vr).min(),
        "area": mate @ wins @ rival / mate.sum() / rival.sum(),
    }


def smoke_trainer(name, checkpoint=None, **settings):
    """A network's trainer for the demo's first fold, in float32, on the GPU if there is one."""
    config = registry.choose(name, "smoke", {"precision": "float32", **settings})
    benchmark = open_benchmark(f"demo-{config.kind.task}")
    training = Run(config, benchmark, Path("runs"), name).training_job(1).training
    return config.make(Context(config.seed, config.device, checkpoint)).trainer(training)
