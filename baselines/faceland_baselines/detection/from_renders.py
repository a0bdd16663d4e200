"""Training each network on rendered pictures alone."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from faceland_baselines.detection import inputs
from faceland_baselines.detection.networks import PLACES, Finder, Landmarker
from faceland_baselines.detection.objectives import (
    FinderObjective,
    LandmarkerObjective,
    finder_targets,
)
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.scenes import Studio
from faceland_baselines.training import Batches, Recipe, Trainer
from faceland_bench.running import Context

FRAME = 160
_SHARE_OF_FACES = 0.8
Example = Sequence[NDArray[Any]]


def batches_of(example: Callable[[Dice], Example], device: str) -> Batches:
    def batch(size: int) -> list[Tensor]:
        dice = Dice(torch.initial_seed())  # which the training loop sets for every step
        columns = zip(*(example(dice) for _ in range(size)), strict=True)
        return [torch.from_numpy(np.stack(column, dtype="f")).to(device) for column in columns]

    return batch


def frame_example(studio: Studio, dice: Dice) -> Example:
    picture, faces = studio.frame(FRAME, dice)
    boxes = np.array([face.box for face in faces]).reshape(-1, 4)
    if dice.chance(0.25):  # a smaller frame, which is padded, and at times a tight crop of a face
        window = np.r_[0, 0, dice.arrays.uniform(FRAME - inputs.MULTIPLE, FRAME, 2)]
        if len(boxes) and dice.chance(0.25) and (side := boxes[-1, 3] - boxes[-1, 1]) > 24:
            window = boxes[-1] + dice.arrays.uniform(0, 0.35, 4) * [-side, -side, side, side]
        left, top, right, bottom = window.clip(0, FRAME).round().astype(int)
        picture, boxes = picture[top:bottom, left:right], boxes - [left, top, left, top]
    in_view = ((boxes[:, :2] + boxes[:, 2:]) / 2 < picture.shape[::-1]).all(axis=1)
    contrast = inputs.padded(inputs.local_contrast(np.asarray(picture, np.float32)), FRAME, FRAME)
    return contrast[None], finder_targets(boxes[in_view], FRAME, ignored=boxes[~in_view])


def crop_example(studio: Studio, dice: Dice) -> Example:
    picture, face = studio.crop(inputs.CROP, inputs.FACE_SHARE, dice, dice.chance(_SHARE_OF_FACES))
    places, judgements = np.full((PLACES, 2), np.nan), np.array([0, np.nan, np.nan])
    if face is not None:
        places = np.r_[face.points[:68], face.box.reshape(2, 2)]
        judgements = np.array([1, face.yaw, face.pitch])
    return inputs.two_exposures(np.asarray(picture, np.float32)), places, judgements


def train_finder(studio: Studio, recipe: Recipe, context: Context) -> Finder:
    torch.manual_seed(context.seed)
    network = Finder()
    batches = batches_of(lambda dice: frame_example(studio, dice), context.device)
    Trainer(FinderObjective(network), batches, recipe, context).run()
    return network


def train_landmarker(studio: Studio, recipe: Recipe, context: Context, trunk: str) -> Landmarker:
    """`trunk` names the initial weights of the ResNet, or is empty to start from scratch."""
    torch.manual_seed(context.seed)
    network = Landmarker()
    if trunk:
        network.trunk.load_pretrained(trunk)
    weights = np.ones(PLACES)
    weights[:17], weights[68:] = 0.4, 3  # the jaw line is vague, and the box decides a match
    objective = LandmarkerObjective(network, np.eye(PLACES), weights)
    batches = batches_of(lambda dice: crop_example(studio, dice), context.device)
    Trainer(objective, batches, recipe, context).run()
    return network
