"""`score`, as the command and Python callers use it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from faceland_bench import schemes
from faceland_bench.datasets import store
from faceland_bench.errors import BenchError, unknown, warn
from faceland_bench.files import PathLike
from faceland_bench.formats.reading import read_submission
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol
from faceland_bench.scoring import claims, truth_files
from faceland_bench.scoring.result import NOT_RANKED, Result
from faceland_bench.scoring.score_lists import score_lists
from faceland_bench.scoring.scorer import Options, Scorer

_APPLIES = {
    "a landmark protocol": "data fold splits annotations normaliser threshold scheme ids "
    "allow_missing validation",
    "a recognition protocol": "data fold splits far distances ids allow_missing validation",
    "--truth": "truth annotations normaliser threshold scheme ids allow_missing",
    "a score file (no --protocol or --truth)": "impostors far distances",
}


def _refuse_unused(mode: str, given: dict[str, Any]) -> None:
    for key, value in given.items():
        if value is not None and value is not False and key not in _APPLIES[mode].split():
            raise BenchError(f"--{key.replace('_', '-')} does not apply to {mode}.")


def _settings(normaliser: str | None, threshold: float | None) -> dict[str, Any]:
    if normaliser not in (None, *schemes.NORMALISERS):
        raise unknown("normaliser", str(normaliser), schemes.NORMALISERS)
    if threshold is not None and not 0 < threshold <= 1:
        raise BenchError(f"the threshold is a fraction (0.08 for 8%), found {threshold:g}.")
    given = {"normaliser": normaliser, "threshold": threshold}
    return {key: value for key, value in given.items() if value is not None}


def _require_data(protocol: Protocol, data: Any) -> None:
    """Say that the dataset is absent before reading what may be a large file."""
    if data is None and not protocol.test.manifest:
        store.locate(protocol.test.dataset)


def prepare(
    submission: Any,
    protocol: PathLike | Protocol | None = None,
    *,
    truth: Any = None,
    data: PathLike | None = None,
    fold: int | Iterable[int] | None = None,
    splits: PathLike | None = None,
    normaliser: str | None = None,
    threshold: float | None = None,
    ids: PathLike | None = None,
    pts_origin: int = 1,
    validation: bool = False,
    options: Options,
) -> Scorer:
    settings = _settings(normaliser, threshold)
    if protocol is not None:
        spec = msgspec.structs.replace(catalogue.get(protocol), **settings)
        _require_data(spec, data)
        entry = read_submission(submission, spec.task, ids, pts_origin)
        benchmark = Benchmark(spec, data, splits)
        return Scorer(entry, benchmark, benchmark.chosen(fold), options, validation)
    if ids is None and isinstance(truth, str | os.PathLike) and str(truth).endswith(".json"):
        ids = truth if str(submission).endswith(".json") else None  # COCO results name no files
    entry = read_submission(submission, "landmarks", ids, pts_origin)
    manifest = truth_files.read_truth(truth, pts_origin)
    benchmark = truth_files.truth_benchmark(manifest, entry, options.scheme, **settings)
    given = next(iter(entry.parts.values())).values.shape[1]
    other_count = options.scheme and schemes.named(options.scheme).count != given
    if other_count and (options.scheme == "5" or benchmark.manifest is not manifest):
        options = replace(options, scheme=None)  # it named the target, or the truth's order
    return Scorer(entry, benchmark, [1], options)


def score(submission: Any, protocol: PathLike | Protocol | None = None, **keywords: Any) -> Result:
    """Score a submission: a path, a mapping from id to values, or `(ids, values)`.

    Give a `protocol`, or `truth=` for landmarks, or neither for a labelled score file. The other
    keywords are the options of `fbench score`: `data`, `fold`, `splits`, `validation`, `name`,
    `scheme`, `normaliser`, `threshold`, `annotations`, `far`, `distances`, `impostors`, `ids`,
    `pts_origin`, `allow_missing` and `claim`. `intervals=False` skips the intervals and diagnosis.
    """
    return score_in_full(submission, protocol, **keywords)[0]


def score_in_full(
    submission: Any,
    protocol: PathLike | Protocol | None = None,
    *,
    scheme: str | int | None = None,
    far: float | Sequence[float] = (),
    impostors: PathLike | None = None,
    claim: claims.Given = (),
    **where: Any,
) -> tuple[Result, Scorer | None]:
    """The result, and the joined data behind it, from which a report draws its figures."""
    own = {key: where.pop(key) for key in vars(Options()) if key in where}
    claimed = claims.parse(claim)
    fars = (*np.ravel(far).tolist(), *claims.fars(claimed))
    options = Options(scheme=scheme and str(scheme) or None, far=fars, **own)
    scorer = scorer_for(submission, protocol, options, impostors, **where)
    if scorer:
        result = scorer.result()
    else:
        result, listed = score_lists(submission, impostors, options)
    for each in claimed:
        if scorer and result.task == "landmarks":
            folds = (claims.landmark_readings(each.key, f) for f in scorer.predicted.values())
        else:
            trials = scorer.trials() if scorer else [(1, listed)]
            folds = (
                claims.recognition_readings(each.key, pairs, fold)
                for (_, pairs), fold in zip(trials, result.folds, strict=True)
            )
        result.claims.append(claims.explain(each, result, folds))
    return announced(result), scorer


def scorer_for(
    submission: Any,
    protocol: PathLike | Protocol | None,
    options: Options,
    impostors: PathLike | None = None,
    **where: Any,
) -> Scorer | None:
    """None for a score file. Options that do not apply are refused, not dropped."""
    if protocol is not None:
        protocol = catalogue.get(protocol)
        mode = "a landmark protocol" if protocol.task == "landmarks" else "a recognition protocol"
    elif where.get("truth") is not None:
        mode = "--truth"
    elif isinstance(submission, str | os.PathLike):
        mode = "a score file (no --protocol or --truth)"
    else:
        raise BenchError("give a protocol or the truth to score against.")
    given = where | vars(options) | {"impostors": impostors, "far": options.far or None}
    _refuse_unused(mode, given | dict.fromkeys(("name", "intervals", "pts_origin")))
    return None if "score file" in mode else prepare(submission, protocol, options=options, **where)


def announced(result: Result) -> Result:
    """Raise a result's diagnosis, and a partial copy or a leak, as warnings."""
    for note in result.notes:
        if note.startswith(NOT_RANKED):
            warn(note)
    for message in result.diagnosis:
        warn(f"Likely mistake: {message}")
    if result.partial:
        warn(next(note for note in result.notes if "partial" in note))
    return result
