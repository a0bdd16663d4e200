"""What one fold of a protocol compares: its gallery and its probes, as images or as templates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Ints
from faceland_bench.metrics.similarity import Cosine, ScoreMatrix, Similarity
from faceland_bench.metrics.templates import pool
from faceland_bench.metrics.trials import MatrixTrials
from faceland_bench.protocol import selection
from faceland_bench.protocol.subset import Subset
from faceland_bench.scoring.aggregate import places_by_value
from faceland_bench.scoring.joining import Joiner, take
from faceland_bench.tasks.recognition.groups import Group

MIXED = "mixed"
"""The group of a template whose images are in several."""


@dataclass(frozen=True)
class Joined:
    scores: Similarity
    failed_images: int


class Sides:
    def __init__(self, images: Subset) -> None:
        self.images = images
        manifest, rows = images.manifest, images.rows
        self.has_templates = selection.TEMPLATE in manifest.table.columns
        self._templates = self._first_images = np.arange(len(rows))
        self.compared = images
        """A row for each thing that is compared. A template has that of its first image."""
        if self.has_templates:
            first = selection.first_alike(manifest, rows, selection.TEMPLATE, images.in_gallery)
            self._first_images, self._templates = np.unique(first, return_inverse=True)
            self.compared = images.filtered(self._first_images)

    @cached_property
    def _media(self) -> Ints:
        return selection.first_alike(
            self.images.manifest, self.images.rows, selection.MEDIA, self._templates
        )

    def labels(self) -> Iterator[bytes]:
        """Which images are pooled, for the signature."""
        if self.has_templates:
            yield np.concatenate([self._templates, self._media]).astype("<i4").tobytes()

    def of_compared(self, values: Ints) -> Ints:
        """From a value for each image, one for each thing that is compared."""
        return values[self._first_images]

    def join(self, joiner: Joiner, fold: int, distances: bool) -> Joined:
        rows, images = joiner.part(fold), self.images
        in_gallery = self.compared.in_gallery
        if rows.gallery_ids is not None:
            if self.has_templates:
                raise BenchError(
                    "is a score matrix, but the manifest's column 'template' pools embeddings. "
                    "Give an embedding for each image."
                )
            gallery, probes = images.rows[in_gallery], images.rows[~in_gallery]
            columns = joiner.find(
                rows.gallery_ids, gallery, f"gallery images in fold {fold}", False
            )
            scores = take(rows.values, joiner.find(rows.ids, probes, f"probes in fold {fold}"))
            matrix = ScoreMatrix(take(scores.T, columns).T, distances)
            return Joined(matrix, int(matrix.failed_probes.sum()))
        places = joiner.find(rows.ids, images.rows, f"test images in fold {fold}")
        if self.has_templates:
            pooled, failed = pool(rows.values, places, self._templates, self._media)
            return Joined(Cosine(pooled[in_gallery], pooled[~in_gallery]), int(failed.sum()))
        cosine = Cosine(*(take(rows.values, places[side]) for side in (in_gallery, ~in_gallery)))
        return Joined(cosine, int(cosine.failed_probes.sum() + cosine.failed_gallery.sum()))

    def _values(self, column: str) -> pl.Series:
        values = self.images.column(column)
        if not self.has_templates:
            return values
        differs = (values != values.gather(self._first_images[self._templates])).to_numpy()
        return values.gather(self._first_images).scatter(np.unique(self._templates[differs]), MIXED)

    def groups(self, trials: MatrixTrials, column: str) -> Iterator[Group]:
        """A group's probes, against the gallery images of the subjects that occur in the group."""
        in_gallery, subjects = self.compared.in_gallery, self.compared.subject_codes
        for value, places in places_by_value(self._values(column)).items():
            is_member = np.zeros(len(in_gallery), bool)
            is_member[places] = True
            probes, gallery = (
                is_member[~in_gallery],
                np.isin(subjects[in_gallery], subjects[places]),
            )
            if probes.any():
                part = trials.part(probes, gallery) if gallery.any() else None
                yield Group(column, value, part, np.flatnonzero(probes))
