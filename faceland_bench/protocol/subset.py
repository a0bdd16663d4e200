"""Some rows of a manifest, seen through a protocol."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from faceland_bench import schemes
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.datasets.unlabelled import completed
from faceland_bench.errors import BenchError, some
from faceland_bench.imaging.geometry import around, have_area
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.protocol import boxes
from faceland_bench.protocol.spec import Protocol


@dataclass(frozen=True, eq=False)
class Subset:
    """The faces of one part of a fold, such as its test set, as a task sees them.

    Attributes
    ----------
    protocol : Protocol
        The protocol that chose them.
    manifest : Manifest
        The whole dataset.
    rows : array of int
        Their rows in the manifest, rising, and so in the order of the ids.

    Examples
    --------
    >>> from faceland_bench.tasks import open_benchmark
    >>> test = open_benchmark("demo-landmarks").test(1)
    >>> len(test), test.column("modality")[0], test.points.shape
    (180, 'thermal', (180, 5, 2))
    """

    protocol: Protocol
    manifest: Manifest
    rows: Ints
    in_gallery: Mask
    """Recognition: which rows are the gallery or, in training, of the gallery's domain."""
    jitter_key: str = field(default="", repr=False)
    """What the test boxes' jitter is drawn from. Training subsets have none."""
    left_out: int = 0
    """How many training images were removed because they show held-out subjects."""
    unscorable: int = 0
    """How many labelled faces were removed because their normaliser cannot be computed."""

    def filtered(self, keep: Mask | Ints) -> Subset:
        """Only these faces."""
        return replace(self, rows=self.rows[keep], in_gallery=self.in_gallery[keep])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def ids(self) -> pl.Series:
        return self.column("id")

    def column(self, name: str) -> pl.Series:
        """One of the manifest's columns, as text."""
        column = self.manifest.column(name)
        return column if len(self) == len(column) else column.gather(self.rows)

    @property
    def subjects(self) -> pl.Series:
        return self.manifest.subjects.gather(self.rows)

    @property
    def subject_codes(self) -> Ints:
        return self.manifest.subject_codes[self.rows]

    @cached_property
    def scheme(self) -> schemes.Scheme:
        return schemes.named(self.protocol.scheme)

    @cached_property
    def points(self) -> Floats:
        """The true points, in the protocol's scheme, with NaN where one is unlabelled."""
        points = self.manifest.points
        if points is None:
            raise BenchError("the manifest has no points (x0, y0, …), which this needs.")
        if len(self) < len(points):
            points = points.take(self.rows, axis=0)
        return self.scheme.adopt(points)

    @cached_property
    def labelled(self) -> Mask | None:
        """Which points are labelled; None if all are."""
        return None if np.isfinite(self.points.sum()) else np.isfinite(self.points[..., 0])

    @cached_property
    def hidden(self) -> Mask | None:
        """Which points are labelled but cannot be seen; None if the manifest marks none."""
        if self.manifest.hidden is None:
            return None
        return self.scheme.adopt_flags(self.manifest.hidden[self.rows]) & ~np.isnan(
            self.points[..., 0]
        )

    @cached_property
    def completed_points(self) -> Floats:
        """With an estimate of each unlabelled point, so that a box still covers the whole face."""
        if self.labelled is None or self.manifest.points is None:
            return self.points
        return completed(self.points, self.scheme.adopt(self.manifest.points))

    @cached_property
    def normalisers(self) -> Floats:
        lengths = self.scheme.normaliser(self.points, self.protocol.normaliser)
        if (flat := lengths == 0).any():
            raise BenchError(
                f"the truth has a zero eye distance or size ({self.protocol.normaliser}) for "
                f"{flat.sum():,} faces ({some(self.ids.filter(flat))}). Correct their labels."
            )
        return lengths

    @cached_property
    def exact_boxes(self) -> Floats:
        rule = self.protocol.box
        if rule.source == "points":
            found = around(self.completed_points, rule.margin)
        elif self.manifest.boxes is None:
            raise BenchError("the protocol takes its boxes from the manifest, which has none.")
        else:
            found = self.manifest.boxes[self.rows]
        if (flat := ~have_area(found)).any():
            raise BenchError(f"the box of {some(self.ids.filter(flat))} is absent or has no area.")
        return found

    @cached_property
    def jitter(self) -> Floats:
        """How far each box's corners may move, in pixels."""
        if not self.protocol.box.jitter:
            return np.zeros(len(self))
        eyes = (
            self.scheme.normaliser(self.completed_points) if self.scheme.five else self.normalisers
        )
        lengths = np.where(np.isnan(eyes), self.normalisers, eyes)
        return self.protocol.box.jitter * np.nan_to_num(lengths)

    @cached_property
    def boxes(self) -> Floats:
        """The boxes for testing, with any jitter frozen."""
        if not self.protocol.box.jitter:
            return self.exact_boxes
        reach = self.jitter[:, None]
        assert self.jitter_key, "only test and validation subsets have frozen boxes"
        return self.exact_boxes + reach * boxes.frozen_jitter(self.ids.to_list(), self.jitter_key)

    def digest(self) -> str:
        """A hash of the ids, and of which are the gallery."""
        digest = hashlib.sha256(self.ids.str.join("\n").item().encode())
        digest.update(np.packbits(self.in_gallery).tobytes())
        return digest.hexdigest()[:12]
