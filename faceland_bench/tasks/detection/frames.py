"""A manifest's rows are faces. A detector is asked about the frames that they are in."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from faceland_bench.datasets.manifest import Manifest
from faceland_bench.metrics.arrays import Ints, Mask
from faceland_bench.protocol.subset import Subset


@dataclass(frozen=True)
class Frames:
    manifest: Manifest
    """One row a frame, under the frame's name and with no labels."""
    of_face: Ints
    """The frame of each row of the faces' manifest."""

    def holding(self, faces: Ints | Mask) -> Mask:
        """Which frames have any of these faces."""
        return np.bincount(self.of_face[faces], minlength=len(self.manifest)) > 0


_KNOWN: WeakKeyDictionary[Manifest, Frames] = WeakKeyDictionary()


def frames_of(faces: Manifest) -> Frames:
    if faces not in _KNOWN:
        table = faces.image_table.drop("image", strict=False)
        manifest = replace(Manifest.of(table, folder=faces.folder), dataset=faces.dataset)
        numbers = faces.images.cast(pl.Enum(manifest.ids)).to_physical().to_numpy()
        _KNOWN[faces] = Frames(manifest, numbers.astype(np.intp))
    return _KNOWN[faces]


def frames_in(subset: Subset) -> Subset:
    frames = frames_of(subset.manifest)
    rows = np.flatnonzero(frames.holding(subset.rows))
    return Subset(subset.protocol, frames.manifest, rows, np.zeros(len(rows), bool))


def independent_units(manifest: Manifest) -> Ints:
    """A number for each frame, which is the same for frames that are linked by any subject."""
    frames, subjects = frames_of(manifest), manifest.subject_codes
    first = np.empty(len(frames.manifest), np.intp)
    first[frames.of_face] = subjects
    if (first[frames.of_face] == subjects).all():
        return first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(manifest.subject_names)
    links = coo_array((np.ones(len(subjects)), (first[frames.of_face], subjects)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1][first], np.intp)
