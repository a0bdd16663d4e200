"""The eight rows of Wu et al. (2018), Table 1, and LightCNN's pre-training."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from faceland_baselines import weights
from faceland_baselines.network_entrant import NetworkEntrant
from faceland_baselines.recognition.crops import SubjectSampler, centre, wide_crops
from faceland_baselines.recognition.lightcnn import LightCnn, read_checkpoint
from faceland_baselines.recognition.objective import CdlSettings, Supervised
from faceland_baselines.training import Trainer, seed_step
from faceland_bench.entrants.models import read_card
from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Floats
from faceland_bench.running import Faces, TrainingData

_CPU = {
    "width": 0.25, "size": 64, "standardise": True, "steps": 300, "batch": 64, "lambda_2": 20.0,
    "optimiser": "adam", "rate": 1e-3, "schedule": "cosine",
    "distort": 1.0, "tone": 1.0, "joint": True,
}  # fmt: skip
_SMOKE = _CPU | {"width": 1 / 6, "size": 32, "steps": 150, "batch": 32, "rate": 2e-3}
_SMOKE |= {"dropout": 0.1, "shift": 0.5, "distort": 0.3, "tone": 0.2}
_SHAPE = ("width", "size", "standardise")
_MOST_LOGIT = 10.0


def class_means(network: LightCnn, sampler: SubjectSampler) -> Tensor:
    """The classifiers' initial weights: each class's mean feature.

    Taking off their common mean changes no probability. They are scaled to logits of at most 10.
    """
    with torch.no_grad():
        parts = (
            centre(sampler.images.batch(rows), sampler.size)
            for rows in torch.arange(len(sampler.labels)).split(32)
        )
        features = torch.cat([network(part) for part in parts])
    sums = features.new_zeros(sampler.classes, features.shape[1]).index_add_(
        0, sampler.labels, features
    )
    means = sums / sampler.labels.bincount()[:, None]
    means -= means.mean(dim=0)
    length = means.norm(dim=1).mean().clamp_min(1e-12)
    return means / length * (_MOST_LOGIT / length).clamp_max(1.0)


class Softmax(NetworkEntrant):
    """LightCNN-9 fine-tuned with one softmax classifier."""

    task = "recognition"
    terms: ClassVar[tuple[str, ...]] = ("softmax",)
    by_domain: ClassVar[bool] = True
    defaults = CdlSettings()
    presets = {"paper": {}, "cpu": _CPU, "smoke": _SMOKE}
    description = "grey crops in LightCNN's 128 px alignment, with values from 0 to 1 -> embeddings"
    network: LightCnn

    @classmethod
    def implied(cls, changes: dict[str, Any]) -> dict[str, Any]:
        """The starting weights decide the network's shape, whatever the preset."""
        if not (init := changes.get("init")):
            return {}
        if Path(init).is_dir():
            return {key: read_card(init).settings.get(key) for key in _SHAPE}
        # The official weights also want the paper's gentle optimiser.
        paper = (
            *_SHAPE,
            "optimiser",
            "rate",
            "schedule",
            "dropout",
            "distort",
            "tone",
            "joint",
            "lambda_2",
        )
        return {key: getattr(cls.defaults, key) for key in paper}

    @property
    def inputs(self) -> list[str]:
        if not self.settings.init:
            return []
        path = Path(self.settings.init)
        path = path / weights.FILE_NAME if path.is_dir() else path
        if not path.is_file():
            raise BenchError(f"{path}: there is no such checkpoint.")
        return [str(path)]

    @property
    def training_data(self) -> list[str]:
        return ["protocol", *self._pretraining()]

    def _pretraining(self) -> list[str]:
        init = Path(self.settings.init)
        if not self.settings.init:
            return []
        if not init.is_dir():
            return [f"the pre-training of {init.name}"]
        return read_card(init).sources

    def build(self, state: weights.State) -> LightCnn:
        return LightCnn(self.settings.width, self.settings.size, self.settings.standardise)

    def _start(self) -> None:
        seed_step(self.context.seed, -1)
        self.network = self.build({})
        for path in self.inputs:
            weights.restore(self.network, read_checkpoint(Path(path)), path)
        if not self.inputs:
            self.context.notes.append(
                "Trained from scratch. The paper's figures rest on pre-training on MS-Celeb-1M."
            )

    def trainer(self, training: TrainingData) -> Trainer:
        self._start()
        s, device = self.settings, self.context.device
        sampler = SubjectSampler(training.faces, s, self.by_domain, device)
        start = class_means(self.network.to(device), sampler)
        objective = Supervised(self.network, start, self.terms, s)
        return Trainer(objective, sampler, s, self.context, sampler.images.are_on_device)

    def crop(self, faces: Faces) -> tuple[NDArray[Any], Floats]:
        return centre(wide_crops(faces, self.settings.size), self.settings.size).copy(), np.empty(0)


class Pretrain(Softmax):
    """LightCNN-9 trained on visible identities with the paper's recipe."""

    by_domain = False
    defaults = CdlSettings(rate=1e-3, final_rate=5e-5, per_subject=1)


class Untuned(Pretrain):
    """LightCNN-9, not fine-tuned. With no `init`, it learns from the gallery's domain alone."""

    @property
    def training_data(self) -> list[str]:
        return self._pretraining() or ["protocol"]

    def fit(self, training: TrainingData) -> None:
        if self.settings.init:
            self._start()
        else:
            super().fit(training)

    def trainer(self, training: TrainingData) -> Trainer:
        faces = training.faces.take(np.flatnonzero(training.faces.in_gallery))
        return super().trainer(replace(training, faces=faces))

    def estimate(self, training: TrainingData) -> float:
        return 0.0 if self.settings.init else super().estimate(training)


class Relevance(Softmax):
    """A classifier for each domain, tied by the trace norm (Eq. 2)."""

    terms = ("softmax", "trace")


class Ranking(Softmax):
    """Cross-modal ranking alone (Eq. 14)."""

    terms = ("ranking",)


class SoftmaxMmd(Softmax):
    """Softmax and the maximum mean discrepancy between the domains."""

    terms = ("softmax", "mmd")


class SoftmaxCmd(Softmax):
    """Softmax and the central moment discrepancy between the domains."""

    terms = ("softmax", "cmd")


class SoftmaxRanking(Softmax):
    """Softmax and cross-modal ranking."""

    terms = ("softmax", "ranking")


class Cdl(Softmax):
    """Coupled deep learning: the relevance constraint and cross-modal ranking (Eq. 16)."""

    terms = ("softmax", "trace", "ranking")
