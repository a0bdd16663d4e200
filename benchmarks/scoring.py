"""The scorer against its peers: python benchmarks/scoring.py [CASE...].

Needs score-analysis and pandas.
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import inputs
import numpy as np
from timing import FBENCH, best, processes, run, show

from faceland_bench import metrics
from faceland_bench.formats.json_files import write_json
from faceland_bench.tasks import open_benchmark

HERE = Path(__file__).parent
FARS = (1e-2, 1e-3, 1e-4)


def _ours(gallery, gallery_subjects, probes, probe_subjects):
    match = metrics.match(gallery, gallery_subjects, probes, probe_subjects)
    return [match.rank(1), match.eer, *map(match.vr_at_far, FARS)]


def _peer(gallery, gallery_subjects, probes, probe_subjects):
    from score_analysis import embeddings

    sides = {"dist": "cosine", "batch_size": 2_000_000}
    pairs = (probes, gallery, probe_subjects, gallery_subjects)
    scores = embeddings.cross_embedding_distances(*pairs, neg_limit=0.02, **sides)
    ranks = embeddings.probe_gallery_distances(*pairs, **sides)
    return [
        ranks.tpir(np.inf, rank=1),
        scores.eer()[1],
        *scores.tpr(scores.threshold_at_fpr(np.array(FARS))),
    ]


def _matching(title: str, gallery: int, probes: int, folds: int, noise: float) -> None:
    subjects = np.arange(gallery), np.arange(probes) % gallery
    data = [
        (
            inputs.embeddings(subjects[0], noise, 2 * k),
            subjects[0],
            inputs.embeddings(subjects[1], noise, 2 * k + 1),
            subjects[1],
        )
        for k in range(folds)
    ]

    exact = [(known.astype(float), unknown.astype(float)) for known, _, unknown, _ in data]

    def floor() -> None:
        for known, unknown in exact:
            for start in range(0, probes, 2048):
                unknown[start : start + 2048] @ known.T

    calls = {
        "metrics.match": lambda: [_ours(*fold) for fold in data],
        "score-analysis": lambda: [_peer(*fold) for fold in data],
        "bare float64 matrix product": floor,
    }
    show(title, best(calls, 5 if folds > 1 else 2))
    tracemalloc.start()
    figures = _ours(*data[0])
    print(
        f"  peak {tracemalloc.get_traced_memory()[1] / 2**20:.0f} MB; rank-1, EER "
        f"and VRs {np.round(figures, 4)}"
    )
    tracemalloc.stop()


def match() -> None:
    _matching("Ten CASIA-size folds", 358, 6200, 10, 1.5)
    _matching("Ten CASIA-size folds, weak model", 358, 6200, 10, 4)
    _matching("111 million pairs", 3700, 30_000, 1, 1.5)
    _matching("111 million pairs, weak model", 3700, 30_000, 1, 4)


def errors() -> None:
    truth, predicted = inputs.shapes(1_000_000)
    scale = np.linalg.norm(truth[:, 0] - truth[:, 1], axis=1)
    calls = {
        "normalised_errors": lambda: metrics.normalised_errors(truth, predicted, scale),
        "np.linalg.norm": lambda: np.linalg.norm(predicted - truth, axis=2).mean(axis=1) / scale,
        "reading both arrays once": lambda: truth.max() + predicted.max(),
    }
    show("Errors of 1M faces", best(calls, 9))


def _whole(title: str, ours: list, script: str, *files: Path, repeats: int) -> None:
    plain = [sys.executable, HERE / script, *files]
    show(title, *processes({"fbench score": [*FBENCH, "score", *ours], script: plain}, repeats))


def _flat(title: str, faces: int, points: int, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        truth, predictions = inputs.flat_set(
            Path(folder), faces, points, frames=min(faces // 500, 500)
        )
        ours = [predictions, "--truth", truth]
        _whole(title, ours, "plain_landmarks.py", truth, predictions, repeats=repeats)


def small() -> None:
    _flat("689 faces of 68 points", 689, 68, repeats=15)


def million() -> None:
    _flat("1M faces", 1_000_000, 5, repeats=2)


def arl() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), Path(name, "preds.json")
        write_json(
            path, inputs.arl_predictions(open_benchmark("arl-p1", inputs.arl_manifest(folder)))
        )
        ours = [path, "-p", "arl-p1", "--data", folder]
        _whole("ARL size", ours, "plain_landmarks.py", folder / "manifest.csv", path, repeats=7)


def casia() -> None:
    with tempfile.TemporaryDirectory() as name:
        path = inputs.casia_set(Path(name))
        ours = [path, "-p", "casia-nir-vis", "--data", name]
        _whole(
            "CASIA size", ours, "plain_recognition.py", Path(name, "manifest.csv"), path, repeats=3
        )


def ijb() -> None:
    with tempfile.TemporaryDirectory() as name:
        features, templates, pairs = inputs.ijb_set(Path(name))
        ours = [features, "--truth", pairs, "--templates", templates]
        _whole("IJB-C size", ours, "plain_templates.py", features, templates, pairs, repeats=2)


def start() -> None:
    commands = {
        "fbench --help": [*FBENCH, "--help"],
        "import numpy, click": [sys.executable, "-c", "import numpy, click"],
    }
    show("Start-up", *processes(commands, 9))


if __name__ == "__main__":
    run({case.__name__: case for case in (match, errors, small, million, arl, casia, ijb, start)})
