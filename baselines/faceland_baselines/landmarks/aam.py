"""Active appearance models from menpofit, with dense HOG and the Wiberg fitter."""

import os
from concurrent.futures import Executor
from importlib.util import find_spec
from itertools import repeat
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from faceland_baselines.landmarks import menpo_worker
from faceland_bench.binary_files import load_npz
from faceland_bench.errors import BenchError, needs_extra
from faceland_bench.imaging.geometry import inverse, transform
from faceland_bench.metrics.arrays import Floats
from faceland_bench.running import Entrant, Faces, Settings, TrainingData
from faceland_bench.seeding import evenly

Count = Annotated[int, Meta(ge=1, le=100_000)]
_CROP = 112
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class AamSettings(Settings, frozen=True, kw_only=True):
    features: Literal["hog", "igo"] = "hog"
    cell: Count = 8
    bins: Count = 9
    signed: bool = True
    diagonal: Annotated[int, Meta(ge=20, le=1000)] = 100
    scales: tuple[Annotated[float, Meta(gt=0, le=1)], ...] = (0.5, 1.0)
    variance: Annotated[float, Meta(gt=0, lt=1)] = 0.95
    iterations: Count = 25
    sampling: Count = 4
    """Fit on every n-th pixel; in a patch, on every n-th row and column."""
    patch: Annotated[int, Meta(ge=0, le=200)] = 0
    """The side of a patch around each point; 0 for the holistic model."""
    max_images: Annotated[int, Meta(ge=4)] = 2000
    """Training images, mirrored copies included, evenly spread over the set."""


def _workers(count: int, **options: Any) -> Executor:
    with needs_extra("aam"):
        from loky import ProcessPoolExecutor, cpu_count

        if find_spec("menpofit") is None:
            raise ModuleNotFoundError(name="menpofit")
    cores = int(os.environ.get("OMP_NUM_THREADS", "0")) or cpu_count()
    pool: Executor = ProcessPoolExecutor(min(count, cores), env=_ONE_THREAD, **options)
    return pool


class Aam(Entrant):
    """The paper's holistic AAM: HOG features and the Wiberg inverse-compositional fitter."""

    task = "landmarks"
    defaults = AamSettings()
    presets = {
        "paper": {},
        "cpu": {},
        "smoke": {"diagonal": 70, "cell": 6, "max_images": 200, "iterations": 20},
    }

    def fit(self, training: TrainingData) -> None:
        mirror, faces = training.scheme.mirror, training.faces
        faces = faces.take(np.flatnonzero(faces.labelled.all(axis=1)))
        faces = faces.take(evenly(len(faces), self.settings.max_images // (2 if mirror else 1)))
        if len(faces) < 3:
            raise BenchError("an AAM needs three or more faces with every point labelled.")
        crops, maps = faces.squared().crops(_CROP)  # the model takes faces to be unstretched
        points = transform(inverse(maps), faces.points)
        if mirror:
            crops = np.concatenate([crops, crops[:, :, ::-1]])
            points = np.concatenate([points, (points * (-1, 1) + (_CROP - 1, 0))[:, mirror]])
        with _workers(1) as pool:
            self.arrays = pool.submit(
                menpo_worker.train, self.settings, crops, points[..., ::-1]
            ).result()
        self.arrays["start"] = training.faces.mean_shape()

    def predict(self, faces: Faces) -> Floats:
        found: list[Floats] = []
        setup = {"initializer": menpo_worker.prepare, "initargs": (self.settings, self.arrays)}
        with _workers(len(faces), **setup) as pool:
            for some in faces.batches(256):
                crops, maps = some.squared().crops(_CROP)
                starts = transform(inverse(maps), some.placed(self.arrays["start"]))[..., ::-1]
                fits = pool.map(menpo_worker.fit, crops, starts, repeat(self.settings.iterations))
                found.extend(transform(maps, np.array(list(fits))[..., ::-1]))
                self.context.monitor.step(len(found), len(faces))
        return np.array(found)

    def save(self, folder: Path) -> None:
        np.savez(folder / "model.npz", allow_pickle=False, **self.arrays)

    def load(self, folder: Path) -> None:
        self.arrays = load_npz(folder / "model.npz")


class PatchAam(Aam):
    """An AAM of 17 × 17 patches around the points, which suits sparse shapes better."""

    defaults = AamSettings(patch=17, sampling=2)
    presets = Aam.presets | {"smoke": Aam.presets["smoke"] | {"patch": 11}}
