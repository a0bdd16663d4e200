"""`faceland`: this project's own landmark entrant."""

from typing import Annotated, Any, Literal

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from torch import Tensor

from faceland_baselines import layers, optimisers, resnet, weights
from faceland_baselines.landmarks import distortions
from faceland_baselines.landmarks.crops import Batch, CropCache, are_on_device
from faceland_baselines.landmarks.entrants import LandmarkNetwork
from faceland_baselines.landmarks.two_pass import Locator, TwoPass, consensus, similarity
from faceland_baselines.limits import Chance, NonNegative, Positive, Width
from faceland_baselines.training import (
    Objective,
    Recipe,
    Trainer,
    seed_step,
)
from faceland_bench.metrics.arrays import Floats
from faceland_bench.running import Faces, LabelledFaces, TrainingData

Size = Annotated[int, Meta(ge=32, le=512, multiple_of=16)]


class FacelandSettings(Recipe, frozen=True, kw_only=True):
    steps: Annotated[int, Meta(ge=1)] = 1200
    batch: Annotated[int, Meta(ge=2)] = 8
    optimiser: optimisers.Name = "adamw"
    rate: Positive = 6e-3
    schedule: Literal["constant", "geometric", "cosine"] = "cosine"
    decay: NonNegative = 0.3
    trunk: str = resnet.PRETRAINED
    """A Hugging Face repository or a safetensors file; empty to start from scratch."""
    width: Width = 1.0
    size: Size = 240
    coarse_size: Size = 48
    fine_size: Size = 144
    mirrored: bool = True
    roll: NonNegative = 50.0
    """The most that training heads are turned, in degrees."""
    bend: NonNegative = 0.05
    tone: NonNegative = 1.0
    visible_share: Chance = 0.25


def _losses(locator: Locator, batch: Batch) -> tuple[Tensor, Tensor]:
    """The mean point error, and what shapes the votes and the expected error."""
    size = batch.crops.shape[-1]
    weights, positions, log_spread = locator(batch.crops)
    truth = layers.to_units(batch.points, size)
    points = consensus(weights, positions)
    error = batch.mean(batch.errors(layers.to_pixels(points, size)).norm(dim=2))
    grid = layers.unit_grid(size // 8, truth.device)
    near = (-(grid - truth[:, :, None]).square().sum(dim=3) * (size / 16) ** 2).softmax(dim=2)
    votes = batch.mean(
        (near * ((positions - truth[:, :, None]).norm(dim=3) - 0.02 * weights)).sum(dim=2)
    )
    spread = batch.mean((points.detach() - truth).norm(dim=2) / log_spread.exp() + log_spread)
    return error, 0.5 * votes + 0.005 * spread


class _Objective(Objective):
    def __init__(self, network: TwoPass) -> None:
        super().__init__()
        self.network = network

    def forward(self, wide: Batch, close: Batch) -> dict[str, Tensor]:
        coarse, first = _losses(self.network.coarse, wide)
        fine, second = _losses(self.network.fine, close)
        return {"loss": coarse + fine + first + second, "coarse": coarse, "fine": fine}


def _template(faces: LabelledFaces) -> Tensor:
    """The centred mean shape, a fifth larger than in its box but clear of the edges."""
    shape = 2 * faces.squared().mean_shape()
    shape -= shape.mean(axis=0)
    return torch.tensor(shape * min(1.2, 0.85 / np.abs(shape).max()), dtype=torch.float32)


class _Sampler:
    def __init__(
        self, training: TrainingData, settings: FacelandSettings, template: Tensor, device: str
    ) -> None:
        self.settings, self.template = settings, template.to(device)
        sets = [faces.squared() for faces in (training.faces, training.auxiliary) if faces]
        self.caches = [
            CropCache(
                f,
                settings.fine_size,
                0.35 * (f.boxes[:, 2] - f.boxes[:, 0]),
                training.scheme.mirror,
                device,
            )
            for f in sets
        ]

    def _draw(self, cache: CropCache, count: int, close: bool) -> Batch:
        s, device = self.settings, cache.device
        rows = torch.randint(len(cache), (count,), device=device)

        def noise(*shape: int) -> Tensor:
            return layers.uniform(count, *shape, device=device)

        if close:
            linear, centre = similarity(self.template, cache.points[rows])
            angle = 0.12 * noise()
            zoom = 0.1 * noise(1, 1)
            shift = 0.07 * noise(2, 1)
            size = s.fine_size
        else:
            linear, centre = torch.diag_embed(cache.half_box[rows]), 0 * noise(2)
            angle = np.radians(s.roll) * noise() * noise().abs().sqrt()
            zoom = 0.08 + 0.28 * noise(1, 1)
            shift, size = 0.25 * noise(2, 1), 2 * s.coarse_size
        centre = centre + (linear @ shift)[..., 0]
        linear = linear @ layers.rotations(angle) * (zoom + 0.05 * noise(1, 2)).exp()
        batch = cache.sample(rows, centre, linear, noise() > 0, size)
        if not close:
            crops = torch.nn.functional.avg_pool2d(batch.crops, 2)
            batch = Batch(crops, (batch.points - 0.5) / 2, 2 * batch.to_error, batch.labelled)
        return batch

    def __call__(self, count: int) -> list[Batch]:
        s, batches = self.settings, []
        visible = round(count * s.visible_share) if len(self.caches) > 1 else 0
        for close in (False, True):
            parts = [self._draw(self.caches[0], count - visible, close)]
            if visible:
                parts.append(distortions.thermal_like(self._draw(self.caches[1], visible, close)))
            batch = distortions.bent(Batch(*map(torch.cat, zip(*parts, strict=True))), s.bend)
            batches.append(distortions.retoned(batch, s.tone, 0.2 if close else 0.5))
        return batches


class Faceland(LandmarkNetwork):
    """Two passes of an ImageNet ResNet-18 trunk, with an expected error for each point."""

    defaults = FacelandSettings()
    presets = {
        "paper": {"steps": 6000, "batch": 64, "decay": 0.06},
        "cpu": {},
        "smoke": {
            "trunk": "",
            "width": 0.125,
            "size": 64,
            "coarse_size": 32,
            "fine_size": 32,
            "steps": 120,
            "batch": 16,
            "rate": 1e-2,
            "roll": 15,
            "bend": 0.025,
            "decay": 0.01,
        },
    }
    description = (
        "square crops round the box, in any range -> (x, y, expected error) in crop pixels"
    )
    network: TwoPass
    cpu_batch = 32

    @property
    def uses_auxiliary(self) -> bool:
        return bool(self.settings.visible_share)

    @property
    def inputs(self) -> list[str]:
        return [str(resnet.locate(self.settings.trunk))] if self.settings.trunk else []

    @property
    def training_data(self) -> list[str]:
        trunk = self.settings.trunk
        outside = (
            f"ImageNet-1k ({trunk})"
            if trunk == resnet.PRETRAINED
            else f"the pre-training of {trunk.rpartition('/')[2]}"
        )
        return ["protocol", outside] if trunk else ["protocol"]

    def build(self, state: weights.State) -> TwoPass:
        s = self.settings
        points = len(state.get("template", ()))
        mirrored = len(state.get("mirror", ()))
        return TwoPass(points, mirrored, s.width, s.coarse_size, s.fine_size)

    def trainer(self, training: TrainingData) -> Trainer:
        s, template = self.settings, _template(training.faces)
        mirror = torch.tensor(s.mirrored and training.scheme.mirror or [], dtype=torch.long)
        seed_step(self.context.seed, -1)
        self.network = self.build({"template": template, "mirror": mirror})
        self.network.template, self.network.mirror = template, mirror
        for locator in (self.network.coarse, self.network.fine) if s.trunk else ():
            locator.trunk.load_pretrained(s.trunk)
        sampler = _Sampler(training, s, template, self.context.device)
        objective = _Objective(self.network)
        return Trainer(objective, sampler, s, self.context, are_on_device(sampler.caches))

    def crop(self, faces: Faces) -> tuple[NDArray[Any], Floats]:
        return super().crop(faces.squared())

    def for_inference(self) -> TwoPass:
        return layers.folded(self.network)
