"""The recognition figures under other tools' conventions, for explaining a claimed one."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from faceland_bench.metrics import conventions
from faceland_bench.metrics.roc import Roc
from faceland_bench.metrics.trials import Trials
from faceland_bench.scoring.claims import Claim, Readings, explain
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import FoldResult, Result
from faceland_bench.tasks.recognition.metric_table import far_key, fars_of


def _with_usual_key(claim: Claim) -> Claim:
    """`rank-1` is `rank1`, and `vr@0.001` is `vr@1e-3`."""
    key = claim.key.replace("rank-", "rank")
    with suppress(ValueError):
        key = far_key(*fars_of([key])) if key.startswith("vr@") else key
    return replace(claim, key=key)


def wanted_fars(usual: Iterable[float], options: ScoreOptions) -> list[float]:
    """The protocol's FARs, those of `--far`, and those that a claim names, from the highest."""
    keys = (_with_usual_key(claim).key for claim in options.claims)
    claimed = fars_of(key for key in keys if re.fullmatch(r"vr@[\d.]+e-?\d+", key))
    return sorted({*usual, *options.far, *claimed}, reverse=True)


def explain_claim(claim: Claim, result: Result, folds: Iterable[Trials]) -> str:
    claim = _with_usual_key(claim)
    pairs = zip(folds, result.folds, strict=True)
    return explain(claim, result, (_readings(claim.key, trials, fold) for trials, fold in pairs))


def _readings(key: str, trials: Trials, fold: FoldResult) -> Readings:
    others = {}
    if key == "eer":
        others = conventions.other_eers(Roc.count(trials.genuine, trials.impostors()))
    elif key in fold.operating_points:
        others = conventions.other_vrs(trials, fold.counts["impostors"], *fars_of([key]))
    return (((rule,), value) for rule, value in others.items())
