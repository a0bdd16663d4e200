"""A recognition result's per-sample values, for auditing and for paired tests."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.matching import within_rank
from faceland_bench.metrics.roc import allowed_false_accepts
from faceland_bench.metrics.trials import NO_MATE
from faceland_bench.scoring.audit import Evidence, require_equal
from faceland_bench.scoring.metric_table import MetricTable
from faceland_bench.scoring.result import Result, Table
from faceland_bench.tasks.recognition.metric_table import (
    fars_of,
    recognition_curves,
    recognition_figures,
    roc_of,
)


class RecognitionEvidence(Evidence):
    def __init__(self, result: Result, metrics: MetricTable) -> None:
        super().__init__(result, metrics)
        samples = [fold.samples for fold in result.folds]
        self.ranks = [np.array(fold.ranks, np.intp) for fold in samples]
        self.rocs = list(map(roc_of, samples))
        self.mates = [np.array(fold.genuine_subjects, np.intp) for fold in samples]

    @property
    def submission_kind(self) -> str:
        return "embeddings" if "dimension" in self.result.counts else "scores"

    def contributions(self, key: str) -> Iterator[tuple[Ints, Any]]:
        for subjects, ranks, roc, mates in zip(
            self.subjects, self.ranks, self.rocs, self.mates, strict=True
        ):
            if key.startswith("rank"):
                mated = ranks != NO_MATE
                yield subjects[mated], within_rank(ranks[mated], int(key.removeprefix("rank")))
            elif fars := fars_of([key]):
                accepted = roc.reached <= allowed_false_accepts(fars[0], roc.impostors)
                yield mates[: len(accepted)], accepted
            else:
                yield mates[: len(roc.reached)], roc.reached + 1

    def figures(self) -> list[Table]:
        fars = fars_of(self.result.metrics)
        return [
            recognition_figures(r, roc, fars) for r, roc in zip(self.ranks, self.rocs, strict=True)
        ]

    def curves(self) -> dict[str, dict[str, list[float]]]:
        return recognition_curves(self.ranks, self.rocs)

    def check_counts(self) -> None:
        impostors = sum(roc.impostors for roc in self.rocs)
        require_equal("count of impostors", self.result.counts["impostors"], impostors)

    def unordered_values(self) -> list[NDArray[Any]]:
        return [*map(np.sort, self.ranks), *self.mates, *(roc.reached for roc in self.rocs)]
