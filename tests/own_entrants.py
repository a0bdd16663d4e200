"""Entrants that watch, fail or die, for the tests of runs and studies."""

import os
import signal
from pathlib import Path

import cv2

from faceland_baselines.landmarks.mean_shape import MeanShape
from faceland_bench.running import Detector, Face, Settings


class Spy(MeanShape):
    seen: list = []

    def fit(self, training):
        self.seen.append(training)
        super().fit(training)

    def predict(self, faces):
        self.seen.append(faces)
        return super().predict(faces)


class Fate(Settings, frozen=True):
    fate: str = ""


class Fragile(MeanShape):
    defaults = Fate()

    def fit(self, training):
        if self.settings.fate == "raise" and not Path("mended").exists():
            raise RuntimeError("a bug")
        if self.settings.fate == "die" and not Path("mended").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        super().fit(training)


class Presets(MeanShape):
    presets = {"paper": {}, "cpu": {}}


class Brightest(Detector):
    """Finds bright rectangles, and notes what it was trained on."""

    def fit(self, training):
        self.context.notes.append(f"{len(training.faces.by_image())} frames")

    def detect(self, image, min_score):
        stats = cv2.connectedComponentsWithStats((image > 128).astype("u1"))[2][1:]
        return [Face((x, y, x + w, y + h), 0.9) for x, y, w, h, _ in stats.tolist()]
