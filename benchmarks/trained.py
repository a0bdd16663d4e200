"""What the quick paths and hard conditions cost a trained landmark model.

python benchmarks/trained.py PROTOCOL RUN_FOLDER, on the test faces of each fold in that folder.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import torch
from msgspec import structs
from scipy.stats import spearmanr

from faceland_bench import metrics
from faceland_bench.entrants import models
from faceland_bench.imaging.geometry import around, transform
from faceland_bench.running import Faces
from faceland_bench.tasks import open_benchmark
from faceland_bench.tasks.landmarks.model_io import LandmarkIO


def _rolled(faces, truth, degrees):
    turn = cv2.getRotationMatrix2D(tuple(truth.mean(axis=(0, 1))), degrees, 1)
    images = map(faces.image, range(len(faces)))
    rolled = [cv2.warpAffine(image, turn, image.shape[::-1]) for image in images]
    turned = transform(turn, truth)
    return Faces.of(rolled, faces.boxes - around(truth, 0.7) + around(turned, 0.7)), turned


def _with_background(faces):
    """Smooth clutter where the background was removed."""

    def cluttered(index):
        image = faces.image(index)
        clutter = cv2.resize(
            np.random.default_rng(index).uniform(90, 230, (12, 12)), image.shape[::-1]
        )
        return np.where(image < 40, clutter, image)

    return Faces.of([cluttered(index) for index in range(len(faces))], faces.boxes)


def _outputs(entrant, faces, calibration):
    crops, maps = entrant.crop(faces)
    with torch.no_grad():
        yield (
            "plain float32",
            entrant.finish(entrant.network.eval()(torch.from_numpy(crops)[:, None]).numpy(), maps),
        )
    for precision in ("bfloat16", "float32"):
        entrant.settings = structs.replace(entrant.settings, precision=precision)
        yield f"folded, {precision}", entrant.predict(faces)
    with tempfile.TemporaryDirectory() as folder:
        entrant.export(Path(folder, "a.onnx"), calibration)
        output = onnxruntime.InferenceSession(Path(folder, "a.onnx")).run(
            None, {"crops": crops[:, None]}
        )
    yield "ONNX int8", entrant.finish(output[0], maps)


def main(protocol: str, run: str) -> None:
    benchmark, errors, expected = open_benchmark(protocol), defaultdict(list), []
    for folder in sorted(Path(run).glob("fold-*")):
        entrant, card = models.load(folder, "cpu")
        test = benchmark.test(card.fold)
        faces, truth, lengths = (
            LandmarkIO().unlabelled_faces(test, card.fold),
            test.points,
            test.normalisers,
        )
        calibration = LandmarkIO().labelled_faces(benchmark.train(card.fold), card.fold)
        cases = [(name, truth, output) for name, output in _outputs(entrant, faces, calibration)]
        cases.append(("cluttered background", truth, entrant.predict(_with_background(faces))))
        for degrees in (20, -40):
            rolled, turned = _rolled(faces, truth, degrees)
            cases.append((f"rolled {abs(degrees)}°", turned, entrant.predict(rolled)))
        for name, true, output in cases:
            errors[name].append(metrics.point_errors(true, output[..., :2], lengths))
        expected.append(cases[0][2][..., 2:] / lengths[:, None, None])
    for name, folds in errors.items():
        print(f"{name:22} NME {100 * np.mean([fold.mean() for fold in folds]):.3f}")
    if expected[0].size:
        guessed = np.concatenate(expected).ravel()
        actual = np.concatenate(errors["plain float32"]).ravel()
        fifths = [
            f"{100 * part.mean():.2f}" for part in np.array_split(actual[guessed.argsort()], 5)
        ]
        print(
            f"Expected error: mean {100 * guessed.mean():.2f}, Spearman "
            f"{spearmanr(guessed, actual)[0]:.2f}"
        )
        print("Actual error by fifths of it:", *fifths)


if __name__ == "__main__":
    main(*sys.argv[1:])
