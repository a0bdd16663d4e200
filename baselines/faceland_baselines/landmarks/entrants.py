"""The five networks of Poster et al. (2021). Defaults are the paper's Table 3."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from torch import Tensor

from faceland_baselines import weights
from faceland_baselines.landmarks import dan
from faceland_baselines.landmarks.coupled import Coupled, Lambdas, Single
from faceland_baselines.landmarks.crops import Batch, CropCache, are_on_device
from faceland_baselines.landmarks.pairs import make_pairs
from faceland_baselines.layers import uniform
from faceland_baselines.limits import Chance, NonNegative, Positive, Width
from faceland_baselines.network_entrant import NetworkEntrant
from faceland_baselines.training import Recipe, Trainer, seed_step
from faceland_bench.errors import BenchError
from faceland_bench.imaging.geometry import transform
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.running import Faces, LabelledFaces, TrainingData


class DanSettings(Recipe, frozen=True, kw_only=True):
    width: Width = 1.0
    size: Annotated[int, Meta(ge=16, le=512)] = 112
    dropout: Chance = 0.5
    lambda_t: NonNegative = 1.0
    lambda_v: NonNegative = 0.0
    lambda_w: NonNegative = 0.0
    lambda_transfer: NonNegative = 0.0
    pairs: Literal["protocol", "same-subject", "random"] = "protocol"
    augmentation: Literal["joint", "independent"] = "joint"
    offset: Annotated[int, Meta(ge=0)] | None = None
    """Table 10's box offsets in pixels, in place of the protocol's jitter."""
    ratio: Positive | None = None
    """Table 9's unique thermal images for each visible one."""


_CPU = {
    "width": 0.25, "size": 64, "steps": 1200, "batch": 32, "dropout": 0.1,
    "rate": 3e-3, "schedule": "cosine",
}  # fmt: skip
_SMOKE = _CPU | {
    "width": 0.125,
    "size": 32,
    "steps": 150,
    "batch": 16,
    "rate": 1e-2,
    "dropout": 0.0,
}


class LandmarkNetwork(NetworkEntrant):
    task = "landmarks"
    description = "crops of the box in any range of values -> (x, y) in crop pixels"

    def crop(self, faces: Faces) -> tuple[NDArray[Any], Floats]:
        return faces.crops(self.settings.size)

    def finish(self, output: NDArray[Any], maps: Floats) -> Floats:
        pixel = np.sqrt(np.abs(np.linalg.det(maps[:, :, :2])))[:, None, None]
        return np.concatenate([transform(maps, output[..., :2]), output[..., 2:] * pixel], axis=2)


class _Sampler:
    """Draws thermal batches, with their visible partners if there are any."""

    def __init__(
        self, training: TrainingData, settings: DanSettings, coupled: bool, device: str
    ) -> None:
        self.settings = settings
        thermal, visible = training.faces, training.auxiliary
        self.paired = (
            training.pairs if settings.pairs == "protocol" else settings.pairs
        ) != "random"
        lists: list[Ints] = [np.arange(len(thermal))]
        if coupled or settings.ratio:
            if not visible:
                raise BenchError(
                    "this needs visible images, and the protocol has no [auxiliary] data."
                )
            if (
                self.paired
                and training.pairs == "random"
                and not set(thermal.subjects) & set(visible.subjects)
            ):
                raise BenchError(
                    "same-subject pairs are impossible: no subject is in both modalities."
                )
            related = self.paired or training.pairs == "same-subject"
            lists = list(make_pairs(thermal, visible, related, settings.ratio))[: 1 + coupled]
        self.rows, self.caches, self.shapes = [], [], []
        for faces, rows in zip((thermal, visible), lists, strict=False):
            assert faces is not None
            used, places = np.unique(rows, return_inverse=True)
            self.rows.append(torch.from_numpy(places).to(device))
            self.caches.append(self._cache(faces.take(used), training, device))
            shape = faces.take(used).mean_shape() * settings.size - 0.5
            self.shapes.append(torch.tensor(shape, dtype=torch.float32))

    def _cache(self, faces: LabelledFaces, training: TrainingData, device: str) -> CropCache:
        offset = self.settings.offset
        reach = faces.jitter if offset is None else np.full(len(faces), float(offset))
        return CropCache(faces, self.settings.size, reach, training.scheme.mirror, device)

    def _augmentation(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        return uniform(count, 4, device=device), torch.rand(count, device=device) < 0.5

    def __call__(self, count: int) -> list[Batch]:
        batches: list[Batch] = []
        offset = self.settings.offset
        for rows, cache in zip(self.rows, self.caches, strict=True):
            if not batches or not self.paired:
                drawn = torch.randint(len(rows), (count,), device=cache.device)
            if not batches or self.settings.augmentation == "independent":
                moves, flips = self._augmentation(count, cache.device)
            chosen = rows[drawn]
            shifts = (
                moves * cache.jitter[chosen, None]
                if offset is None
                else (moves * (offset + 0.5)).round()
            )
            batches.append(cache.cut(chosen, shifts, flips))
        return batches


class Dan(LandmarkNetwork):
    """The baseline: a single-stage DAN trained on thermal images alone."""

    method: ClassVar[str | None] = None
    defaults = DanSettings(optimiser="rmsprop")
    presets = {"paper": {"optimiser": "rmsprop-tf"}, "cpu": _CPU, "smoke": _SMOKE}
    network: dan.Dan

    @property
    def uses_auxiliary(self) -> bool:
        return bool(self.method or self.settings.ratio)

    def build(self, state: weights.State) -> dan.Dan:
        s = self.settings
        return dan.Dan(len(state.get("mean_shape", ())), s.width, s.size, s.dropout)

    def trainer(self, training: TrainingData) -> Trainer:
        s = self.settings
        sampler = _Sampler(training, s, self.method is not None, self.context.device)
        seed_step(self.context.seed, -1)
        network = self.build({"mean_shape": sampler.shapes[0]})
        network.mean_shape.copy_(sampler.shapes[0])
        lambdas = Lambdas(s.lambda_t, s.lambda_v, s.lambda_w, s.lambda_transfer)
        self.objective = (
            Coupled(network, sampler.shapes[1], self.method, s.width, lambdas)
            if self.method
            else Single(network, lambdas)
        )
        return Trainer(self.objective, sampler, s, self.context, are_on_device(sampler.caches))

    def fit(self, training: TrainingData) -> None:
        super().fit(training)
        self.network = self.objective.decoupled()

    def for_inference(self) -> dan.Dan:
        return self.network.folded()


class _Transfer(Dan):
    presets = Dan.presets | {"paper": {}}


class Siamese(_Transfer):
    """DAN with every layer shared between the thermal and visible streams."""

    method = "siamese"
    defaults = DanSettings(rate=5e-4, lambda_t=5, lambda_v=1)


class Llr(_Transfer):
    """Linear layer regularisation: thermal weights near a linear map of the visible ones."""

    method = "llr"
    defaults = DanSettings(rate=5e-4, lambda_t=5, lambda_v=1, lambda_w=5e-4, lambda_transfer=0.1)


class Lkr(_Transfer):
    """Linear kernel regularisation: one linear map for each kernel."""

    method = "lkr"
    defaults = DanSettings(rate=5e-4, lambda_t=8, lambda_v=1, lambda_w=5e-4, lambda_transfer=0.1)


class Rpt(_Transfer):
    """Residual parameter transformation: thermal weights computed from the visible ones."""

    method = "rpt"
    defaults = DanSettings(
        rate=1e-4, steps=25_000, lambda_t=10, lambda_v=1, lambda_w=1e-3, lambda_transfer=1e-3
    )
