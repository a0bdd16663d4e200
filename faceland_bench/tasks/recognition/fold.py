"""Everything that is measured on one fold's pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.metrics.error_rates import blended, false_matches, false_non_matches
from faceland_bench.metrics.impostor_sample import ImpostorSample
from faceland_bench.metrics.match_replicates import MatchReplicates
from faceland_bench.metrics.matching import within_rank
from faceland_bench.metrics.resampling import Bootstrap, Resampled
from faceland_bench.metrics.roc import Roc
from faceland_bench.metrics.survey import FAILED, NO_MATE, survey
from faceland_bench.metrics.thresholds import Thresholds
from faceland_bench.metrics.trials import Trials
from faceland_bench.scoring.aggregate import percent
from faceland_bench.scoring.result import Decisions, FoldResult, Samples, Table
from faceland_bench.scoring.scored import unlinked
from faceland_bench.tasks.recognition.groups import Group, GroupFigures, measure_group
from faceland_bench.tasks.recognition.metric_table import (
    ACCURACY,
    DEV,
    FPIRS,
    GROUPS,
    RANKS,
    far_key,
    recognition_figures,
)


@dataclass(frozen=True)
class Fold:
    number: int
    trials: Trials
    counts: dict[str, int] = field(default_factory=dict)
    """Where images are matched, those that are expected and missing. Else pairs are counted."""
    groups: Iterable[Group] | None = None
    thresholds: dict[str, float] = field(default_factory=dict)
    """Any that were fixed on other pairs, for DEV or ACCURACY."""


@dataclass(frozen=True)
class Wanted:
    """What to measure in every fold."""

    fars: Sequence[float]
    shared_far: float
    """Sets the threshold that the groups share, unless one was fixed beforehand."""
    distances: bool = False
    offers_thresholds: bool = False
    """Whether the result may serve as `--dev`."""

    def as_given(self, threshold: float | None) -> float | None:
        """A threshold on the scale of the user's scores, as a result stores it."""
        if threshold is None or not np.isfinite(threshold):
            return None
        return -threshold if self.distances else threshold


class MeasuredFold:
    """It keeps none of the scores. With a `bootstrap`, it has replicates of each figure."""

    def __init__(self, fold: Fold, wanted: Wanted, bootstrap: Bootstrap | None) -> None:
        self._wanted, self._bootstrap, trials = wanted, bootstrap, fold.trials
        self.resampled: dict[str, Resampled] = {}
        sample = ImpostorSample(trials.pairs) if bootstrap else None
        found = survey(trials, sample)
        self.roc, self.ranks, self.mated_subjects = found.roc, found.ranks, trials.genuine_subjects
        self.replicates = self._match_replicates(trials, sample)

        samples, order = _roc_samples(trials, self.roc), unlinked(trials.probe_subjects, self.ranks)
        samples.subjects = trials.probe_subjects[order].tolist()
        samples.ranks = self.ranks[order].tolist()
        self.open_set = None
        if found.open_set:
            self.open_set = self._search(found.open_set)
            samples.open_set = _roc_samples(found.open_set, self.open_set)

        offered, fixed = self._thresholds(fold)
        decisions = {purpose: self._decide(trials, purpose, at) for purpose, at in fixed.items()}
        self.groups: dict[tuple[str, str], GroupFigures] = {}
        for group in fold.groups or ():
            shared = fixed.get(DEV, fixed.get(GROUPS, np.inf))
            self.groups[group.column, group.value] = measure_group(
                group, trials.probe_subjects, self.ranks, shared, bootstrap
            )
        figures = recognition_figures(self.ranks, self.roc, wanted.fars, self.open_set, decisions)
        points = {far_key(far): self._operating_point(far) for far in wanted.fars}
        self.result = FoldResult(
            fold.number, self._counts(fold), figures, samples, points, decisions, offered
        )

    def _counts(self, fold: Fold) -> dict[str, int]:
        roc, pairs = self.roc, fold.trials.pairs
        of_pairs = {"expected": pairs, "missing": pairs - roc.impostors - len(roc.thresholds)}
        return {
            "genuine": roc.genuine,
            "impostors": roc.impostors,
            **(fold.counts or of_pairs),
            "unmated": int(np.count_nonzero(self.ranks == NO_MATE)),
            "failed_probes": int(np.count_nonzero(self.ranks == FAILED)),
        }

    def _operating_point(self, far: float) -> Table:
        point = self.roc.at_far(far)
        threshold = self._wanted.as_given(point.threshold)
        return {"threshold": threshold, "far": percent(point.far), "impostors": point.impostors}

    def _match_replicates(self, trials: Trials, sample: ImpostorSample | None) -> dict[str, Floats]:
        if not (self._bootstrap and sample):
            return {}
        refitted = MatchReplicates(trials, sample, self._bootstrap)
        table = {far_key(far): refitted.vr(far) for far in self._wanted.fars}
        mated = self.ranks != NO_MATE
        for k in RANKS if mated.any() else ():
            hits = within_rank(self.ranks, k)[mated]
            table[f"rank{k}"] = self._bootstrap.means(trials.probe_subjects[mated], hits)
        return table | {"eer": refitted.eer(), "roc_auc": refitted.area()}

    def _search(self, searches: Trials) -> Roc:
        """Measure open-set identification."""
        sample = ImpostorSample(searches.pairs)
        roc = survey(searches, sample).roc
        if self._bootstrap:
            refitted = MatchReplicates(searches, sample, self._bootstrap)
            self.replicates |= {far_key(fpir, "tpir"): refitted.vr(fpir) for fpir in FPIRS}
        return roc

    def _thresholds(self, fold: Fold) -> tuple[Table, dict[str, float]]:
        """Those that the fold offers to other subjects, and those that it is measured at."""
        wanted, offered, fixed = self._wanted, {}, dict(fold.thresholds)
        shares_its_own = fold.groups is not None and DEV not in fixed
        if not (wanted.offers_thresholds or shares_its_own):
            return {}, fixed
        own = Thresholds(fold.trials, self.roc, max([wanted.shared_far, *wanted.fars]))
        if wanted.offers_thresholds:
            offered = {far_key(far, "far"): own.at_far(far) for far in wanted.fars}
            offered["eer"] = own.at_eer()
        if shares_its_own:
            shared = own.at_far(wanted.shared_far)
            shared = own.at_eer() if shared is None else shared
            fixed[GROUPS] = np.inf if shared is None else shared
        return {key: wanted.as_given(value) for key, value in offered.items()}, fixed

    def _decide(self, trials: Trials, purpose: str, threshold: float) -> Decisions:
        bootstrap = None if purpose == GROUPS else self._bootstrap
        fmr = false_matches(trials, threshold, bootstrap)
        fnmr = false_non_matches(trials, threshold, bootstrap)
        if purpose == DEV and fnmr.resampled:
            self.resampled["fnmr"] = fnmr.resampled
        if purpose == DEV and fmr.resampled and fnmr.resampled:
            hter = blended(fmr.resampled, fnmr.resampled, 0.5)
            self.resampled |= {"fmr": fmr.resampled, "hter": hter}
        if purpose == ACCURACY and fmr.resampled and fnmr.resampled:
            errors = blended(fmr.resampled, fnmr.resampled, fmr.pairs / (fmr.pairs + fnmr.pairs))
            self.resampled["accuracy"] = replace(errors, replicates=1 - errors.replicates)
        return Decisions(self._wanted.as_given(threshold), fmr.errors, fnmr.errors)


def _roc_samples(trials: Trials, roc: Roc) -> Samples:
    falling: Ints = np.lexsort((trials.genuine_subjects, -trials.genuine))
    return Samples(
        genuine_subjects=trials.genuine_subjects[falling].tolist(),
        reached=roc.reached.tolist(),
        exceeded=roc.exceeded.tolist(),
        impostors=roc.impostors,
    )
