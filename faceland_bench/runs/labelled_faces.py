"""From a protocol's subsets to what entrants see, and fingerprints of exactly that."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import seeding
from faceland_bench.imaging.alignment import alignment_maps
from faceland_bench.imaging.decoding import read_image
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.protocol.subset import Subset
from faceland_bench.imaging.faces import Faces
from faceland_bench.entrants.training_data import LabelledFaces
from faceland_bench.imaging.faces import Reader


def _boxes(subset: Subset, exact: bool) -> Floats:
    if subset.protocol.task == "landmarks":
        return subset.exact_boxes if exact else subset.boxes
    given = subset.manifest.boxes
    return np.full((len(subset), 4), np.nan) if given is None else given[subset.rows]


def _reader(subset: Subset) -> Reader:
    """A manifest without paths fails only if an entrant asks for pixels."""
    paths = cache(lambda: subset.manifest.paths(subset.rows))
    return lambda index, colour: read_image(paths()[index], colour)


def alignable(anchors: Floats | None, count: int) -> Ints:
    """The faces whose anchors were detected and are not degenerate."""
    if anchors is None:
        return np.arange(count)
    return np.flatnonzero(np.isfinite(alignment_maps(anchors, "lightcnn-144")).all(axis=(1, 2)))


def labelled(subset: Subset, anchors: Floats | None) -> LabelledFaces:
    def text(name: str) -> pl.Series:
        present = name in subset.manifest.table.columns
        return subset.column(name) if present else pl.Series([""] * len(subset))

    landmarks, nothing = subset.protocol.task == "landmarks", np.zeros(len(subset))
    faces = LabelledFaces(
        _reader(subset),
        _boxes(subset, exact=True),
        subset.in_gallery,
        anchors,
        subjects=np.array(subset.subjects.to_list()),
        ranges=np.array(text("range").to_list()),
        cameras=np.array(text("camera").to_list()),
        frames=text("frame").cast(pl.Float64, strict=False).fill_null(0).to_numpy(),
        points=subset.points if landmarks else np.zeros((len(subset), 0, 2)),
        normalisers=subset.normalisers if landmarks else nothing,
        jitter=subset.jitter if landmarks else nothing,
    )
    return faces if anchors is None else faces.take(alignable(anchors, len(subset)))


def anonymous(subset: Subset, anchors: Floats | None, seed: int) -> tuple[Faces, Ints]:
    """The test faces in a shuffled order, and each one's place in the subset."""
    usable = alignable(anchors, len(subset))
    order = usable[np.argsort(seeding.uniforms(subset.ids.gather(usable), seed, "order")[:, 0])]
    faces = Faces(_reader(subset), _boxes(subset, exact=False), subset.in_gallery, anchors)
    return faces.take(order), order


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def fingerprint(subset: Subset, anchors: Floats | None, training: LabelledFaces | None = None) -> bytes:
    """Ids, boxes, each image file's size and time, and for training images their labels."""
    digest = hashlib.sha256(subset.digest().encode())
    stamps = np.array([_stamp(path) for path in subset.manifest.paths_if_any(subset.rows) if path])
    labels = () if training is None else vars(training).values()
    for value in (stamps, _boxes(subset, training is not None), anchors, *labels):
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else b"")
    return digest.digest()
