"""Some rows of a manifest under opaque names."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench.datasets.manifest import Manifest
from faceland_bench.formats.face_tables import with_numbers
from faceland_bench.formats.submission import face_ids
from faceland_bench.formats.tables import is_blank
from faceland_bench.metrics.arrays import Ints
from faceland_bench.reports.challenge.names import Secret


@dataclass(frozen=True)
class Renamed:
    """The rows are in the order of their new names, which is a shuffled one."""

    manifest: Manifest
    rows: Ints
    names: pl.DataFrame
    """Each row's new `id`, `image` and `subject`."""
    secret: Secret
    scope: str

    @classmethod
    def of(
        cls, manifest: Manifest, rows: Ints, images: pl.Series, secret: Secret, scope: str
    ) -> Renamed:
        """`images` name the picture of each of the manifest's rows.

        Subjects of the same name get the same new one only within a `scope`.
        """
        table = pl.DataFrame(
            {
                "row": rows,
                "image": secret.names(f"{scope} image", images.gather(rows)),
                "subject": secret.names(f"{scope} subject", manifest.subjects.gather(rows)),
                "length": manifest.ids.gather(rows).str.len_bytes(),  # so that #2 is before #10
            }
        ).sort("image", "length", "row")
        names = table.select(id=face_ids(table["image"]), image="image", subject="subject")
        return cls(manifest, table["row"].to_numpy(), names, secret, scope)

    def columns(self, wanted: Iterable[str]) -> list[pl.Series]:
        """Those of the wanted columns that the manifest has, but for any that hold old names."""
        known = set(self.manifest.table.columns) - {"path", *self.names.columns}
        present = (name for name in dict.fromkeys(wanted) if name in known)
        return [self.manifest.column(name).gather(self.rows) for name in present]

    def opaque_columns(self, wanted: Iterable[str]) -> list[pl.Series]:
        """Like `columns`, with opaque names in place of any text but a yes or no."""

        def opaque(column: pl.Series) -> pl.Series:
            is_text = column.filter(column != "").cast(pl.Float64, strict=False).has_nulls()
            is_flag = column.str.to_lowercase().is_in(["", "true", "false", "yes", "no"]).all()
            if is_flag or not is_text:
                return column
            return self.secret.names(column.name, column).set(
                column.to_frame().select(is_blank(pl.first())).to_series(), ""
            )

        return [opaque(column) for column in self.columns(wanted)]

    def with_labels(self, table: pl.DataFrame, boxes: bool) -> pl.DataFrame:
        """The table with the points and the faces' boxes, and if asked the regions to crop."""

        def own(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else values[self.rows]

        manifest = self.manifest
        if self.names["id"].equals(self.names["image"]):
            table = table.drop("image")
        regions = own(manifest.boxes) if boxes else None
        return with_numbers(
            table, own(manifest.points), regions, own(manifest.face_boxes), own(manifest.hidden)
        )

    def record(self, parts: pl.Series) -> pl.DataFrame:
        """For the organiser: what each name stands for."""
        return self.names.select("id", "subject").with_columns(
            part=parts,
            source=pl.lit(self.scope),
            original_id=self.manifest.ids.gather(self.rows),
            original_subject=self.manifest.subjects.gather(self.rows),
        )

    @property
    def first_of_images(self) -> Ints:
        """The place of each image's first row."""
        return np.flatnonzero(self.names["image"].is_first_distinct().to_numpy())
