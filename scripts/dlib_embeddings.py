"""Embeddings from dlib's public-domain face network: FACES.csv MANIFEST OUTPUT.npz

FACES.csv is what `fbench detect` wrote for the manifest. This needs dlib and
face-recognition-models, and not faceland-bench.
"""

import csv
import sys
from importlib.util import find_spec
from pathlib import Path

import dlib
import numpy as np
from PIL import Image

# iBUG's points that dlib aligns by: the four corners of the eyes, and the base of the nose.
CORNERS_AND_NOSE = (45, 42, 36, 39, 33)


def main(faces: Path, manifest: Path, output: Path) -> None:
    models = Path(find_spec("face_recognition_models").origin).with_name("models")
    network = dlib.face_recognition_model_v1(
        str(models / "dlib_face_recognition_resnet_model_v1.dat")
    )
    with manifest.open(newline="") as file:
        paths = {row["id"]: manifest.parent / row["path"] for row in csv.DictReader(file)}
    with faces.open(newline="") as file:
        rising = sorted(csv.DictReader(file), key=lambda row: float(row["score"] or 0))
    surest = {row["image"]: row for row in rising if row["score"]}
    embeddings = np.full((len(paths), 128), np.nan, np.float32)
    for place, (name, path) in enumerate(paths.items()):
        if face := surest.get(name):
            points = [
                dlib.point(*(round(float(face[f"{a}{n}"])) for a in "xy")) for n in CORNERS_AND_NOSE
            ]
            box = (
                round(float(face[f"face_{side}"])) for side in ("left", "top", "right", "bottom")
            )
            shape = dlib.full_object_detection(dlib.rectangle(*box), points)
            embeddings[place] = network.compute_face_descriptor(
                np.array(Image.open(path).convert("RGB")), shape
            )
    declared = {
        "training_data": "dlib's 3 million visible faces",
        "url": "https://github.com/davisking/dlib-models",
    }
    np.savez(output, ids=list(paths), embeddings=embeddings, **declared)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
