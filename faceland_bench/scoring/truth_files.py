"""Scoring landmarks with no protocol, against a truth file."""

import os
from pathlib import Path
from typing import Any

from faceland_bench import schemes
from faceland_bench.datasets.manifest import Manifest, read_manifest
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.reading import TABLES, read_submission
from faceland_bench.formats.submission import Submission
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol, Test

_NOT_GROUPS = ("id", "subject", "path", "frame", "synthetic")
_MOST_GROUP_VALUES = 30


def read_truth(truth: Any, pts_origin: int) -> Manifest:
    """A manifest, or landmarks in any submission format."""
    if isinstance(truth, Manifest):
        return truth
    is_path = isinstance(truth, str | os.PathLike)
    if is_path and (Path(truth).suffix.lower() in TABLES or Path(truth, "manifest.csv").is_file()):
        return read_manifest(truth)
    labels = read_submission(truth, "landmarks", pts_origin=pts_origin)
    with located(labels.source):
        if None not in labels.parts:
            raise BenchError("the truth must not be divided into folds.")
        rows = labels.parts[None]
        return Manifest.of(rows.ids.to_frame("id"), rows.values if rows.values.size else None)


def truth_benchmark(
    manifest: Manifest, submission: Submission, scheme: str | None, **settings: Any
) -> Benchmark:
    """One fold of every labelled face: on all points if both sides have the same, else on five."""
    if manifest.points is None:
        raise BenchError("the truth has no points (x0, y0, …).")
    scheme = scheme or (submission.declared.scheme and str(submission.declared.scheme)) or None
    count, given = manifest.points.shape[1], next(iter(submission.parts.values())).values.shape[1]
    if given in (0, count) and scheme == "5":
        target = "5"
    elif given in (0, count):
        target = schemes.resolve(count, scheme).name
    else:
        target = "68" if (given, count) == (70, 68) else "5"
        if scheme and schemes.named(scheme).count == count:
            five = schemes.named(scheme).to_five(manifest.points)
            manifest = Manifest(manifest.table, five, manifest.boxes, manifest.folder)
    table = manifest.table
    groups = [
        name
        for name in table.columns
        if name not in _NOT_GROUPS
        and 1 < table[name].n_unique() <= min(_MOST_GROUP_VALUES, len(table) - 1)
    ]
    protocol = Protocol(
        name="truth", task="landmarks", folds="own", scheme=target, groups=groups,
        test=Test("truth"), **settings,
    )  # fmt: skip
    return Benchmark(protocol, manifest)
