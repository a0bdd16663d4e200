"""What the head model lacks: hair, hats, masks, glasses, hoods and a tongue."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from faceland_baselines.rendering.anatomy import Anatomy
from faceland_baselines.rendering.arrays import Pixels, Vertices
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.face_kit import MOUTH, TEETH
from faceland_baselines.rendering.layer import Layer, fill, stroke

Project = Callable[[ArrayLike], Vertices]
"""From places on the head to the sprite's pixels."""


@dataclass(frozen=True)
class Covering:
    """What lies on the skin. Each array has a value for each vertex."""

    share: Vertices
    temperature: Vertices
    thickness: Vertices


def hair_or_hat(anatomy: Anatomy, dice: Dice) -> Covering:
    draw, mottling = dice.uniform, anatomy.mottling
    is_hat = dice.chance(0.2)
    fringe = draw(5.5, 9) if is_hat else dice.triangular(5.5, 13.5, 10.5)
    heights = [
        draw(-8, -3),
        draw(-6, -1),
        draw(-4, 6),
        draw(-1, 6),
        min(fringe, draw(5, 9)),
        fringe,
    ]
    hairline = np.interp(anatomy.forward, [-9, -2, 1, 4, 6.5, 9], heights).astype(np.float32)
    hairline += anatomy.model.neutral[:, 0] * dice.gauss(0, 0.15)
    if not is_hat:
        hairline += mottling(dice, 0.6) * draw(0, 0.9) + mottling(dice, 1.5) * draw(0, 0.6)
    share = expit((anatomy.up - hairline) * dice.log_uniform(1, 6)) * anatomy.is_skin
    if dice.chance(0.6):
        share *= 1 - anatomy.ears
    if not is_hat and dice.chance(0.08):  # bald on top
        share *= expit(draw(0, 9) - anatomy.up)
    temperature = draw(0, 0.55) if is_hat else draw(0.2, 0.85)
    strands = mottling(dice, 0.6) * draw(0.01, 0.08) + mottling(dice, 1.5) * draw(0, 0.06)
    thickness = dice.log_uniform(0.2, 2.8) * (1 + 0.15 * mottling(dice, 0.6))
    return Covering(share, temperature + strands + 0.2 * (1 - share), thickness)


def mask_or_scarf(anatomy: Anatomy, dice: Dice) -> Covering:
    draw = dice.uniform
    top = draw(-1.5, 2.6) - anatomy.side * draw(0.05, 0.35)
    share = expit(6 * (top - anatomy.up))
    if dice.chance(0.65):  # a mask ends below the chin and before the ears
        share *= expit(4 * (anatomy.up + draw(8, 11))) * expit(4 * (anatomy.forward - draw(1, 6)))
    breath = anatomy.spot((0, -2.5, 12), (2, 2.2, 3)) * draw(-0.15, 0.45)
    temperature = draw(0.15, 0.75) + breath + anatomy.mottling(dice, 1.5) * draw(0.01, 0.05)
    is_inside = np.isin(anatomy.model.parts, (MOUTH, TEETH))
    share[is_inside] = 1
    return Covering(share, temperature, np.where(is_inside, 0, draw(0.1, 0.6)).astype("f"))


def add_glasses(sprite: Layer, points: Vertices, project: Project, yaw: float, dice: Dice) -> None:
    """Glass is opaque in the thermal band, so a lens shows its own temperature."""
    draw = dice.uniform
    half_width, half_height, roundness = draw(2.2, 2.9), draw(1.3, 2.3), draw(0.45, 1)
    eye_x, eye_y, _ = points[42:48].mean(axis=0) + [0.3, -0.2, 0]
    front = points[27, 2] + 0.9
    turn = np.linspace(0, 2 * math.pi, 20)
    circle = np.array([np.cos(turn), np.sin(turn)])
    x, y = np.sign(circle) * np.abs(circle) ** roundness * [[half_width], [half_height]]
    drawn = np.zeros(sprite.cover.shape, np.uint8)
    for side in (-1, 1):
        if side * yaw < 1.1:
            lens = np.c_[side * (eye_x + x), eye_y + y, front - (eye_x + x) * 0.15]
            fill(drawn, project(lens), 255)
        if side * yaw < -0.1:
            hinge = [side * (eye_x + half_width), eye_y + 0.8, front - 1]
            stroke(drawn, project([hinge, [side * 7.8, eye_y + 0.8, 2]]), 2, 160)
    stroke(drawn, project([[-1, eye_y + 0.6, front], [1, eye_y + 0.6, front]]), 1, 200)
    glass = draw(-0.05, 0.6) + dice.blotches(len(drawn), 8) * 0.03
    sprite.paint_over(glass, drawn / np.float32(255))


def add_tongue(sprite: Layer, points: Vertices, project: Project, dice: Dice) -> None:
    turn = np.linspace(0, math.pi, 10)
    x, y, z = points[62] + [0, -0.2, 0.5]
    width, length = dice.uniform(1.4, 2.1), dice.uniform(1, 3.5)
    outline = np.c_[x + width * np.cos(turn), y - length * np.sin(turn), z + np.sin(turn)]
    drawn = np.zeros(sprite.cover.shape, np.uint8)
    fill(drawn, project(outline), 255)
    sprite.paint_over(dice.uniform(0.85, 1.15), drawn / np.float32(255))


def add_peak(sprite: Layer, project: Project, dice: Dice) -> None:
    """The peak of a cap."""
    turn = np.linspace(-math.pi / 2, math.pi / 2, 12)
    height, droop = dice.uniform(6.5, 9), dice.uniform(0, 2)
    edge = np.c_[8.5 * np.sin(turn), height - droop * np.cos(turn), 6 + 12 * np.cos(turn)]
    root = np.c_[8 * np.sin(turn), height + 1.5 * np.cos(turn), 4 + 7 * np.cos(turn)]
    drawn = np.zeros(sprite.cover.shape, np.uint8)
    fill(drawn, project(np.r_[edge, root[::-1]]), 255)
    sprite.paint_over(dice.uniform(-0.05, 0.3), drawn / np.float32(255))


def add_hood_or_long_hair(sprite: Layer, project: Project, scale: float, dice: Dice) -> None:
    """It hangs behind the head, and at times also frames the face. `scale` is pixels a cm."""
    draw, size = dice.uniform, len(sprite.cover)
    raggedness = dice.blotches(size, 20, 6) * draw(0, 0.15)

    def oval(centre: list[float], width: float, height: float) -> Pixels:
        drawn = np.zeros((size, size), np.float32)
        shape = (project([centre])[0].tolist(), (width * scale, height * scale), dice.gauss(0, 5))
        cv2.ellipse(drawn, shape, 1.0, -1)
        return expit((cv2.blur(drawn, (11, 11)) + raggedness - 0.6) * draw(15, 30))

    outside = oval([0, draw(-1, 3), -1], draw(18, 25), draw(25, 32))
    temperature = draw(0.03, 0.65) + dice.blotches(size, draw(8, 40), 5) * draw(0.01, 0.07)
    temperature += cv2.blur(sprite.cover, (15, 15)) * draw(0, 0.4)
    sprite.paint_under(temperature, outside)
    if dice.chance(0.45):
        opening = oval([dice.gauss(0, 0.7), draw(-3, 0), 8.5], draw(12, 16), draw(20, 25))
        sprite.paint_over(temperature, outside * (1 - opening))
