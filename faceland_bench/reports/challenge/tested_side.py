"""The test data of a challenge: the images and list that go out, and the labels that stay."""

import dataclasses
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from faceland_bench import tasks
from faceland_bench.datasets.manifest import PALETTE
from faceland_bench.formats.detection_lists import HEIGHT, WIDTH
from faceland_bench.formats.face_tables import BOX_COLUMNS
from faceland_bench.protocol.selection import TEMPLATE
from faceland_bench.protocol.spec import Box, Protocol, Side
from faceland_bench.protocol.subset import Subset
from faceland_bench.reports.challenge.images import Source, made_alike, write_images
from faceland_bench.reports.challenge.names import Secret
from faceland_bench.reports.challenge.rows import Renamed

LEAST_JITTER = 0.2
"""A box that is drawn round the true points would otherwise give their bounds away."""


class TestedSide:
    """Each item that a model is asked about, a face or a frame, gets an image file of its own."""

    def __init__(self, subset: Subset, secret: Secret) -> None:
        original, manifest = subset.protocol, subset.manifest
        self.task, self._original = tasks.get(original.task), original
        box = replace(original.box, jitter=max(original.box.jitter, LEAST_JITTER))
        subset = dataclasses.replace(
            subset, protocol=replace(original, box=box), jitter_key=secret.digest("boxes", "")
        )
        items = self.task.items(subset)
        item_of_row = manifest.ids if items is subset else manifest.images
        rows = np.flatnonzero(item_of_row.is_in(items.ids.implode()).to_numpy())
        self.labels = Renamed.of(manifest, rows, item_of_row, secret, "own")
        self._is_tested = np.isin(self.labels.rows, subset.rows)
        listed = self.task.exported(
            secret.names("own image", items.ids).to_frame("id"), items, "test"
        )
        order = listed["id"].arg_sort().to_numpy()
        self._items, self._given = items.filtered(order), listed[order]
        self._gives_boxes = BOX_COLUMNS[0] in listed.columns
        self.training_box = box if self._gives_boxes else original.box

    @property
    def subjects(self) -> pl.Series:
        return self.labels.names["subject"].filter(self._is_tested)

    def with_form(self, protocol: Protocol) -> Protocol:
        """The protocol, with the boxes and the gallery that the list gives."""
        if "role" in self._given.columns:
            gallery, probes = (Side(where={"role": role}) for role in ("gallery", "probe"))
            protocol = replace(protocol, gallery=gallery, probes=probes)
        return replace(protocol, box=Box(source="manifest")) if self._gives_boxes else protocol

    def write_images(self, public: Path) -> pl.DataFrame:
        """Returns the list of them, which says nothing that a model may not know."""
        items, table, shows_places = self._items, self._given, self.task.predicts_coordinates
        manifest = items.manifest
        sources = [Source(file) for file in manifest.paths(items.rows)]
        if not shows_places:
            boxes = None if manifest.boxes is None else manifest.boxes[items.rows]
            sources = made_alike(sources, boxes, items.in_gallery.astype(np.intp))
        written = write_images(public / "test", table["id"].to_list(), sources)
        paths = pl.Series("path", [image.path.relative_to(public).as_posix() for image in written])
        table = table.insert_column(1, paths) if "path" not in table.columns else table
        if shows_places:
            table = table.with_columns(
                pl.Series(WIDTH, [image.width for image in written]),
                pl.Series(HEIGHT, [image.height for image in written]),
            )
        if TEMPLATE in manifest.table.columns:  # empty, so that the check asks for embeddings
            table = table.with_columns(pl.lit(None, pl.String).alias(TEMPLATE))
        for name in dict.fromkeys(("modality", "synthetic", *self._original.gallery.where)):
            if (
                name in manifest.table.columns
                and name not in table.columns
                and self._tells_nothing(name)
            ):
                table = table.with_columns(items.column(name))
        return table.with_columns(pl.lit("none").alias(PALETTE))

    def _tells_nothing(self, name: str) -> bool:
        """Whether a column has one value in the gallery, and one among the other images."""
        items = self._items
        values = pl.DataFrame({"side": items.in_gallery, "value": items.column(name)})
        return name not in ("subject", "image") and values.n_unique() == values["side"].n_unique()

    def parts(self, of_subjects: dict[str, str]) -> pl.Series:
        """Each labelled row's part. A face that only shares a frame with a tested one has none."""
        parts = self.labels.names["subject"].replace_strict(of_subjects, default="")
        return parts.set(pl.Series(~self._is_tested), "").alias("part")

    def private_table(self, listed: pl.DataFrame, parts: pl.Series) -> pl.DataFrame:
        task, labels = self.task, self.labels
        given = listed.with_columns(path="../public/" + pl.col("path")).rename({"id": "image"})
        table = labels.names.join(given, "image", "left", maintain_order="left")
        table = table.drop(TEMPLATE, strict=False)
        kept = labels.columns((*self._original.groups, *task.label_columns))
        kept += labels.opaque_columns(
            n for n in task.scored_columns if n not in self._original.groups
        )
        table = table.with_columns(*(c for c in kept if c.name not in table.columns), parts)
        if "subject" not in labels.manifest.table.columns:
            table = table.drop("subject")
        return labels.with_labels(table, boxes=False)
