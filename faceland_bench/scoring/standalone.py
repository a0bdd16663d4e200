"""Scoring with no protocol: landmarks against a truth file, and labelled score files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from faceland_bench import __version__, files, schemes
from faceland_bench.datasets.manifest import Manifest, read_manifest
from faceland_bench.errors import BenchError, located
from faceland_bench.formats import score_files
from faceland_bench.formats.reading import TABLES, read_submission
from faceland_bench.formats.submission import Submission
from faceland_bench.metrics.trials import ListTrials
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol, Test
from faceland_bench.scoring import signature
from faceland_bench.scoring.recognition import score_recognition
from faceland_bench.scoring.result import Provenance, Result
from faceland_bench.scoring.scorer import Options, default_name, diagnose_order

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


def _trials(listed: score_files.ScoreList, sign: float) -> tuple[ListTrials, int, str]:
    """The trials in an order that is free of the file's, their subjects, and a label hash."""
    if listed.pairs is None:
        order = np.lexsort((listed.scores, ~listed.genuine))
        genuine = int(listed.genuine.sum())
        probe = np.arange(len(order))
        trials = ListTrials(
            sign * listed.scores[order], probe, np.where(probe < genuine, probe, -1)
        )
        return trials, len(order), f"{genuine}+{len(order) - genuine}"
    pairs = listed.pairs.with_columns(score=sign * listed.scores)
    pairs = pairs.sort(sorted(pairs.columns))
    names = pl.Enum(pl.concat([pairs["probe"], pairs["reference"]]).unique().sort())
    probe, reference = (
        pairs[side].cast(names).to_physical().to_numpy().astype(np.intp)
        for side in ("probe", "reference")
    )
    images = None
    if "image" in pairs.columns:
        images = pairs.select(pl.struct("image", "probe").rle_id()).to_series().to_numpy()
        images = images.astype(np.intp)
        # Ranks need each label to name one probe that meets the whole gallery.
        sizes = np.bincount(images)
        unnamed = pairs["image"].n_unique() == 1
        if unnamed or sizes.min() < sizes.max() or sizes[0] < 2:
            images = None
    sides = (probe, reference) if images is None else (probe, reference, images)
    labels = signature.short_hash(side.astype("<i4").tobytes() for side in sides)
    return (
        ListTrials(pairs["score"].to_numpy(), probe, reference, images),
        len(names.categories),
        labels,
    )


def score_lists(path: files.PathLike, impostors: files.PathLike | None, options: Options) -> Result:
    if impostors is None:
        listed = score_files.read_labelled(Path(path))
    else:
        listed = score_files.read_separate(Path(path), Path(impostors))
    with located(path):
        trials, subjects, labels = _trials(listed, -1.0 if options.distances else 1.0)
    line = signature.line({"protocol": "scores", "version": 1, "folds": 1, "labels": labels})
    fars = sorted({1e-2, 1e-3, 1e-4, *options.far}, reverse=True)
    seed = line if options.intervals else None
    scored = score_recognition([(1, trials)], subjects, fars, seed, options.distances)
    scored.diagnosis = diagnose_order(scored, options.distances)
    unranked = None
    if listed.pairs is None:
        scored.notes.append("The scores name no subjects, so pairs count as independent.")
        unranked = "its scores name no subjects, so they cannot be paired with another entry's"
    elif trials.probe_images is None:
        scored.notes.append(
            "Not every probe is named and meets the same gallery, so ranks are left out."
        )
    digest = files.sha256(path) + ("" if impostors is None else f"+{files.sha256(impostors)}")
    return Result(
        name=options.name or default_name(os.fspath(path)),
        protocol="scores",
        task="recognition",
        signature=line,
        fold_status="own",
        unranked=unranked,
        provenance=Provenance(__version__, digest, "scores"),
        **scored.fields(),
    )
