"""An entry's track, and whether a board may rank it."""

import re

import numpy as np
import polars as pl

from faceland_bench.datasets.manifest import FACE_NUMBER
from faceland_bench.formats.submission import Submission
from faceland_bench.metrics.arrays import Ints
from faceland_bench.protocol import leaks
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.joining import Joiner
from faceland_bench.scoring.result import Track

PROTOCOL_DATA = "protocol"
_OWN = (PROTOCOL_DATA, "protocol data", "protocol data only", "protocol only")


def training_data(submission: Submission, protocol: Protocol) -> list[str] | None:
    """The declared sources; an empty list for a method that was not trained."""
    given = submission.declared.training_data
    if given is None or given == "":
        return None
    sources = [source.strip() for source in ([given] if isinstance(given, str) else given)]
    own = (*_OWN, (protocol.train.protocol or protocol.name).lower())
    return [PROTOCOL_DATA if s.lower() in own else s for s in sources if s.lower() != "none"]


def track(sources: list[str] | None) -> Track:
    if sources is None:
        return "undeclared"
    return "outside data" if set(sources) - {PROTOCOL_DATA} else "protocol data only"


def one_model(joiner: Joiner, subsets: dict[int, Subset]) -> bool:
    """Whether every fold has the same model's output, however the file is laid out."""
    if None in joiner.submission.parts:
        return joiner.submission.declared.trained_on_fold is None
    if len(subsets) < 2:
        return False
    first, second = (joiner.part(fold) for fold in list(subsets)[:2])
    if first.boxes is not None and second.boxes is not None and not first.has_points:
        return first.has_boxes and np.array_equal(first.boxes, second.boxes, True)
    first_rows, second_rows = joiner.index.rows(first.ids), joiner.index.rows(second.ids)
    shared, a, b = np.intersect1d(first_rows, second_rows, return_indices=True)
    a, b = a[shared >= 0][:200], b[shared >= 0][:200]
    values = first.values[a]
    return bool(np.isfinite(values).any()) and np.array_equal(values, second.values[b], True)


def may_have_seen_test_subjects(benchmark: Benchmark, sources: list[str] | None) -> bool:
    """Whether training as declared could leak, when one model is scored on several folds."""
    protocol = benchmark.protocol
    if protocol.train.protocol or protocol.split.rule == "none":
        return False
    if sources is None or PROTOCOL_DATA in sources:
        return True
    words = "|".join(
        re.escape(n).replace(r"\-", r"\W?") for n in (protocol.test.dataset, protocol.name) if n
    )
    return bool(re.search(rf"\b({words})\b", " ".join(sources).replace("_", " "), re.IGNORECASE))


def _rows_named(joiner: Joiner, ids: pl.Series) -> Ints:
    """A detector may number an image's faces otherwise than the truth does."""
    rows = joiner.index.rows(ids)
    images = ids.filter(rows < 0).str.replace(FACE_NUMBER, "")
    return np.concatenate([rows, joiner.index.rows(images), joiner.index.rows(images + "#1")])


def count_seen_subjects(joiner: Joiner, subsets: dict[int, Subset]) -> int:
    """How many test subjects the submission's own marks show its model to be trained on."""
    manifest, leaked = joiner.manifest, []
    for fold, subset in subsets.items():
        rows = joiner.part(fold)
        if rows.seen:
            seen = set(rows.seen)
            marked = np.array([mark in seen for mark in leaks.id_marks(rows.ids)])
            by_id = (
                _rows_named(joiner, rows.ids.filter(marked)) if marked.any() else subset.rows[:0]
            )
            by_id = by_id[by_id >= 0]
            known = leaks.recognised(manifest, seen) | leaks.of_subjects(manifest, by_id)
            leaked.append(subset.rows[known[subset.rows]])
    return leaks.count_subjects(manifest, np.concatenate(leaked)) if leaked else 0
