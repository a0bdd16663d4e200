"""Training the bundled networks further, on a user's labelled frames."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from faceland_baselines.detection import export, finding, inputs, reading
from faceland_baselines.detection.from_renders import FRAME, Example, batches_of
from faceland_baselines.detection.model import Model, as_pixels
from faceland_baselines.detection.networks import PLACES, Finder, Landmarker
from faceland_baselines.detection.objectives import (
    FinderObjective,
    LandmarkerObjective,
    finder_targets,
)
from faceland_baselines.detection.runtime import Weights
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.training import Objective, Recipe, Trainer
from faceland_bench import threads
from faceland_bench.imaging import geometry
from faceland_bench.imaging.crops import Pixels, warp
from faceland_bench.metrics.arrays import Floats, Ints, complete
from faceland_bench.running import Context, LabelledFaces, TrainingData

_SHARE_OF_DECOYS = 0.25
_WEIGHT_OF_OWN_POINTS = 0.15
"""The points without labels are held near where the bundled model put them."""


@dataclass
class FineTuning:
    """With `has_face_boxes`, the training boxes are true faces' and no face lacks one."""

    model: Model
    training: TrainingData
    has_face_boxes: bool
    steps: int
    batch: int
    rate: float
    context: Context

    def __post_init__(self) -> None:
        self.faces: LabelledFaces = self.training.faces
        self.frames: list[Ints] = self.faces.by_image()
        self.is_face = complete(self.faces.boxes)
        if self.faces.ignored is not None:
            self.is_face &= ~self.faces.ignored

    def _image(self, row: int) -> Pixels:
        return as_pixels(self.faces.read.decode(row, False))

    def _train(self, name: str, objective: Objective, example: Callable[[Dice], Example]) -> None:
        recipe = Recipe(
            steps=self.steps, batch=self.batch, optimiser="adamw", rate=self.rate, schedule="cosine"
        )
        own = self.context
        checkpoint = own.checkpoint and own.checkpoint.with_name(f"{own.checkpoint.name}-{name}")
        context = Context(own.seed, own.device, checkpoint, own.monitor)
        Trainer(objective, batches_of(example, own.device), recipe, context).run()
        own.losses[:] = context.losses
        if checkpoint:
            checkpoint.unlink(missing_ok=True)

    def _window(self, dice: Dice) -> Example:
        """Part of a frame, with one of its faces at any size that the finder knows."""
        rows = dice.choice(self.frames)
        image, boxes = self._image(rows[0]), self.faces.boxes[rows] - 0.5
        wanted = boxes[self.is_face[rows]]
        centre, side = dice.arrays.uniform(0, image.shape[::-1]), FRAME * dice.log_uniform(0.5, 3)
        if len(wanted) and dice.chance(0.8):
            box = dice.choice(wanted)
            height = box[3] - box[1] + 1
            side = FRAME * height / dice.log_uniform(10, min(inputs.LARGEST_FACE, 3 * height + 10))
            centre = (box[:2] + box[2:]) / 2 + dice.arrays.uniform(-0.35, 0.35, 2) * side
        to_image = geometry.box_maps(np.r_[centre - side / 2, centre + side / 2], FRAME)
        to_image = geometry.mirrored(to_image, FRAME) if dice.chance(0.5) else to_image
        corners = geometry.transform(geometry.inverse(to_image), boxes.reshape(-1, 2, 2))
        placed = np.sort(corners, axis=1).reshape(-1, 4)
        ignored = placed[complete(placed) & ~self.is_face[rows]]
        targets = finder_targets(placed[self.is_face[rows]], FRAME, ignored)
        return inputs.local_contrast(warp(image, to_image, FRAME))[None], targets

    def finder(self) -> Weights:
        export.restore(network := Finder(), self.model.weights["finder"], "finder")
        self._train("finder", FinderObjective(network), self._window)
        return export.weights_of(network)

    def _own_places(self, row: int) -> Floats:
        """What the bundled model makes of a face, with the true box if there is one."""
        image, box = self._image(row), self.faces.boxes[row]
        if self.has_face_boxes:
            found = reading.read(self.model.landmarker, image, box - 0.5)
            return np.r_[found.points, box.reshape(2, 2) - 0.5]
        found = self.model.locate(image, box)
        return np.r_[found.points, found.box.reshape(2, 2)]

    def _decoys(self, rows: Ints) -> list[tuple[int, Floats]]:
        """What the finder proposes in a frame, away from any labelled box."""
        boxes = self.faces.boxes[rows]
        proposals = finding.propose(self.model.finder, self._image(rows[0]), 0.005)[:10]
        return [
            (rows[0], proposal.box)
            for proposal in proposals
            if not (finding.share_inside(proposal.box, boxes) > 0.2).any()
        ]

    def _crop(self, row: int, box: Floats, mirrored: bool, dice: Dice) -> tuple[Pixels, Floats]:
        """A crop about a box that is a little off, and the map into it."""
        middle, roll, zoom = (
            [inputs.CROP / 2] * 2,
            dice.gauss(0, 6),
            dice.lognormvariate(-0.05, 0.1),
        )
        jitter = np.asarray(cv2.getRotationMatrix2D(middle, roll, zoom), np.float64)
        jitter[:, 2] += dice.arrays.normal(0, inputs.CROP * 0.04, 2)
        to_image = inputs.crop_map(box) @ np.vstack([jitter, [0, 0, 1]])
        to_image = geometry.mirrored(to_image, inputs.CROP) if mirrored else to_image
        crop = inputs.two_exposures(warp(self._image(row), to_image, inputs.CROP))
        return crop, geometry.inverse(to_image)

    def landmarker(self) -> Weights:
        rows, scheme = np.flatnonzero(self.is_face), self.training.scheme
        count = self.faces.points.shape[1]
        mixing = reading.with_wider_eyes(np.eye(PLACES))
        if count:
            mixing = np.r_[mixing, reading.in_scheme(mixing[:68], scheme)]
        own = np.array(list(threads.mapped(self._own_places, rows)))
        places = np.concatenate([own, self.faces.points[rows]], axis=1)
        swapped = reading.MIRROR + [PLACES + point for point in (scheme.mirror or [])[:count]]
        decoys = []
        if self.has_face_boxes:
            decoys = [
                decoy for found in threads.mapped(self._decoys, self.frames) for decoy in found
            ]

        def example(dice: Dice) -> Example:
            mirrored = dice.chance(0.5)
            if decoys and dice.chance(_SHARE_OF_DECOYS):
                crop, _ = self._crop(*dice.choice(decoys), mirrored, dice)
                return crop, np.full((len(mixing), 2), np.nan), np.array([0, np.nan, np.nan])
            face = dice.randrange(len(rows))
            corners = places[face, 68:PLACES]
            crop, to_crop = self._crop(int(rows[face]), corners.ravel(), mirrored, dice)
            labels = geometry.transform(to_crop, places[face])
            half = (corners[1] - corners[0]) / 2 * np.hypot(*to_crop[0, :2])
            labels[68:PLACES] = labels[68:PLACES].mean(axis=0) + [-half, half]
            return crop, labels[swapped] if mirrored else labels, np.array([1, np.nan, np.nan])

        box_weight = 0.5 if self.has_face_boxes else _WEIGHT_OF_OWN_POINTS / 2
        weights = np.r_[
            np.full(68, _WEIGHT_OF_OWN_POINTS / 68),
            box_weight,
            box_weight,
            np.ones(count) / max(count, 1),
        ]
        export.restore(network := Landmarker(), self.model.weights["landmarker"], "landmarker")
        self._train("landmarker", LandmarkerObjective(network, mixing, weights), example)
        return export.weights_of(network)
