"""Bodies and hands, drawn flat. They give a face its setting, and show what is not a face."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.layer import Layer, blurred, fill, stroke
from faceland_bench.imaging.geometry import transform
from faceland_bench.metrics.arrays import Floats

_LEVELS = 200


def _step(angle: float, length: float) -> Floats:
    """An angle of zero points down."""
    return np.array([math.sin(angle), math.cos(angle)]) * length


class Figure:
    """A drawing in centimetres from the top of the neck, with y running down."""

    def __init__(self, size: int, to_picture: Floats, dice: Dice) -> None:
        self.to_picture, self.dice = to_picture, dice
        self.scale = math.hypot(*to_picture[:, 1])
        self.canvas = np.zeros((size, size, 3), np.uint8)

    @staticmethod
    def _colour(temperature: float, is_cloth: bool) -> tuple[int, int, int]:
        """The heat, the cover, and how much of the cloth's texture shows."""
        return max(0, round(temperature * _LEVELS)), 255, 255 if is_cloth else 90

    def limb(self, path: ArrayLike, width: float, temperature: float, is_cloth: bool) -> None:
        placed = transform(self.to_picture, np.asarray(path))
        stroke(self.canvas, placed, width * self.scale, self._colour(temperature, is_cloth))

    def patch(self, outline: ArrayLike, temperature: float, is_cloth: bool) -> None:
        placed = transform(self.to_picture, np.asarray(outline))
        fill(self.canvas, placed, self._colour(temperature, is_cloth))

    def hand(self, palm: Floats, angle: float, temperature: float) -> None:
        draw = self.dice.uniform
        spread, reach = draw(0.02, 0.3), draw(6, 10) if self.dice.chance(0.7) else draw(1, 4)
        fingers, side = temperature * draw(0.7, 1.02), self.dice.sign()
        across = _step(angle + side * math.pi / 2, draw(1.2, 2))
        for finger in (-1.5, -0.5, 0.5, 1.5):
            knuckle = palm + _step(angle, 3.5) + across * finger
            tip = knuckle + _step(angle + side * finger * spread, reach * (1 - 0.12 * abs(finger)))
            self.limb([knuckle, tip], 1.8, fingers * draw(0.95, 1.05), False)
        thumb = palm + _step(angle + side * draw(0.5, 1.3), draw(6, 10))
        self.limb([palm - _step(angle, 3), thumb], 2.2, fingers, False)
        self.limb(
            [palm - _step(angle, 1.5), palm + _step(angle, 1)], draw(6, 9), temperature, False
        )

    def forearm(self, palm: Floats, angle: float) -> None:
        """A hand that reaches into the picture."""
        skin = self.dice.uniform(0.6, 1.05)
        wrist, elbow = palm - _step(angle, 6), palm - _step(angle, 32)
        has_sleeve = self.dice.chance(0.5)
        self.limb(
            [elbow, wrist], 6.5, self.dice.uniform(0.1, 0.7) if has_sleeve else skin, has_sleeve
        )
        self.hand(palm, angle, skin)

    def body(self, yaw: float) -> None:
        dice, draw = self.dice, self.dice.uniform
        skin, top = draw(0.72, 1.02), dice.triangular(0, 1.05, 0.65)
        half = draw(15, 23) * (1 - 0.45 * abs(math.sin(yaw * draw(0.3, 1))))
        centre, shoulder = -math.sin(yaw) * draw(1, 6) + dice.gauss(0, 1), draw(8, 15)
        waist, hip, hem = half * draw(0.65, 1), half * draw(0.75, 1.05), draw(55, 75)
        trousers, is_seated = draw(0.15, 0.9), dice.chance(0.25)
        for side in (-1, 1):
            joint = np.array([centre + side * hip * 0.5, hem])
            thigh = dice.gauss(0, 0.9) if is_seated else side * draw(-0.03, 0.15)
            knee = joint + _step(thigh, draw(15, 40) if is_seated else 40)
            ankle = knee + _step(dice.gauss(0, 0.12), 38)
            self.limb([knee, ankle], draw(8, 12), dice.choice([skin, trousers, trousers]), True)
            self.limb([joint, knee], draw(13, 18), trousers, True)
        collar = draw(0, 7)
        profile = [
            (5.5, collar),
            (half * 0.75, shoulder - 2),
            (half * 0.9, 25),
            (waist, 42),
            (hip, hem),
        ]
        outline = [(centre - x, y) for x, y in profile] + [
            (centre + x, y) for x, y in profile[::-1]
        ]
        self.patch(outline, top, True)
        for _ in range(dice.randrange(6)):  # straps, lapels, pockets and folds
            start = np.array([centre + draw(-0.6, 0.6) * half, draw(shoulder, 50)])
            path = [start, start + _step(dice.gauss(0, 0.7), dice.log_uniform(2, 30))]
            self.limb(path, dice.log_uniform(1, 12), top + dice.gauss(-0.05, 0.15), True)
        if dice.chance(0.5):  # an open neckline
            width, depth, tip = draw(4, 9), draw(9, 22), draw(0, 5)
            neckline = [(-width, collar + 2), (-tip, depth), (tip, depth), (width, collar + 2)]
            self.patch(np.add(neckline, [centre / 3, 0]), draw(0.85, 1.05), False)
        sleeves, bare = top + dice.gauss(-0.03, 0.06), dice.choice([0, 0, 1, 1, 2])
        for side in (-1, 1):
            joint = np.array([centre + side * (half - 3), shoulder + 4])
            upper = side * (draw(0, 0.35) if dice.chance(0.8) else draw(0, 2.6))
            lower = upper + (dice.gauss(0, 0.3) if dice.chance(0.6) else draw(-2.6, 2.6))
            elbow = joint + _step(upper, draw(24, 30))
            wrist = elbow + _step(lower, draw(16, 25))
            self.limb([elbow, wrist], draw(6, 8.5), skin if bare >= 1 else sleeves, bare < 1)
            self.limb([joint, elbow], draw(8.5, 12), skin if bare == 2 else sleeves, bare < 2)
            self.hand(wrist + _step(lower, 6), lower, skin * draw(0.75, 1.05))

    def layer(self) -> Layer:
        """The drawing with folds in its cloth, and cooler towards its edges."""
        dice, size = self.dice, len(self.canvas)
        heat, cover, cloth = cv2.split(self.canvas.astype(np.float32))
        heat, cover, span = heat / _LEVELS, cover / 255, size / self.scale
        texture = dice.blotches(size, span / dice.uniform(8, 25)) * dice.uniform(0.02, 0.1)
        folds = dice.blotches(size, span / dice.uniform(1.5, 5), span / dice.uniform(2, 14))
        heat += (texture + folds * dice.uniform(0, 0.06)) * cloth / 255
        radius = max(1, round(self.scale * dice.uniform(1, 3))) * 2 + 1
        heat *= 1 - dice.uniform(0, 0.5) * (1 - cv2.blur(cover, (radius, radius)))
        softness = max(0.3, self.scale * dice.uniform(0.1, 0.25))
        return Layer(blurred(heat, softness), blurred(cover, softness))
