"""Scoring with no protocol: scores that carry their labels, or anything against a trial list."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from faceland_bench import __version__, environment, files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.pair_lists import PairList, lists_pairs, read_pairs, read_scores
from faceland_bench.formats.reading import VECTORS, read_submission
from faceland_bench.protocol import leaks
from faceland_bench.scoring import signature
from faceland_bench.scoring.claims import Claim
from faceland_bench.scoring.evaluation import Evaluation, default_name
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import NOT_RANKED, Provenance, Result, Table
from faceland_bench.tasks.recognition import trial_lists
from faceland_bench.tasks.recognition.claims import explain_claim, wanted_fars
from faceland_bench.tasks.recognition.listed_pairs import ListedPairs
from faceland_bench.tasks.recognition.metric_table import METRICS
from faceland_bench.tasks.recognition.scoring import diagnose_order, score_recognition

_INCOMPLETE = (
    "expected a score and a label in each row. If it has the two subjects in place of a label, "
    "pass --columns, such as '_,reference_subject,probe_subject,score'. For pairs of images, give "
    "their trial list as --truth; for genuine scores alone, add --impostors."
)


class ScoreFileEvaluation(Evaluation):
    task, metrics = "recognition", METRICS

    def __init__(self, submission: Any, options: ScoreOptions) -> None:
        self.options = options
        self.leak: str | None = None
        is_path = isinstance(submission, str | os.PathLike)
        self.source = os.fspath(submission) if is_path else "the submission"
        self.name = default_name(self.source)
        self.digest = (
            self._digest_of_files(submission) if is_path and os.path.isfile(submission) else ""
        )
        if options.truth is not None:
            listed = self._against_trials(submission)
        elif options.impostors is not None:
            listed = self._from_two_lists(submission, options.impostors)
        else:
            listed = read_pairs(submission, options.reading)
        with located(self.source):
            if listed.scores is None or listed.genuine is None:
                raise BenchError(_INCOMPLETE)
            self.are_distances = options.distances or listed.are_distances
            scores = -listed.scores if self.are_distances else listed.scores
            self.listed = ListedPairs.of(listed, scores, listed.genuine)
            self.trials, self.subjects, self.labels = self.listed.trials()
        if options.truth is not None:
            pairs = listed.names.select(trial_lists.SIDES).sort(trial_lists.SIDES).write_csv()
            self.labels = files.short_hash([self.labels.encode(), pairs.encode()])

    def _digest_of_files(self, path: files.PathLike) -> str:
        paths = (path, self.options.impostors)
        return "+".join(files.sha256(path) for path in paths if path and os.path.isfile(path))

    def _from_two_lists(self, genuine: files.PathLike, impostors: files.PathLike) -> PairList:
        same, other = (read_scores(path, self.options.reading) for path in (genuine, impostors))
        if same.scores is None or other.scores is None or same.are_distances != other.are_distances:
            raise BenchError(f"{genuine} and {impostors} must both have the column 'score'.")
        if unused := [*same.groups.columns, *other.groups.columns]:
            raise BenchError(
                f"to use the column '{unused[0]}', give one list with a 'label' column."
            )
        scores = np.concatenate([same.scores, other.scores])
        is_genuine = np.arange(len(scores)) < len(same.scores)
        return PairList(scores=scores, genuine=is_genuine, are_distances=same.are_distances)

    def _against_trials(self, submission: Any) -> PairList:
        options = self.options
        trials = read_pairs(options.truth, options.reading_the_truth)
        if trials.genuine is None or not set(trial_lists.SIDES) <= set(trials.names.columns):
            raise BenchError(
                f"{options.truth}: expected two images and a label in each row. Describe its "
                "columns with --truth-columns, such as 'a,b,label'."
            )
        if lists_pairs(submission, options.reading):
            listed = read_pairs(submission, options.reading)
            with located(self.source):
                scores = trial_lists.from_scores(listed, trials, options.allow_missing)
            return replace(trials, scores=scores, are_distances=listed.are_distances)
        entry = read_submission(submission, VECTORS, options.reading)
        self.name, self.digest = entry.declared.name or self.name, entry.sha256
        with located(self.source):
            if (rows := entry.parts.get(None)) is None:
                raise BenchError("is divided into folds. A trial list takes one model's output.")
            if rows.gallery_ids is None and options.distances:
                raise BenchError("--distances is for scores, and these are embeddings.")
            scores = trial_lists.from_vectors(rows, trials, options.allow_missing)
        if rows.seen and not set(rows.seen).isdisjoint(leaks.id_marks(rows.ids)):
            self.leak = "its model was trained on subjects among these images"
        return replace(trials, scores=scores, are_distances=False)

    def _by_group(self, column: str) -> dict[str, Table]:
        """Each group's pairs, pooled over the folds."""
        tables: dict[str, Table] = {}
        for value, part in self.listed.divided_by(column).items():
            tables[value] = {"count": len(part.pairs)}
            if part.pairs.filter(~part.pairs["itself"])["genuine"].n_unique() == 2:
                trials, subjects, _ = part.trials()
                scored, _ = score_recognition([(1, trials[0])], subjects, (), None)
                tables[value]["eer"] = scored.metrics["eer"].value
        return tables

    def _notes(self) -> list[str]:
        notes = []
        if count := self.listed.pairs["itself"].sum():
            notes.append(f"{count:,} pairs compare an image with itself and are left out.")
        if not self.listed.names_subjects:
            notes.append("The scores name no subjects, so pairs count as independent.")
        elif self.trials[0].probe_subjects.size == 0:
            notes.append(
                "Not every probe is named and meets the same gallery, so ranks are left out."
            )
        return [*notes, f"{NOT_RANKED}{self.leak}."] if self.leak else notes

    def result(self) -> Result:
        options, folds = self.options, list(enumerate(self.trials, 1))
        numbers = signature.ranges([number for number, _ in folds])
        line = signature.line(
            {"protocol": "scores", "version": 1, "folds": numbers, "labels": self.labels}
        )
        fars, seed = wanted_fars((1e-2, 1e-3, 1e-4), options), line if options.intervals else None
        scored, _ = score_recognition(folds, self.subjects, fars, seed, self.are_distances)
        scored.diagnosis = diagnose_order(scored, self.are_distances)
        for column in (name for name in self.listed.groups.columns if name != "fold"):
            scored.groups[column] = self._by_group(column)
        provenance = Provenance(
            __version__,
            self.digest,
            "scores",
            distances=options.distances,
            environment=environment.of_scoring(),
        )
        result = scored.as_result(options.name or self.name, "scores", self.task, line, provenance)
        result.resampled = "subjects" if self.listed.names_subjects else "pairs"
        result.notes += self._notes()
        if not self.listed.names_subjects:
            result.unranked = (
                "its scores name no subjects, so they cannot be paired with another entry's"
            )
        result.unranked = self.leak or result.unranked
        return result

    def explain(self, claim: Claim, result: Result) -> str:
        return explain_claim(claim, result, self.trials)
