"""From a protocol's subsets to what entrants see, and fingerprints of exactly that."""

import hashlib
import os
from functools import cache

import numpy as np
import polars as pl

from faceland_bench import seeding
from faceland_bench.datasets.alignment import alignment_maps
from faceland_bench.datasets.images import read_image
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.protocol.subset import Subset
from faceland_bench.running.faces import Faces, Labelled, Reader


def _boxes(subset: Subset, exact: bool) -> Floats:
    if subset.protocol.task == "landmarks":
        return subset.exact_boxes if exact else subset.boxes
    given = subset.manifest.boxes
    return np.full((len(subset), 4), np.nan) if given is None else given[subset.rows]


def _reader(subset: Subset) -> Reader:
    """A manifest without paths fails only if an entrant asks for pixels."""
    paths = cache(lambda: subset.manifest.paths(subset.rows))
    return lambda index, colour: read_image(paths()[index], colour)


def subject_marks(subset: Subset) -> list[str]:
    """For each subject, a hash of its name and of the manifest's folder."""
    folder = subset.manifest.folder.resolve()
    return sorted(
        hashlib.sha256(f"{folder}:{s}".encode()).hexdigest()[:12] for s in set(subset.subjects)
    )


def alignable(anchors: Floats | None, count: int) -> Ints:
    """The faces whose anchors were detected and are not degenerate."""
    if anchors is None:
        return np.arange(count)
    return np.flatnonzero(np.isfinite(alignment_maps(anchors, "lightcnn-144")).all(axis=(1, 2)))


def labelled(subset: Subset, anchors: Floats | None) -> Labelled:
    def text(name: str) -> pl.Series:
        present = name in subset.manifest.table.columns
        return subset.column(name) if present else pl.Series([""] * len(subset))

    landmarks, nothing = subset.protocol.task == "landmarks", np.zeros(len(subset))
    faces = Labelled(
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


def _stamp(path: str) -> tuple[int, int]:
    try:
        status = os.stat(path.replace("\\", "/"))
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def fingerprint(subset: Subset, anchors: Floats | None, training: bool) -> bytes:
    """Ids, labels, boxes, and each image file's size and time."""
    digest = hashlib.sha256(subset.digest().encode())
    names = subset.column("path").to_list() if "path" in subset.manifest.table.columns else []
    stamps = np.array(
        [_stamp(os.path.join(subset.manifest.folder, name)) for name in names if name]
    )
    arrays = [stamps, _boxes(subset, training), anchors]
    if training:
        faces = labelled(subset, anchors)
        arrays += [value for value in vars(faces).values() if isinstance(value, np.ndarray)]
    for array in arrays:
        digest.update(b"" if array is None else array.tobytes())
    return digest.digest()
