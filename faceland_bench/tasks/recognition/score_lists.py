"""Scoring a file of scores that carries its own labels."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import __version__, environment, files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats import score_files
from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.trials import ListTrials, SeparateTrials, Trials
from faceland_bench.scoring import signature
from faceland_bench.scoring.claims import Claim
from faceland_bench.scoring.evaluation import Evaluation, default_name
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import Provenance, Result
from faceland_bench.tasks.recognition.claims import explain_claim, wanted_fars
from faceland_bench.tasks.recognition.metric_table import METRICS
from faceland_bench.tasks.recognition.scoring import diagnose_order, score_recognition


def _self_matches(listed: score_files.ScoreList) -> NDArray[np.bool_]:
    """The pairs whose probe and reference are one image of one subject."""
    pairs, nothing = listed.pairs, np.zeros(len(listed.scores), bool)
    if pairs is None or not {"image", "template"} <= set(pairs.columns):
        return nothing
    same_name = (pairs["image"] == pairs["template"]).to_numpy()
    if not same_name.any() or pairs["image"].n_unique() == 1:
        return nothing
    if pairs["template"].equals(pairs["reference"]):
        return nothing  # these name subjects, not images
    one_subject_a_name = pairs.n_unique(["image", "probe"]) == pairs["image"].n_unique()
    if one_subject_a_name and (same_name & ~listed.genuine).any():
        return nothing  # each side numbers its own images
    return same_name & listed.genuine


def _with_failed_probes(pairs: pl.DataFrame) -> pl.DataFrame:
    """As in a score matrix, one NaN fails its probe, unless it is the reference that failed."""
    failed = pl.col("score").is_nan()
    if "image" not in pairs.columns or pairs["image"].n_unique() == 1:
        return pairs
    if not pairs["score"].is_nan().any():
        return pairs
    reference = [name for name in ("reference", "template") if name in pairs.columns]
    holes = pairs.with_columns(hole=failed & ~failed.all().over(reference))
    score = pl.when(pl.col("hole").any().over("image", "probe")).then(np.nan).otherwise("score")
    return holes.with_columns(score=score).drop("hole")


def _probe_images(pairs: pl.DataFrame) -> Ints | None:
    """Each pair's probe by number, if each is named and meets a whole gallery, as ranks need."""
    if "image" not in pairs.columns or pairs["image"].n_unique() == 1:
        return None
    images = pairs.select(pl.struct("image", "probe").rle_id()).to_series().to_numpy()
    sizes = np.bincount(images)
    return images.astype(np.intp) if 2 <= sizes.min() == sizes.max() else None


def _trials(
    listed: score_files.ScoreList, sign: float, itself: NDArray[np.bool_]
) -> tuple[Trials, int, str]:
    """The trials in an order that is free of the file's, their subjects, and a label hash."""
    if listed.pairs is None:
        same, other = (np.sort(sign * listed.scores[s]) for s in (listed.genuine, ~listed.genuine))
        return SeparateTrials(same, other), len(listed.scores), f"{len(same)}+{len(other)}"
    if itself.any() and not (listed.genuine & ~itself).any():
        raise BenchError("every genuine pair compares an image with itself.")
    subjects = pl.concat([listed.pairs[side].unique() for side in ("probe", "reference")])
    names = pl.Enum(subjects.unique().sort())
    scores = np.where(itself, 0.0, sign * listed.scores)
    pairs = _with_failed_probes(listed.pairs.with_columns(score=scores))
    # Each name becomes its place in sorted order, since numbers sort far faster than text.
    numbered = [pairs[side].cast(names).to_physical() for side in ("probe", "reference")]
    if "image" in pairs.columns:
        numbered.insert(
            0, pairs["image"].cast(pl.Enum(pairs["image"].unique().sort())).to_physical()
        )
    pairs = pl.DataFrame([*numbered, pairs["score"]])
    pairs = pairs.with_columns(itself=itself).sort(pairs.columns)
    images = _probe_images(pairs)
    if itself.any():
        others = pairs.filter(~pl.col("itself"))
        images = _probe_images(others) if images is None else images[~pairs["itself"].to_numpy()]
        pairs = others
    probe, reference = (pairs[side].to_numpy().astype(np.intp) for side in ("probe", "reference"))
    sides = (probe, reference) if images is None else (probe, reference, images)
    labels = files.short_hash(side.astype("<i4").tobytes() for side in sides)
    trials = ListTrials(pairs["score"].to_numpy(), probe, reference, images)
    return trials, len(names.categories), labels


class ScoreFileEvaluation(Evaluation):
    task, metrics = "recognition", METRICS

    def __init__(self, path: files.PathLike, options: ScoreOptions) -> None:
        self.path, self.options = Path(path), options
        if options.impostors is None:
            listed = score_files.read_labelled(self.path)
        else:
            listed = score_files.read_separate(self.path, Path(options.impostors))
        self.names_subjects, itself = listed.pairs is not None, _self_matches(listed)
        self.self_matches = int(itself.sum())
        with located(path):
            sign = -1.0 if options.distances else 1.0
            self.trials, self.subjects, self.labels = _trials(listed, sign, itself)

    def result(self) -> Result:
        options = self.options
        line = signature.line(
            {"protocol": "scores", "version": 1, "folds": 1, "labels": self.labels}
        )
        fars, seed = wanted_fars((1e-2, 1e-3, 1e-4), options), line if options.intervals else None
        scored, _ = score_recognition(
            [(1, self.trials)], self.subjects, fars, seed, options.distances
        )
        scored.diagnosis = diagnose_order(scored, options.distances)
        digest = "+".join(files.sha256(path) for path in (self.path, options.impostors) if path)
        provenance = Provenance(
            __version__,
            digest,
            "scores",
            distances=options.distances,
            environment=environment.of_scoring(),
        )
        name = options.name or default_name(str(self.path))
        result = scored.as_result(name, "scores", self.task, line, provenance)
        result.resampled = "subjects" if self.names_subjects else "pairs"
        if self.self_matches:
            result.notes.append(
                f"{self.self_matches:,} pairs compare an image with itself and are left out."
            )
        if not self.names_subjects:
            result.notes.append("The scores name no subjects, so pairs count as independent.")
            result.unranked = (
                "its scores name no subjects, so they cannot be paired with another entry's"
            )
        elif self.trials.probe_subjects.size == 0:
            result.notes.append(
                "Not every probe is named and meets the same gallery, so ranks are left out."
            )
        return result

    def explain(self, claim: Claim, result: Result) -> str:
        return explain_claim(claim, result, [self.trials])
