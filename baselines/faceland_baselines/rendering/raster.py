"""A depth-buffered triangle rasteriser, in whole-array steps."""

import numpy as np

from faceland_baselines.rendering.arrays import Pixels, Vertices
from faceland_bench.metrics.arrays import Ints, Mask


def rasterise(
    vertices: Vertices, triangles: Ints, values: Vertices, size: int
) -> tuple[Pixels, Mask]:
    """Interpolate the vertices' (count, channels) values over the nearest surface at each pixel.

    A vertex is its column, its row and its nearness. Triangles that face away are left out.
    Returns the (size, size, channels) picture and the pixels that are covered.
    """
    corners = triangles.T.copy()
    x, y = vertices[:, 0][corners], vertices[:, 1][corners]
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    left, top = (np.ceil(axis.min(axis=0)).clip(0, size) for axis in (x, y))
    width = np.floor(x.max(axis=0)).clip(-1, size - 1) - left + 1
    height = np.floor(y.max(axis=0)).clip(-1, size - 1) - top + 1
    # Rows run downwards, so a triangle that faces the camera has a negative area.
    counts = np.where(area < -1e-9, width * height, 0).astype(np.intp)

    # One candidate for each pixel of each triangle's bounding box.
    owner = np.repeat(np.arange(len(triangles)), counts)
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    down, across = np.divmod(place, width.astype(np.intp)[owner])
    column, row = left[owner] + across.astype("f"), top[owner] + down.astype("f")
    dx, dy = x.take(owner, axis=1) - column, y.take(owner, axis=1) - row
    weights = (dx[[1, 2, 0]] * dy[[2, 0, 1]] - dx[[2, 0, 1]] * dy[[1, 2, 0]]) / area[owner]
    inside = np.flatnonzero(weights.min(axis=0) >= -1e-4)
    weights, sources = weights.take(inside, axis=1), corners.take(owner[inside], axis=1)
    pixel = (row * size + column)[inside].astype(np.intp)

    nearness = (weights * vertices[:, 2][sources]).sum(axis=0)
    nearest = np.full(size * size, -np.inf, nearness.dtype)
    np.maximum.at(nearest, pixel, nearness)
    seen = np.flatnonzero(nearness == nearest[pixel])
    picture = np.zeros((size * size, values.shape[1]), np.float32)
    picture[pixel[seen]] = np.einsum(
        "kn,knc->nc", weights.take(seen, axis=1), values.take(sources.take(seen, axis=1), axis=0)
    )
    return picture.reshape(size, size, -1), np.isfinite(nearest).reshape(size, size)
