"""`fbench data show`: some of a manifest's faces with their points or boxes."""

import numpy as np

from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError
from faceland_bench.imaging.drawing import Picture, frame_tile, sheet, tile
from faceland_bench.metrics.arrays import complete


def contact_sheet(manifest: Manifest, count: int = 24) -> Picture:
    """Images spread evenly over the manifest, labelled ones by preference."""
    usable = (manifest.column("path") != "").to_numpy()
    if manifest.points is not None and (both := usable & complete(manifest.points)).any():
        usable = both
    if not usable.any():
        raise BenchError("the manifest has no image paths to show.")
    count = min(count, usable.sum())
    rows = np.flatnonzero(usable)[np.linspace(0, usable.sum() - 1, count).round().astype(int)]
    if manifest.points is None and (boxes := manifest.face_boxes) is not None:
        of_frames = [boxes[manifest.image_numbers == manifest.image_numbers[row]] for row in rows]
        names = manifest.images.gather(rows)
        return sheet(map(frame_tile, manifest.paths(rows), of_frames, strict=True), names)
    shapes = [None] * count if manifest.points is None else manifest.points[rows]
    return sheet(map(tile, manifest.paths(rows), shapes, strict=True), manifest.ids.gather(rows))
