"""One submission on its way to a Result: all that the tasks do alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from faceland_bench import __version__, environment
from faceland_bench.errors import BenchError, located, some, warn
from faceland_bench.files import short_hash
from faceland_bench.formats.submission import Submission
from faceland_bench.metrics.arrays import Ints, complete
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring import claims, eligibility, signature
from faceland_bench.scoring.joining import Joiner, take
from faceland_bench.scoring.metric_table import MetricTable
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import (
    NOT_RANKED,
    NOT_SCORED,
    PARTIAL,
    VALIDATION,
    Provenance,
    Result,
)
from faceland_bench.scoring.scored import Scored, renumbered

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from faceland_bench.imaging.drawing import Case


@dataclass
class Checked:
    """What `check` says of a submission in which it found no fault.

    Attributes
    ----------
    protocol : str
        The protocol's name, with `+partial` for an incomplete copy of its data.
    folds : list of int
        The folds that were checked.
    images, missing : int
        How many faces those hold, and how many of them are missing or failed.
    diagnosis, notes : list of str
        Likely mistakes, and anything else worth knowing.

    Examples
    --------
    >>> import faceland_bench as fb
    >>> _ = fb.export("demo-landmarks", "lists")
    >>> fb.check("lists/template.json", "demo-landmarks").missing
    540
    """

    protocol: str
    folds: list[int]
    images: int = 0
    missing: int = 0
    diagnosis: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def default_name(source: str) -> str:
    return Path(source.replace("{fold}", "")).stem.strip("_- ") or "submission"


def announced(result: Result) -> Result:
    """Raise as warnings a result's diagnosis, and any leak, unscored faces or partial copy."""
    for message in result.diagnosis:
        warn(f"Likely mistake: {message}")
    for note in result.notes:
        if note.startswith((NOT_RANKED, NOT_SCORED)) or (result.partial and "partial" in note):
            warn(note)
    return result


class Evaluation:
    """A submission that has been read, with what it is scored against."""

    task: ClassVar[str]
    metrics: ClassVar[MetricTable]
    options: ScoreOptions

    def result(self) -> Result:
        raise NotImplementedError

    def explain(self, claim: claims.Claim, result: Result) -> str:
        """Say which convention, if any, gives a claimed figure."""
        return claims.explain(claim, result, ())

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Plots for a report besides the curves, with their captions."""
        return iter(())

    def worst_cases(self) -> tuple[list[Case], str]:
        """The worst cases of all folds in the dataset's own images, and how to read them."""
        raise BenchError("--images needs a protocol or a truth file with image paths.")


class FoldEvaluation(Evaluation):
    """A submission joined to the test or validation images of some folds.

    A task's subclass implements `score`, and says what else its signature covers.
    """

    def __init__(self, submission: Submission, benchmark: Benchmark, options: ScoreOptions) -> None:
        self.submission, self.benchmark, self.options = submission, benchmark, options
        folds, protocol = benchmark.chosen(options.fold), benchmark.protocol
        subset_of = benchmark.val if options.validation else benchmark.test
        self.subsets = {fold: subset_of(fold) for fold in folds}
        self.manifest = self.subsets[folds[0]].manifest
        self.sources = eligibility.training_data(submission, protocol)
        self.may_leak = eligibility.may_have_seen_test_subjects(benchmark, self.sources)
        # The marks of a model from elsewhere decide for it, and its fold number means nothing here.
        from_elsewhere = eligibility.PROTOCOL_DATA not in (self.sources or ()) and all(
            rows.seen for rows in submission.parts.values()
        )
        own_folds = self.may_leak or (len(benchmark.folds) > 1 and not from_elsewhere)
        self.joiner = Joiner(submission, self.manifest, options.allow_missing, own_folds)
        self.shortfalls = [] if options.validation else benchmark.shortfalls(folds)
        self.protocol_name = protocol.name
        if options.validation or self.shortfalls:
            self.protocol_name += VALIDATION if options.validation else PARTIAL
        if extra := sorted(n for n in submission.parts if n and n not in benchmark.folds):
            raise BenchError(
                f"{submission.source}: has a fold {extra[0]}, but {protocol.name} has folds "
                f"{some(benchmark.folds, 20)}."
            )

    def score(self, seed: str | None) -> Scored:
        """The figures. With a `seed`, they have intervals and a diagnosis."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        submission = self.submission
        return self.options.name or submission.declared.name or default_name(submission.source)

    @property
    def submission_kind(self) -> str:
        return self.task

    def signature_fields(self) -> dict[str, object]:
        """The protocol's settings that decide the figures."""
        return {}

    def labels(self, subset: Subset) -> Iterator[bytes]:
        """The labels that decide the figures, besides who is who."""
        return iter(())

    def numbered_subjects(self) -> tuple[list[Ints], int]:
        """Each fold's subjects, numbered from 0 across the folds, and how many there are."""
        return renumbered([subset.subject_codes for subset in self.subsets.values()])

    def _signature(self) -> str:
        def labels() -> Iterator[bytes]:
            for subset in self.subsets.values():
                yield (
                    np.unique(subset.subject_codes, return_inverse=True)[1].astype("<i4").tobytes()
                )
                yield from self.labels(subset)

        return signature.line(
            {"protocol": self.protocol_name, "version": self.benchmark.protocol.version}
            | self.signature_fields()
            | {
                "folds": signature.ranges(list(self.subsets)),
                "split": signature.split_hash(self.benchmark, self.subsets),
                "labels": short_hash(labels()),
            }
        )

    def _mark_any_leak(self, result: Result) -> None:
        advice = ""
        if leaked := eligibility.count_seen_subjects(self.joiner, self.subsets):
            result.unranked = (
                f"its model was trained on {leaked:,} of the subjects that it is scored on"
            )
        elif (
            len(self.subsets) > 1
            and self.may_leak
            and eligibility.one_model(self.joiner, self.subsets)
        ):
            result.unranked = (
                "one model is scored on all folds, and may have trained on their subjects"
            )
            advice = (
                " Give one model a fold, or declare training_data that lies outside this dataset."
            )
        if result.unranked:
            result.notes.append(f"{NOT_RANKED}{result.unranked}.{advice}")

    @property
    def is_withheld(self) -> bool:
        """Whether the labels are with a challenge's organiser."""
        return next(iter(self.subsets.values())).protocol.test.withheld

    def result(self) -> Result:
        if self.is_withheld:
            raise BenchError(
                f"only the organiser of {self.protocol_name} has its test labels. Use fbench check "
                "on your submission, or score the validation subjects with --validation."
            )
        protocol, declared, line = (
            self.benchmark.protocol,
            self.submission.declared,
            self._signature(),
        )
        provenance = Provenance(
            __version__,
            self.submission.sha256,
            self.submission_kind,
            self.sources,
            declared.trained_on_fold,
            declared.url,
            self.options.scheme,
            self.options.distances,
            self.options.columns,
            list(self.options.far),
            environment=environment.of_scoring(),
        )
        scored = self.score(line if self.options.intervals else None)
        result = scored.as_result(self.name, self.protocol_name, self.task, line, provenance)
        result.fold_status = "own" if self.benchmark.splits else protocol.folds
        result.synthetic, result.track = self.manifest.synthetic, eligibility.track(self.sources)
        if "threshold" in self.signature_fields():
            result.threshold = 100 * protocol.threshold
        if self.shortfalls:
            result.notes.append(
                f"This copy is not the full {protocol.name} ({'; '.join(self.shortfalls[:3])}), so "
                "the result is marked partial and cannot be compared with published figures."
            )
        result.resampled = "subjects" if "subject" in self.manifest.table.columns else "images"
        if result.resampled == "images":
            result.notes.append("There is no subject column, so images count as independent.")
        self._mark_any_leak(result)
        return result

    def count_failed(self, fold: int) -> int:
        """Join a fold's predictions without any labels, and count those that failed."""
        with located(self.submission.source):
            rows, wanted = self.joiner.part(fold), self.subsets[fold].rows
            places = self.joiner.find(rows.ids, wanted, f"test images in fold {fold}")
        return int((~complete(take(rows.values, places))).sum())

    def check(self) -> Checked:
        images = sum(map(len, self.subsets.values()))
        if self.is_withheld:
            failed = sum(map(self.count_failed, self.subsets))
            return Checked(self.protocol_name, list(self.subsets), images, failed)
        result = self.result()
        return Checked(
            self.protocol_name,
            list(self.subsets),
            images,
            result.counts["missing"],
            result.diagnosis,
            result.notes,
        )
