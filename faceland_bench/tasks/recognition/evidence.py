"""A recognition result's per-sample values, for auditing and for paired tests."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.matching import within_rank
from faceland_bench.metrics.roc import Roc
from faceland_bench.metrics.survey import NO_MATE
from faceland_bench.scoring.audit import Evidence, require_equal
from faceland_bench.scoring.metric_table import MetricTable
from faceland_bench.scoring.result import Decisions, Result, Table
from faceland_bench.tasks.recognition.metric_table import (
    DEV,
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
        self.open_sets = [roc_of(fold.open_set) if fold.open_set else None for fold in samples]

    @property
    def submission_kind(self) -> str:
        return "embeddings" if "dimension" in self.result.counts else "scores"

    def contributions(self, key: str) -> Iterator[tuple[Ints, Any]]:
        """Where a metric is no sum over samples, values that change whenever it does."""
        family, _, level = key.partition("@")
        for place, fold in enumerate(self.result.folds):
            ranks, roc, mates = self.ranks[place], self.rocs[place], self.mates[place]
            if family == "tpir" and (searches := fold.samples.open_set):
                roc, mates = roc_of(searches), np.array(searches.genuine_subjects, np.intp)
            if key.startswith("rank"):
                mated, k = ranks != NO_MATE, int(key.removeprefix("rank"))
                yield self.subjects[place][mated], within_rank(ranks[mated], k)
            elif level:
                yield mates, np.arange(len(mates)) < roc.accepted(float(level))
            elif key == "fnmr":
                yield (
                    mates,
                    np.arange(len(mates)) < len(mates) - fold.decisions[DEV].false_non_matches,
                )
            else:
                false_matches = sum(each.false_matches for each in fold.decisions.values())
                changing = 0 if key in ("eer", "roc_auc") else false_matches
                yield mates[: len(roc.reached)], roc.reached + 1 + changing

    def figures(self) -> list[Table]:
        fars = fars_of(self.result.metrics)
        each = zip(self.ranks, self.rocs, self.open_sets, self.result.folds, strict=True)
        return [
            recognition_figures(ranks, roc, fars, open_set, fold.decisions)
            for ranks, roc, open_set, fold in each
        ]

    def curves(self) -> dict[str, dict[str, list[float]]]:
        """Results of earlier releases have no DET curve."""
        derived = recognition_curves(self.ranks, self.rocs, self.open_sets)
        return {k: curve for k, curve in derived.items() if k != "det" or k in self.result.curves}

    def check_counts(self) -> None:
        impostors = sum(roc.impostors for roc in self.rocs)
        require_equal("count of impostors", self.result.counts["impostors"], impostors)
        for fold, roc in zip(self.result.folds, self.rocs, strict=True):
            if not all(_lies_on(roc, decisions) for decisions in fold.decisions.values()):
                raise BenchError("its errors at a threshold lie off its own ROC. Score it again.")
        for ranks, open_set in zip(self.ranks, self.open_sets, strict=True):
            if open_set:
                require_equal("count of mated probes", open_set.genuine, np.sum(ranks != NO_MATE))
                require_equal("count at rank 1", len(open_set.reached), np.sum(ranks == 1))

    def unordered_values(self) -> list[NDArray[Any]]:
        fixed = [fold.decisions[DEV] for fold in self.result.folds if DEV in fold.decisions]
        errors = [np.array([each.false_matches, each.false_non_matches]) for each in fixed]
        return [*map(np.sort, self.ranks), *self.mates, *(r.reached for r in self.rocs), *errors]


def _lies_on(roc: Roc, decisions: Decisions) -> bool:
    """Whether some threshold makes so many errors of both kinds."""
    accepted = roc.genuine - decisions.false_non_matches
    if not 0 <= accepted <= len(roc.reached):
        return False
    least = roc.reached[accepted - 1] if accepted else 0
    most = roc.exceeded[accepted] if accepted < len(roc.exceeded) else roc.impostors
    return bool(least <= decisions.false_matches <= most)
