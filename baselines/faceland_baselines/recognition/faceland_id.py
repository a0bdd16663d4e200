"""`faceland-id`: this project's own matcher, for domains with few training subjects.

Faces are registered to their domain's mean face, described by gradients and band-passed tones
after histogram equalisation, centred per domain, and stripped of the directions in which one
subject's images differ. Everything is estimated from the training images.
"""

from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from faceland_baselines.hog import dense_hog
from faceland_baselines.limits import NonNegative
from faceland_baselines.recognition.floors import domain_means
from faceland_bench import threads
from faceland_bench.binary_files import load_npz
from faceland_bench.errors import BenchError
from faceland_bench.imaging.crops import Pixels, resampled
from faceland_bench.metrics.similarity import unit_rows
from faceland_bench.running import Entrant, Faces, Settings, TrainingData
from faceland_bench.seeding import evenly

_SIZE = 128
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)


class IdSettings(Settings, frozen=True, kw_only=True):
    rounds: Annotated[int, Meta(ge=0, le=10)] = 2
    """Of registering the training faces to their mean; 0 turns registration off."""
    blur: Annotated[float, Meta(gt=0)] = 1.0
    cell: Annotated[int, Meta(ge=2, le=32)] = 8
    tones: NonNegative = 0.7
    """The weight of band-passed tones beside the gradients."""
    whitening: NonNegative = 1.0
    shake: NonNegative = 2.0
    """How far, in pixels, the copies that teach it to ignore misalignment are moved."""
    max_images: Annotated[int, Meta(ge=4)] = 1500


def _equalised(crop: Pixels, image: NDArray[Any]) -> Pixels:
    """Each pixel's rank, from 0 to 1. A flat region, such as a masked background, counts once."""
    values, counts = np.unique(crop, return_counts=True)
    ranks = np.cumsum(np.minimum(counts, crop.size // 100))
    return np.interp(crop, values, ranks / ranks[-1]).astype(np.float32)


def _registration(template: Pixels, crop: Pixels) -> NDArray[Any]:
    """The affine map that best lays a crop on a template; the identity if none is found."""
    identity, halves = np.eye(2, 3, dtype=np.float32), (cv2.pyrDown(template), cv2.pyrDown(crop))
    try:
        _, matrix = cv2.findTransformECC(
            *halves, identity.copy(), cv2.MOTION_AFFINE, _STOP, None, 3
        )  # type: ignore
    except cv2.error:
        return identity
    matrix[:, 2] *= 2
    return matrix if np.abs(matrix - identity)[:, :2].max() < 0.4 else identity


class FacelandId(Entrant):
    """Self-registered gradients and tones, with within-subject variation whitened away."""

    task = "recognition"
    defaults = IdSettings()

    def _crops(self, faces: Faces) -> Pixels:
        return faces.crops(_SIZE, faces.aligned("lightcnn-144", _SIZE), _equalised)[0]

    def _registered(self, crops: Pixels, domains: NDArray[Any], templates: Pixels) -> Pixels:
        if not self.settings.rounds:
            return crops

        def register(row: int) -> Pixels:
            return resampled(crops[row], _registration(templates[domains[row]], crops[row]))

        return np.array(list(threads.mapped(register, range(len(crops)))))

    def _describe(self, crop: Pixels) -> Pixels:
        s = self.settings
        soft = np.asarray(cv2.GaussianBlur(crop, (0, 0), s.blur), np.float32)
        gradients = dense_hog(soft, s.cell)[:, 3::6, 3::6]
        band = cv2.GaussianBlur(soft, (0, 0), 1) - cv2.GaussianBlur(soft, (0, 0), 6)
        band /= np.sqrt(cv2.GaussianBlur(band**2, (0, 0), 6) + 0.1 * np.mean(band**2) + 1e-12)
        return np.concatenate([gradients.ravel(), s.tones * 0.3 * band[1::3, 1::3].ravel()])

    def _features(self, crops: Pixels) -> Pixels:
        return np.array(list(threads.mapped(self._describe, crops)))

    def fit(self, training: TrainingData) -> None:
        s, faces = self.settings, training.faces
        by_subject = np.argsort(faces.subjects, kind="stable")
        faces = faces.take(by_subject[evenly(len(faces), s.max_images)])
        crops, domains = self._crops(faces), faces.in_gallery.astype(int)
        registered = crops
        for _ in range(s.rounds + 1):
            templates = domain_means(registered, faces.in_gallery)
            # The probes' mean face is laid on the gallery's, so that both share a frame.
            if s.rounds:
                templates[0] = resampled(templates[0], _registration(templates[1], templates[0]))
            registered = self._registered(crops, domains, templates)
        features = self._features(registered)
        means = domain_means(features, faces.in_gallery)
        features -= means[domains]
        subjects = np.unique(faces.subjects, return_inverse=True)[1]
        centres = np.array(
            [features[subjects == k].mean(axis=0) for k in range(subjects.max() + 1)]
        )
        differences = [features - centres[subjects]]
        if s.shake:
            random, shaken = np.random.default_rng(self.context.seed), []
            for crop in registered:
                linear = random.normal(0, s.shake / 100, (2, 2))
                shift = random.normal(0, s.shake / 2, 2) - linear.sum(axis=1) * _SIZE / 2
                shaken.append(resampled(crop, np.c_[np.eye(2) + linear, shift]))
            differences.append(self._features(np.array(shaken)) - means[domains] - features)
        self.model = {
            "templates": templates,
            "means": means,
            "nuisance": self._nuisance(np.vstack(differences)),
        }

    def _nuisance(self, differences: Pixels) -> Pixels:
        """B such that x - (x Bᵀ) B whitens by the shrunk covariance of the differences."""
        variances, mixes = np.linalg.eigh((differences @ differences.T).astype(np.float64))
        if not variances[-1] > 0:
            raise BenchError("the training images do not vary within subjects.")
        keep = variances > 1e-6 * variances[-1]
        variances, mixes = variances[keep], mixes[:, keep]
        removed = 1 - (1 + self.settings.whitening * variances / variances.mean()) ** -0.5
        return (mixes * np.sqrt(removed / variances)).T.astype(np.float32) @ differences

    def predict(self, faces: Faces) -> Pixels:
        parts, nuisance = [], self.model["nuisance"]
        for some in faces.batches(512):
            domains = some.in_gallery.astype(int)
            crops = self._registered(self._crops(some), domains, self.model["templates"])
            features = self._features(crops) - self.model["means"][domains]
            parts.append(unit_rows(features - features @ nuisance.T @ nuisance).astype(np.float32))
        return np.concatenate(parts)

    def save(self, folder: Path) -> None:
        np.savez(folder / "model.npz", allow_pickle=False, **self.model)

    def load(self, folder: Path) -> None:
        self.model = load_npz(folder / "model.npz")
