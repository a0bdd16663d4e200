"""What the two networks see, in training and in use. No gain or offset of the pixels matters."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from faceland_bench.imaging.crops import Pixels, standardised
from faceland_bench.imaging.geometry import box_maps
from faceland_bench.metrics.arrays import Floats

STRIDE = 8
"""The finder judges one place for each square of this many pixels."""
MULTIPLE = 32
"""The finder's pictures are padded to a multiple of this."""
LARGEST_FACE = 112
"""In pixels. Larger faces are found in a shrunken picture."""
CROP = 96
FACE_SHARE = 0.66
"""The longer side of a face's box, as a share of the landmarker's crop."""
_BLOCK = 16


def local_contrast(image: Pixels) -> Pixels:
    """Each pixel's distance from its neighbourhood's mean, in the neighbourhood's own spread.

    So a stove in one corner does not flatten a face in another.
    """
    height, width = image.shape
    blocks = (max(1, width // _BLOCK), max(1, height // _BLOCK))

    def local_mean(values: NDArray[Any]) -> NDArray[Any]:
        coarse = cv2.resize(values, blocks, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(coarse, (0, 0), 1.5, borderType=cv2.BORDER_REFLECT)

    centred = image - image[0, 0]  # which keeps a flat picture exactly flat
    scratch = cv2.resize(local_mean(centred), (width, height))
    centred -= scratch
    spread = local_mean(np.abs(centred, out=scratch))
    centred *= cv2.resize(1 / (spread + 0.3 * spread.mean() + 1e-20), (width, height), scratch)
    return centred.clip(-8, 8, out=centred)


def padded(picture: Pixels, height: int, width: int) -> Pixels:
    if picture.shape == (height, width):
        return picture
    return np.pad(picture, [(0, height - picture.shape[0]), (0, width - picture.shape[1])])


def crop_map(box: Floats) -> Floats:
    """The map of the landmarker's crop around a face's box."""
    centre, half = (box[:2] + box[2:]) / 2, max(box[2:] - box[:2]) / FACE_SHARE / 2
    return box_maps(np.concatenate([centre - half, centre + half]), CROP)


def two_exposures(crop: Pixels) -> Pixels:
    """(2, CROP, CROP): the whole range, and the narrow range of the skin in the middle.

    The detail of a face often spans a tenth of the step from the face to the wall.
    """
    whole = standardised(crop)
    middle = np.sort(whole[CROP // 4 : -CROP // 4 : 2, CROP // 3 : -CROP // 3 : 2], axis=None)
    low, median, high = middle[np.array([1, 2, 3]) * len(middle) // 4]
    return np.stack([whole, 1.5 * np.tanh((whole - median) / (2 * (high - low) + 0.03))])
