"""Rooms and outdoor places with nobody in them, made of shapes and noise."""

import math

import cv2
import numpy as np
from scipy.special import expit

from faceland_baselines.rendering.arrays import Pixels
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.layer import blurred, fill, stroke

SIZE = 320


def _outline(dice: Dice, size: int) -> Pixels:
    """The cover of one thing that fills most of a square of this size."""
    draw, drawn = dice.uniform, np.zeros((size, size), np.uint8)
    middle, kind = size / 2, dice.random()
    extent = [size * draw(0.5, 0.7), size * dice.log_uniform(0.08, 0.7)]
    dice.shuffle(extent)
    tilt = dice.gauss(0, 5) if dice.chance(0.75) else draw(0, 90)
    if kind < 0.5:  # furniture, doors and screens
        corners = cv2.boxPoints(((middle, middle), (extent[0], extent[1]), tilt))
        fill(drawn, corners + dice.arrays.normal(0, size * 0.015, (4, 2)), 255)
    elif kind < 0.65:  # lamps, pots and wheels
        cv2.ellipse(drawn, ((middle, middle), (size * draw(0.4, 0.8), max(extent)), tilt), 255, -1)
    elif kind < 0.8:  # pipes, branches and cables
        stroke(drawn, dice.arrays.uniform(0, size, (dice.randint(2, 4), 2)), draw(1, 6), 255)
    else:  # plants, stones and heaps
        offsets = np.linspace(-1, 1, size, dtype=np.float32) ** 2
        lumps = dice.clouds(size, draw(3, 8), draw(0.3, 0.9)) * draw(0.05, 0.3)
        return expit((0.4 - offsets - offsets[:, None] + lumps) * dice.log_uniform(8, 60))
    return drawn / np.float32(255)


def _surface(dice: Dice, size: int) -> Pixels:
    """A pattern of about unit spread."""
    kind = dice.random()
    if kind < 0.2:  # the ribs of a radiator, shelves or a row of windows
        period = dice.log_uniform(3, max(4, size / 4))
        ribs = np.tanh(3 * np.sin(np.arange(size, dtype=np.float32) * (2 * math.pi / period)))
        return dice.choice([ribs[None], ribs[:, None], np.minimum(ribs[None], ribs[:, None])])
    if kind < 0.4:  # curtains and grain
        counts = [dice.uniform(6, 40), 2]
        dice.shuffle(counts)
        return dice.blotches(size, *counts)
    return dice.clouds(size, dice.log_uniform(2, 12), dice.uniform(0.2, 0.9))


def thing(dice: Dice, size: int, temperature: float) -> tuple[Pixels, Pixels]:
    """The temperature and the cover of an object in a square of this size."""
    cover = blurred(_outline(dice, size), dice.log_uniform(0.4, max(0.5, size / 30)))
    pattern = _surface(dice, size) * dice.log_uniform(0.01, 0.1 + 0.15 * abs(temperature))
    return np.broadcast_to(temperature + pattern, cover.shape), cover


def _landscape(dice: Dice) -> Pixels:
    """A cold sky, foliage, and ground that the sun may have made warmer than skin."""
    draw = dice.uniform
    rows = np.linspace(0, 1, SIZE, dtype=np.float32)[:, None]
    picture = draw(-1.5, 0) * (1 - rows) + dice.clouds(SIZE, 3, 0.5) * draw(0, 0.1)
    for _ in range(dice.randint(1, 3)):
        leaves = dice.clouds(SIZE, draw(3, 12), draw(0.6, 1))
        cover = expit((rows - draw(0, 0.6) + leaves * draw(0.05, 0.4)) * draw(20, 80))
        foliage = draw(-0.2, 0.9) + dice.clouds(SIZE, draw(6, 30), draw(0.6, 1)) * draw(0.04, 0.25)
        picture += (foliage - picture) * cover
    ground = draw(-0.2, 1.5) + dice.blotches(SIZE, draw(4, 30), draw(20, 100)) * draw(0.01, 0.15)
    ground += np.tanh(dice.clouds(SIZE, draw(3, 12), 0.7) * draw(1, 6)) * draw(0, 0.35)  # shadows
    horizon = draw(0.3, 0.9) + rows.T * dice.gauss(0, 0.1)
    return picture + (ground - picture) * expit((rows - horizon) * 150)


def background(dice: Dice) -> Pixels:
    if dice.chance(0.3):
        picture, count = _landscape(dice), dice.randrange(25)
    else:
        picture = dice.uniform(-0.15, 0.3) + dice.clouds(SIZE, 2, 0.4) * dice.uniform(0, 0.12)
        count = round(dice.log_uniform(3, 90))
    margin, contrast = SIZE, dice.log_uniform(0.04, 0.3)
    picture = np.pad(picture.astype(np.float32), margin)
    for size in sorted((round(dice.log_uniform(10, SIZE)) for _ in range(count)), reverse=True):
        left, top = (margin + dice.randrange(SIZE) - size // 2 for _ in range(2))
        window = picture[top : top + size, left : left + size]
        if size < SIZE / 2 and dice.chance(0.16):
            level = dice.uniform(0.5, 1.4) if dice.chance(0.85) else dice.log_uniform(1.4, 6)
        else:
            level = float(window[size // 2, size // 2]) + dice.gauss(0, contrast)
        temperature, cover = thing(dice, size, level)
        window += (temperature - window) * cover
    return picture[margin:-margin, margin:-margin].copy()


def add_lookalike(picture: Pixels, dice: Dice) -> None:
    """Draw something warm and of a head's size, such as a lamp, a kettle or a reflection."""
    draw, size = dice.uniform, len(picture)
    centre, height = dice.arrays.uniform(0, size, 2), dice.log_uniform(6, size * 0.6)
    drawn = np.zeros((size, size), np.float32)

    def oval(canvas: Pixels, place: Pixels, length: float, value: float) -> None:
        shape = (place.tolist(), (length * draw(0.55, 1), length), dice.gauss(0, 25))
        cv2.ellipse(canvas, shape, value, -1)

    oval(drawn, centre, height, 1.0)
    for _ in range(dice.choice([0, 0, 1, 2, 5])):
        oval(drawn, centre + dice.arrays.normal(0, height * 0.4, 2), height * draw(0.2, 1.1), 1.0)
    lumps = dice.blotches(size, size / height * draw(1, 7)) * dice.log_uniform(0.02, 0.35)
    for _ in range(dice.choice([0, 0, 0, 1, 2, 3])):  # cool spots, which may pass for eyes
        place = centre + dice.arrays.uniform(-0.3, 0.3, 2) * height
        oval(lumps, place, height * draw(0.1, 0.3), -draw(0.2, 0.8))
    cover = blurred(drawn, max(0.4, height * draw(0.01, 0.1)))
    picture += dice.log_uniform(0.15, 1.6) * (1 + blurred(lumps, 0.8)) * cover
