"""The bundled model's speed, and how well it knows its own errors.

python benchmarks/bundled_model.py [CASE...]. For `frame`, FBENCH_PEER may name a YOLOv5 face model
as ONNX. `rendered` needs FBENCH_FACE_KIT, a clone of ICT-FaceKit, and `puj` an imported PUJ in
FBENCH_PUJ, the folder of its manifest.
"""

import os
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import tifffile
from scipy.stats import spearmanr
from timing import FBENCH, best, growth, run, show

import faceland_bench as fb
from faceland_baselines.detection.reading import SCHEME, with_wider_eyes
from faceland_baselines.rendering import face_kit
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.scenes import Studio
from faceland_bench.datasets.manifest import read_manifest
from faceland_bench.demo import SCENE
from faceland_bench.imaging.decoding import read_image


def _one_face(width: int, height: int) -> np.ndarray:
    person = cv2.imread(str(SCENE), cv2.IMREAD_GRAYSCALE)[:, :195]
    room = np.pad(person, [(212, 0), (200, 245)], constant_values=person[5, -1])
    noise = np.random.default_rng(0).normal(0, 2, (height, width))
    return (cv2.resize(room, (width, height)) + noise).clip(0, 255).astype(np.uint8)


def frame() -> None:
    """The peer's time leaves out the decoding and suppression of its boxes."""
    cv2.setNumThreads(1)
    image = _one_face(640, 512)
    assert len(fb.detect(image)) == 1
    calls = {"detect: box and 68 points": lambda: fb.detect(image)}
    if peer := os.environ.get("FBENCH_PEER"):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(peer, options)
        name = session.get_inputs()[0].name
        calls[Path(peer).stem] = lambda: session.run(
            None, {name: np.repeat(image[None, None], 3, axis=1) / np.float32(255)}
        )
    show("One face in 640 × 512, on one thread", best(calls, 50))


def recordings() -> None:
    def commands(count: int) -> dict:
        small = np.tile(_one_face(160, 120).astype(np.uint16) * 40, (count, 1, 1))
        tifffile.imwrite("stack.tif", small, photometric="minisblack")
        video, image = (
            cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 25, (640, 512), False),
            _one_face(640, 512),
        )
        for number in range(count):
            video.write(np.roll(image, number % 100, axis=1))
        video.release()
        detect, both = [*FBENCH, "detect", "-o", "a.csv"], ["--regions", "--overlay", "drawn.mp4"]
        return {
            "A 16-bit stack of 160 × 120": [*detect, "stack.tif"],
            "An MP4 of 640 × 512": [*detect, "clip.mp4"],
            "With `--regions` and `--overlay`": [*detect, "clip.mp4", *both],
        }

    growth("`detect`, frames with one face", (10, 300, 2000), commands, 1)


def _expected_and_true(pairs: list[tuple[np.ndarray, np.ndarray]]) -> None:
    """Each pair is one face's errors, in shares of its size."""
    expected, true = (np.array(side) for side in zip(*pairs, strict=True))
    print(
        f"  Spearman over points {spearmanr(expected.ravel(), true.ravel())[0]:.2f}, over faces "
        f"{spearmanr(expected.mean(axis=1), true.mean(axis=1))[0]:.2f}. The mean error is "
        f"{true.mean():.2%}, and was expected to be {expected.mean():.2%}."
    )


def rendered() -> None:
    """Heads and backgrounds of a seed that training did not use."""
    studio = Studio.stocked(face_kit.read(Path(os.environ["FBENCH_FACE_KIT"])), 1000, "unseen")
    dice, pairs, count, false = Dice("unseen"), [], 0, 0
    for _ in range(1000):
        picture, faces = studio.frame(160, dice)
        found, count = fb.detect(picture), count + len(faces)
        for face in faces:
            size = (face.box[2:] - face.box[:2]).max()
            near = [f for f in found if np.abs(np.subtract(f.box, face.box)).max() < 0.4 * size + 1]
            if near:
                errors = np.linalg.norm(near[0].points - with_wider_eyes(face.points[:68]), axis=1)
                pairs.append((near[0].error / size, errors / size))
                found.remove(near[0])
        false += len(found)
    print(f"Rendered frames: {len(pairs):,} of {count:,} faces found, and {false} other boxes.")
    _expected_and_true(pairs)


def puj() -> None:
    manifest, pairs = read_manifest(os.environ["FBENCH_PUJ"]), []
    for row in np.flatnonzero(manifest.labelled_counts):
        if not (found := fb.detect(read_image(manifest.image_files[row]))):
            continue
        face, truth = found[0], manifest.points[row]
        five, size = (
            SCHEME.to_five(np.c_[face.points, face.error]),
            np.hypot(*(truth[0] - truth[1])),
        )
        pairs.append((five[:, 2] / size, np.linalg.norm(five[:, :2] - truth, axis=1) / size))
    print(f"PUJ: five points of {len(pairs)} faces.")
    _expected_and_true(pairs)


if __name__ == "__main__":
    run({"frame": frame, "recordings": recordings, "rendered": rendered, "puj": puj})
