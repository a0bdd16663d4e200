"""Confirming a result by scoring its submission again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from faceland_bench import files, tasks
from faceland_bench.errors import BenchError, located, warn
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports.entries import Entry
from faceland_bench.scoring import signature
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.scoring.result import Result

_SUBMISSIONS = (".json", ".jsonl", ".csv", ".npz", ".mat", ".xml")


def _beside(entry: Entry) -> Path | None:
    folder = sorted(entry.source.parent.iterdir()) if isinstance(entry.source, Path) else []
    candidates = (path for path in folder if path.suffix.lower() in _SUBMISSIONS and path.is_file())
    wanted = entry.result.provenance.submission_sha256
    return next((path for path in candidates if files.sha256(path) == wanted), None)


def options_of(result: Result) -> ScoreOptions:
    """The options that the result says it was scored with."""
    fields, about = signature.fields(result.signature), result.provenance
    return ScoreOptions(
        fold=[fold.fold for fold in result.folds],
        validation=result.validation,
        scheme=about.scheme,
        normaliser=fields.get("normaliser"),
        threshold=float(fields["threshold"]) if "threshold" in fields else None,
        far=[*about.far, *(float(k.partition("@")[2]) for k in result.folds[0].operating_points)],
        distances=about.distances,
        columns=about.columns,
    )


def _scored_again(
    result: Result,
    submission: Path,
    protocol: Protocol,
    data: files.PathLike | None,
    splits: files.PathLike | None,
) -> Result:
    options = replace(
        options_of(result), data=data, splits=splits, allow_missing=True, intervals=False
    )
    again = tasks.get(protocol.task).evaluate(submission, protocol, options).result()
    if again.signature != result.signature:
        raise BenchError("the data here gives another signature.")
    return again


def _flat(result: Result) -> dict[str, float | None]:
    found = {key: metric.value for key, metric in result.metrics.items()}
    for name, parts in (*result.groups.items(), ("point", result.points)):
        for part, table in parts.items():
            found |= {f"{key} for {name} {part}": value for key, value in table.items()}
    return found


def _confirm(result: Result, again: Result, name: str) -> None:
    stated = _flat(result)
    for key, value in _flat(again).items():
        if key in stated and not np.isclose(
            np.float64(stated.get(key)), np.float64(value), equal_nan=True
        ):
            raise BenchError(f"states {key} {stated.get(key)}, but {name} scores {value}.")
    declared = {
        "training data": lambda r: (r.track, r.provenance.training_data),
        "kind of submission": lambda r: r.provenance.submission_kind,
        "groups": lambda r: r.groups.keys(),
        "counts": lambda r: (r.counts["expected"], r.counts["missing"]),
        "kind of data or folds": lambda r: (r.synthetic, r.fold_status),
    }
    for what, read in declared.items():
        if read(result) != read(again):
            raise BenchError(f"its {what} and that of {name} differ.")
    if again.unranked and not result.unranked:
        raise BenchError(f"says that it may be ranked, but {again.unranked}.")


def rescore(
    entry: Entry,
    protocol: Protocol | None,
    data: files.PathLike | None,
    splits: Sequence[files.PathLike],
) -> bool:
    """Whether the submission lies beside the result and gives the same figures.

    Other figures under the same signature are an error.
    """
    result, submission = entry.result, _beside(entry)
    reason, own = "its submission or protocol is not at hand.", result.fold_status == "own"
    if result.provenance.dev_sha256:
        reason = "the development set that fixed its threshold is not at hand."
    elif submission and protocol:
        for folds in (None, *(splits if own else ())):
            try:
                again = _scored_again(result, submission, protocol, data, folds)
            except BenchError as error:
                reason = f"{error}{' Pass its folds with --splits.' if own and not splits else ''}"
                continue
            with located(entry.source):
                _confirm(result, again, submission.name)
            return True
    warn(f"{result.name} stays self-reported: {reason}")
    return False
