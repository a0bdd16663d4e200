"""Embeddings or a score matrix, joined to a protocol's galleries and probes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from faceland_bench.errors import BenchError, located
from faceland_bench.metrics.similarity import Similarity
from faceland_bench.metrics.trials import Trials
from faceland_bench.scoring.claims import Claim
from faceland_bench.scoring.evaluation import FoldEvaluation
from faceland_bench.scoring.result import Result
from faceland_bench.scoring.scored import Scored
from faceland_bench.tasks.recognition import scoring
from faceland_bench.tasks.recognition.claims import explain_claim, wanted_fars
from faceland_bench.tasks.recognition.metric_table import METRICS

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

    def similarity(self, fold: int) -> Similarity:
        if self.options.distances and self.submission_kind != "scores":
            raise BenchError("--distances is for scores; embeddings are compared by cosine.")
        with located(self.submission.source):
            return scoring.join(self.joiner, fold, self.subsets[fold], self.options.distances)

    def trials(self) -> Iterator[tuple[int, Trials]]:
        """Each fold's pairs in turn, with subjects numbered across the folds."""
        codes, _ = self.numbered_subjects()
        for (fold, subset), subjects in zip(self.subsets.items(), codes, strict=True):
            yield fold, scoring.matrix_trials(self.similarity(fold), subset, subjects)

    def score(self, seed: str | None) -> Scored:
        fars, distances = (
            wanted_fars(self.benchmark.protocol.fars, self.options),
            self.options.distances,
        )
        _, subjects = self.numbered_subjects()
        scored, ranks = scoring.score_recognition(self.trials(), subjects, fars, seed, distances)
        scoring.add_groups(scored, ranks, list(self.subsets.values()))
        if self.submission_kind == "scores":
            scored.diagnosis = scoring.diagnose_order(scored, distances)
        else:
            parts = self.submission.parts.values()
            scored.counts["dimension"] = max(rows.values.shape[1] for rows in parts)
        return scored

    def explain(self, claim: Claim, result: Result) -> str:
        return explain_claim(claim, result, (trials for _, trials in self.trials()))

    def embedded(self) -> "Embedded":
        from faceland_bench.tasks.recognition.pictures import Embedded

        fold, subset = next(iter(self.subsets.items()))
        with located(self.submission.source):
            return Embedded(self.name, subset, self.similarity(fold))

    def figures(self) -> Iterator[tuple[str, "Figure"]]:
        from faceland_bench.tasks.recognition import pictures

        with suppress(BenchError):  # a score matrix, or too few embeddings to draw
            embedded = self.embedded()
            yield "Embeddings of the first fold", pictures.view(embedded)
            yield "Variance against PCA dimension", pictures.variances([embedded])

    def worst_cases(self) -> tuple[list["Case"], str]:
        from faceland_bench.tasks.recognition.pictures import worst_matches

        ranks = {fold: trials.ranks() for fold, trials in self.trials()}
        legend = "The probes whose true mates rank lowest, after any that failed."
        return worst_matches(self.subsets, self.similarity, ranks), legend
