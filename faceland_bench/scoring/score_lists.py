"""Scoring a file of scores that carries its own labels."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import __version__, environment, files
from faceland_bench.errors import located
from faceland_bench.formats import score_files
from faceland_bench.metrics.trials import ListTrials, SeparateTrials, Trials
from faceland_bench.scoring import signature
from faceland_bench.scoring.recognition import score_recognition
from faceland_bench.scoring.result import Provenance, Result
from faceland_bench.scoring.scorer import Options, default_name, diagnose_order


def _trials(listed: score_files.ScoreList, sign: float) -> tuple[Trials, int, str]:
    """The trials in an order that is free of the file's, their subjects, and a label hash."""
    if listed.pairs is None:
        same, other = (np.sort(sign * listed.scores[s]) for s in (listed.genuine, ~listed.genuine))
        return SeparateTrials(same, other), len(listed.scores), f"{len(same)}+{len(other)}"
    subjects = pl.concat([listed.pairs[side].unique() for side in ("probe", "reference")])
    names = pl.Enum(subjects.unique().sort())
    # Each name becomes its place in sorted order, since numbers sort far faster than text.
    pairs = pl.DataFrame(
        [
            column.cast(
                pl.Enum(column.unique().sort()) if column.name == "image" else names
            ).to_physical()
            for column in listed.pairs
        ]
    ).with_columns(score=sign * listed.scores)
    pairs = pairs.sort(sorted(pairs.columns))
    probe, reference = (pairs[side].to_numpy().astype(np.intp) for side in ("probe", "reference"))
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


def score_lists(
    path: files.PathLike, impostors: files.PathLike | None, options: Options
) -> tuple[Result, Trials]:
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
    elif trials.probe_subjects.size == 0:
        scored.notes.append(
            "Not every probe is named and meets the same gallery, so ranks are left out."
        )
    digest = files.sha256(path) + ("" if impostors is None else f"+{files.sha256(impostors)}")
    result = Result(
        name=options.name or default_name(os.fspath(path)),
        protocol="scores",
        task="recognition",
        signature=line,
        fold_status="own",
        unranked=unranked,
        provenance=Provenance(
            __version__,
            digest,
            "scores",
            distances=options.distances,
            environment=environment.of_scoring(),
        ),
        resampled="pairs" if listed.pairs is None else "subjects",
        **scored.fields(),
    )
    return result, trials
