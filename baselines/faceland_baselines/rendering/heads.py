"""Single heads, rendered once as sprites and then placed in many scenes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import expit

from faceland_baselines.rendering import headwear
from faceland_baselines.rendering.anatomy import Anatomy
from faceland_baselines.rendering.arrays import Vertices
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.face_kit import HeadModel
from faceland_baselines.rendering.layer import Layer, blurred
from faceland_baselines.rendering.raster import rasterise

SIZE = 168
PIXELS_PER_CM = 4.8
PIVOT = np.array([SIZE * 0.5, SIZE * 0.62])
"""The pixel at the top of the neck, about which the head turns."""
LEVELS = 190
"""The stored levels between the room and warm skin."""
_NECK = np.array([0, -4, 1], np.float32)
_FOREHEAD = [(-6, 7.5, 7), (-3.5, 9.3, 9), (0, 9.8, 10), (3.5, 9.3, 9), (6, 7.5, 7)]
# How often each expression is made, and the most of each shape in it.
_EXPRESSIONS: list[tuple[float, dict[str, float]]] = [
    (0.2, {"mouthSmile": 1.1, "cheekSquint": 0.6, "mouthDimple": 0.4}),
    (0.2, {"mouthSmile": 1.3, "mouthUpperUp": 0.6, "mouthLowerDown": 0.7, "mouthStretch": 0.4}),
    (0.2, {"jawOpen": 0.2}),
    (0.1, {"jawOpen": 0.7}),
    (0.1, {"browInnerUp": 1, "browOuterUp": 1, "eyeWide": 0.8}),
    (0.08, {"browDown": 1, "eyeSquint": 0.8, "noseSneer": 0.5, "mouthFrown": 0.8}),
    (0.06, {"mouthPucker": 0.9, "mouthFunnel": 0.4}),
    (0.2, {"eyeBlink": 1}),
]


@dataclass(frozen=True)
class Head:
    pixels: NDArray[np.uint8]
    """(SIZE, SIZE, 2): the heat in LEVELS, and the cover from 0 to 255."""
    points: NDArray[Any]
    """iBUG's 68 points, then five along the top of the forehead. Together they bound the face."""
    yaw: float
    """In radians, positive where the face turns to the picture's right."""
    pitch: float
    """In radians, positive where it looks down."""

    @property
    def shows_face(self) -> bool:
        return abs(self.yaw) <= math.pi / 2


class HeadRenderer:
    def __init__(self, model: HeadModel) -> None:
        self.model, self.anatomy, self.normals = model, Anatomy(model), model.normals()
        self.labelled = np.r_[model.landmarks, KDTree(model.neutral).query(_FOREHEAD)[1]]
        below_jaw = (6 - self.anatomy.forward).clip(0, 9) * 0.45 - self.anatomy.up - 8.5
        self.follows_body = (expit(0.8 * below_jaw) * self.anatomy.is_skin)[:, None].astype("f")
        # People differ more than the kit's identities do. Each offset has a mean and a spread.
        near, (x, y, _) = self.anatomy.near, model.neutral.T
        across, up = np.eye(3, dtype=np.float32)[:2]
        self.proportions = [
            (np.outer(near((3.2, 3.6, 9), (1.8, 2, 4)) * np.tanh(x), across), 0.12, 0.15),  # eyes
            (np.outer(near((3.2, 6, 10), (3, 1, 4)), up), 0, 0.25),  # brows
            (np.outer(near((0, -0.5, 12), (2, 1.5, 3)) * x, across), 0.03, 0.1),  # nose
            (np.outer(near((0, -3.5, 10), (3.5, 1.6, 4)) * x, across), 0, 0.09),  # mouth
            (np.outer(near((0, -3.5, 10), (4, 3, 5)), up), 0.1, 0.25),
            (np.outer(y, up), -0.01, 0.03),
        ]

    def shape(self, dice: Dice) -> Vertices:
        """Someone's head, with some expression."""
        model = self.model
        identity = dice.arrays.normal(0, dice.uniform(0.7, 1.25), len(model.identities))
        vertices = model.neutral + np.tensordot(identity.astype(np.float32), model.identities, 1)
        for offsets, mean, spread in self.proportions:
            vertices += offsets * dice.gauss(mean, spread)
        weights = {dice.choice(list(model.expressions)): dice.uniform(0, 0.5) for _ in range(2)}
        for probability, shapes in _EXPRESSIONS:
            if dice.chance(probability):
                for shape, most in shapes.items():
                    weight = most * dice.uniform(0.25, 1)
                    weights |= {
                        name: weight for name in model.expressions if name.startswith(shape)
                    }
        for name, weight in weights.items():
            vertices += weight * model.expressions[name]
        return vertices

    def render(self, dice: Dice, from_behind: bool = False) -> Head:
        draw, anatomy = dice.uniform, self.anatomy
        if from_behind:
            yaw = dice.sign() * draw(2.3, math.pi)
        else:
            yaw = (
                float(np.clip(dice.gauss(0, 0.25), -1, 1))
                if dice.chance(0.55)
                else draw(-1.57, 1.57)
            )
        pitch = dice.gauss(0, 0.22)
        turn = Rotation.from_euler("yx", [yaw, pitch]).as_matrix().astype(np.float32)
        body_angles = [yaw if from_behind else yaw * draw(0, 1), pitch * 0.2]
        body_turn = Rotation.from_euler("yx", body_angles).as_matrix().astype(np.float32)
        distance = dice.log_uniform(45, 400)

        def project(places: ArrayLike) -> Vertices:
            return _in_perspective((np.asarray(places, "f") - _NECK) @ turn.T, distance)[:, :2]

        vertices, temperature = self.shape(dice), anatomy.paint(dice)
        points = vertices[self.labelled]
        coverings = [headwear.hair_or_hat(anatomy, dice)]
        if dice.chance(0.13):
            coverings.append(headwear.mask_or_scarf(anatomy, dice))
        for covering in coverings:
            temperature = temperature + (covering.temperature - temperature) * covering.share
            vertices = vertices + self.normals * (covering.share * covering.thickness)[:, None]

        turned = (vertices - _NECK) @ turn.T
        turned += ((vertices - _NECK) @ body_turn.T - turned) * self.follows_body
        neckline = anatomy.forward.clip(-3, 6) * draw(0, 0.6) - anatomy.side * draw(0, 0.5)
        above_collar = anatomy.up + neckline + draw(7, 14)
        facing = np.abs(self.normals @ turn[2])
        values = np.stack([temperature, facing, above_collar, turned[:, 2]], axis=1, dtype="f")
        on_screen = _in_perspective(turned, distance)
        sprite = _shaded(*rasterise(on_screen, self.model.triangles, values, SIZE), dice)

        if len(coverings) == 1 and abs(yaw) < 0.7 and dice.chance(0.04):
            headwear.add_tongue(sprite, points, project, dice)
        if dice.chance(0.3):
            headwear.add_hood_or_long_hair(sprite, project, PIXELS_PER_CM, dice)
        if not from_behind and dice.chance(0.2):
            headwear.add_glasses(sprite, points, project, yaw, dice)
        if not from_behind and dice.chance(0.05):
            headwear.add_peak(sprite, project, dice)
        stored = blurred(np.dstack([sprite.heat * LEVELS, sprite.cover * 255]), 0.55)
        stored += dice.arrays.random((SIZE, SIZE, 1), np.float32)  # dither
        return Head(stored.clip(0, 255).astype(np.uint8), project(points), yaw, pitch)


def _in_perspective(turned: Vertices, distance: float) -> Vertices:
    x, y, z = turned.T
    scale = PIXELS_PER_CM * distance / (distance + 6 - z)
    return np.stack([PIVOT[0] + x * scale, PIVOT[1] - y * scale, z], axis=1, dtype=np.float32)


def _shaded(surface: Vertices, covered: NDArray[np.bool_], dice: Dice) -> Layer:
    """Skin looks cooler at a grazing angle, and warmer in hollows, where it reflects itself."""
    temperature, facing, above_collar, nearness = np.moveaxis(surface, 2, 0)
    cover = (covered & (above_collar > 0)).astype(np.float32)
    temperature = temperature * (1 - dice.uniform(0.02, 0.3) * (1 - facing) ** 3)
    for radius in (1.5, 4):
        around = blurred(nearness * cover, radius) / (blurred(cover, radius) + 1e-4)
        temperature += np.tanh((around - nearness) * 5 / radius) * dice.uniform(-0.01, 0.09)
    return Layer(temperature * cover, cover)
