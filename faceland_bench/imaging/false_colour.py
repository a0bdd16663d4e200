"""Turning a false-colour picture back into levels that rise with the temperature."""

from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from faceland_bench.errors import BenchError
from faceland_bench.imaging import palettes
from faceland_bench.imaging.palettes import Colours

Levels = NDArray[np.uint8]

# Distances between colours are in luma and half the chroma, which JPEG keeps less well.
_TO_LUMA_CHROMA = np.array(
    [[0.299, 0.587, 0.114], [-0.0845, -0.1655, 0.25], [0.25, -0.2095, -0.0405]], np.float32
).T
_SAMPLE = 2000
_COLOURED = 40
"""The least difference between a pixel's channels at which it counts as coloured."""
_FITS, _STRAY = 13.0, 30.0
"""Most pixels of a palette's picture are within the first; overlays are past the second."""
_VIVID, _CHROMA_ERROR = 80, 0.2
_FEWEST_HUES, _THIN = 6, 22
"""Of 32 hues, in one unbroken run; and the spread of the colours at each."""
_CELL = 4


def _nearest(pixels: NDArray[Any], palette: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The number of each pixel's nearest colour, and the distance to it."""
    points, targets = (side.astype(np.float32) @ _TO_LUMA_CHROMA for side in (pixels, palette))
    squares = points @ (-2 * targets.T) + (targets**2).sum(axis=1)
    best = squares.argmin(axis=1)
    return best, np.linalg.norm(points - targets[best], axis=1)


def _chroma(pixels: Colours) -> Levels:
    red, green, blue = np.moveaxis(pixels, -1, 0)
    return np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)


def _hues(pixels: Colours) -> NDArray[np.intp]:
    """From 0 to 255, round the circle."""
    return cv2.cvtColor(pixels[None], cv2.COLOR_RGB2HSV_FULL)[0, :, 0].astype(np.intp)


@cache
def _known_distances() -> NDArray[np.float32]:
    """From each cell of the colour cube to each palette, plus 1; 0 until it is worked out."""
    return np.zeros(((256 // _CELL) ** 3, len(palettes.RECOGNISED)), np.float32)


def _distances(pixels: Colours) -> NDArray[np.float32]:
    table, shape = _known_distances(), (256 // _CELL,) * 3
    cells = np.ravel_multi_index(tuple((pixels // _CELL).T), shape)
    if len(new := np.unique(cells[table[cells, -1] == 0])):
        centres = np.stack(np.unravel_index(new, shape), axis=1) * _CELL + (_CELL - 1) / 2
        found = [_nearest(centres, palettes.colours(name))[1] for name in palettes.RECOGNISED]
        table[new] = np.stack(found, axis=1) + 1
    return table[cells] - 1


def _fitting_palette(sample: Colours, coloured: NDArray[np.bool_]) -> str | None:
    """The coloured pixels must fit, be as vivid as the palette, and have several hues."""
    distances = _distances(sample)
    # JPEG smears a picture that runs round all the hues, which few photographs do.
    has_hue = np.bincount(_hues(sample[coloured]) // 8, minlength=32) > 0.005 * len(sample)
    leeway = 1.5 if has_hue.sum() >= 22 else 1.0
    is_near = distances < leeway * _FITS
    fits = (is_near.mean(axis=0) > 0.8) & (is_near[coloured].mean(axis=0) > 0.8)
    if not fits.any():
        return None
    best = int(np.where(fits, np.minimum(distances, _STRAY).mean(axis=0), np.inf).argmin())
    palette = palettes.colours(palettes.RECOGNISED[best])
    levels = _looked_up(sample[None], palette)[0][0]
    own, matched = _chroma(sample).astype(float), _chroma(palette[levels]).astype(float)
    is_as_vivid = np.abs(own - matched).sum() < leeway * _CHROMA_ERROR * own.sum()
    vivid = sample[(own > _VIVID) & (matched > _VIVID)]
    if not is_as_vivid or len(vivid) < 0.005 * len(sample):
        return None
    hues = _hues(vivid)  # a photograph in the light of one lamp has one hue
    from_the_first = (hues - hues[0] + 128) % 256
    return (
        palettes.RECOGNISED[best]
        if np.ptp(np.quantile(from_the_first, [0.02, 0.98])) > 20
        else None
    )


def _lies_along_a_curve(sample: Colours) -> bool:
    """Whether vivid colours run through many hues, with little more than one colour for each."""
    vivid = sample[_chroma(sample) > _VIVID]
    if len(vivid) < 0.3 * len(sample):
        return False
    hues = _hues(vivid) // 8
    filled = np.bincount(hues, minlength=32) > 0.006 * len(vivid)
    runs = np.convolve(np.tile(filled, 2), np.ones(_FEWEST_HUES), "valid")
    if runs.max() < _FEWEST_HUES:
        return False
    extremes = np.sort(vivid, axis=1)[:, ::2].astype(float)  # at one hue, these fix the colour
    own = (extremes[hues == hue] for hue in np.flatnonzero(filled))
    spreads = [np.linalg.norm(part - np.median(part, axis=0), axis=1).mean() for part in own]
    return bool(np.median(spreads) < _THIN)


def _is_grey_with_marks(image: Colours, chroma: Levels) -> bool:
    """Cameras mark the hottest and coldest spots in pure colours."""
    marks = image[chroma > _COLOURED].astype(np.int16)
    if not (len(marks) and np.mean(chroma <= 6) > 0.8 and len(marks) < 0.1 * chroma.size):
        return False
    steps = np.diff(np.sort(marks, axis=1), axis=1)
    is_pure = steps.min(axis=1) < 0.2 * steps.max(axis=1)
    has_shades = np.bincount(image[::4, ::4, 1].ravel()).max() < 0.5 * image[::4, ::4, 1].size
    return bool(is_pure.mean() > 0.8 and has_shades)


def _filled(levels: NDArray[Any], strays: NDArray[np.bool_]) -> Levels:
    """Overlay pixels take the levels around them."""
    if not strays.any():
        return levels.astype(np.uint8)
    mask = strays.astype(np.uint8)
    return np.asarray(cv2.inpaint(levels.astype(np.uint8), mask, 1, cv2.INPAINT_NS), np.uint8)


@lru_cache(maxsize=8)
def _known_levels(palette: bytes) -> NDArray[np.uint16]:
    """Each colour's level plus 1, and 256 more for a stray one; 0 until it is worked out."""
    return np.zeros(1 << 24, np.uint16)


def _looked_up(image: Colours, palette: Colours) -> tuple[Levels, NDArray[np.bool_]]:
    """Each pixel's level, and whether it is far from every colour of the palette."""
    table = _known_levels(palette.tobytes())
    codes = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & 0xFFFFFF
    new = np.unique(codes[table[codes] == 0])
    for part in (new[start : start + 4096] for start in range(0, len(new), 4096)):
        levels, distances = _nearest(
            part.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3], palette
        )
        table[part] = 1 + levels + palettes.LEVELS * (distances > _STRAY)
    found = table[codes] - 1
    return found.astype(np.uint8), found >= palettes.LEVELS


def _in_palette(image: Colours, palette: Colours) -> Levels:
    levels, is_stray = _looked_up(image, palette)
    if is_stray.mean() > 0.5:
        raise BenchError("most of its colours are not in the palette that was named.")
    return _filled(levels, is_stray)


def recognise(image: Colours) -> str | None:
    """The palette of an RGB picture, or None for a photograph or a grey one."""
    pixels = image.reshape(-1, 3)
    sample = pixels[np.random.default_rng(0).integers(len(pixels), size=_SAMPLE)]
    coloured = _chroma(sample) > _COLOURED
    if coloured.mean() < 0.01:
        return None
    if name := _fitting_palette(sample, coloured):
        return name
    if _lies_along_a_curve(sample):
        raise BenchError(
            "looks like false colour, but fits no known palette, so its colours cannot be put in "
            "order of temperature. Pass --palette with a name or a file, or none for a photograph."
        )
    return None


def to_levels(image: Colours, palette: str = "") -> Levels | None:
    """None for a picture that is not in false colour. Without a `palette`, it is recognised."""
    if name := palette or recognise(image):
        return _in_palette(np.ascontiguousarray(image), palettes.colours(name))
    chroma = _chroma(image)
    if chroma.max() > _COLOURED and _is_grey_with_marks(image, chroma):
        return _filled(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), chroma > _COLOURED // 2)
    return None
