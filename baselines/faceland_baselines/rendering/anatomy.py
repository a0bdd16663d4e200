"""The temperature of a bare head, painted on the neutral mesh so that it moves with the skin."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from faceland_baselines.rendering.arrays import Vertices
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.face_kit import EYES, MOUTH, SKIN, TEETH, HeadModel

Triple = tuple[float, float, float]


class Feature(NamedTuple):
    """An area, from 0 to 1 at each vertex, and by how much it may differ from the skin around."""

    area: Vertices
    coldest: float
    warmest: float


class Anatomy:
    """Every area is given on the right of the picture, and mirrored."""

    def __init__(self, model: HeadModel) -> None:
        self.model = model
        self.is_skin = model.parts == SKIN
        self.folded = np.c_[np.abs(model.neutral[:, 0]), model.neutral[:, 1:]]
        self.side, self.up, self.forward = self.folded.T.copy()
        self.ears = (
            expit(4 * (self.side - 7.6))
            * expit(3 * (4.5 - np.abs(self.up - 2.5)))
            * expit(3 * (3.6 - self.forward))
        )
        lips, nose = self.spot((0, -3.5, 11.3), (2.2, 0.9, 2)), self.spot((0, 0, 12), (1.8, 1.1, 2))
        self.beard = (
            expit(2 * ((self.side - 4).clip(0, 3) - self.up - 1))
            * expit(2 * (self.up + 10))
            * expit(self.forward - 2.5)
            * (1 - 1.6 * lips - 2 * nose).clip(0, 1)
        )
        self.goatee = self.beard * expit(3 * (3 - self.side))
        self.moustache = self.line([48, 49, 50, 51], 0.4, (0.15, 0.75, 0))
        self.brows = [
            self.line(range(17, 22), width, (0, lift, 0))
            for width in (0.28, 0.4, 0.55)
            for lift in (-0.2, 0, 0.1)
        ]
        features = self._features()
        self._areas = np.array([feature.area for feature in features], np.float32)
        self._limits = np.array([(feature.coldest, feature.warmest) for feature in features])
        fixed = np.random.default_rng(0)
        self._waves = {
            grain: np.sin(
                fixed.normal(0, grain, (128, 3)) @ model.neutral.T + fixed.uniform(0, 7, (128, 1))
            ).astype(np.float32)
            for grain in (0.2, 0.6, 1.5, 4.0)
        }

    def near(self, centre: Triple, radii: Triple) -> Vertices:
        squares = (((self.folded - centre) / radii) ** 2).sum(axis=1)
        return np.exp(-squares / 2).astype(np.float32)

    def spot(self, centre: Triple, radii: Triple) -> Vertices:
        return self.near(centre, radii) * self.is_skin

    def line(self, points: Iterable[int], width: float, shift: Triple = (0, 0, 0)) -> Vertices:
        """A stroke along some of the 68 points."""
        knots = self.folded[self.model.landmarks[list(points)]] + shift
        path = np.linspace(knots[:-1], knots[1:], 8).reshape(-1, 3)
        distances = KDTree(path).query(self.folded)[0]
        return (np.exp(-((distances / width) ** 2) / 2) * self.is_skin).astype(np.float32)

    def mottling(self, dice: Dice, grain: float) -> Vertices:
        """Noise of unit spread over the mesh. `grain` is in radians a centimetre."""
        waves = self._waves[grain][dice.arrays.integers(0, 128, 10)]
        return dice.arrays.normal(0, 0.45, 10).astype(np.float32) @ waves

    def _features(self) -> list[Feature]:
        spot, line = self.spot, self.line
        return [
            # The eyes: inner corners, sockets, lids, lashes and outer corners.
            Feature(spot((1.5, 3.4, 9.4), (0.55, 0.8, 1.2)), 0.02, 0.2),
            Feature(spot((2.1, 3.6, 9.3), (0.9, 1.1, 1.5)), 0, 0.14),
            Feature(spot((3.1, 3.7, 9), (1.7, 1.1, 2)), -0.03, 0.12),
            Feature(spot((3.6, 3.5, 9.3), (0.7, 0.4, 1.5)), -0.14, 0.02),
            Feature(spot((2.7, 4.4, 9.5), (1.2, 0.4, 2)), -0.02, 0.12),
            Feature(line([36, 37, 38], 0.18, (0.15, 0.05, 0)), -0.24, 0.02),
            Feature(line([37, 38, 39], 0.15), -0.1, 0.03),
            Feature(line([40, 41, 36], 0.18, (0.1, -0.1, 0)), -0.13, 0.03),
            Feature(spot((3.2, 2.2, 9.5), (1.3, 0.5, 2)), -0.08, 0.06),
            Feature(spot((5, 3.6, 8), (0.6, 0.7, 1.5)), -0.05, 0.07),
            # The nose: tip, ridge, root, wings and nostrils, which breath warms and cools.
            Feature(spot((0, 0.2, 13), (1.2, 1.1, 1.6)), -0.3, 0.12),
            Feature(spot((0, 1.8, 11.8), (0.7, 1.4, 1.5)), -0.2, 0.07),
            Feature(spot((0, 3.6, 11), (0.45, 0.9, 1.5)), -0.12, 0.04),
            Feature(spot((1.5, -0.3, 11.3), (0.55, 0.65, 1)), -0.2, 0.07),
            Feature(spot((0.75, -0.9, 11.5), (0.42, 0.35, 0.7)), -0.4, 0.15),
            # The cheeks, and the folds and vessels beside the nose.
            Feature(spot((4.3, 0.6, 9), (1.6, 1.4, 2.5)), -0.2, 0.05),
            Feature(spot((5, -2, 8), (1.6, 2.2, 2.5)), -0.14, 0.04),
            Feature(spot((2.1, 0.3, 10), (0.5, 1.3, 1.5)), -0.03, 0.09),
            Feature(spot((2.9, -2, 10), (0.55, 1.1, 1.5)), -0.04, 0.1),
            # The forehead and temples.
            Feature(spot((0, 8, 10), (3.5, 2, 3)), -0.1, 0.12),
            Feature(spot((1.2, 6.2, 10.7), (0.8, 1.4, 2)), -0.06, 0.08),
            Feature(spot((6.2, 6, 6), (1.2, 2, 2)), -0.03, 0.1),
            Feature(line(range(17, 22), 0.85), -0.09, 0.02),
            # The mouth: where the lips meet, its corners, each lip, and the skin around.
            Feature(line([48, 60, 61, 62], 0.17), -0.05, 0.17),
            Feature(spot((2.4, -3.5, 10.2), (0.4, 0.4, 1)), -0.03, 0.1),
            Feature(spot((0, -2.9, 11.7), (1.6, 0.35, 1)), -0.14, 0.1),
            Feature(spot((0, -4, 11.7), (1.5, 0.42, 1)), -0.18, 0.1),
            Feature(spot((0, -3.5, 11), (2.8, 1.5, 2)), -0.03, 0.1),
            Feature(spot((0, -5, 10.8), (1.4, 0.4, 1)), -0.05, 0.08),
            Feature(spot((0, -1.9, 11.5), (1.4, 0.5, 1)), -0.09, 0.08),
            # The chin, the ears and the neck.
            Feature(spot((0, -6.7, 10.8), (1.8, 1.2, 2)), -0.16, 0.06),
            Feature(self.ears, -0.4, 0.02),
            Feature(expit(-1.5 * (self.up + 7.5)) * expit(8 - self.forward), -0.08, 0.14),
        ]

    def paint(self, dice: Dice) -> Vertices:
        """One person's temperature at each vertex."""
        coldest, warmest = self._limits.T
        strengths = coldest + (warmest - coldest) * dice.arrays.beta(1.1, 1.1, len(coldest))
        strengths[dice.arrays.random(len(strengths)) < 0.2] = 0
        pattern = strengths.astype(np.float32) @ self._areas
        pattern -= dice.choice(self.brows) * dice.uniform(0, 0.22)
        unevenness = 1 + self.mottling(dice, 0.6) * dice.uniform(0, 0.35)
        pattern *= unevenness
        for grain, most in ((0.2, 0.04), (0.6, 0.04), (1.5, 0.022), (4.0, 0.008)):
            pattern += self.mottling(dice, grain) * dice.uniform(0, most)
        stubble = unevenness + self.mottling(dice, 4.0) * dice.uniform(0, 0.4)
        if dice.chance(0.3):
            pattern -= dice.choice([self.beard, self.goatee]) * stubble * dice.uniform(0.03, 0.3)
        if dice.chance(0.3):
            pattern -= self.moustache * stubble * dice.uniform(0.03, 0.25)
        parts = self.model.parts
        # An eye is warmest beside the nose, and tears cool its cornea.
        outwards = self.side[parts == EYES] - 3.2
        cornea = np.exp(-((outwards / 0.7) ** 2)) * dice.uniform(0, 0.1)
        pattern[parts == EYES] = (
            dice.uniform(-0.08, 0.14) - outwards * dice.uniform(0, 0.09) - cornea
        )
        pattern[parts == MOUTH] = dice.uniform(-0.1, 0.22)
        pattern[parts == TEETH] = dice.triangular(-0.35, 0.15, 0.03)
        return 0.92 + pattern * dice.log_uniform(0.4, 1.5)
