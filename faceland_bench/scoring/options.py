"""The options of scoring, as one value that every layer reads."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import msgspec

from faceland_bench import files, schemes
from faceland_bench.errors import BenchError, unknown
from faceland_bench.formats.options import ReadOptions
from faceland_bench.protocol.spec import Protocol
from faceland_bench.scoring.claims import Claim

_ALWAYS = ("task", "name", "seed", "intervals", "pts_origin", "claims")


@dataclass(frozen=True)
class ScoreOptions:
    """The parameters of `faceland_bench.score`, which documents them."""

    truth: Any = None
    task: str | None = None
    data: files.PathLike | None = None
    fold: int | Iterable[int] | None = None
    splits: files.PathLike | None = None
    validation: bool = False
    name: str | None = None
    seed: int | None = None
    scheme: str | None = None
    normaliser: str | None = None
    threshold: float | None = None
    annotations: files.PathLike | None = None
    far: Sequence[float] = ()
    dev: Any = None
    templates: files.PathLike | None = None
    distances: bool = False
    impostors: files.PathLike | None = None
    ids: files.PathLike | None = None
    pts_origin: int = 1
    columns: str | None = None
    truth_columns: str | None = None
    image_size: str | None = None
    allow_missing: bool = False
    claims: Sequence[Claim] = ()
    intervals: bool = True

    def __post_init__(self) -> None:
        if self.seed is not None and not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise BenchError(f"a seed is a whole number from 0, found {self.seed!r}.")
        if self.normaliser not in (None, *schemes.NORMALISERS):
            raise unknown("normaliser", str(self.normaliser), schemes.NORMALISERS)
        if self.threshold is not None and not 0 < self.threshold <= 1:
            raise BenchError(
                f"the threshold is a fraction (0.08 for 8%), found {self.threshold:g}."
            )

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(
            self.ids, self.pts_origin, self.columns, scheme=self.scheme, image_size=self.image_size
        )

    @property
    def reading_the_truth(self) -> ReadOptions:
        return replace(
            self.reading, ids=None, columns=self.truth_columns, columns_flag="--truth-columns"
        )

    def applied_to(self, protocol: Protocol) -> Protocol:
        return msgspec.structs.replace(
            protocol,
            normaliser=self.normaliser or protocol.normaliser,
            threshold=self.threshold or protocol.threshold,
        )

    def refuse_all_but(self, usable: Collection[str], what: str) -> None:
        """An option that would have no effect is an error, and is never dropped."""
        for field in fields(self):
            value = getattr(self, field.name)
            is_given = bool(value) if field.default in (False, ()) else value is not None
            if is_given and field.name not in (*usable, *_ALWAYS):
                raise BenchError(f"--{field.name.replace('_', '-')} does not apply to {what}.")
