"""Confirming a result by scoring its submission again."""

from pathlib import Path
from typing import Any

import numpy as np

from faceland_bench import files
from faceland_bench.errors import BenchError, warn
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports.entries import Entry
from faceland_bench.scoring import figures, signature
from faceland_bench.scoring.api import scorer_for
from faceland_bench.scoring.scorer import Options

_SUBMISSIONS = (".json", ".jsonl", ".csv", ".npz", ".mat", ".xml")


def rescore(entry: Entry, protocol: Protocol | None, data: files.PathLike | None) -> bool:
    """Whether the submission lies beside the result and gives the same figures.

    Other figures under the same signature are an error.
    """
    result = entry.result
    beside = sorted(entry.source.parent.iterdir()) if isinstance(entry.source, Path) else []
    candidates = (path for path in beside if path.suffix.lower() in _SUBMISSIONS and path.is_file())
    wanted = result.provenance.submission_sha256
    submission = next((path for path in candidates if files.sha256(path) == wanted), None)
    if submission is None or protocol is None:
        warn(f"{result.name} stays self-reported: its submission or protocol is not at hand.")
        return False
    fields = signature.fields(result.signature)
    settings: dict[str, Any] = (
        {"normaliser": fields["normaliser"], "threshold": float(fields["threshold"])}
        if result.threshold
        else {}
    )
    options = Options(far=figures.fars_of(result.metrics), allow_missing=True, intervals=False)
    try:
        scorer = scorer_for(
            submission,
            protocol,
            options,
            data=data,
            fold=[f.fold for f in result.folds],
            **settings,
        )
        assert scorer is not None
        again = scorer.result()
        if again.signature != result.signature:
            raise BenchError("the data here gives another signature.")
    except BenchError as error:
        warn(f"{result.name} stays self-reported: {error}")
        return False
    for key, metric in again.metrics.items():
        if not np.allclose(
            np.array(metric.value, float), np.array(result[key], float), equal_nan=True
        ):
            raise BenchError(
                f"{entry.source}: states {key} {result[key]}, but "
                f"{submission.name} scores {metric.value}."
            )
    if (again.track, again.unranked, again.groups.keys()) != (
        result.track,
        result.unranked,
        result.groups.keys(),
    ):
        raise BenchError(f"{entry.source}: its track or groups are not those of {submission.name}.")
    return True
