"""A lab's own small dataset, with a landmark and a recognition protocol, and entrants for it."""

import csv
import json
from pathlib import Path

import numpy as np
from helpers import write

import faceland_bench as fb
from faceland_bench.imaging import decoding

SUBJECTS = [f"s{number:02}" for number in range(1, 13)]
FACE = np.array([[18, 19], [30, 19], [24, 26], [20, 31], [28, 31]], float)
POINTS = [f"{axis}{number}" for number in range(5) for axis in "xy"]
LAB, MATCH = "lab/lab.toml", "lab/match.toml"
PATTERN = "{subject}/{modality}_{frame}.png"

LANDMARKS = """task = "landmarks"
folds = "own"
groups = ["range"]
test = { manifest = "manifest.csv", where = { modality = "thermal" } }
auxiliary = { where = { modality = "visible" }, pairs = "random" }
split = { rule = "partition", folds = 3 }
"""
RECOGNITION = """task = "recognition"
folds = "own"
test = { manifest = "manifest.csv" }
gallery = { where = { modality = "visible" } }
probes = { where = { modality = "thermal" } }
"""
OWN = """import numpy as np

from faceland_bench.running import Entrant, Settings


class OwnSettings(Settings, frozen=True):
    shift: float = 0.0


class Own(Entrant):
    task = "landmarks"
    defaults = OwnSettings()

    def fit(self, training):
        self.shape = training.faces.mean_shape() + (self.settings.shift + self.context.seed) / 30

    def predict(self, faces):
        return faces.placed(self.shape) + 0.0

    def save(self, folder):
        np.save(folder / "weights.npy", self.shape)

    def load(self, folder):
        self.shape = np.load(folder / "weights.npy")
"""


def write_rows(path, rows):
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    return write(path, "".join(",".join(map(str, line)) + "\n" for line in lines))


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def make_lab(folder="lab", seed=0):
    """Twelve subjects, each with four thermal images and a visible one. Gives the rows."""
    random, rows = np.random.default_rng(seed), []
    for subject in SUBJECTS:
        look = np.kron(random.uniform(40, 215, (8, 8)), np.ones((6, 6)))
        for frame, modality in enumerate(["thermal"] * 4 + ["visible"]):
            name = f"{subject}/{modality}_{frame}"
            pixels = (look + random.normal(0, 12, look.shape)).clip(0, 255).astype(np.uint8)
            decoding.write_image(f"{folder}/{name}.png", pixels)
            points = (FACE + random.normal(0, 0.3, FACE.shape)).round(3).ravel().tolist()
            about = {"id": name, "subject": subject, "modality": modality, "path": f"{name}.png"}
            about["range"] = ("near", "far")[frame % 2]
            rows.append(about | dict(zip(POINTS, points, strict=True)))
    write_rows(f"{folder}/manifest.csv", rows)
    write(f"{folder}/lab.toml", LANDMARKS)
    write(f"{folder}/match.toml", RECOGNITION)
    return rows


def subjects_of(role, protocol=LAB):
    return set(getattr(fb.load(protocol).fold(1), role).subjects)


def noisy(rows, error=0.3, seed=0):
    random = np.random.default_rng(seed)
    return {
        row["id"]: (
            np.reshape([row[n] for n in POINTS], (5, 2)) + random.normal(0, error, (5, 2))
        ).tolist()
        for row in rows
        if row["modality"] == "thermal"
    }


def hand_in(folder, name, points):
    """A folder with a submission and its result."""
    entry = {"name": name, "training_data": "none", "predictions": points}
    fb.score(write(f"{folder}/preds.json", entry), LAB).save(f"{folder}/result.json")
    return Path(folder, "result.json")


def edit_json(path, change):
    change(content := json.loads(Path(path).read_text()))
    return write(path, content)


def snapshot(folder="."):
    """Every visible file's content."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {p: p.read_bytes() for p in paths if not any(s.startswith((".", "__")) for s in p.parts)}
