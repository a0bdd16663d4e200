"""Scoring landmarks with no protocol, against a truth file."""

from dataclasses import replace

import msgspec
import numpy as np

from faceland_bench import schemes
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError
from faceland_bench.formats.submission import Submission
from faceland_bench.protocol.spec import Protocol, Test
from faceland_bench.scoring.options import ScoreOptions
from faceland_bench.tasks.truth_files import groups


def _refuse_another_order(manifest: Manifest) -> None:
    """Five points that form a face only in another order would be divided by the wrong length."""
    if manifest.points is not None and (advice := schemes.other_order(manifest.points)):
        raise BenchError(
            f"the truth's five points {advice} If they are in the usual order after all, pass "
            "--scheme 5."
        )


def truth_protocol(
    manifest: Manifest, submission: Submission, options: ScoreOptions
) -> tuple[Protocol, Manifest, ScoreOptions]:
    """One fold of every labelled face: on all points if both sides have the same, else on five.

    `--scheme` may name the predictions' order, the truth's, or "5" as the points to score. Also
    returns the manifest in the points to score, and the options with `--scheme` only if it named
    the predictions' order. The submission is left declaring that order, if it is known.
    """
    if manifest.points is None:
        raise BenchError("the truth has no points (x0, y0, …).")
    if options.scheme is None and options.normaliser in (None, "pupils"):
        _refuse_another_order(manifest)
    scheme = (
        options.scheme or (submission.declared.scheme and str(submission.declared.scheme)) or None
    )
    count, given = manifest.points.shape[1], next(iter(submission.parts.values())).values.shape[1]
    own = scheme
    if given in (0, count) and scheme == "5":
        target, own = "5", None
    elif given in (0, count):
        target = own = schemes.resolve(count, scheme).name
    elif scheme == "5-tip" and count == 5:
        target, own = scheme, None
    else:
        target = "68" if (given, count) == (70, 68) else "5"
        if scheme and (named := schemes.named(scheme)).count == count:
            hidden = manifest.hidden
            if hidden is not None:
                hidden = named.to_five(hidden[..., None].astype(np.float64))[..., 0] > 0
            manifest, own = (
                replace(manifest, points=named.to_five(manifest.points), hidden=hidden),
                None,
            )
        elif scheme == "5" and given != 5:
            own = None
    protocol = Protocol(
        name="truth",
        task="landmarks",
        folds="own",
        scheme=target,
        groups=groups(manifest),
        test=Test("truth"),
    )
    submission.declared = msgspec.structs.replace(submission.declared, scheme=own)
    return protocol, manifest, options if options.scheme == own else replace(options, scheme=None)
