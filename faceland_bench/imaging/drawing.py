"""Pictures of faces with points on them: tiles, contact sheets and overlays."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from faceland_bench.imaging import decoding, geometry
from faceland_bench.imaging.crops import stretched, warp
from faceland_bench.imaging.faces import Faces
from faceland_bench.imaging.image_file import ImageFile
from faceland_bench.metrics.arrays import Floats, complete

Picture = NDArray[np.uint8]
Case = list[tuple[Picture, str]]
"""One case of a report: its tiles, each with its caption."""
TILE = 180
OVERLAY, VIDEO_OVERLAY = OVERLAYS = (".overlay.png", ".overlay.mp4")
BLUE, ORANGE = (40, 140, 255), (255, 140, 0)
_SUBPIXEL = 4


def canvas(image: NDArray[Any]) -> Picture:
    return np.repeat(stretched(image)[..., None], 3, axis=2)


def mark(picture: Picture, points: Floats, colour: tuple[int, int, int], radius: float) -> None:
    for x, y in points[(np.abs(points) < 1e5).all(axis=1), :2] * 2**_SUBPIXEL:
        size = round(radius * 2**_SUBPIXEL)
        cv2.circle(picture, (round(x), round(y)), size, colour, -1, cv2.LINE_AA, _SUBPIXEL)


def tile(source: ImageFile, truth: Floats | None, predicted: Floats | None = None) -> Picture:
    """The face with its true points in blue and any predicted ones in orange."""
    image = decoding.read_image(source)
    box = geometry.frame(image)
    centre, half = (box[:2] + box[2:]) / 2, max(image.shape) / 2
    known = np.empty((0, 2)) if truth is None else truth[complete(truth)]
    if len(known) and np.ptp(known, axis=0).any():
        centre = known.mean(axis=0)
        half = np.ptp(known, axis=0).max() * (1.4 if len(known) <= 5 else 0.75)
    to_image = geometry.box_maps(np.r_[centre - half, centre + half], TILE)
    picture = canvas(warp(image, to_image, TILE))
    for points, colour in ((truth, BLUE), (predicted, ORANGE)):
        if points is not None:
            inside = geometry.transform(geometry.inverse(to_image), points)
            mark(picture, inside, colour, 2.5 if len(points) <= 5 else 1.5)
            if colour == BLUE and len(points) <= 5 and np.isfinite(inside).all():
                for number, (x, y) in enumerate(inside):
                    cv2.putText(
                        picture,
                        str(number),
                        (round(x) + 4, round(y) - 4),
                        0,
                        0.4,
                        colour,
                        1,
                        cv2.LINE_AA,
                    )
    return picture


def outline(picture: Picture, boxes: Floats, colour: tuple[int, int, int]) -> None:
    """Boxes are measured from the picture's corner, half a pixel before its first centre."""
    for box in boxes[(np.abs(boxes) < 1e5).all(axis=1)]:
        left, top, right, bottom = ((box - 0.5) * 2**_SUBPIXEL).round().astype(int).tolist()
        cv2.rectangle(picture, (left, top), (right, bottom), colour, 1, cv2.LINE_AA, _SUBPIXEL)


def frame_tile(source: ImageFile, truth: Floats, detected: Floats | None = None) -> Picture:
    """A whole frame with its true boxes in blue and any detected ones in orange."""
    image = decoding.read_image(source)
    scale = TILE / max(image.shape)
    shape = [max(1, round(side * scale)) for side in image.shape]
    picture = np.full((TILE, TILE, 3), 255, np.uint8)
    shrunk = cv2.resize(image.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
    picture[: shape[0], : shape[1]] = canvas(shrunk)
    outline(picture, truth * scale, BLUE)
    if detected is not None:
        outline(picture, detected * scale, ORANGE)
    return picture


def _captioned(picture: Picture, caption: str) -> Picture:
    strip = np.full((16, TILE, 3), 255, np.uint8)
    cv2.putText(strip, caption[-30:], (2, 12), 0, 0.36, (0, 0, 0), 1, cv2.LINE_AA)
    return np.vstack([picture, strip])


def sheet(pictures: Iterable[Picture], captions: Iterable[str], columns: int = 6) -> Picture:
    tiles = list(map(_captioned, pictures, captions, strict=True))
    columns = min(columns, len(tiles))
    padded = [*tiles, *[np.full_like(tiles[0], 255)] * (-len(tiles) % columns)]
    return np.vstack([np.hstack(padded[i : i + columns]) for i in range(0, len(padded), columns)])


def write_overlays(folder: Path, faces: Faces, ids: Sequence[str], shapes: Floats) -> None:
    """One `<id>.overlay.png` an image, with all its faces. A ring is twice the expected error."""
    for indices in faces.by_image():
        name, found = ids[indices[0]], shapes[indices]
        picture = canvas(faces.image(indices[0]))
        for points in (points for points in found if (np.abs(points) < 1e5).all()):
            mark(picture, points, ORANGE, max(1.2, np.ptp(points[:, :2], axis=0).max() / 40))
            for x, y, error in points if points.shape[1] == 3 else ():
                cv2.circle(
                    picture, (round(x), round(y)), round(2 * abs(error)), BLUE, 1, cv2.LINE_AA
                )
        decoding.write_image(folder / overlay_name(name), picture)


def overlay_name(image_id: str, ending: str = OVERLAY) -> str:
    """A relative path that stays inside its folder, whatever the id holds."""
    parts = [re.sub(r"^\.+$|:", "_", part) for part in re.split(r"[\\/]+", image_id) if part]
    return f"{'/'.join(parts)}{ending}"
