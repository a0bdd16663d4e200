"""Dense histograms of oriented gradients, for the AAM and the `hog` floor."""

import cv2
import numpy as np

from faceland_bench.imaging.crops import Pixels


def dense_hog(image: Pixels, cell: int = 8, bins: int = 9, signed: bool = False) -> Pixels:
    """(H, W) -> (bins, H, W): at each pixel, the histogram of the cell around it.

    Gradients vote for their two nearest bins and are pooled by a triangular window.
    Each histogram is divided by the energy of its block of 2 × 2 cells.
    """
    image = np.asarray(image, np.float32)
    dx, dy = (cv2.Sobel(image, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1)))
    magnitude, angle = cv2.cartToPolar(dx, dy)
    place = angle.ravel() * np.float32(bins / np.pi / (1 + signed))
    lower = place.astype(np.intp)
    upper_share = magnitude.ravel() * (place - lower)
    cells = np.zeros((bins, *image.shape), np.float32)
    starts, pixels = np.arange(2 * bins + 3) % bins * image.size, np.arange(image.size)
    cells.put(starts.take(lower, mode="clip") + pixels, magnitude.ravel() - upper_share)
    cells.put(starts[1:].take(lower, mode="clip") + pixels, upper_share)
    window = np.bartlett(2 * (cell * 3 // 4) + 3)[1:-1].astype(np.float32)
    window /= window.sum()
    for plane in cells:
        plane[:] = cv2.sepFilter2D(plane, -1, window, window)
    energy = cv2.blur(np.einsum("bij,bij->ij", cells, cells), (cell + 1, cell + 1))
    norms = np.sqrt(np.maximum(energy, 0) + 1e-3 * energy.mean() + 1e-20)
    cells /= norms
    return cells
