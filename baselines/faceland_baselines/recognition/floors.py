"""Matchers that need no network: raw pixels and HOG, centred per domain on the training data."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from faceland_baselines.hog import dense_hog
from faceland_bench import threads
from faceland_bench.binary_files import load_npy
from faceland_bench.imaging.crops import Pixels
from faceland_bench.running import Entrant, Faces, Settings, TrainingData


def unit_range(crop: Pixels, image: NDArray[Any]) -> Pixels:
    """8-bit images over 255; any other depth stretched over the crop's own range."""
    if image.dtype == np.uint8:
        return crop / np.float32(255)
    return (crop - crop.min()) / (np.ptp(crop) or 1)


def domain_means(values: Pixels, in_gallery: NDArray[np.bool_]) -> Pixels:
    """The mean of the probes' domain, then the gallery's. One with no image takes the other's."""
    sides = [side if side.any() else ~side for side in (~in_gallery, in_gallery)]
    return np.array([values[side].mean(axis=0) for side in sides])


class FloorSettings(Settings, frozen=True, kw_only=True):
    size: Annotated[int, Meta(ge=16, le=512)] = 64


class RawPixels(Entrant):
    """Standardised pixels."""

    task = "recognition"
    floor = True
    defaults = FloorSettings()

    def describe(self, crop: Pixels) -> Pixels:
        return crop.ravel()

    def _features(self, faces: Faces) -> Pixels:
        size, rows = self.settings.size, list[Pixels]()
        for some in faces.batches(512):
            crops, _ = some.crops(size, some.aligned("lightcnn-128", size))
            rows += threads.mapped(self.describe, crops)
        return np.array(rows)

    def fit(self, training: TrainingData) -> None:
        self.means = domain_means(self._features(training.faces), training.faces.in_gallery)

    def predict(self, faces: Faces) -> Pixels:
        return self._features(faces) - self.means[faces.in_gallery.astype(int)]

    def save(self, folder: Path) -> None:
        np.save(folder / "means.npy", self.means)

    def load(self, folder: Path) -> None:
        self.means = load_npy(folder / "means.npy")


class Hog(RawPixels):
    """Histograms of oriented gradients in cells of 8 px."""

    defaults = FloorSettings(size=128)

    def describe(self, crop: Pixels) -> Pixels:
        return dense_hog(crop)[:, 4::8, 4::8].ravel()
