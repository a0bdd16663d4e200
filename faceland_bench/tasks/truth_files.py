"""Reading a submission and the labelled faces that it is scored against, without a protocol."""

import os
from dataclasses import replace
from functools import cache
from typing import Any

from faceland_bench.datasets.image_sizes import image_sizes
from faceland_bench.datasets.manifest import FRAME, PALETTE, Manifest, read_manifest
from faceland_bench.errors import BenchError, located
from faceland_bench.formats import containers
from faceland_bench.formats.detection_lists import AREA, CROWD, HEIGHT, IGNORE, ORDER, WIDTH
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.reading import Layout, read_submission
from faceland_bench.formats.submission import Submission
from faceland_bench.scoring.options import ScoreOptions

_NOT_GROUPS = (
    "id", "image", "subject", "path", "frame", "synthetic", FRAME, PALETTE, CROWD, IGNORE, AREA,
    ORDER, WIDTH, HEIGHT,
)  # fmt: skip
_MOST_GROUP_VALUES = 30


def read_both(
    submission: Any, layout: Layout, true_layout: Layout, options: ScoreOptions
) -> tuple[Submission, Manifest]:
    """COCO's results name no files and YOLO's no sizes, so the truth supplies those."""

    @cache
    def truth() -> Manifest:
        return _read_truth(options.truth, true_layout, options.reading_the_truth)

    reading = replace(options.reading, true_sizes=lambda names: image_sizes(truth(), names))
    paths = [str(s) for s in (submission, options.truth) if isinstance(s, str | os.PathLike)]
    if reading.ids is None and [path[-5:].lower() for path in paths] == [".json"] * 2:
        reading = replace(reading, ids=options.truth)
    return read_submission(submission, layout, reading), truth()


def _read_truth(truth: Any, layout: Layout, options: ReadOptions) -> Manifest:
    """A manifest, or faces in any submission format."""
    if isinstance(truth, Manifest):
        return truth
    if not isinstance(truth, str | os.PathLike):
        return _from_submission(truth, layout, options)
    with containers.unpacked(truth) as path:
        if (path / "manifest.csv").is_file() or (path.is_file() and containers.is_flat_table(path)):
            return read_manifest(path, options)
        return _from_submission(path, layout, options)


def _from_submission(truth: Any, layout: Layout, options: ReadOptions) -> Manifest:
    labels = read_submission(truth, layout, options)
    with located(labels.source):
        if None not in labels.parts:
            raise BenchError("the truth must not be divided into folds.")
        return Manifest.of_faces(labels.parts[None])


def groups(manifest: Manifest) -> list[str]:
    """The columns with few enough values to break the figures down by."""
    table, most = manifest.table, min(_MOST_GROUP_VALUES, len(manifest) - 1)
    return [n for n in table.columns if n not in _NOT_GROUPS and 1 < table[n].n_unique() <= most]
