"""The recognition figures under other tools' conventions, for explaining a claimed one."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from faceland_bench.metrics import conventions
from faceland_bench.metrics.survey import survey
from faceland_bench.metrics.trials import Trials
from faceland_bench.scoring.claims import Claim, Readings, explain
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import FoldResult, Result
from faceland_bench.tasks.recognition.fold import Wanted
from faceland_bench.tasks.recognition.metric_table import FARS, far_key, fars_of


def _with_usual_key(claim: Claim) -> Claim:
    """`rank-1` is `rank1`, and `vr@0.001` is `vr@1e-3`."""
    key = claim.key.replace("rank-", "rank")
    with suppress(ValueError):
        key = far_key(fars_of([key])[0]) if key.startswith("vr@") else key
    return replace(claim, key=key)


def wanted_figures(
    usual: Sequence[float], options: ScoreOptions, distances: bool, offers_thresholds: bool
) -> Wanted:
    """The VR is given at the usual FARs, those of `--far`, and those that a claim names."""
    keys = (_with_usual_key(claim).key for claim in options.claims)
    claimed = fars_of(key for key in keys if re.fullmatch(r"vr@[\d.]+e-?\d+", key))
    fars = sorted({*usual, *options.far, *claimed}, reverse=True)
    shared_far = options.far[0] if options.far else max(usual, default=FARS[0])
    return Wanted(fars, shared_far, distances, offers_thresholds)


def explain_claim(claim: Claim, result: Result, folds: Iterable[Trials]) -> str:
    claim = _with_usual_key(claim)
    pairs = zip(folds, result.folds, strict=True)
    return explain(claim, result, (_readings(claim.key, trials, fold) for trials, fold in pairs))


def _readings(key: str, trials: Trials, fold: FoldResult) -> Readings:
    others = {}
    if key == "eer":
        others = conventions.other_eers(survey(trials).roc)
    elif key in fold.operating_points:
        others = conventions.other_vrs(trials, fold.counts["impostors"], *fars_of([key]))
    return (((rule,), value) for rule, value in others.items())
