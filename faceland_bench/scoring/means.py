"""Scoring for a task whose metrics are all means of one value for each sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_bench.errors import located
from faceland_bench.metrics.arrays import Floats, Ints, complete
from faceland_bench.metrics.resampling import Bootstrap
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.aggregate import percent
from faceland_bench.scoring.evaluation import FoldEvaluation
from faceland_bench.scoring.joining import take
from faceland_bench.scoring.result import FoldResult, Samples
from faceland_bench.scoring.scored import Scored, nullable, unlinked


class MeanEvaluation(FoldEvaluation):
    """Scores a task whose metrics are means over its samples.

    A subclass sets the attributes below and implements `sample_values`. It then has intervals,
    paired tests, audits and boards. It should also implement `labels`, which yields the bytes of a
    subset's labels for the signature.

    Attributes
    ----------
    task : str
        The task's name.
    metrics : MetricTable
        Its metrics, each with `is_mean` set.

    Examples
    --------
    >>> from faceland_bench.tasks import MetricInfo, MetricTable
    >>> class Glasses(MeanEvaluation):
    ...     task = "glasses"
    ...     metrics = MetricTable([MetricInfo("right", "Right", True, "Accuracy.", is_mean=True)])
    ...
    ...     def sample_values(self, subset, predicted):
    ...         truth = (subset.column("glasses") == "yes").to_numpy()
    ...         return {"right": (predicted[:, 0] > 0.5) == truth}
    """

    def sample_values(self, subset: Subset, predicted: NDArray[Any]) -> dict[str, Floats]:
        """For each metric, each sample's value. NaN leaves a sample out.

        A metric whose unit is "%" takes fractions, and any other takes values in its unit.
        `predicted` has a row for each of the subset's, which is NaN where there is no prediction.
        """
        raise NotImplementedError

    def _fold(self, fold: int, subjects: Ints) -> FoldResult:
        subset = self.subsets[fold]
        with located(self.submission.source):
            rows = self.joiner.part(fold)
            places = self.joiner.find(rows.ids, subset.rows, f"test images in fold {fold}")
        predicted = take(rows.values, places)
        values = {k: np.asarray(v, float) for k, v in self.sample_values(subset, predicted).items()}
        for key in (key for key in values if self.metrics[key].unit != "%"):
            values[key] = values[key] / 100  # every figure is multiplied by 100 when it is stored
        order = unlinked(subjects, next(iter(values.values())))
        return FoldResult(
            fold,
            {"expected": len(subset), "missing": int((~complete(predicted)).sum())},
            {
                k: percent(np.nanmean(v)) if np.isfinite(v).any() else None
                for k, v in values.items()
            },
            Samples(
                subjects[order].tolist(),
                values={k: nullable(100 * v[order]) for k, v in values.items()},
            ),
        )

    def score(self, seed: str | None) -> Scored:
        codes, subjects = self.numbered_subjects()
        scored = Scored(
            self.metrics, list(map(self._fold, self.subsets, codes, strict=True)), subjects
        )
        if seed is not None:
            bootstrap = Bootstrap(subjects, seed)
            for key in scored.metrics:
                replicates = [
                    mean_replicates(fold.samples, key, bootstrap) for fold in scored.folds
                ]
                scored.add_interval(key, replicates, bootstrap, scored.counts["expected"], subjects)
        return scored


def mean_replicates(samples: Samples, key: str, bootstrap: Bootstrap) -> Floats:
    values = np.array(samples.values[key], np.float64) / 100
    known = np.isfinite(values)
    return bootstrap.means(np.array(samples.subjects)[known], values[known])
