"""The manifest: one row an image, with its subject, modality, points, box and groups."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats.csv_files import has_points, id_place
from faceland_bench.formats.submission import ID_NAMES
from faceland_bench.formats.tables import open_table, point_columns
from faceland_bench.metrics.arrays import Floats, Ints
from faceland_bench.outputs import Guard

FILE_NAME = "manifest.csv"
BOX_COLUMNS = ("box_left", "box_top", "box_right", "box_bottom")
_MODALITIES = {"vis": "visible", "near-infrared": "nir", "near_infrared": "nir", "lwir": "thermal"}


@dataclass(frozen=True, eq=False)
class Manifest:
    """Build one with `Manifest.of`, which sorts the rows by id so that order never matters."""

    table: pl.DataFrame
    """The text columns."""
    points: Floats | None
    """(images, points, 2); NaN for an unlabelled image."""
    boxes: Floats | None
    folder: Path
    """What relative paths start from."""

    @classmethod
    def of(
        cls,
        table: pl.DataFrame,
        points: NDArray[Any] | None = None,
        boxes: NDArray[Any] | None = None,
        folder: files.PathLike = ".",
    ) -> "Manifest":
        if table.is_empty():
            raise BenchError("holds no images.")
        for column in {"id", "subject"} & set(table.columns):
            if (table[column] == "").any():
                row = table.filter(pl.col(column) == "").row(0)
                raise BenchError(f"a row has no {column}: {some(row, 4)}.")
        if "modality" in table.columns:
            table = table.with_columns(pl.col("modality").str.to_lowercase().replace(_MODALITIES))
        if not table["id"].is_sorted():
            order = table["id"].arg_sort().to_numpy()
            table = table[order]
            points = None if points is None else points.take(order, axis=0)
            boxes = None if boxes is None else boxes[order]
        repeated = (
            table["id"].filter(table["id"] == table["id"].shift()).unique(maintain_order=True)
        )
        if repeated.len():
            raise BenchError(f"{repeated.len():,} ids are repeated (first: {some(repeated)}).")
        if points is not None:
            points = points.reshape(len(table), -1, 2)
        return cls(table, points, boxes, Path(folder).absolute())

    def __len__(self) -> int:
        return len(self.table)

    @property
    def ids(self) -> pl.Series:
        return self.table["id"]

    def column(self, name: str) -> pl.Series:
        if name not in self.table.columns:
            raise BenchError(
                f"the manifest has no column '{name}'; it has {some(self.table.columns, 20)}."
            )
        return self.table[name]

    @cached_property
    def subjects(self) -> pl.Series:
        """With no `subject` column, each image is its own subject."""
        return self.table.get_column("subject", default=self.ids)

    @cached_property
    def subject_names(self) -> pl.Series:
        return self.subjects.unique().sort()

    @cached_property
    def subject_codes(self) -> Ints:
        """Each image's subject as its place among `subject_names`."""
        if "subject" not in self.table.columns:
            return np.arange(len(self))
        order = pl.Enum(self.subject_names)
        return self.subjects.cast(order).to_physical().to_numpy().astype(np.intp)

    @property
    def synthetic(self) -> bool:
        marks = self.table.get_column("synthetic", default=pl.Series([""])).unique()
        return bool(marks.str.to_lowercase().is_in(["true", "yes", "1"]).any())

    @cached_property
    def path_texts(self) -> list[str]:
        """Each row's absolute path, or an empty text where it has none."""
        if "path" not in self.table.columns:
            return [""] * len(self)
        folder, names = (
            str(self.folder),
            self.table["path"].str.replace_all("\\", "/", literal=True),
        )
        return [os.path.join(folder, name) if name else "" for name in names]

    def paths_if_any(self, rows: Ints) -> list[Path | None]:
        texts = self.path_texts
        return [Path(texts[row]) if texts[row] else None for row in rows]

    def paths(self, rows: Ints) -> list[Path]:
        found = self.paths_if_any(rows)
        if lacking := [row for row, path in zip(rows, found, strict=True) if path is None]:
            raise BenchError(
                f"{len(lacking):,} images have no path in the manifest (first: "
                f"{some(self.ids.gather(lacking[:2]))}). Scoring needs none, but this does: "
                "import a copy that holds the images."
            )
        return list(filter(None, found))

    def as_saved_in(self, folder: files.PathLike) -> pl.DataFrame:
        """The whole table. Paths stay relative only if they lie below `folder`."""
        table, target = self.table, Path(folder).absolute()
        if "path" in table.columns and target != self.folder:
            inside = self.folder.is_relative_to(target)
            prefix = (self.folder.relative_to(target) if inside else self.folder).as_posix()
            paths = [n if not n or os.path.isabs(n) else f"{prefix}/{n}" for n in table["path"]]
            table = table.with_columns(path=pl.Series(paths))
        return with_numbers(table, self.points, self.boxes)

    def write(self, folder: files.PathLike, guard: Guard | None = None) -> Path:
        """Save as `folder`/manifest.csv. Another manifest there is finished work, and is kept."""
        path, text = Path(folder, FILE_NAME).absolute(), self.as_saved_in(folder).write_csv()
        origin = f"another import ({files.short_hash([text.encode()])})"
        (guard or Guard()).write(path, text, origin)
        return path


def with_numbers(table: pl.DataFrame, points: Floats | None, boxes: Floats | None) -> pl.DataFrame:
    """The table with point and box columns added, in the form that is written to disk."""
    columns: dict[str, Floats] = {}
    if points is not None:
        names = [f"{axis}{index}" for index in range(points.shape[1]) for axis in "xy"]
        columns |= zip(names, points.reshape(len(table), len(names)).T, strict=True)
    if boxes is not None:
        columns |= zip(BOX_COLUMNS, boxes.T, strict=True)
    table = table.with_columns(pl.col(pl.String).replace("", None))
    if not columns:
        return table
    table = table.hstack([pl.Series(name, values) for name, values in columns.items()])
    # Only a row without any number is left empty: elsewhere NaN is written out.
    filled = np.any([~np.isnan(values) for values in columns.values()], axis=0)
    if filled.all():
        return table
    return table.with_columns(pl.when(pl.Series(filled)).then(pl.col(list(columns))).name.keep())


def read_manifest(path: files.PathLike) -> Manifest:
    """Read a manifest or a `--truth` table, which may have only ids and points."""
    path = Path(path, FILE_NAME) if os.path.isdir(path) else Path(path)

    def is_header(names: list[str]) -> bool:
        known = {"subject", "path", *BOX_COLUMNS} & set(names)
        return has_points(names) or (len(names) > 1 and bool(known and set(ID_NAMES) & set(names)))

    table = open_table(path, is_header, "id, subject, modality and optionally path, x0, y0, …")
    points = point_columns(table)
    boxes = [table.place(name) for name in BOX_COLUMNS if name in table.names]
    if len(boxes) not in (0, 4):
        raise BenchError(f"{path}: a box needs all of {', '.join(BOX_COLUMNS)}.")
    taken = {*points, *boxes}
    others = [name for place, name in enumerate(table.names) if name and place not in taken]
    cells = table.read({"id": id_place(table)} | {n: table.place(n) for n in others}, points, boxes)
    text = cells.text
    if table.separator != ",":
        groups = pl.exclude("id", "subject", "path")
        text = text.with_columns(groups.str.replace(r"^(-?\d+),(\d+)$", "$1.$2"))
    for name in set(text.columns) - {"id", "subject", "path"}:
        if text[name].str.ends_with(".0").any():  # 5.0 and 5 are one group
            short = text[name].str.replace(r"^(\d+)\.0$", "$1")
            text = text.with_columns(short) if short.n_unique() < text[name].n_unique() else text
    del table
    with located(path):
        return Manifest.of(
            text,
            cells.numbers[:, : len(points)] if points else None,
            cells.numbers[:, len(points) :] if boxes else None,
            path.parent,
        )
