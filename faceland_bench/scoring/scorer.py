"""Scoring a submission that has been read against a benchmark's folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from faceland_bench import __version__, environment, files
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats.submission import Submission
from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.trials import Trials
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.scoring import diagnosis, eligibility, landmarks, outliers, recognition
from faceland_bench.scoring.joining import Joiner
from faceland_bench.scoring.result import NOT_RANKED, PARTIAL, VALIDATION, Provenance, Result
from faceland_bench.scoring.scored import Scored, renumbered
from faceland_bench.scoring.signature import signature


@dataclass(frozen=True)
class Options:
    name: str | None = None
    scheme: str | None = None
    annotations: files.PathLike | None = None
    far: Sequence[float] = ()
    distances: bool = False
    allow_missing: bool = False
    intervals: bool = True


def default_name(source: str) -> str:
    return Path(source.replace("{fold}", "")).stem.strip("_- ") or "submission"


def diagnose_order(scored: Scored, distances: bool) -> list[str]:
    scored_pairs = sum(len(fold.samples.reached) for fold in scored.folds)
    genuine, area = scored.counts["genuine"], scored.metrics["roc_auc"].value or 0.0
    return diagnosis.reversed_scores(area / 100, genuine, genuine - scored_pairs, distances)


class Scorer:
    """One submission joined to the test or validation images of some folds."""

    def __init__(
        self,
        submission: Submission,
        benchmark: Benchmark,
        folds: list[int],
        options: Options,
        validation: bool = False,
    ) -> None:
        self.submission, self.benchmark, self.options = submission, benchmark, options
        self.subsets = {n: benchmark.val(n) if validation else benchmark.test(n) for n in folds}
        self.manifest = self.subsets[folds[0]].manifest
        self.sources = eligibility.training_data(submission, benchmark.protocol)
        self.may_leak = eligibility.may_have_seen_test_subjects(benchmark, self.sources)
        own_folds = self.may_leak or len(benchmark.folds) > 1
        self.joiner = Joiner(submission, self.manifest, options.allow_missing, own_folds)
        self.shortfalls = [] if validation else benchmark.shortfalls(folds)
        self.protocol_name = benchmark.protocol.name + VALIDATION * validation
        self.protocol_name += PARTIAL * bool(self.shortfalls)
        self.is_matrix = any(rows.gallery_ids is not None for rows in submission.parts.values())
        if extra := sorted(n for n in submission.parts if n and n not in benchmark.folds):
            raise BenchError(
                f"{submission.source}: has a fold {extra[0]}, but {benchmark.protocol.name} has "
                f"folds {some(benchmark.folds, 20)}."
            )
        if options.distances and not self.is_matrix:
            raise BenchError("--distances is for scores; embeddings are compared by cosine.")

    @cached_property
    def predicted(self) -> dict[int, landmarks.Predicted]:
        declared = self.submission.declared.scheme
        scheme = self.options.scheme or (None if declared is None else str(declared))
        with located(self.submission.source):
            return {n: landmarks.join(self.joiner, n, s, scheme) for n, s in self.subsets.items()}

    def similarity(self, fold: int) -> recognition.Similarity:
        with located(self.submission.source):
            return recognition.join(self.joiner, fold, self.subsets[fold], self.options.distances)

    @cached_property
    def _numbered(self) -> tuple[list[Ints], int]:
        return renumbered([subset.subject_codes for subset in self.subsets.values()])

    def trials(self) -> Iterator[tuple[int, Trials]]:
        """Each fold's pairs in turn, with subjects numbered across the folds."""
        codes, _ = self._numbered
        for (fold, subset), who in zip(self.subsets.items(), codes, strict=True):
            yield fold, recognition.matrix_trials(self.similarity(fold), subset, who)

    def _landmarks(self, seed: str | None) -> Scored:
        folds = self.predicted
        first = next(iter(folds.values()))
        scored = landmarks.score_landmarks(folds, seed)
        if self.options.annotations is not None:
            clouds = outliers.read_clouds(
                self.options.annotations, self.joiner.index, first.subset.scheme
            )
            outliers.add_outliers(scored, list(folds.values()), clouds, seed)
        if seed is not None:
            for fold in folds.values():
                scored.diagnosis = scored.diagnosis or diagnosis.diagnose(fold)
            if len(folds) > 1 and eligibility.one_model(self.joiner, self.subsets):
                scored.diagnosis += diagnosis.seen_subjects(folds)
        if first.subset.scheme.corners and first.subset.protocol.normaliser == "pupils":
            scored.notes.append(
                "Errors are divided by the distance between the eye centres. 300W and WFLW figures "
                "use the outer eye corners (--normaliser corners) and are about 30% lower."
            )
        return scored

    def _recognition(self, seed: str | None) -> Scored:
        subsets = list(self.subsets.values())
        _, subjects = self._numbered
        fars = sorted({*self.benchmark.protocol.fars, *self.options.far}, reverse=True)
        scored = recognition.score_recognition(
            self.trials(), subjects, fars, seed, self.options.distances
        )
        recognition.add_groups(scored, subsets)
        if self.is_matrix:
            scored.diagnosis = diagnose_order(scored, self.options.distances)
        else:
            scored.counts["dimension"] = max(
                rows.values.shape[1] for rows in self.submission.parts.values()
            )
        return scored

    def result(self) -> Result:
        benchmark, about = self.benchmark, self.submission.declared
        protocol, has_subjects = benchmark.protocol, "subject" in self.manifest.table.columns
        line = signature(benchmark, self.protocol_name, self.subsets)
        is_landmarks = protocol.task == "landmarks"
        seed = line if self.options.intervals else None
        scored = self._landmarks(seed) if is_landmarks else self._recognition(seed)
        if self.shortfalls:
            scored.notes.append(
                f"This copy is not the full {protocol.name} ({'; '.join(self.shortfalls[:3])}), so "
                "the result is marked partial and cannot be compared with published figures."
            )
        if not has_subjects:
            scored.notes.append("There is no subject column, so images count as independent.")
        sources, unranked = self.sources, None
        if leaked := eligibility.count_seen_subjects(self.joiner, self.subsets):
            unranked = f"its model was trained on {leaked:,} of the subjects that it is scored on"
            scored.notes.append(f"{NOT_RANKED}{unranked}.")
        elif (
            len(self.subsets) > 1
            and self.may_leak
            and eligibility.one_model(self.joiner, self.subsets)
        ):
            unranked = "one model is scored on all folds, and may have trained on their subjects"
            scored.notes.append(
                f"{NOT_RANKED}{unranked}. Give one model a fold, or declare training_data that "
                "lies outside this dataset."
            )
        return Result(
            name=self.options.name or about.name or default_name(self.submission.source),
            protocol=self.protocol_name,
            task=protocol.task,
            signature=line,
            fold_status="own" if benchmark.splits else protocol.folds,
            synthetic=self.manifest.synthetic,
            track=eligibility.track(sources),
            unranked=unranked,
            threshold=100 * protocol.threshold if is_landmarks else None,
            resampled="subjects" if has_subjects else "images",
            provenance=Provenance(
                __version__,
                self.submission.sha256,
                "landmarks" if is_landmarks else "scores" if self.is_matrix else "embeddings",
                sources,
                about.trained_on_fold,
                about.url,
                self.options.scheme,
                self.options.distances,
                environment.of_scoring(),
            ),
            **scored.fields(),
        )
