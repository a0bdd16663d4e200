"""Embeddings or a score matrix, joined to a protocol's galleries and probes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from faceland_bench.errors import BenchError, located
from faceland_bench.metrics.similarity import Similarity
from faceland_bench.metrics.survey import survey
from faceland_bench.metrics.trials import MatrixTrials, Trials
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.claims import Claim
from faceland_bench.scoring.evaluation import FoldEvaluation
from faceland_bench.scoring.result import Result
from faceland_bench.scoring.scored import Scored
from faceland_bench.tasks.recognition import scoring
from faceland_bench.tasks.recognition.claims import explain_claim, wanted_figures
from faceland_bench.tasks.recognition.development import Development, read_development
from faceland_bench.tasks.recognition.fold import Fold
from faceland_bench.tasks.recognition.marks import marks_of, stored
from faceland_bench.tasks.recognition.metric_table import DEV, METRICS
from faceland_bench.tasks.recognition.sides import Joined, Sides

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from faceland_bench.imaging.drawing import Case
    from faceland_bench.tasks.recognition.pictures import Embedded


class RecognitionEvaluation(FoldEvaluation):
    task, metrics = "recognition", METRICS

    @property
    def submission_kind(self) -> str:
        is_matrix = any(rows.gallery_ids is not None for rows in self.submission.parts.values())
        return "scores" if is_matrix else "embeddings"

    @cached_property
    def sides(self) -> dict[int, Sides]:
        return {fold: Sides(subset) for fold, subset in self.subsets.items()}

    @cached_property
    def development(self) -> Development | None:
        found = read_development(self.options)
        return found and found.applied_to(self.options.distances, self.benchmark)

    @property
    def _group_columns(self) -> list[str]:
        known = self.manifest.table.columns
        return [column for column in self.benchmark.protocol.groups if column in known]

    def signature_fields(self) -> dict[str, object]:
        return {DEV: self.development.criterion} if self.development else {}

    def labels(self, subset: Subset) -> Iterator[bytes]:
        return next(sides for sides in self.sides.values() if sides.images is subset).labels()

    def _joined(self, fold: int) -> Joined:
        if self.options.distances and self.submission_kind != "scores":
            raise BenchError("--distances is for scores; embeddings are compared by cosine.")
        with located(self.submission.source):
            return self.sides[fold].join(self.joiner, fold, self.options.distances)

    def similarity(self, fold: int) -> Similarity:
        return self._joined(fold).scores

    def count_failed(self, fold: int) -> int:
        return self._joined(fold).failed_images

    def _folds(self) -> Iterator[Fold]:
        """Each fold in turn, with subjects numbered across the folds."""
        codes, _ = self.numbered_subjects()
        fixed = self.development.for_folds(list(self.sides)) if self.development else {}
        for (number, sides), of_images in zip(self.sides.items(), codes, strict=True):
            joined, subjects = self._joined(number), sides.of_compared(of_images)
            in_gallery = sides.compared.in_gallery
            trials = MatrixTrials(joined.scores, subjects[in_gallery], subjects[~in_gallery])
            counts = {"expected": len(sides.images), "missing": joined.failed_images}
            counts["probes"], counts["gallery"] = joined.scores.shape
            groups = [sides.groups(trials, column) for column in self._group_columns]
            thresholds = {DEV: fixed[number]} if fixed else {}
            yield Fold(
                number, trials.checked(), counts, chain(*groups) if groups else None, thresholds
            )

    def trials(self) -> Iterator[tuple[int, Trials]]:
        return ((fold.number, fold.trials) for fold in self._folds())

    def score(self, seed: str | None) -> Scored:
        options, protocol = self.options, self.benchmark.protocol
        wanted = wanted_figures(protocol.fars, options, options.distances, options.validation)
        scored = scoring.score_recognition(self._folds(), self.numbered_subjects()[1], wanted, seed)
        for column in protocol.groups:
            if column not in self._group_columns:
                scored.note_absent_group(column)
        if any(sides.has_templates for sides in self.sides.values()):
            scored.counts["templates"] = scored.counts["probes"] + scored.counts["gallery"]
            scored.notes.append(
                f"The images are pooled into {scored.counts['templates']:,} templates."
            )
        elif "template_id" in self.manifest.table.columns:
            scored.notes.append("No images are pooled. For that, call their column 'template'.")
        if self.submission_kind == "scores":
            scored.diagnosis += scoring.diagnose_order(scored, options.distances)
        else:
            parts = self.submission.parts.values()
            scored.counts["dimension"] = max(rows.values.shape[1] for rows in parts)
        return scored

    def result(self) -> Result:
        result = super().result()
        if self.development or self.options.validation:
            tested = chain.from_iterable(s.subjects.unique() for s in self.subsets.values())
            marks = marks_of("subject", tested)
            if self.options.validation:
                result.marks = stored(marks)
            if self.development:
                self.development.mark(result, marks)
        return result

    def explain(self, claim: Claim, result: Result) -> str:
        return explain_claim(claim, result, (trials for _, trials in self.trials()))

    def embedded(self) -> Embedded:
        from faceland_bench.tasks.recognition.pictures import Embedded

        fold, sides = next(iter(self.sides.items()))
        with located(self.submission.source):
            return Embedded(self.name, sides.compared, self.similarity(fold))

    def figures(self) -> Iterator[tuple[str, Figure]]:
        from faceland_bench.tasks.recognition import pictures

        with suppress(BenchError):  # a score matrix, or too few embeddings to draw
            embedded = self.embedded()
            yield "Embeddings of the first fold", pictures.view(embedded)
            yield "Variance against PCA dimension", pictures.variances([embedded])

    def worst_cases(self) -> tuple[list[Case], str]:
        from faceland_bench.tasks.recognition.pictures import worst_matches

        ranks = {fold: survey(trials).ranks for fold, trials in self.trials()}
        compared = {fold: sides.compared for fold, sides in self.sides.items()}
        legend = "The probes whose true mates rank lowest, after any that failed."
        return worst_matches(compared, self.similarity, ranks), legend
