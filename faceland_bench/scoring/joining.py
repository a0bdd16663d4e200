"""Putting a submission's rows in the order of a fold's images, by id."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench.datasets.ids import AMBIGUOUS, UNKNOWN, IdIndex
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.submission import Predictions, Submission
from faceland_bench.metrics.arrays import Ints, Mask

ABSENT = -1


@dataclass
class Joiner:
    submission: Submission
    manifest: Manifest
    allow_missing: bool = False
    own_folds: bool = True
    """False where a declared fold can only be one of another protocol's."""

    def __post_init__(self) -> None:
        self.index = IdIndex(self.manifest.table, self.manifest.dataset)
        self._last: tuple[pl.Series, Ints] | None = None

    def part(self, fold: int) -> Predictions:
        parts, declared = self.submission.parts, self.submission.declared.trained_on_fold
        if self.own_folds and declared not in (None, fold):
            raise BenchError(
                f"declares a model trained on fold {declared}, which has seen test subjects of "
                f"fold {fold}. Pass --fold {declared}."
            )
        if (rows := parts.get(fold) or parts.get(None)) is None:
            raise BenchError(
                f"has no fold {fold}, only {some(parts, 20)}. To score those alone, pass --fold."
            )
        return rows

    def rows_of(self, ids: pl.Series, index: IdIndex, among: Manifest | None = None) -> Ints:
        """The row that each id names. One that names none, or several, is an error."""
        rows, known = index.rows(ids), (among or self.manifest).ids
        if (unknown := ids.filter(rows == UNKNOWN)).len():
            raise BenchError(
                f"{unknown.len():,} of {ids.len():,} ids are not in the dataset (first: "
                f"{some(unknown)}). Its ids look like {some(known)}; an image's path "
                "also works."
            )
        if (vague := ids.filter(rows == AMBIGUOUS)).len():
            raise BenchError(
                f"{vague.len():,} ids are ambiguous, each fitting several images (first: "
                f"{some(vague)}). Include their folders, as in {known[0]}."
            )
        return rows

    def places(self, ids: pl.Series) -> Ints:
        """For each row of the manifest, its place among `ids`, or ABSENT."""
        if self._last and self._last[0] is ids:
            return self._last[1]
        rows = self.rows_of(ids, self.index)
        places = np.full(len(self.manifest), ABSENT)
        places[rows] = np.arange(len(rows))
        if (repeated := ids.filter(places[rows] != np.arange(len(rows)))).len():
            raise BenchError(
                f"{repeated.len():,} images are repeated (first: {some(repeated)}). Give one row "
                "an image, and keep each fold's rows apart."
            )
        self._last = (ids, places)
        return places

    def find(self, ids: pl.Series, wanted: Ints, what: str, may_lack: bool = True) -> Ints:
        """The place among `ids` of each wanted manifest row."""
        places = self.places(ids)[wanted]
        self.refuse_absent(wanted, places == ABSENT, what, may_lack)
        return places

    def refuse_absent(
        self, wanted: Ints, is_absent: Mask, what: str, may_lack: bool = True
    ) -> None:
        """With `allow_missing` some may be absent. All may be only if the submission is empty."""
        absent = wanted[is_absent]
        is_empty = not any(len(part.ids) for part in self.submission.parts.values())
        is_allowed = self.allow_missing and may_lack and (len(absent) < len(wanted) or is_empty)
        if len(absent) and not is_allowed:
            fix = (
                "Write null or empty cells for a missed detection, or pass --allow-missing to "
                "count these as failures."
            )
            if not may_lack:
                fix = "A score matrix needs a column for every gallery image."
            elif len(absent) > len(wanted) / 4:
                fix += " If you drew your own folds, pass them with --splits; for one fold, --fold."
            raise BenchError(
                f"{len(absent):,} of {len(wanted):,} {what} have no prediction "
                f"(first: {some(self.manifest.ids.gather(absent[:2]))}).\n{fix}"
            )


def take(values: NDArray[Any], places: Ints) -> NDArray[Any]:
    """Those rows of `values`, with NaN where one is ABSENT."""
    if len(places) == len(values) and (places == np.arange(len(places))).all():
        return values
    if len(values) == 0:
        return np.full((len(places), *values.shape[1:]), np.nan)
    taken = values.take(places, axis=0)
    if (places == ABSENT).any():
        taken = taken.astype(np.result_type(taken, np.float32), copy=False)
        taken[places == ABSENT] = np.nan
    return taken
