"""What a thermal camera and its software do to a scene."""

import cv2
import numpy as np

from faceland_baselines.rendering.arrays import Pixels
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.layer import blurred


def photograph(scene: Pixels, resolution: float, dice: Dice, cut_out: bool = False) -> Pixels:
    """The picture from a sensor with this share of the scene's pixels across, at the scene's size.

    With `cut_out`, all but the warm skin is blacked out, as some datasets do.
    """
    size = len(scene)
    pixels = max(6, round(size * resolution))
    sensed = np.asarray(cv2.resize(scene, (pixels, pixels), interpolation=cv2.INTER_AREA), "f")
    picture = _sensor(sensed, dice)
    picture = _gain_control(picture, dice) if dice.chance(0.7) else picture
    if cut_out:
        low, high = float(picture.min()), float(picture.max())
        black = low - (high - low) * dice.uniform(0, 2)
        picture = np.where(_warm_parts(sensed, dice), picture, np.float32(black))
    return np.asarray(cv2.resize(picture, (size, size), interpolation=cv2.INTER_LINEAR), "f")


def _warm_parts(sensed: Pixels, dice: Dice) -> Pixels:
    warm = (blurred(sensed, 0.8) > dice.uniform(0.4, 0.66)).astype(np.uint8)
    outlines, _ = cv2.findContours(warm, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(warm, outlines, -1, 1, cv2.FILLED), np.float32)


def _sensor(scene: Pixels, dice: Dice) -> Pixels:
    size, normal = len(scene), dice.arrays.standard_normal
    picture = blurred(scene, dice.log_uniform(0.25, 1.1))
    if dice.chance(0.08):  # motion
        smear = [dice.randrange(3, 7, 2), 1]
        dice.shuffle(smear)
        picture = np.asarray(cv2.blur(picture, smear), np.float32)
    picture += normal((size, size), np.float32) * dice.log_uniform(0.001, 0.025)
    picture += normal(size, np.float32) * dice.log_uniform(0.0003, 0.012)  # fixed column noise
    if dice.chance(0.35):  # detail enhancement
        picture += dice.uniform(0, 1.8) * (picture - blurred(picture, dice.log_uniform(0.8, 4)))
    return picture


def _gain_control(picture: Pixels, dice: Dice) -> Pixels:
    """Eight-bit levels, by a window of temperatures and some histogram equalisation."""
    low, high = float(picture.min()), float(picture.max())
    if dice.chance(0.3):
        high = min(high, dice.uniform(0.92, 1.2))
    elif dice.chance(0.15):  # something hot is out of view
        high += dice.uniform(0, 3)
    if dice.chance(0.25):
        low = dice.uniform(-0.1, 0.65)
    low = min(low, high - 0.3)
    shares = ((picture - low) / (high - low)).clip(0, 1) ** dice.lognormvariate(0, 0.35)
    levels = (shares * 255).astype(np.uint8)
    if dice.chance(0.45):
        counts = np.bincount(levels.ravel(), minlength=256)
        plateau = levels.size / 256 * dice.log_uniform(0.5, 8)
        curve = np.cumsum(np.minimum(counts + plateau * 0.1, plateau))
        levels = (curve * (255 / curve[-1])).astype(np.uint8)[levels]
    if dice.chance(0.3):
        quality = [cv2.IMWRITE_JPEG_QUALITY, dice.randint(50, 95)]
        decoded = cv2.imdecode(cv2.imencode(".jpg", levels, quality)[1], cv2.IMREAD_GRAYSCALE)
        levels = np.asarray(decoded, np.uint8)
    if dice.chance(0.06):  # marks on the hottest pixels
        count = dice.randint(1, 6)
        hottest = np.argpartition(picture, -count, axis=None)[-count:]
        levels.flat[hottest] = dice.randrange(256)
    return levels.astype(np.float32)


def speckled(picture: Pixels, dice: Dice) -> Pixels:
    """The wrong levels along edges that JPEG leaves in a picture that was saved in false colour."""
    edges = np.abs(picture - blurred(picture, dice.uniform(1, 2.5)))
    return picture + edges * dice.blotches(
        len(picture), len(picture) / dice.uniform(1, 2.5)
    ) * dice.uniform(0.3, 1.5)
