"""Heads on bodies in front of backgrounds: whole frames, and crops with and without a face."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from faceland_baselines.rendering import backgrounds, heads
from faceland_baselines.rendering.arrays import Pixels
from faceland_baselines.rendering.bodies import Figure
from faceland_baselines.rendering.camera import photograph, speckled
from faceland_baselines.rendering.dice import Dice
from faceland_baselines.rendering.face_kit import HeadModel
from faceland_baselines.rendering.heads import Head, HeadRenderer
from faceland_baselines.rendering.layer import Layer, blurred
from faceland_bench.imaging.geometry import around, transform
from faceland_bench.metrics.arrays import Floats

_FACE_CM = 17.5
"""From the top of the forehead to the chin."""


@dataclass(frozen=True)
class RenderedFace:
    points: Floats
    """As `Head.points`, in the picture's pixels."""
    yaw: float
    pitch: float

    @property
    def box(self) -> Floats:
        return around(self.points, 0)


def _placement(centre: Floats, scale: float, roll: float, anchor: Floats) -> Floats:
    """The map that scales and rolls about the anchor, and moves it to the centre."""
    cos, sin = math.cos(roll) * scale, math.sin(roll) * scale
    linear = np.array([[cos, -sin], [sin, cos]])
    return np.column_stack([linear, centre - linear @ anchor])


@dataclass(frozen=True)
class Studio:
    """A stock of heads and backgrounds, from which any number of pictures are composed."""

    faces: list[Head]
    backs: list[Head]
    backgrounds: list[Pixels]

    @staticmethod
    def stocked(model: HeadModel, count: int, seed: int | str) -> Studio:
        """`count` heads that show a face, with backs of heads and backgrounds in proportion."""
        renderer, dice = HeadRenderer(model), Dice(seed)
        return Studio(
            [renderer.render(dice) for _ in range(count)],
            [renderer.render(dice, from_behind=True) for _ in range(count // 15 + 1)],
            [backgrounds.background(dice) for _ in range(count // 10 + 1)],
        )

    def backdrop(self, size: int, zoom: float, dice: Dice) -> Pixels:
        centre = dice.arrays.uniform(0.15, 0.85, 2) * backgrounds.SIZE
        to_source = _placement(centre, 1 / zoom, dice.gauss(0, 0.08), np.full(2, size / 2))
        part = cv2.warpAffine(
            dice.choice(self.backgrounds),
            to_source,
            (size, size),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        warmth = dice.uniform(0.2, 0.9) if dice.chance(0.12) else dice.gauss(0, 0.08)
        return np.asarray(part, np.float32) * dice.uniform(0.5, 1.3) + warmth

    @staticmethod
    def add_person(
        picture: Pixels, head: Head, centre: Floats, height: float, dice: Dice, body: bool = True
    ) -> RenderedFace:
        """Draw someone whose face's box has this centre and about this height."""
        size, box = len(picture), around(head.points, 0)
        scale = height / max(box[2:] - box[:2])
        roll = dice.gauss(0, 0.14 if dice.chance(0.85) else 0.4)
        middle = (box[:2] + box[2:]) / 2
        to_picture = _placement(centre, scale, roll, middle)
        to_picture[:, 0] *= dice.uniform(0.92, 1.08)
        to_picture[:, 2] = centre - to_picture[:, :2] @ middle
        if body:
            neck, lean = transform(to_picture, heads.PIVOT[None])[0], roll * dice.random()
            to_body = _placement(neck, scale * heads.PIXELS_PER_CM, lean, np.zeros(2))
            figure = Figure(size, to_body, dice)
            figure.body(head.yaw)
            figure.layer().lay_on(picture)
        sprite, from_sprite = head.pixels.astype(np.float32), to_picture
        while scale < 0.55:  # halve it until it can be sampled without aliasing
            sprite, scale = np.asarray(cv2.pyrDown(sprite), np.float32), scale * 2
            from_sprite = from_sprite * [2, 2, 1]
        planes = cv2.split(cv2.warpAffine(sprite, from_sprite, (size, size)))
        heat, cover = map(np.asarray, planes)
        Layer(heat * (dice.uniform(0.88, 1.1) / heads.LEVELS), cover / 255).lay_on(picture)
        return RenderedFace(transform(to_picture, head.points), head.yaw, head.pitch)

    @staticmethod
    def add_hand(picture: Pixels, centre: Floats, height: float, dice: Dice) -> None:
        """Draw a hand with its palm here, to go with a face of this height."""
        to_picture = _placement(centre, height / _FACE_CM, 0, np.zeros(2))
        figure = Figure(len(picture), to_picture, dice)
        figure.forearm(np.zeros(2), dice.gauss(math.pi, 1.1))
        figure.layer().lay_on(picture)

    def frame(self, size: int, dice: Dice) -> tuple[Pixels, list[RenderedFace]]:
        """A scene with a few people at any distance, or with nobody."""
        cut_out = dice.chance(0.04)
        picture = self.backdrop(size, dice.log_uniform(0.6, 2), dice) * (0.2 if cut_out else 1)
        if cut_out:  # only portraits are ever cut out
            heights = [dice.log_uniform(0.2, 2) * size]
        elif dice.chance(0.08):  # so near that only a part of the face is in view
            heights = [dice.log_uniform(0.8, 2.5) * size]
        else:
            count = dice.choice([0, 1, 1, 2, 2, 3, 4, 6])
            heights = sorted(dice.log_uniform(8, 0.7 * size) for _ in range(count))
        for _ in range(0 if cut_out else dice.choice([0, 0, 1, 1, 2, 3])):
            backgrounds.add_lookalike(picture, dice)
        is_saturated = not cut_out and dice.chance(0.15)
        faces: list[RenderedFace] = []
        for height in heights:
            margin = min(0.25 * height, 0.3 * size)
            centre = dice.arrays.uniform(margin, size - margin, 2)
            if any(_would_hide(face.box, centre, height) for face in faces):
                continue
            # Without detail, only a body tells a face from a lamp, and nothing from a head's back.
            has_detail = height > 20 and not is_saturated
            head = dice.choice(self.backs if has_detail and dice.chance(0.15) else self.faces)
            has_body = not (has_detail and height > 35 and dice.chance(0.6 if cut_out else 0.05))
            face = self.add_person(picture, head, centre, height, dice, has_body)
            if head.shows_face:
                faces.append(face)
        if dice.chance(0.3):
            centre, height = dice.arrays.uniform(0, size, 2), dice.log_uniform(12, 0.6 * size)
            if not any(_would_hide(face.box, centre, height * 0.7) for face in faces):
                self.add_hand(picture, centre, height, dice)
        smallest = min((face.box[3] - face.box[1] for face in faces), default=size)
        resolution = 1 if dice.chance(0.45) else dice.uniform(min(1, max(0.4, 8 / smallest)), 1)
        if is_saturated:
            picture = np.minimum(picture, dice.uniform(0.65, 0.9))
        picture = photograph(picture, resolution, dice, cut_out)
        return speckled(picture, dice) if dice.chance(0.12) else picture, faces

    def crop(
        self, size: int, share: float, dice: Dice, with_face: bool = True
    ) -> tuple[Pixels, RenderedFace | None]:
        """What a detector's box might hold. A face's height is about this `share` of the crop."""
        resolution = dice.uniform(0.65, 1) if dice.chance(0.65) else dice.log_uniform(0.13, 0.65)
        cut_out = dice.chance(0.14) and resolution > 0.5 if with_face else dice.chance(0.05)
        picture = self.backdrop(size, dice.log_uniform(0.7, 1.6) / math.sqrt(resolution), dice)
        picture *= 0.2 if cut_out else 1
        height = size * share * dice.lognormvariate(0.06, 0.13)
        centre = (size - 1) / 2 + dice.arrays.normal(0, size * dice.uniform(0.02, 0.07), 2)
        face = None
        if with_face:
            body = dice.chance(0.4 if cut_out else 0.95)
            face = self.add_person(picture, dice.choice(self.faces), centre, height, dice, body)
            if dice.chance(0.08):
                beside = np.array([dice.sign() * dice.uniform(0.3, 0.7), dice.uniform(0, 0.7)])
                self.add_hand(picture, centre + beside * height, height, dice)
        else:
            self._add_decoy(picture, centre, height, dice)
        picture = photograph(picture, resolution, dice, cut_out)
        # Where a crop reaches past the frame's edge, the edge's pixels are repeated outwards.
        edges = dice.choices([0, 1, 4], [0.86, 0.1, 0.04])[0]
        for side in dice.sample(range(4), edges):
            view, cut = np.rot90(picture, side), round(size * dice.uniform(0.03, 0.25))
            view[:cut] = view[cut]
        return picture, face

    def _add_decoy(self, picture: Pixels, centre: Floats, height: float, dice: Dice) -> None:
        """Draw one of the things that detectors take for a face."""
        kind, size = dice.random(), len(picture)
        if kind < 0.2:
            self.add_person(picture, dice.choice(self.backs), centre, height, dice)
        elif kind < 0.37:
            self.add_hand(picture, centre, height * dice.log_uniform(0.7, 1.8), dice)
        elif kind < 0.55:  # a neck, a chest, a shoulder or a limb
            height *= dice.log_uniform(0.4, 1.8)
            below = np.array([dice.gauss(0, 0.7), dice.log_uniform(0.75, 5)]) * max(
                height, size / 2
            )
            self.add_person(picture, dice.choice(self.faces), centre - below, height, dice)
        elif kind < 0.65:  # a small part of a large face
            height *= dice.log_uniform(2.4, 10)
            away = dice.arrays.uniform(-0.6, 0.6, 2) * height
            self.add_person(picture, dice.choice(self.faces), centre + away, height, dice)
        elif kind < 0.83:
            temperature, cover = backgrounds.thing(dice, size, dice.uniform(0.6, 1.3))
            picture += (temperature - picture) * cover
        elif kind < 0.87:  # a bare wall
            picture[:] = blurred(picture, size / 4) * dice.uniform(0, 0.3)


def _would_hide(box: Floats, centre: Floats, height: float) -> bool:
    """Whether someone with a face of this height here would stand in front of the box."""
    across, down = (box[:2] + box[2:]) / 2 - centre
    reach = (box[3] - box[1]) * 0.4
    is_near_head = max(abs(across), abs(down)) < height * 0.7 + reach
    return bool(is_near_head or (0 < down < height * 9 and abs(across) < height * 1.5 + reach))
