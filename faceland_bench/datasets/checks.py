"""`fbench data check`: what a manifest holds, and what is wrong with it."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from faceland_bench import threads
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError
from faceland_bench.imaging.decoding import read_image
from faceland_bench.imaging.image_file import ImageFile
from faceland_bench.metrics.arrays import complete


@dataclass
class Findings:
    counts: dict[str, int]
    problems: list[str]


def _inspect(path: ImageFile) -> tuple[bytes, tuple[int, ...]] | str:
    """A hash of the pixels with the image's (width, height), or why it cannot be read."""
    try:
        image = read_image(path)
    except BenchError as error:
        return str(error)
    return hashlib.sha256(np.ascontiguousarray(image).data).digest(), image.shape[::-1]


def check_manifest(manifest: Manifest) -> Findings:
    table, points = manifest.table, manifest.points
    rows = np.flatnonzero(table["path"] != "") if "path" in table.columns else np.arange(0)
    counts = {
        "images": manifest.images.n_unique(),
        "subjects": manifest.subjects.n_unique(),
        "with a path": len(rows),
    }
    if manifest.face_boxes is not None:
        counts["with a face's box"] = int(complete(manifest.face_boxes).sum())
    counts["with points"] = 0 if points is None else int(complete(points).sum())
    if "modality" in table.columns:
        counts |= dict(table["modality"].value_counts().sort("modality").iter_rows())
    unreadable, outside, copies = [], [], defaultdict(list)
    for row, found in zip(
        rows.tolist(), threads.mapped(_inspect, manifest.paths(rows)), strict=True
    ):
        if isinstance(found, str):
            unreadable.append(found.rstrip("."))
            continue
        copies[found[0]].append(row)
        if (
            points is not None
            and ((points[row] < -0.5) | (points[row] > np.array(found[1]) - 0.5)).any()
        ):
            outside.append(manifest.ids[row])
    shared = [
        " = ".join(manifest.ids.gather(same[:3]))
        for same in copies.values()
        if len(same) > 1 and len(set(manifest.subject_codes[same])) > 1
    ]
    kinds = {
        "images are unreadable": unreadable,
        "images have points outside the frame": outside,
        "images appear under two subjects": shared,
    }
    problems = [
        f"{len(found):,} {what} (first: {', '.join(found[:2])})."
        for what, found in kinds.items()
        if found
    ]
    return Findings(counts, problems)
