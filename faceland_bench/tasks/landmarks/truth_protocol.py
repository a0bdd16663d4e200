"""Scoring landmarks with no protocol, against a truth file."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from faceland_bench import schemes
from faceland_bench.datasets.manifest import FRAME, PALETTE, Manifest, read_manifest
from faceland_bench.errors import BenchError, located
from faceland_bench.formats import containers
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.reading import LABELS, read_submission
from faceland_bench.formats.submission import Submission
from faceland_bench.protocol.spec import Protocol, Test

_NOT_GROUPS = ("id", "image", "subject", "path", "frame", "synthetic", FRAME, PALETTE)
_MOST_GROUP_VALUES = 30


def read_truth(truth: Any, options: ReadOptions) -> Manifest:
    """A manifest, or landmarks in any submission format."""
    if isinstance(truth, Manifest):
        return truth
    if not isinstance(truth, str | os.PathLike):
        return _from_submission(truth, options)
    with containers.unpacked(truth) as path:
        if (path / "manifest.csv").is_file() or (path.is_file() and containers.is_flat_table(path)):
            return read_manifest(path, options)
        return _from_submission(path, options)


def refuse_another_order(manifest: Manifest) -> None:
    """Five points that form a face only in another order would be divided by the wrong length."""
    if manifest.points is not None and (advice := schemes.other_order(manifest.points)):
        raise BenchError(
            f"the truth's five points {advice} If they are in the usual order after all, pass "
            "--scheme 5."
        )


def _from_submission(truth: Any, options: ReadOptions) -> Manifest:
    labels = read_submission(truth, LABELS, options)
    with located(labels.source):
        if None not in labels.parts:
            raise BenchError("the truth must not be divided into folds.")
        return Manifest.of_faces(labels.parts[None])


def _groups(manifest: Manifest) -> list[str]:
    """The columns with few enough values to break the figures down by."""
    table, most = manifest.table, min(_MOST_GROUP_VALUES, len(manifest) - 1)
    return [n for n in table.columns if n not in _NOT_GROUPS and 1 < table[n].n_unique() <= most]


def truth_protocol(
    manifest: Manifest, submission: Submission, scheme: str | None
) -> tuple[Protocol, Manifest, str | None]:
    """One fold of every labelled face: on all points if both sides have the same, else on five.

    `scheme` may name the predictions' order, the truth's, or "5" as the points to score. Also
    returns the manifest in the points to score, and the predictions' scheme if that is known.
    """
    if manifest.points is None:
        raise BenchError("the truth has no points (x0, y0, …).")
    scheme = scheme or (submission.declared.scheme and str(submission.declared.scheme)) or None
    count, given = manifest.points.shape[1], next(iter(submission.parts.values())).values.shape[1]
    own = scheme
    if given in (0, count) and scheme == "5":
        target, own = "5", None
    elif given in (0, count):
        target = own = schemes.resolve(count, scheme).name
    else:
        target = "68" if (given, count) == (70, 68) else "5"
        if scheme and (named := schemes.named(scheme)).count == count:
            hidden = manifest.hidden
            if hidden is not None:
                hidden = named.to_five(hidden[..., None].astype(np.float64))[..., 0] > 0
            manifest, own = (
                replace(manifest, points=named.to_five(manifest.points), hidden=hidden),
                None,
            )
        elif scheme == "5" and given != 5:
            own = None
    protocol = Protocol(
        name="truth",
        task="landmarks",
        folds="own",
        scheme=target,
        groups=_groups(manifest),
        test=Test("truth"),
    )
    return protocol, manifest, own
