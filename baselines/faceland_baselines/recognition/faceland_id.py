"""`faceland-id`: this project's own matcher, for domains with few training subjects.

Faces are described by fine and coarse gradients and by band-passed tones, centred per domain, and
stripped of the directions in which one subject's images differ. They are first registered to their
domain's mean face, unless that makes the training subjects harder to tell apart. Everything is
estimated from the training images.
"""

from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from faceland_baselines.hog import dense_hog
from faceland_baselines.limits import Chance, NonNegative
from faceland_baselines.recognition.floors import domain_means
from faceland_bench import threads
from faceland_bench.binary_files import load_npz
from faceland_bench.errors import BenchError
from faceland_bench.imaging.crops import Pixels, resampled, standardised
from faceland_bench.metrics import match
from faceland_bench.metrics.similarity import unit_rows
from faceland_bench.running import Entrant, Faces, LabelledFaces, Settings, TrainingData
from faceland_bench.seeding import evenly

_SIZE = 128
_SPREAD_OF_RANKS = 12**-0.5
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)


class IdSettings(Settings, frozen=True, kw_only=True):
    rounds: Annotated[int, Meta(ge=0, le=10)] = 2
    """Of registering the training faces to their mean; 0 never registers."""
    blur: Annotated[float, Meta(gt=0)] = 1.0
    cell: Annotated[int, Meta(ge=2, le=32)] = 8
    coarse: NonNegative = 1.5
    tones: NonNegative = 0.3
    """The weights of coarse signed gradients and of band-passed tones. Fine gradients have 1."""
    equalising: Chance = 0.5
    """How much of each pixel is its rank in the crop."""
    context: Annotated[float, Meta(ge=0.5, le=4)] = 1.5
    """How much wider than LightCNN's crop an aligned face is taken."""
    whitening: NonNegative = 4.0
    shake: NonNegative = 2.0
    """How far, in pixels, the copies that teach it to ignore misalignment are moved."""
    max_images: Annotated[int, Meta(ge=4)] = 1500


def _equalised(crop: Pixels) -> Pixels:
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


def _confusion(features: Pixels, faces: LabelledFaces) -> float:
    """The EER between the two domains, before anything is learnt from who is who."""
    gallery, who = faces.in_gallery, faces.subjects
    if np.intersect1d(who[gallery], who[~gallery]).size == 0:
        return 1.0
    centred = features - domain_means(features, gallery)[gallery.astype(int)]
    return match(centred[gallery], who[gallery], centred[~gallery], who[~gallery]).eer


class FacelandId(Entrant):
    """Gradients and tones, with within-subject variation whitened away."""

    task = "recognition"
    defaults = IdSettings()

    def _crops(self, faces: Faces) -> Pixels:
        s, maps = self.settings, faces.aligned("lightcnn-144", _SIZE)
        if maps is not None:
            shift = (1 - s.context) * (_SIZE - 1) / 2
            maps = maps @ np.array([[s.context, 0, shift], [0, s.context, shift], [0, 0, 1]])

        def toned(crop: Pixels, image: NDArray[Any]) -> Pixels:
            plain = _SPREAD_OF_RANKS * standardised(crop)
            return np.asarray(plain + s.equalising * (_equalised(crop) - plain), np.float32)

        return faces.crops(_SIZE, maps, toned)[0]

    def _registered(self, crops: Pixels, domains: NDArray[Any], templates: Pixels) -> Pixels:
        if not (self.settings.rounds and templates.size):
            return crops

        def register(row: int) -> Pixels:
            return resampled(crops[row], _registration(templates[domains[row]], crops[row]))

        return np.array(list(threads.mapped(register, range(len(crops)))))

    def _describe(self, crop: Pixels) -> Pixels:
        s = self.settings
        soft = np.asarray(cv2.GaussianBlur(crop, (0, 0), s.blur), np.float32)
        gradients = dense_hog(soft, s.cell)[:, 3::6, 3::6]
        band: NDArray[Any] = cv2.GaussianBlur(soft, (0, 0), 1) - cv2.GaussianBlur(soft, (0, 0), 6)
        band /= np.sqrt(cv2.GaussianBlur(band**2, (0, 0), 6) + 0.1 * np.mean(band**2) + 1e-12)
        parts = [gradients, s.tones * 0.3 * band[1::3, 1::3]]
        if s.coarse:
            softer = np.asarray(cv2.GaussianBlur(crop, (0, 0), 2.5 * s.blur), np.float32)
            signed = dense_hog(softer, s.cell * 3 // 2, bins=18, signed=True)
            parts.append(s.coarse * signed[:, 4::8, 4::8])
        return np.concatenate([part.ravel() for part in parts])

    def _features(self, crops: Pixels) -> Pixels:
        return np.array(list(threads.mapped(self._describe, crops)))

    def _mean_faces(self, crops: Pixels, in_gallery: NDArray[np.bool_]) -> Pixels:
        """Of each domain, made sharper by registering the faces to it in a few rounds."""
        registered = crops
        for done in range(self.settings.rounds + 1):
            templates = domain_means(registered, in_gallery)
            # The probes' mean face is laid on the gallery's, so that both share a frame.
            templates[0] = resampled(templates[0], _registration(templates[1], templates[0]))
            if done < self.settings.rounds:
                registered = self._registered(crops, in_gallery.astype(int), templates)
        return templates

    def fit(self, training: TrainingData) -> None:
        s, faces = self.settings, training.faces
        by_subject = np.argsort(faces.subjects, kind="stable")
        faces = faces.take(by_subject[evenly(len(faces), s.max_images)])
        crops, domains = self._crops(faces), faces.in_gallery.astype(int)
        templates, registered, features = crops[:0], crops, self._features(crops)
        if s.rounds:  # faces that are aligned already may only lose their proportions by it
            mean_faces = self._mean_faces(crops, faces.in_gallery)
            moved = self._registered(crops, domains, mean_faces)
            described = self._features(moved)
            if _confusion(described, faces) <= _confusion(features, faces):
                templates, registered, features = mean_faces, moved, described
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
        np.savez(folder / "model.npz", allow_pickle=False, version=2, **self.model)

    def load(self, folder: Path) -> None:
        self.model = load_npz(folder / "model.npz")
        if self.model.pop("version", None) is None:  # made before these settings existed
            self.settings = replace(self.settings, coarse=0.0, equalising=1.0, context=1.0)
