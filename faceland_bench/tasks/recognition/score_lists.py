"""Scoring with no protocol: scores that carry their labels, or anything against a trial list."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from faceland_bench import __version__, environment, files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.pair_lists import PairList, lists_pairs, read_pairs, read_scores
from faceland_bench.formats.reading import VECTORS, read_submission
from faceland_bench.formats.submission import Predictions
from faceland_bench.formats.template_lists import read_templates
from faceland_bench.metrics.survey import survey
from faceland_bench.metrics.thresholds import cross_validated
from faceland_bench.protocol import leaks
from faceland_bench.scoring import signature
from faceland_bench.scoring.aggregate import percent
from faceland_bench.scoring.claims import Claim
from faceland_bench.scoring.evaluation import Evaluation, default_name
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import NOT_RANKED, Provenance, Result
from faceland_bench.scoring.scored import Scored
from faceland_bench.tasks.recognition import trial_lists
from faceland_bench.tasks.recognition.claims import explain_claim, wanted_figures
from faceland_bench.tasks.recognition.development import read_development
from faceland_bench.tasks.recognition.fold import Fold
from faceland_bench.tasks.recognition.groups import Group
from faceland_bench.tasks.recognition.listed_pairs import SCORE_FILES, ListedPairs
from faceland_bench.tasks.recognition.marks import stored
from faceland_bench.tasks.recognition.metric_table import ACCURACY, DEV, FARS, METRICS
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
        self.digest, self._pooling_notes = "", list[str]()
        self._pooling_counts: dict[str, int] = {}
        self._labels_besides: list[bytes] = []
        """For the signature: which images make up the templates."""
        development = read_development(options)
        if options.truth is not None:
            listed = self._against_trials(submission)
        elif options.impostors is not None:
            listed = self._from_two_lists(submission, options.impostors)
        else:
            listed = read_pairs(submission, options.reading)
        if is_path and not self.digest:
            self.digest = self._digest_of_files(submission)
        with located(self.source):
            if listed.scores is None or listed.genuine is None:
                raise BenchError(_INCOMPLETE)
            self.listed = ListedPairs.of(listed, options.distances)
            self.trials, self.labels = self.listed.trials()
        if options.truth is not None:
            pairs = trial_lists.sorted_text(listed)
            self.labels = files.short_hash(
                chain([self.labels.encode()], pairs, self._labels_besides)
            )
        elif self.listed.marks:  # two sets of other people may well be of one size
            self.labels = files.short_hash(
                map(str.encode, [self.labels, *sorted(self.listed.marks)])
            )
        self.development = development and development.applied_to(self.listed.are_distances)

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
        """The submission is read first, so that its images are let go once they are pooled."""
        options = self.options
        given: PairList | Predictions
        if lists_pairs(submission, options.reading):
            if options.templates is not None:
                raise BenchError(f"{self.source}: has scores, and --templates pools embeddings.")
            given = read_pairs(submission, options.reading)
        else:
            given = self._read_vectors(submission)
        trials = read_pairs(options.truth, options.reading_the_truth)
        if trials.genuine is None or not set(trial_lists.SIDES) <= set(trials.names.columns):
            raise BenchError(
                f"{options.truth}: expected two images and a label in each row. Describe its "
                "columns with --truth-columns, such as 'a,b,label'."
            )
        with located(self.source):
            if isinstance(given, PairList):
                scores = trial_lists.from_scores(given, trials, options.allow_missing)
                return replace(trials, scores=scores, are_distances=given.are_distances)
            scores = trial_lists.from_vectors(given, trials, options.allow_missing)
        return replace(trials, scores=scores, are_distances=False)

    def _read_vectors(self, submission: Any) -> Predictions:
        options = self.options
        members = None if options.templates is None else read_templates(options.templates)
        entry = read_submission(submission, VECTORS, options.reading)
        self.name, self.digest = entry.declared.name or self.name, entry.sha256
        with located(self.source):
            if (rows := entry.parts.get(None)) is None:
                raise BenchError("is divided into folds. A trial list takes one model's output.")
            if rows.gallery_ids is None and options.distances:
                raise BenchError("--distances is for scores, and these are embeddings.")
            if rows.seen and not set(rows.seen).isdisjoint(leaks.id_marks(rows.ids)):
                self.leak = "its model was trained on subjects among these images"
            if members is None:
                return rows
            templates, failed = trial_lists.pooled(rows, members, options.allow_missing)
        self._labels_besides.append(members.write_csv().encode())
        self._pooling_counts["templates"] = len(templates.ids)
        left_out = f" {failed:,} of them failed, and are left out." if failed else ""
        media = members["media"].n_unique()
        by_media = (
            f" by way of {media:,} media" if media < len(members) else ", each its own medium"
        )
        self._pooling_notes.append(
            f"{len(members):,} images are pooled into {len(templates.ids):,} templates{by_media}."
            f"{left_out}"
        )
        return templates

    @property
    def _group_columns(self) -> list[str]:
        return [column for column in self.listed.groups.columns if column != "fold"]

    def _folds(self) -> Iterator[Fold]:
        numbers = list(self.trials)
        fixed: dict[str, dict[int, float]] = {}
        if self.development:
            fixed[DEV] = self.development.for_folds(numbers)
        if len(numbers) > 1:
            fixed[ACCURACY] = dict(
                zip(numbers, cross_validated(list(self.trials.values())), strict=True)
            )
        parts = self.listed.folds() if self._group_columns else {}
        for number, trials in self.trials.items():
            groups = self._groups(parts[number]) if parts else None
            thresholds = {purpose: by_fold[number] for purpose, by_fold in fixed.items()}
            yield Fold(number, trials, groups=groups, thresholds=thresholds)

    def _groups(self, fold: ListedPairs) -> Iterator[Group]:
        for column in self._group_columns:
            for value, part in fold.divided_by(column):
                yield Group(column, value, part.unranked_trials())

    def _add_own_eers(self, scored: Scored) -> None:
        """Each group's EER at a threshold of its own, with its pairs pooled over the folds."""
        for column in self._group_columns:
            for value, part in self.listed.with_failed_probes().divided_by(column):
                roc = survey(part.unranked_trials()).roc
                has_both_kinds = roc.genuine and roc.impostors
                scored.groups[column][value]["eer"] = percent(roc.eer) if has_both_kinds else None

    def _notes(self) -> list[str]:
        notes = list(self._pooling_notes)
        if count := self.listed.pairs["itself"].sum():
            notes.append(f"{count:,} pairs compare an image with itself and are left out.")
        if not self.listed.names_subjects:
            notes.append("The scores name no subjects, so pairs count as independent.")
        elif next(iter(self.trials.values())).probe_subjects.size == 0:
            notes.append(
                "Not every probe is named and meets the same gallery, so ranks are left out."
            )
        return [*notes, f"{NOT_RANKED}{self.leak}."] if self.leak else notes

    def _signature(self) -> str:
        fields: dict[str, object] = {"protocol": SCORE_FILES, "version": 1}
        if self.development:
            fields[DEV] = self.development.criterion
        folds = signature.ranges(list(self.trials))
        return signature.line(fields | {"folds": folds, "labels": self.labels})

    def result(self) -> Result:
        options, listed, line = self.options, self.listed, self._signature()
        wanted = wanted_figures(FARS, options, listed.are_distances, offers_thresholds=True)
        seed = line if options.intervals else None
        with located(self.source):
            scored = score_recognition(self._folds(), listed.subjects, wanted, seed)
        scored.diagnosis += diagnose_order(scored, listed.are_distances)
        self._add_own_eers(scored)
        scored.counts |= self._pooling_counts
        provenance = Provenance(
            __version__,
            self.digest,
            "scores",
            distances=listed.are_distances,
            far=list(options.far),
            file_options=[
                name
                for name in ("truth", "templates", "impostors")
                if getattr(options, name) is not None
            ],
            environment=environment.of_scoring(),
        )
        name = options.name or self.name
        result = scored.as_result(name, SCORE_FILES, self.task, line, provenance)
        result.resampled = "subjects" if listed.names_subjects else "pairs"
        result.notes += self._notes()
        result.unranked, result.marks = self.leak, stored(listed.marks)
        if self.development:
            self.development.mark(result, listed.marks)
        if not (listed.names_subjects or result.unranked):
            result.unranked = (
                "its scores name no subjects, so they cannot be paired with another entry's"
            )
        return result

    def explain(self, claim: Claim, result: Result) -> str:
        return explain_claim(claim, result, self.trials.values())
